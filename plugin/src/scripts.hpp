#pragma once

#include "clang.hpp"
#include "text.hpp"

namespace cube::plugin {

/// Encodes the bodies of twins as `cube/detail/script.hpp` describes, so that clang need not
/// compile them. It reads the text that would be compiled, which keeps one translation of C++ for
/// both.
class Scripts {
 public:
  /// `detail` is the namespace `cube::detail`.
  explicit Scripts(const NamespaceDecl* detail);

  /// The position of a `FunctionInfo` in this round's table, by its name.
  using FindFunction = function_ref<std::optional<unsigned>(StringRef name)>;

  /// Where its script starts in `bytes`. Nothing if the body says something that no script can.
  std::optional<std::size_t> add(const Lines& body, unsigned arguments, FindFunction find_function);
  /// The same for some text, to which it adds a zero.
  std::size_t add_text(StringRef text);

  /// What has been added since the last call.
  struct Contents {
    std::string bytes;
    std::vector<Code> references;
  };
  Contents take();

 private:
  class Encoder;

  unsigned reference(const Code& address);

  /// The enumerators of `Token`, and with their qualifiers those of `Op` and `Scalar`.
  llvm::StringMap<std::uint8_t> enumerators_;
  Contents contents_;
  llvm::StringMap<unsigned> references_;
  llvm::StringMap<std::size_t> texts_;
};

}  // namespace cube::plugin
