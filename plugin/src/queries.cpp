#include "queries.hpp"

namespace cube::plugin {
namespace {

PrintingPolicy readable_policy(const ASTContext& context) {
  PrintingPolicy policy = context.getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  policy.SuppressTagKeyword = true;
  policy.AnonymousTagLocations = false;
  return policy;
}

}  // namespace

Form form_of(const ASTContext& context, QualType type) {
  if (type->isVoidType()) return Form::Void;
  if (type->isPointerType() || type->isReferenceType() || type->isNullPtrType() ||
      type->isMemberFunctionPointerType()) {
    return Form::Pointer;
  }
  const bool is_integer =
      type->isIntegralOrEnumerationType() && !type->isBitIntType() && size_of(context, type) <= 8;
  const bool is_float = type->isSpecificBuiltinType(BuiltinType::Float) ||
                        type->isSpecificBuiltinType(BuiltinType::Double) || type->isFloat16Type() ||
                        type->isBFloat16Type() || type->isHalfType();
  return is_integer || is_float || type->isMemberDataPointerType() ? Form::Number : Form::Object;
}

bool is_long_float(const ASTContext& context, QualType type) {
  return type->isRealFloatingType() &&
         llvm::is_contained({&llvm::APFloat::x87DoubleExtended(), &llvm::APFloat::IEEEquad()},
                            &context.getFloatTypeSemantics(type));
}

std::string scalar_name(const ASTContext& context, QualType type) {
  if (const auto* enumeration = dyn_cast_or_null<EnumDecl>(type->getAsTagDecl())) {
    type = enumeration->getIntegerType();
  }
  if (type->isBooleanType()) return "Bool";
  if (type->isBFloat16Type()) return "BF16";
  const char* letter = type->isUnsignedIntegerType() ? "U" : "I";
  return concat(type->isFloatingType() ? "F" : letter, context.getTypeSize(type));
}

std::int64_t size_of(const ASTContext& context, QualType type) {
  if (type->isIncompleteType() || type->isFunctionType()) return 0;
  return context.getTypeSizeInChars(type).getQuantity();
}

std::int64_t offset_of_base(const CXXRecordDecl* derived, const CXXRecordDecl* base) {
  const ASTRecordLayout& layout = derived->getASTContext().getASTRecordLayout(derived);
  return layout.getBaseClassOffset(base->getDefinition()).getQuantity();
}

std::uint64_t bit_offset_of(const ValueDecl* field) {
  return field->getASTContext().getFieldOffset(field);
}

bool is_opaque(const CXXRecordDecl* record) {
  if (record == nullptr || !record->hasDefinition()) return false;
  record = record->getDefinition();
  if (!lookup(record, "__cube_type").empty()) return true;
  return record->field_empty() && record->getNumBases() == 1 && !record->isDynamicClass() &&
         is_opaque(record->bases_begin()->getType()->getAsCXXRecordDecl());
}

bool has_only_handles_to_drop(const ASTContext& context, QualType type) {
  const CXXRecordDecl* record = context.getBaseElementType(type)->getAsCXXRecordDecl();
  if (record == nullptr || record->hasTrivialDestructor() || is_opaque(record)) return true;
  const CXXDestructorDecl* destructor = record->getDestructor();
  return (destructor == nullptr || destructor->isDefaulted()) &&
         !any_part(record, [&](QualType part) { return !has_only_handles_to_drop(context, part); });
}

bool any_part(const CXXRecordDecl* record, function_ref<bool(QualType)> holds) {
  const auto holds_of = [&](const auto* part) { return holds(part->getType()); };
  return llvm::any_of(record->fields(), holds_of) ||
         llvm::any_of(llvm::make_pointer_range(record->bases()), holds_of);
}

std::vector<const FieldDecl*> fields_of(const RecordDecl* record) {
  std::vector<const FieldDecl*> fields;
  llvm::copy_if(record->fields(), std::back_inserter(fields),
                [](const FieldDecl* field) { return !field->isUnnamedBitField(); });
  return fields;
}

std::string name_of(const FieldDecl* field) {
  const auto* closure = dyn_cast<CXXRecordDecl>(field->getParent());
  if (closure == nullptr || !closure->isLambda()) return field->getNameAsString();
  const LambdaCapture& capture = closure->captures_begin()[field->getFieldIndex()];
  return capture.capturesVariable() ? capture.getCapturedVar()->getNameAsString() : "outer";
}

std::string describe(const ASTContext& context, QualType type) {
  return type.getCanonicalType().getAsString(readable_policy(context));
}

std::string describe(const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  if (method == nullptr) return function->getNameAsString();
  if (method->getParent()->isLambda()) return "lambda";
  return concat(method->getParent()->getName(), "::", method->getDeclName());
}

bool is_cubes_own(const Decl* declaration) {
  const NamespaceDecl* outermost = nullptr;
  for (const DeclContext* at = declaration->getDeclContext(); at != nullptr; at = at->getParent()) {
    if (const auto* space = dyn_cast<NamespaceDecl>(at)) outermost = space;
  }
  return outermost != nullptr && outermost->getName() == "cube";
}

bool is_library(const Decl* declaration) {
  const SourceManager& sources = declaration->getASTContext().getSourceManager();
  return sources.isInSystemHeader(sources.getExpansionLoc(declaration->getLocation())) ||
         is_cubes_own(declaration);
}

bool is_bulk(const Decl* declaration) {
  if (is_cubes_own(declaration)) return false;
  const auto* function = dyn_cast<FunctionDecl>(declaration);
  const bool is_instance = function != nullptr ? function->isTemplateInstantiation()
                                               : isa<ClassTemplateSpecializationDecl>(declaration);
  const SourceManager& sources = declaration->getASTContext().getSourceManager();
  return is_library(declaration) ||
         (is_instance && !sources.isInMainFile(declaration->getLocation()));
}

bool is_stock(const FunctionDecl* function) {
  return is_library(function) || function->isDefaulted() || function->isImplicit();
}

bool takes_this(const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  return method != nullptr && method->isImplicitObjectMemberFunction();
}

const Expr* unwrap(const Expr* expression) {
  while (true) {
    expression = expression->IgnoreParens();
    if (const auto* full = dyn_cast<FullExpr>(expression)) {
      expression = full->getSubExpr();
    } else if (const auto* bound = dyn_cast<CXXBindTemporaryExpr>(expression)) {
      expression = bound->getSubExpr();
    } else if (const auto* argument = dyn_cast<CXXDefaultArgExpr>(expression)) {
      expression = argument->getExpr();
    } else if (const auto* initialiser = dyn_cast<CXXDefaultInitExpr>(expression)) {
      expression = initialiser->getExpr();
    } else if (const auto* parameter = dyn_cast<SubstNonTypeTemplateParmExpr>(expression)) {
      expression = parameter->getReplacement();
    } else if (const auto* rewritten = dyn_cast<CXXRewrittenBinaryOperator>(expression)) {
      expression = rewritten->getSemanticForm();
    } else if (const auto* indexed = dyn_cast<PackIndexingExpr>(expression)) {
      expression = indexed->getSelectedExpr();
    } else if (const auto* list = dyn_cast<InitListExpr>(expression);
               list && list->getNumInits() == 1 && list->isTransparent()) {
      expression = list->getInit(0);
    } else {
      return expression;
    }
  }
}

const Expr* whole_object_of(const Expr* part) {
  part = part->IgnoreParens();
  if (const auto* access = dyn_cast<MemberExpr>(part); access && !access->isArrow()) {
    const auto* field = dyn_cast<FieldDecl>(access->getMemberDecl());
    if (field != nullptr && !field->getType()->isReferenceType())
      return whole_object_of(access->getBase());
  }
  const auto* subscript = dyn_cast<ArraySubscriptExpr>(part);
  const auto* decay =
      subscript != nullptr ? dyn_cast<ImplicitCastExpr>(subscript->getBase()) : nullptr;
  const bool is_item = decay != nullptr && decay->getCastKind() == CK_ArrayToPointerDecay;
  return is_item ? whole_object_of(decay->getSubExpr()) : part;
}

DeclContextLookupResult lookup(const DeclContext* context, StringRef name) {
  return context->getRedeclContext()->lookup(&context->getParentASTContext().Idents.get(name));
}

const FunctionDecl* definition_of(Sema& sema, const FunctionDecl* function) {
  if (!function->hasBody() && function->isImplicitlyInstantiable()) {
    sema.InstantiateFunctionDefinition(function->getLocation(), const_cast<FunctionDecl*>(function),
                                       /*Recursive=*/true);
  } else if (!function->hasBody() && function->isDefaulted() && !function->isDeleted()) {
    sema.MarkFunctionReferenced(function->getLocation(), const_cast<FunctionDecl*>(function));
  }
  const FunctionDecl* definition = nullptr;
  return function->hasBody(definition) ? definition : nullptr;
}

void report(const ASTContext& context, DiagnosticsEngine::Level level, SourceLocation location,
            StringRef message) {
  DiagnosticsEngine& diagnostics = context.getDiagnostics();
  diagnostics.Report(location, diagnostics.getCustomDiagID(level, "%0")) << message;
}

}  // namespace cube::plugin
