#include "expand_names.hpp"

#include "callees.hpp"
#include "queries.hpp"
#include "text.hpp"

namespace cube::plugin {
namespace {

constexpr StringRef alias_suffix = "Expand";

/// Visits the namespaces, classes and class templates in `context`, but for the standard library's.
void for_each_scope(const DeclContext* context, function_ref<void(NamedDecl*)> visit) {
  for (Decl* declaration : llvm::to_vector(context->decls())) {
    if (isa<NamespaceDecl, CXXRecordDecl, ClassTemplateDecl>(declaration) &&
        !declaration->isImplicit())
      visit(cast<NamedDecl>(declaration));
    if (const auto* family = dyn_cast<ClassTemplateDecl>(declaration))
      declaration = family->getTemplatedDecl();
    if (isa<NamespaceDecl, LinkageSpecDecl, ExportDecl, CXXRecordDecl>(declaration) &&
        !cast<DeclContext>(declaration)->isStdNamespace()) {
      for_each_scope(cast<DeclContext>(declaration), visit);
    }
  }
}

CXXRecordDecl* definition_in(NamedDecl* scope) {
  if (const auto* family = dyn_cast<ClassTemplateDecl>(scope)) scope = family->getTemplatedDecl();
  auto* record = dyn_cast<CXXRecordDecl>(scope);
  return record != nullptr ? record->getDefinition() : nullptr;
}

/// Is asked only for names that the usual lookup has not found.
class AliasFallback final : public ExternalSemaSource {
 public:
  explicit AliasFallback(ExpandNames& names) : names_(names) {}

  bool LookupUnqualified(LookupResult& result, Scope* scope) override {
    IdentifierInfo* name = result.getLookupName().getAsIdentifierInfo();
    StringRef stem = name != nullptr ? name->getName() : "";
    const bool is_use = !result.isForRedeclaration() &&
                        (result.getLookupKind() == Sema::LookupOrdinaryName ||
                         result.getLookupKind() == Sema::LookupNestedNameSpecifierName);
    if (!is_use || scope == nullptr || !stem.consume_back(alias_suffix) || stem.empty())
      return false;
    Sema& sema = result.getSema();
    NamedDecl* type = sema.LookupSingleName(scope, &sema.Context.Idents.get(stem),
                                            result.getNameLoc(), Sema::LookupOrdinaryName);
    NamedDecl* alias =
        type != nullptr ? names_.alias_for(type->getUnderlyingDecl(), name) : nullptr;
    if (alias != nullptr) result.addDecl(alias);
    return alias != nullptr;
  }

 private:
  ExpandNames& names_;
};

/// A lambda that calls the method, or else the operator whose twin has that name.
std::string method_lambda(StringRef stem, bool is_keyword) {
  const std::string named = concat("__self.", stem, "(__rest...)");
  const StringRef symbol = operator_named(stem);
  const std::string symbolic = concat("__self.operator", symbol, "(__rest...)");
  std::string body = concat("return ", is_keyword ? symbolic : named, ";");
  if (!symbol.empty() && !is_keyword)
    body =
        concat("if constexpr (requires { ", named, "; }) ", body, " else return ", symbolic, ";");
  return concat("[](auto& __self, auto&... __rest) -> decltype(auto) { ", body, " }");
}

/// From the class, a lambda that calls its constructor, its static function, or else its method.
std::string function_lambda(StringRef stem, bool is_keyword) {
  const std::string named = concat("__Class::", stem, "(__all...)");
  std::string body = concat("return ", method_lambda(stem, is_keyword), "(__all...);");
  if (!is_keyword)
    body = concat("if constexpr (requires { ", named, "; }) return ", named, "; else ", body);
  if (stem == "new") body = "return __Class(__all...);";
  return concat(
      "[]<class __Class>(std::type_identity<__Class>) { return [](auto&... __all) -> "
      "decltype(auto) { ",
      body, " }; }");
}

}  // namespace

void ExpandNames::watch(const Token& token) {
  Preprocessor& preprocessor = compiler_.getPreprocessor();
  if (defined_ != nullptr) {
    preprocessor.appendMacroDirective(std::exchange(defined_, nullptr),
                                      new (preprocessor.getPreprocessorAllocator())
                                          UndefMacroDirective(token.getLocation()));
  }
  const tok::TokenKind previous = std::exchange(previous_, token.getKind());
  const auto close = [&](std::size_t count) {
    qualifiers_.resize(std::max(qualifiers_.size(), count + 1) - count);
  };
  switch (token.getKind()) {
    case tok::identifier:
      qualifiers_.back() = token.getIdentifierInfo();
      if (qualifiers_.back()->getName().ends_with(alias_suffix))
        offer_alias(token.getIdentifierInfo(), previous == tok::coloncolon);
      return;
    case tok::less: return qualifiers_.push_back(nullptr);
    case tok::greater: return close(1);
    case tok::greatergreater: return close(2);
    case tok::semi: return qualifiers_.assign(1, nullptr);
    case tok::coloncolon:
      if (previous != tok::identifier && previous != tok::greater &&
          previous != tok::greatergreater)
        return;
      [[fallthrough]];
    case tok::period:
    case tok::arrow: return prepare_member(token);
    default: return;
  }
}

/// A qualified name declares nothing new, so the alias can be put in its scope at once.
void ExpandNames::offer_alias(IdentifierInfo* name, bool is_qualified) {
  if (!std::exchange(has_fallback_, true))
    compiler_.getSema().addExternalSource(new AliasFallback(*this));
  if (!is_qualified) return;
  for_each_scope(compiler_.getASTContext().getTranslationUnitDecl(), [&](NamedDecl* scope) {
    DeclContext* context = scope->getDeclContext()->getRedeclContext();
    if (scope->getIdentifier() == nullptr ||
        concat(scope->getName(), alias_suffix) != name->getName() || !context->lookup(name).empty())
      return;
    if (NamedDecl* alias = alias_for(scope, name)) context->addDecl(alias);
  });
}

QualType ExpandNames::handle_to(QualType type) {
  const auto* cube =
      find<NamespaceDecl>(compiler_.getASTContext().getTranslationUnitDecl(), "cube");
  const auto* typed = find<ClassTemplateDecl>(cube, "ExpandElementTyped");
  if (typed == nullptr || type.isNull()) return {};
  return specialisation_of(compiler_.getSema(), const_cast<ClassTemplateDecl*>(typed),
                           TemplateArgument(type));
}

NamedDecl* ExpandNames::alias_for(NamedDecl* type, IdentifierInfo* name) {
  if (!isa<CXXRecordDecl, ClassTemplateDecl>(type) || isa<ClassTemplateSpecializationDecl>(type))
    return nullptr;
  // Within a class, its own name is a member of it.
  if (type->isImplicit()) type = cast<NamedDecl>(type->getDeclContext());
  NamedDecl*& alias = aliases_[type->getCanonicalDecl()];
  DeclContext* context = type->getDeclContext()->getRedeclContext();
  if (alias != nullptr || context->isDependentContext()) return alias;

  ASTContext& ast = compiler_.getASTContext();
  auto* family = dyn_cast<ClassTemplateDecl>(type->getMostRecentDecl());
  std::vector<TemplateArgument> arguments;
  for (NamedDecl* parameter :
       family != nullptr ? family->getTemplateParameters()->asArray() : ArrayRef<NamedDecl*>()) {
    const TemplateArgument argument = ast.getInjectedTemplateArg(parameter);
    arguments.push_back(argument.getKind() == TemplateArgument::Pack ? *argument.pack_begin()
                                                                     : argument);
  }
  const QualType handle =
      handle_to(family != nullptr ? specialisation_of(compiler_.getSema(), family, arguments)
                                  : type_of(cast<CXXRecordDecl>(type)));
  if (handle.isNull()) return nullptr;
  const SourceLocation location = type->getLocation();
  auto* plain = TypeAliasDecl::Create(ast, context, location, location, name,
                                      ast.getTrivialTypeSourceInfo(handle, location));
  plain->setAccess(type->getAccess());
  if (family == nullptr) return alias = plain;

  // The alias shares the class's parameters, and their defaults. They must stay the class's.
  TemplateParameterList* parameters = family->getTemplateParameters();
  DeclContext* owner = parameters->getParam(0)->getDeclContext();
  auto* generic = TypeAliasTemplateDecl::Create(ast, context, location, name, parameters, plain);
  for (NamedDecl* parameter : *parameters) parameter->setDeclContext(owner);
  plain->setDescribedAliasTemplate(generic);
  generic->setAccess(type->getAccess());
  return alias = generic;
}

/// A macro is the one way to change a token that also holds when the parser backtracks.
void ExpandNames::prepare_member(const Token& access) {
  const SourceManager& sources = compiler_.getSourceManager();
  const char* start = sources.getCharacterData(access.getLocation()) + access.getLength();
  while (isWhitespace(*start)) ++start;
  const char* end = start;
  while (isAsciiIdentifierContinue(*end)) ++end;
  const StringRef name(start, end - start);
  StringRef stem = name;
  if (!stem.consume_front("__expand_")) return;
  const bool is_method = stem.consume_back("_method");
  IdentifierTable& identifiers = compiler_.getASTContext().Idents;
  const bool is_keyword = identifiers.get(stem).getTokenID() != tok::identifier;
  if (stem.empty() || (is_keyword && stem != "new" && operator_named(stem).empty())) return;

  if (access.is(tok::coloncolon)) {
    if (!prepare_static(name)) return;
    return define_once(&identifiers.get(name), concat("__cube_twins::__cube_function(",
                                                      function_lambda(stem, is_keyword), ")"));
  }
  bool is_declared = false;
  for_each_scope(compiler_.getASTContext().getTranslationUnitDecl(), [&](NamedDecl* scope) {
    const CXXRecordDecl* record = definition_in(scope);
    is_declared |= record != nullptr &&
                   llvm::any_of(lookup(record, name), std::mem_fn(&NamedDecl::isCXXInstanceMember));
  });
  if (is_method && !is_declared)
    define_once(&identifiers.get(name),
                concat("__cube_method(", method_lambda(stem, is_keyword), ")"));
}

/// Whether the qualifier is a class that lacks `name`. If so, it is given its `__cube_twins`.
bool ExpandNames::prepare_static(StringRef name) {
  if (qualifiers_.back() == nullptr) return false;
  const StringRef qualifier = qualifiers_.back()->getName();
  ASTContext& ast = compiler_.getASTContext();
  std::vector<NamedDecl*> named;
  bool is_anywhere = false, is_in_named = false;
  for_each_scope(ast.getTranslationUnitDecl(), [&](NamedDecl* scope) {
    const DeclContext* context =
        isa<NamespaceDecl>(scope) ? cast<DeclContext>(scope) : definition_in(scope);
    if (context == nullptr || scope->getIdentifier() == nullptr) return;
    const bool has_it = !lookup(context, name).empty();
    is_anywhere |= has_it;
    if (scope->getName() != qualifier) return;
    is_in_named |= has_it || context->isNamespace();
    named.push_back(scope);
  });
  const bool is_handle =
      named.empty() && (qualifier.ends_with(alias_suffix) || qualifier == "ExpandElementTyped");
  const bool may_inherit = is_anywhere && llvm::any_of(named, [](NamedDecl* scope) {
                             const CXXRecordDecl* record = definition_in(scope);
                             return record != nullptr && record->getNumBases() != 0;
                           });
  if (is_in_named || may_inherit || (named.empty() && is_anywhere && !is_handle)) return false;

  const auto give_twins = [&](CXXRecordDecl* record, QualType type) {
    const QualType handle = record->hasDefinition() ? handle_to(type) : QualType();
    if (handle.isNull() || !lookup(record, "__cube_twins").empty()) return;
    const SourceLocation location = record->getLocation();
    auto* twins =
        TypedefDecl::Create(ast, record, location, location, &ast.Idents.get("__cube_twins"),
                            ast.getTrivialTypeSourceInfo(handle, location));
    twins->setAccess(AS_public);
    record->addDecl(twins);
  };
  for (NamedDecl* scope : named) {
    auto* family = dyn_cast<ClassTemplateDecl>(scope);
    CXXRecordDecl* record = definition_in(scope);
    give_twins(record, ast.getTypeDeclType(cast<TypeDecl>(record)));
    if (family == nullptr) continue;
    for (ClassTemplateSpecializationDecl* one : llvm::to_vector(family->specializations()))
      give_twins(one, type_of(one));
  }
  return true;
}

void ExpandNames::define_once(IdentifierInfo* name, const std::string& text) {
  Preprocessor& preprocessor = compiler_.getPreprocessor();
  SourceManager& sources = compiler_.getSourceManager();
  const FileID file = sources.createFileID(
      llvm::MemoryBuffer::getMemBufferCopy(text, "<cube twins>"), SrcMgr::C_System);
  Lexer lexer(file, sources.getBufferOrFake(file), sources, compiler_.getLangOpts());
  std::vector<Token> tokens;
  for (Token token; lexer.LexFromRawLexer(token), token.isNot(tok::eof); tokens.push_back(token)) {
    if (token.is(tok::raw_identifier)) preprocessor.LookUpIdentifierInfo(token);
  }
  MacroInfo* macro = preprocessor.AllocateMacroInfo(sources.getLocForStartOfFile(file));
  macro->setTokens(tokens, preprocessor.getPreprocessorAllocator());
  macro->setDefinitionEndLoc(tokens.back().getLocation());
  preprocessor.appendDefMacroDirective(defined_ = name, macro);
}

}  // namespace cube::plugin
