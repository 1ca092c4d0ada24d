#pragma once

#include "text.hpp"

namespace cube::plugin {

/// Names the user's types, functions and constants for generated text.
///
/// Many have no spelling at the end of the file: they are local, private or unnamed. So each gets
/// an alias, which is put straight into the AST, in the namespace `cube::detail::host`.
class Aliases {
 public:
  Aliases(Sema& sema, NamespaceDecl* host) : sema_(sema), context_(sema.Context), host_(host) {}

  std::string type(QualType type);

  /// A constant that points to a function, a method, or an object with static storage.
  Code address(const ValueDecl* declaration);
  Code address(const StringLiteral* literal);

  /// A function that gives the address of a static or a `thread_local`, or what a reference refers
  /// to. It first initialises a local one, as the function that declares it would.
  Code locator(const VarDecl* variable);

  /// Comments that say what the aliases made since the last call stand for.
  Lines take_listing() { return std::exchange(listing_, {}); }

 private:
  Code declare_address(StringRef stem, Expr* object, QualType pointer, StringRef meaning);

  Sema& sema_;
  ASTContext& context_;
  NamespaceDecl* host_;
  NameSet names_;
  llvm::DenseMap<const void*, std::string> aliases_, locators_;
  Lines listing_;
};

/// A short identifier that recalls the type, such as `Array_float`.
std::string stem_of(const ASTContext& context, QualType type);

}  // namespace cube::plugin
