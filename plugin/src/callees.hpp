// Functions whose twins are not generated: those with one written by hand, and the C library's.
#pragma once

#include "aliases.hpp"

namespace cube::plugin {

/// The symbol of the operator whose twins have this stem. It is empty if there is none.
StringRef operator_named(StringRef stem);

/// The function's name within that of its twin: `add` for `operator+`, `new` for a constructor.
std::string stem_of(const FunctionDecl* function);

/// `_method` for a function that is called on an object, and else nothing.
StringRef twin_suffix(const FunctionDecl* function);

/// The types that a hand-written twin sees: that of the object, if any, then the parameters'.
std::vector<QualType> hand_written_parameters(const FunctionDecl* function);

struct HandWrittenTwin {
  const FunctionDecl* twin;
  bool is_template;
  /// Whether C++ needs the types of the arguments to pick or instantiate it.
  bool needs_types;
};

/// Looks beside the function. A twin there that fits no function of its name is an error.
std::optional<HandWrittenTwin> find_hand_written_twin(const FunctionDecl* function);

/// The twin's qualified name, with the function's own template arguments.
Code spell(const HandWrittenTwin& twin, const FunctionDecl* function, Aliases& aliases);

/// Whether the function is the C library's or one of clang's built-ins.
bool is_c_function(const FunctionDecl* function);

/// Whether the function is in the namespace `libc`, and so stands in for the C library or for a
/// type.
bool is_emulation(const FunctionDecl* function);

/// Its name without `__builtin_`.
StringRef c_name(const FunctionDecl* function);

/// The twin, or the ordinary function, in the namespace `libc` that stands in for a C function.
const FunctionDecl* find_stand_in(const NamespaceDecl* libc, const FunctionDecl* function,
                                  std::size_t arguments);

}  // namespace cube::plugin
