#include "callees.hpp"

#include "queries.hpp"

namespace cube::plugin {
namespace {

const llvm::StringMap<StringRef>& operator_stems() {
  static const llvm::StringMap<StringRef> stems{
      {"+", "add"},        {"-", "sub"},    {"*", "mul"},    {"/", "div"},   {"%", "rem"},
      {"&", "bitand"},     {"|", "bitor"},  {"^", "bitxor"}, {"<<", "shl"},  {">>", "shr"},
      {"~", "compl"},      {"!", "not"},    {"&&", "and"},   {"||", "or"},   {"==", "eq"},
      {"!=", "ne"},        {"<", "lt"},     {"<=", "le"},    {">", "gt"},    {">=", "ge"},
      {"<=>", "compare"},  {"=", "assign"}, {"[]", "index"}, {"()", "call"}, {"++", "increment"},
      {"--", "decrement"}, {"->", "arrow"}, {",", "comma"}};
  return stems;
}

std::string operator_stem(const FunctionDecl* function) {
  const StringRef symbol = getOperatorSpelling(function->getOverloadedOperator());
  if (function->getNumParams() + (takes_this(function) ? 1 : 0) == 1) {
    if (symbol == "*") return "deref";
    if (symbol == "-") return "neg";
    if (symbol == "+") return "plus";
    if (symbol == "&") return "address";
  }
  const auto& stems = operator_stems();
  if (stems.contains(symbol)) return stems.lookup(symbol).str();
  if (symbol.ends_with("=")) return concat(stems.lookup(symbol.drop_back()), "_assign");
  return "operator";
}

/// Whether a parameter of a twin is untyped, or is a handle to `expected`.
bool accepts(QualType handle, QualType expected) {
  const auto* typed = dyn_cast_or_null<ClassTemplateSpecializationDecl>(
      handle.getNonReferenceType()->getAsCXXRecordDecl());
  if (typed == nullptr || typed->getName() != "ExpandElementTyped") return true;
  const ASTContext& context = typed->getASTContext();
  const QualType given = typed->getTemplateArgs()[0].getAsType();
  // The handle of a class is to its object, whether or not that is changed.
  const QualType object = expected.getNonReferenceType();
  return context.hasSameType(given, expected) ||
         (context.hasSameType(given, object) && form_of(context, object) == Form::Object);
}

bool fits(const FunctionDecl* twin, const FunctionDecl* function) {
  const std::vector<QualType> expected = hand_written_parameters(function);
  const bool takes_pack = llvm::any_of(twin->parameters(), std::mem_fn(&Decl::isParameterPack));
  if (takes_this(twin) || twin->getMinRequiredArguments() > expected.size() + 1 ||
      (twin->getNumParams() < expected.size() + 1 && !takes_pack)) {
    return false;
  }
  if (twin->getDescribedFunctionTemplate() != nullptr) return true;
  for (unsigned i = 0; i < expected.size(); ++i) {
    if (!accepts(twin->getParamDecl(i + 1)->getType(), expected[i])) return false;
  }
  return true;
}

/// False at the first argument that has no spelling. The rest are then left to be deduced.
bool spell_arguments(ArrayRef<TemplateArgument> arguments, Aliases& aliases,
                     std::vector<Code>& spelt) {
  return llvm::all_of(arguments, [&](const TemplateArgument& argument) {
    switch (argument.getKind()) {
      case TemplateArgument::Pack: return spell_arguments(argument.pack_elements(), aliases, spelt);
      case TemplateArgument::Type: spelt.push_back(aliases.type(argument.getAsType())); return true;
      case TemplateArgument::Integral: break;
      default: return false;
    }
    const QualType type = argument.getIntegralType();
    const llvm::APSInt number = argument.getAsIntegral();
    spelt.push_back(concat(number));
    if (type->isBooleanType()) spelt.back() = number.isZero() ? "false" : "true";
    const auto* enumeration = dyn_cast_or_null<EnumDecl>(type->getAsTagDecl());
    if (enumeration == nullptr) return true;
    const auto named = llvm::find_if(enumeration->enumerators(), [&](const EnumConstantDecl* one) {
      return llvm::APSInt::isSameValue(one->getInitVal(), number);
    });
    spelt.back() = named == enumeration->enumerator_end() || named->getAccess() == AS_private
                       ? concat(aliases.type(type), "(", number, ")")
                       : concat(aliases.type(type), "::", named->getName());
    return true;
  });
}

}  // namespace

StringRef operator_named(StringRef stem) {
  for (const auto& [symbol, name] : operator_stems()) {
    if (name == stem) return symbol;
  }
  return "";
}

std::string stem_of(const FunctionDecl* function) {
  if (isa<CXXConstructorDecl>(function)) return "new";
  if (isa<CXXDestructorDecl>(function)) return "drop";
  if (isa<CXXConversionDecl>(function)) {
    return "as_" + stem_of(function->getASTContext(), function->getReturnType());
  }
  if (function->isOverloadedOperator()) return operator_stem(function);
  return function->getIdentifier() != nullptr ? function->getNameAsString()
                                              : as_identifier(function->getNameAsString());
}

StringRef twin_suffix(const FunctionDecl* function) {
  return takes_this(function) && !isa<CXXConstructorDecl, CXXDestructorDecl>(function) ? "_method"
                                                                                       : "";
}

std::vector<QualType> hand_written_parameters(const FunctionDecl* function) {
  const auto as_seen = [](QualType type) {
    const bool is_written =
        type->isLValueReferenceType() && !type->getPointeeType().isConstQualified();
    return is_written ? type : type.getNonReferenceType().getUnqualifiedType();
  };
  std::vector<QualType> types;
  if (takes_this(function) && !isa<CXXConstructorDecl>(function)) {
    types.push_back(as_seen(function->getASTContext().getLValueReferenceType(
        cast<CXXMethodDecl>(function)->getFunctionObjectParameterType())));
  }
  for (const ParmVarDecl* parameter : function->parameters()) {
    types.push_back(as_seen(parameter->getType()));
  }
  return types;
}

std::optional<HandWrittenTwin> find_hand_written_twin(const FunctionDecl* function) {
  if (function->isDefaulted()) return std::nullopt;
  const DeclContext* context = function->getDeclContext();
  auto candidates = lookup(context, concat("__expand_", stem_of(function), twin_suffix(function)));
  // A method's twin may take its static form, unless that could be a namesake's.
  const auto is_method = [](const NamedDecl* namesake) { return namesake->isCXXInstanceMember(); };
  if (candidates.empty() && !twin_suffix(function).empty() &&
      llvm::all_of(lookup(context, stem_of(function)), is_method))
    candidates = lookup(context, concat("__expand_", stem_of(function)));
  if (candidates.empty()) return std::nullopt;
  for (const NamedDecl* candidate : candidates) {
    const FunctionDecl* twin = candidate->getAsFunction();
    if (twin == nullptr || !fits(twin, function)) continue;
    const bool is_template = isa<FunctionTemplateDecl>(candidate);
    return HandWrittenTwin{twin, is_template, is_template || !candidates.isSingleResult()};
  }
  if (context->getRedeclContext()->lookup(function->getDeclName()).isSingleResult()) {
    const ASTContext& ast = function->getASTContext();
    std::vector<std::string> expected{"cube::Scope&"};
    for (const QualType type : hand_written_parameters(function)) {
      expected.push_back(concat("cube::ExpandElementTyped<", describe(ast, type), ">"));
    }
    report(ast, DiagnosticsEngine::Error, candidates.front()->getLocation(),
           concat("the twin of '", describe(function), "' must be a ",
                  context->isRecord() ? "static " : "", "function that takes (",
                  comma_list(expected), ")"));
  }
  return std::nullopt;
}

Code spell(const HandWrittenTwin& twin, const FunctionDecl* function, Aliases& aliases) {
  Code name = twin.twin->getNameAsString();
  if (const auto* method = dyn_cast<CXXMethodDecl>(twin.twin)) {
    name = concat(aliases.type(type_of(method->getParent())), "::", name);
  } else {
    for (const DeclContext* at = twin.twin->getDeclContext(); at != nullptr; at = at->getParent()) {
      const auto* space = dyn_cast<NamespaceDecl>(at);
      if (space && !space->isAnonymousNamespace()) name = concat(space->getName(), "::", name);
    }
    name = "::" + name;
  }
  const TemplateArgumentList* arguments = function->getTemplateSpecializationArgs();
  if (!twin.is_template || arguments == nullptr) return name;
  std::vector<Code> spelt;
  spell_arguments(arguments->asArray(), aliases, spelt);
  return concat(name, "<", comma_list(spelt), ">");
}

bool is_c_function(const FunctionDecl* function) {
  if (function->getIdentifier() == nullptr) return false;
  // The C library gives `strchr` and its kin overloads for const, which all name one symbol.
  const auto* symbol = function->getAttr<AsmLabelAttr>();
  if (!function->isExternC() && (symbol == nullptr || symbol->getLabel() != function->getName()))
    return false;
  return function->isImplicit() || llvm::any_of(function->redecls(), is_library);
}

bool is_emulation(const FunctionDecl* function) {
  const auto* space = dyn_cast<NamespaceDecl>(function->getEnclosingNamespaceContext());
  return space != nullptr && space->getName() == "libc" && is_cubes_own(function);
}

StringRef c_name(const FunctionDecl* function) {
  StringRef name = function->getName();
  name.consume_front("__builtin_");
  return name;
}

const FunctionDecl* find_stand_in(const NamespaceDecl* libc, const FunctionDecl* function,
                                  std::size_t arguments) {
  const StringRef name = c_name(function);
  if (const auto* exact = find<FunctionDecl>(libc, name)) return exact;
  for (const StringRef type_suffix : {"", "f", "l", "ll", "s", "g", "8", "16", "32", "64"}) {
    if (!name.ends_with(type_suffix)) continue;
    const auto* twin =
        find<FunctionDecl>(libc, concat("__expand_", name.drop_back(type_suffix.size())));
    if (twin != nullptr && twin->getNumParams() == arguments + 1) return twin;
  }
  return nullptr;
}

}  // namespace cube::plugin
