// Lets a hand-written twin use the names of twins that are generated only at the end of the file.
#pragma once

#include "clang.hpp"

namespace cube::plugin {

/// `<Name>Expand` becomes an alias of `ExpandElementTyped<Name>` where it would be undeclared.
/// `.__expand_f_method` and `::__expand_f` become a handle's way to expand a call of `f`, where
/// nobody has declared them. So a program that compiles without this is left as it is.
class ExpandNames {
 public:
  explicit ExpandNames(CompilerInstance& compiler) : compiler_(compiler) {}

  /// Sees each token before the parser does.
  void watch(const Token& token);

  /// For a class, or a class template. It is null for anything else.
  NamedDecl* alias_for(NamedDecl* type, IdentifierInfo* name);

 private:
  void offer_alias(IdentifierInfo* name, bool is_qualified);
  void prepare_member(const Token& access);
  bool prepare_static(StringRef name);
  void define_once(IdentifierInfo* name, const std::string& text);
  QualType handle_to(QualType type);

  CompilerInstance& compiler_;
  llvm::DenseMap<const Decl*, NamedDecl*> aliases_;
  bool has_fallback_ = false;
  /// The macro that stands for the next token alone.
  IdentifierInfo* defined_ = nullptr;
  tok::TokenKind previous_ = tok::semi;
  /// The last name at each depth of `<`, which qualifies what follows a `::`.
  std::vector<const IdentifierInfo*> qualifiers_{nullptr};
};

}  // namespace cube::plugin
