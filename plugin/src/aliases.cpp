#include "aliases.hpp"

#include "callees.hpp"
#include "queries.hpp"

namespace cube::plugin {
namespace {

constexpr std::size_t max_stem_length = 40;

}  // namespace

std::string stem_of(const ASTContext& context, QualType type) {
  type = type.getCanonicalType().getUnqualifiedType();
  if (const ConstantArrayType* array = context.getAsConstantArrayType(type)) {
    return concat(stem_of(context, array->getElementType()), "_x", array->getSize().getZExtValue());
  }
  if (const auto* vector = type->getAs<VectorType>()) {
    return concat(stem_of(context, vector->getElementType()), "_v", vector->getNumElements());
  }
  if (type->isReferenceType()) return stem_of(context, type.getNonReferenceType()) + "_reference";
  const TagDecl* tag = type->getAsTagDecl();
  if (tag == nullptr) {
    if (form_of(context, type) == Form::Number)
      return StringRef(scalar_name(context, type)).lower();
    return as_identifier(describe(context, type).substr(0, max_stem_length));
  }
  const auto* record = dyn_cast<CXXRecordDecl>(tag);
  std::string stem = as_identifier(record && record->isLambda() ? "Lambda" : tag->getName());
  if (const auto* specialisation = dyn_cast<ClassTemplateSpecializationDecl>(tag)) {
    const TemplateArgument& first = specialisation->getTemplateArgs()[0];
    if (first.getKind() == TemplateArgument::Type) {
      stem += "_" + stem_of(context, first.getAsType());
    }
  }
  return StringRef(stem).take_front(max_stem_length).str();
}

std::string Aliases::type(QualType type) {
  type = type.getCanonicalType();
  if (type->isLValueReferenceType()) return this->type(type.getNonReferenceType()) + "&";
  if (type->isRValueReferenceType()) return this->type(type.getNonReferenceType()) + "&&";
  if (type->isPointerType() && !type.hasQualifiers()) {
    return this->type(type->getPointeeType()) + "*";
  }
  if (type.getLocalQualifiers() == Qualifiers::fromCVRMask(Qualifiers::Const) &&
      !type->isPointerType()) {
    return "const " + this->type(type.getLocalUnqualifiedType());
  }
  if (type->isBuiltinType() && form_of(context_, type) < Form::Pointer) {
    return describe(context_, type);
  }

  if (const auto known = aliases_.find(type.getAsOpaquePtr()); known != aliases_.end()) {
    return known->second;
  }
  const std::string name = names_.fresh(stem_of(context_, type), "", [&](StringRef candidate) {
    return context_.Idents.get(candidate).getTokenID() != tok::identifier;
  });
  const SourceLocation location = host_->getLocation();
  host_->addDecl(TypedefDecl::Create(context_, host_, location, location,
                                     &context_.Idents.get(name),
                                     context_.getTrivialTypeSourceInfo(type, location)));
  listing_.push_back(concat("// host::", name, " is ", quote(describe(context_, type))));
  return aliases_[type.getAsOpaquePtr()] = "host::" + name;
}

Code Aliases::address(const ValueDecl* declaration) {
  const void* key = declaration->getCanonicalDecl();
  if (const auto known = aliases_.find(key); known != aliases_.end()) return known->second;

  auto* target = const_cast<ValueDecl*>(declaration);
  const SourceLocation location = host_->getLocation();
  const auto* function = dyn_cast<FunctionDecl>(target);
  if (isa<FunctionDecl, VarDecl>(target)) {
    sema_.MarkAnyDeclReferenced(location, target,
                                function == nullptr || !function->isPureVirtual());
  }
  const bool is_method = function != nullptr && takes_this(function);
  auto* reference = DeclRefExpr::Create(context_, {}, {}, target, false, location,
                                        target->getType(), is_method ? VK_PRValue : VK_LValue);
  const QualType pointer = is_method ? member_pointer_to(cast<CXXMethodDecl>(target))
                                     : context_.getPointerType(target->getType());
  const std::string name = target->getIdentifier() ? target->getNameAsString() : "constant";
  return aliases_[key] = declare_address(function ? stem_of(function) : as_identifier(name),
                                         reference, pointer, function ? describe(function) : name);
}

Code Aliases::address(const StringLiteral* literal) {
  // The literal that initialises an array is as long as that array.
  const bool is_padded = size_of(context_, literal->getType()) != literal->getByteLength() + 1;
  if (literal->isOrdinary() && !is_padded) {
    return quote(literal->getBytes());
  }
  return declare_address("text", const_cast<StringLiteral*>(literal),
                         context_.getPointerType(literal->getType()), "a string literal");
}

Code Aliases::locator(const VarDecl* variable) {
  Code& alias = locators_[variable->getCanonicalDecl()];
  if (!alias.empty()) return alias;
  auto* target = const_cast<VarDecl*>(variable);
  const SourceLocation location = host_->getLocation();
  sema_.MarkAnyDeclReferenced(location, target, true);

  const QualType object = target->getType().getNonReferenceType();
  const QualType result = context_.getPointerType(context_.VoidTy.withConst());
  Expr* address = UnaryOperator::Create(
      context_, DeclRefExpr::Create(context_, {}, {}, target, false, location, object, VK_LValue),
      UO_AddrOf, context_.getPointerType(object), VK_PRValue, OK_Ordinary, location, false, {});
  address =
      ImplicitCastExpr::Create(context_, result, CK_BitCast, address, nullptr, VK_PRValue, {});
  std::vector<Stmt*> body{ReturnStmt::Create(context_, location, address, nullptr)};
  // Clang gives both declarations one object and one guard, as for the two forms of a constructor.
  if (target->isStaticLocal()) {
    body.insert(body.begin(), new (context_) DeclStmt(DeclGroupRef(target), location, location));
  }

  const std::string name = names_.fresh("locate_" + as_identifier(target->getName()));
  const QualType type = context_.getFunctionType(result, {}, {});
  auto* function =
      FunctionDecl::Create(context_, host_, location, location, &context_.Idents.get(name), type,
                           context_.getTrivialTypeSourceInfo(type, location), SC_Static);
  function->setBody(CompoundStmt::Create(context_, body, {}, location, location));
  function->addAttr(NoDebugAttr::CreateImplicit(context_));
  host_->addDecl(function);
  sema_.getASTConsumer().HandleTopLevelDecl(DeclGroupRef(function));
  listing_.push_back(concat("// host::", name, " gives the address of ", quote(target->getName())));
  return alias = "host::" + name;
}

Code Aliases::declare_address(StringRef stem, Expr* object, QualType pointer, StringRef meaning) {
  const std::string name = names_.fresh(stem, "_address");
  const SourceLocation location = host_->getLocation();
  auto* alias = VarDecl::Create(context_, host_, location, location, &context_.Idents.get(name),
                                pointer.withConst(), nullptr, SC_Static);
  alias->setConstexpr(true);
  alias->setInit(UnaryOperator::Create(context_, object, UO_AddrOf, pointer, VK_PRValue,
                                       OK_Ordinary, location, false, {}));
  SmallVector<PartialDiagnosticAt> notes;
  alias->checkForConstantInitialization(notes);
  host_->addDecl(alias);
  listing_.push_back(concat("// host::", name, " points to ", quote(meaning)));
  return "host::" + name;
}

}  // namespace cube::plugin
