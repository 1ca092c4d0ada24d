#pragma once

#include <string>
#include <string_view>

namespace cube::detail::host {

/// A family of processors, by what matters to vector code.
struct InstructionSet {
  std::string_view name;
  /// The first part of its triple, and LLVM's name for its back end.
  std::string_view machine, back_end;
  /// The plainest processor that has it, and the feature by which a real one is seen to.
  std::string_view model, feature;
  unsigned vector_bytes, vector_registers;
  /// In the names of libmvec's functions.
  char vector_abi;
  /// Whether loads, stores and gathers of any item can take a mask.
  bool has_masks;
  /// Whether it converts to and from `f16`, and fuses products with sums.
  bool has_halves, has_fma;
};

/// What code is compiled for.
struct Processor {
  /// With no name, it is the one at hand. Throws `Error` for a name that is not known.
  static Processor named(std::string_view name);

  [[nodiscard]] std::string triple() const;
  /// Whether the processor at hand runs its code.
  [[nodiscard]] bool is_at_hand() const;
  /// The function of libmvec that does `name` to a whole register, or else nothing.
  [[nodiscard]] std::string vector_function(std::string_view name, unsigned operands,
                                            unsigned lanes) const;

  const InstructionSet& set;
  /// As LLVM spells them.
  std::string model, features;
};

}  // namespace cube::detail::host
