#include "python/module.hpp"

#include "attributes.hpp"
#include "queries.hpp"

namespace cube::plugin {
namespace {

namespace json = llvm::json;

constexpr StringRef instance_variable = "cube_python_instance";

/// Names are the definition's, and defaults gather in the last declaration.
const ParmVarDecl* with_default(const FunctionDecl* function, unsigned index) {
  const ParmVarDecl* parameter = function->getMostRecentDecl()->getParamDecl(index);
  return parameter->hasDefaultArg() ? parameter : nullptr;
}

json::Value constant_default(const ParmVarDecl* parameter) {
  if (parameter == nullptr || parameter->hasUninstantiatedDefaultArg()) return nullptr;
  const Expr* value = parameter->getDefaultArg();
  Expr::EvalResult result;
  if (value->isValueDependent() || !value->EvaluateAsRValue(result, parameter->getASTContext()))
    return nullptr;
  if (result.Val.isInt() && result.Val.getInt().isRepresentableByInt64()) {
    const std::int64_t number = result.Val.getInt().getExtValue();
    return value->getType()->isBooleanType() ? json::Value(number != 0) : json::Value(number);
  }
  if (!result.Val.isFloat() || !result.Val.getFloat().isFinite()) return nullptr;
  SmallString<32> digits;
  result.Val.getFloat().toString(digits);
  return std::strtod(digits.c_str(), nullptr);
}

std::string doc_of(const FunctionDecl* function) {
  const ASTContext& context = function->getASTContext();
  const RawComment* comment = context.getRawCommentForAnyRedecl(function);
  if (comment == nullptr) return "";
  return json::fixUTF8(
      comment->getFormattedText(context.getSourceManager(), context.getDiagnostics()));
}

json::Array arguments_of_instance(const FunctionDecl* instance) {
  ArrayRef<TemplateArgument> arguments = instance->getTemplateSpecializationArgs()->asArray();
  while (!arguments.empty() && arguments.back().getIsDefaulted()) arguments = arguments.drop_back();
  json::Array spelled;
  for (const TemplateArgument& argument : arguments)
    spelled.push_back(spelling_of(instance->getASTContext(), argument));
  return spelled;
}

bool has_default_argument(const NamedDecl* parameter) {
  if (const auto* type = dyn_cast<TemplateTypeParmDecl>(parameter))
    return type->hasDefaultArgument();
  const auto* value = dyn_cast<NonTypeTemplateParmDecl>(parameter);
  return value != nullptr && value->hasDefaultArgument();
}

bool is_changed_in_vain(QualType type, const Shape& shape) {
  return type->isLValueReferenceType() && !type.getNonReferenceType().isConstQualified() &&
         !type->isDependentType() && !shape.is_memory() && !shape.is_written;
}

std::string in_namespace(const Lines& lines) {
  return concat("namespace cube::detail::python { namespace {\n", indented(lines), "} }\n");
}

}  // namespace

std::string PythonModule::next_round() {
  switch (round_++) {
    case 0:
      if (instance_.empty()) return ";";
      return concat("constexpr auto ", instance_variable, " = &::", instance_, ";\n");
    case 1:
      instance_.empty() ? collect(unit_.context.getTranslationUnitDecl()) : collect_instance();
      return declare_defaults();
    case 2: return define_module();
    default: return "";
  }
}

void PythonModule::collect(const DeclContext* context) {
  for (const Decl* declaration : context->decls()) {
    if (is_library(declaration)) continue;
    const FunctionDecl* function = declaration->getAsFunction();
    if (function != nullptr && function->isThisDeclarationADefinition() &&
        is_for_python(function) && !function->isFunctionTemplateSpecialization() &&
        !takes_this(function) && !function->getDeclContext()->isDependentContext()) {
      functions_.insert(function);
      const FunctionTemplateDecl* family = function->getDescribedFunctionTemplate();
      if (family == nullptr) continue;
      for (const FunctionDecl* instance : family->specializations()) {
        const TemplateSpecializationKind kind = instance->getTemplateSpecializationKind();
        if (kind == TSK_ExplicitInstantiationDefinition || kind == TSK_ExplicitSpecialization)
          functions_.insert(instance);
      }
    } else if (isa<NamespaceDecl, LinkageSpecDecl, CXXRecordDecl>(declaration)) {
      collect(cast<DeclContext>(declaration));
    }
  }
}

void PythonModule::collect_instance() {
  const TranslationUnitDecl* file = unit_.context.getTranslationUnitDecl();
  const APValue* address = find<VarDecl>(file, instance_variable)->evaluateValue();
  functions_.insert(cast<FunctionDecl>(address->getLValueBase().get<const ValueDecl*>()));
  refuse_changing_statics(file);
}

/// An instance is a library of its own, with its own copy of each.
void PythonModule::refuse_changing_statics(const DeclContext* context) {
  const SourceManager& sources = unit_.context.getSourceManager();
  for (const Decl* declaration : context->decls()) {
    if (!sources.isWrittenInMainFile(sources.getExpansionLoc(declaration->getLocation()))) continue;
    if (const auto* inner = dyn_cast<DeclContext>(declaration)) refuse_changing_statics(inner);
    const auto* variable = dyn_cast<VarDecl>(declaration);
    if (variable == nullptr || !variable->hasGlobalStorage() ||
        variable->getType().getNonReferenceType().isConstant(unit_.context) ||
        unit_.writes.is_never_written(variable))
      continue;
    report(unit_.context, DiagnosticsEngine::Error, variable->getLocation(),
           concat(instance_, " is built apart from the module, and would have its own copy of '",
                  variable->getName(),
                  "'; make that const, or instantiate the template in the "
                  "source, as in 'template void f<float>(cube::Array<float>&);'"));
  }
}

/// A default has no spelling at the end of the file. So each gets a function that returns its own
/// parameter, and `default_of` gives that parameter the same default.
std::string PythonModule::declare_defaults() {
  Lines lines;
  for (const FunctionDecl* function : functions_) {
    if (function->isTemplated()) continue;
    definition_of(unit_.sema, function);
    for (unsigned i = 0; i < function->getNumParams(); ++i) {
      const ParmVarDecl* parameter = with_default(function, i);
      if (parameter == nullptr) continue;
      const std::string name = concat("default_", defaults_.size());
      defaults_[parameter] = name;
      lines.push_back(concat("inline auto ", name, "(", unit_.aliases.type(parameter->getType()),
                             " value) { return value; }"));
    }
  }
  return concat("namespace cube::detail::host {\n", indented(lines), "}\n");
}

Code PythonModule::default_of(const ParmVarDecl* parameter) {
  auto* original = const_cast<ParmVarDecl*>(parameter);
  unit_.sema.CheckCXXDefaultArgExpr(original->getLocation(),
                                    cast<FunctionDecl>(original->getDeclContext()), original);
  const std::string& name = defaults_[parameter];
  find<FunctionDecl>(find<NamespaceDecl>(unit_.detail, "host"), name)
      ->getParamDecl(0)
      ->setDefaultArg(original->getInit());
  return concat("host::", name, "()");
}

json::Array PythonModule::describe_template(const FunctionDecl* function, ArrayRef<Shape> shapes) {
  json::Array described;
  const TemplateParameterList* parameters = function->getDescribedTemplateParams();
  for (const auto& [index, parameter] : llvm::enumerate(*parameters)) {
    const auto is_it = [own = index](const TemplateTypeParmType* type) {
      return type != nullptr && type->getIndex() == own;
    };
    json::Array held_by, type_of;
    for (const auto& [position, shape] : llvm::enumerate(shapes)) {
      if (is_it(number_parameter_in(shape))) held_by.push_back(position);
      if (is_it(dyn_cast<TemplateTypeParmType>(shape.type))) type_of.push_back(position);
    }
    json::Value enumeration = nullptr;
    const auto* value = dyn_cast<NonTypeTemplateParmDecl>(parameter);
    if (value != nullptr && value->getType()->isEnumeralType()) {
      converters_.of(shape_of(unit_.sema, value->getType()));
      enumeration = qualified_name_of(value->getType()->getAsTagDecl());
    }
    described.push_back(json::Object{{"name", parameter->getName()},
                                     {"enum", std::move(enumeration)},
                                     {"has_default", has_default_argument(parameter)},
                                     {"held_by", std::move(held_by)},
                                     {"type_of", std::move(type_of)}});
  }
  return described;
}

json::Object PythonModule::describe_function(const FunctionDecl* function) {
  const ASTContext& context = unit_.context;
  const bool is_pattern = function->isTemplated();
  const FunctionDecl* pattern = function->getPrimaryTemplate() != nullptr
                                    ? function->getPrimaryTemplate()->getTemplatedDecl()
                                    : function;
  const bool is_launched = is_kernel(pattern);
  const Shape result = shape_of(unit_.sema, function->getReturnType());
  std::string refusal;
  if (!is_pattern && !can_be_made(result))
    refusal = concat("returns a ", describe(context, result.type), ", which Python cannot take");

  json::Array parameters;
  std::vector<Shape> shapes;
  std::vector<Code> arguments{"call"};
  bool has_client = is_launched || belongs_to_client(result);
  if (!is_launched && !is_pattern) arguments.push_back(unit_.aliases.address(function));
  for (const auto& [index, parameter] : llvm::enumerate(function->parameters())) {
    const Shape shape = shape_of(unit_.sema, parameter->getType());
    const ParmVarDecl* defaulted = with_default(function, index);
    const Code fallback = defaulted != nullptr && !is_pattern ? default_of(defaulted) : "";
    const std::string name =
        parameter->getName().empty() ? concat("_", index) : parameter->getNameAsString();
    has_client |= belongs_to_client(shape);
    if (shape.kind == Shape::Client && !is_launched) {
      arguments.emplace_back("LaterClient()");
      continue;
    }
    const bool is_given = shape.kind > Shape::Client && !shape.type->isArrayType();
    if (!is_given && !shape.type->isDependentType()) {
      arguments.push_back(fallback);
      if (defaulted == nullptr) {
        refusal = concat("takes '", name, "', a ", describe(context, shape.type),
                         ", which Python cannot give",
                         is_launched ? "; launch it from an exported function" : "");
      }
      continue;
    }
    if (!is_launched && is_changed_in_vain(parameter->getType(), shape)) {
      refusal = concat("could change '", name,
                       "', which Python would not see; make it const, and return any result");
    }
    if (!is_pattern) {
      arguments.push_back(concat("take<", converters_.of(shape), ">(call, ", parameters.size(),
                                 fallback.empty() ? "" : concat(", [] { return ", fallback, "; }"),
                                 ")"));
    }
    parameters.push_back(
        json::Object{{"name", name},
                     {"kind", kind_of(shape)},
                     {"type", parameter->getType().getAsString(context.getPrintingPolicy())},
                     {"is_written", shape.is_written},
                     {"is_comptime", is_comptime(parameter)},
                     {"has_default", defaulted != nullptr},
                     {"default", constant_default(defaulted)}});
    shapes.push_back(shape);
  }

  json::Object described{{"name", qualified_name_of(function)},
                         {"doc", doc_of(function)},
                         {"is_kernel", is_launched},
                         {"needs_client", has_client},
                         {"result", kind_of(result)},
                         {"parameters", std::move(parameters)}};
  if (function->isFunctionTemplateSpecialization())
    described["template_arguments"] = arguments_of_instance(function);
  if (is_pattern) {
    described["template"] = describe_template(function, shapes);
    if (function->getDescribedTemplateParams()->hasParameterPack())
      refusal = "takes a pack, which Python cannot give; take a list";
  }
  if (!refusal.empty()) {
    described["refusal"] = refusal;
  } else if (!is_pattern) {
    described["entry"] = entries_.size();
    const Code runner =
        is_launched ? concat("launch_kernel<", unit_.aliases.address(function), ">")
                    : concat("call_function<",
                             result.kind == Shape::Nothing ? "void" : converters_.of(result), ">");
    entries_.push_back(
        concat("[](Call& call) { return ", runner, "(", comma_list(arguments), "); }"));
  }
  return described;
}

std::string PythonModule::define_module() {
  json::Array functions;
  for (const FunctionDecl* function : functions_) functions.push_back(describe_function(function));
  const json::Value description =
      json::Object{{"functions", std::move(functions)}, {"enums", std::move(converters_.enums)}};
  Lines lines = std::move(converters_.definitions);
  lines.push_back(concat("constexpr std::array<Entry, ", entries_.size(), "> entries{"));
  for (const Code& entry : entries_) lines.push_back(entry + ",");
  lines.emplace_back("};");
  return concat(in_namespace(lines), R"(extern "C" [[gnu::visibility("default")]] )",
                "const cube::detail::python::Module cube_python_module{",
                quote(concat(description)), ", cube::detail::python::entries};\n");
}

}  // namespace cube::plugin
