#include "queries.hpp"
#include "sharing.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

bool has_mutable_part(const ASTContext& context, QualType type) {
  const CXXRecordDecl* record = context.getBaseElementType(type)->getAsCXXRecordDecl();
  return record != nullptr && record->hasDefinition() && record->hasMutableFields();
}

/// Read from the host, a pointer would have no bounds, and one to code could not be called.
bool holds_pointers(const ASTContext& context, QualType type) {
  type = context.getBaseElementType(type);
  if (form_of(context, type) == Form::Pointer) return true;
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (record == nullptr) return false;
  return record->isDynamicClass() ||
         any_part(record, [&](QualType part) { return holds_pointers(context, part); });
}

/// Whether the expression uses a variable of the function around it, or `this`.
bool needs_frame(const Stmt* expression) {
  if (expression == nullptr || isa<UnaryExprOrTypeTraitExpr>(expression)) return false;
  if (const auto* lambda = dyn_cast<LambdaExpr>(expression)) {
    return llvm::any_of(lambda->capture_inits(), needs_frame);
  }
  const auto* reference = dyn_cast<DeclRefExpr>(expression);
  const auto* variable = reference != nullptr ? dyn_cast<VarDecl>(reference->getDecl()) : nullptr;
  return isa<CXXThisExpr>(expression) ||
         (reference != nullptr && isa<BindingDecl>(reference->getDecl())) ||
         (variable != nullptr && variable->hasLocalStorage() &&
          reference->isNonOdrUse() == NOUR_None) ||
         llvm::any_of(expression->children(), needs_frame);
}

}  // namespace

Code Globals::global_place(const VarDecl* variable, SourceLocation location) {
  const QualType declared = variable->getType();
  const CXXRecordDecl* record = declared->getAsCXXRecordDecl();
  if (record != nullptr && record->hasDefinition() && record->isEmpty()) {
    return hold(with_scope("lasting_object", type(declared)));
  }
  if (record != nullptr && record->isInStdNamespace() && record->getName() == "basic_ostream") {
    return refuse(location, concat("a kernel cannot use '", variable->getName(), "'; use printf"));
  }
  const bool is_const = declared.isConstant(context_) && !has_mutable_part(context_, declared) &&
                        !context_.getBaseElementType(declared).isVolatileQualified();
  const bool is_constant =
      declared->isReferenceType() || is_const ||
      (!variable->hasLocalStorage() && unit_.writes.is_never_written(variable));
  const VarDecl* defined = nullptr;
  const bool is_computed = is_constant && variable->getAnyInitializer(defined) != nullptr &&
                           !defined->getInit()->isValueDependent() &&
                           defined->hasConstantInitialization();
  const APValue* constant = is_computed ? defined->evaluateValue() : nullptr;
  if (constant == nullptr)
    return host_variable(variable, is_constant && !declared->isReferenceType(), location);

  if (declared->isReferenceType()) return constants_.constant_pointer(*constant, location);
  // A number may have no definition to point to, and a local constant has none.
  if (form(declared) == Form::Number || holds_pointers(context_, declared)) {
    return with_scope(unit_.rebuilt_constant(defined, function_));
  }
  if (variable->hasLocalStorage() || variable->getTLSKind() != VarDecl::TLS_None)
    return constants_.constant_object(*constant, declared, location);
  return with_scope("host_constant", concat("(const void*)", unit_.aliases.address(variable)),
                    type(declared), declared.isTriviallyCopyableType(context_) ? "true" : "false");
}

Code Globals::host_variable(const VarDecl* variable, bool is_constant, SourceLocation location) {
  const Code name = quote(variable->getName());
  const QualType object = variable->getType().getNonReferenceType();
  const auto cannot = [&](StringRef reason) {
    return refuse(location, concat("a kernel cannot use '", variable->getName(), "', ", reason));
  };
  if (variable->hasLocalStorage())
    return cannot("which is a local of another function; pass it as an argument");
  if (variable->isStaticLocal() && needs_frame(variable->getInit())) {
    return cannot(
        "whose initialiser depends on the call that first reaches it; make it a plain local");
  }
  if (size_of(context_, object) == 0)
    return cannot("whose size this file does not know; declare that");
  const CXXRecordDecl* record = object->getAsCXXRecordDecl();
  const bool is_reference = variable->getType()->isReferenceType();
  if (is_reference && record != nullptr && record->isDynamicClass() &&
      !record->isEffectivelyFinal()) {
    return cannot("whose class only the host knows; name the object itself, or pass a cube::Box");
  }

  // An evaluated call may change it, or need to know it.
  if (!is_constant) twin_.traits |= NeedsHost | (is_stock(function_) ? IsHostCode : 0);
  mark_line(location);
  const bool is_per_thread = variable->getTLSKind() != VarDecl::TLS_None;
  const Code address = variable->isStaticLocal() || is_per_thread || is_reference
                           ? with_scope("set_up", name, unit_.aliases.locator(variable),
                                        is_per_thread ? "true" : "false")
                           : concat("(const void*)", unit_.aliases.address(variable));
  // Finding any other would initialise it, on a path that may not be taken.
  const bool is_there =
      !is_per_thread && !is_reference &&
      (!variable->isStaticLocal() || !variable->hasInit() || variable->hasConstantInitialization());
  if (!is_constant && is_there && !is_stock(function_)) {
    twin_.globals.insert(with_scope("watch_global", address, type(object)));
  }
  const char* changing =
      leads_to_writable(context_, object) ? "Changing::Pointees" : "Changing::Nothing";
  return hold(with_scope("host_variable", name, address, type(object),
                         is_constant ? changing : "Changing::Anything"));
}

void Globals::note_write(const Expr* object) {
  const auto* reference = dyn_cast<DeclRefExpr>(whole_object_of(object));
  const auto* variable = reference != nullptr ? dyn_cast<VarDecl>(reference->getDecl()) : nullptr;
  if (variable == nullptr || variable->hasLocalStorage()) return;
  need_host(reference->getExprLoc(), concat("a kernel cannot change the host's variable '",
                                            variable->getName(), "'; use a cube::Array"));
}

}  // namespace cube::plugin
