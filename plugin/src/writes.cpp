#include "writes.hpp"

#include "queries.hpp"

namespace cube::plugin {
namespace {

class UseFinder : public RecursiveASTVisitor<UseFinder> {
 public:
  explicit UseFinder(llvm::DenseSet<const Decl*>& written) : written_(written) {}

  // NOLINTBEGIN(readability-identifier-naming): the visitor finds these by name.
  static bool shouldVisitTemplateInstantiations() { return true; }
  static bool shouldVisitImplicitCode() { return true; }

  /// A cast is visited before what it converts.
  bool VisitImplicitCastExpr(const ImplicitCastExpr* conversion) {
    if (conversion->getCastKind() == CK_LValueToRValue)
      reads_.insert(whole_object_of(conversion->getSubExpr()));
    return true;
  }

  bool VisitDeclRefExpr(const DeclRefExpr* reference) {
    if (!reads_.erase(reference) && reference->isNonOdrUse() != NOUR_Unevaluated) {
      written_.insert(reference->getDecl()->getCanonicalDecl());
    }
    return true;
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  llvm::DenseSet<const Decl*>& written_;
  llvm::DenseSet<const Expr*> reads_;
};

}  // namespace

bool Writes::is_never_written(const VarDecl* variable) {
  if (variable->hasAttr<UsedAttr>() || variable->hasAttr<AsmLabelAttr>()) return false;
  Decl* scope = context_.getTranslationUnitDecl();
  if (variable->isStaticLocal()) {
    scope = const_cast<Decl*>(cast<Decl>(variable->getDeclContext()));
  } else if (variable->isExternallyVisible() || variable->isStaticDataMember() ||
             is_library(variable)) {
    return false;
  }
  if (searched_.insert(scope).second) {
    UseFinder finder(written_);
    if (variable->isStaticLocal()) {
      finder.TraverseStmt(scope->getBody());
    } else {
      for (Decl* declaration : cast<DeclContext>(scope)->decls()) {
        if (!is_library(declaration)) finder.TraverseDecl(declaration);
      }
    }
  }
  return !written_.contains(variable->getCanonicalDecl());
}

}  // namespace cube::plugin
