#include "entries.hpp"

#include "attributes.hpp"
#include "callees.hpp"
#include "native_calls.hpp"
#include "queries.hpp"
#include "signatures.hpp"

namespace cube::plugin {
namespace {

constexpr StringRef hidden = R"(gnu::visibility("hidden"))";

/// Whether another file may launch the kernel with only its declaration in sight.
bool is_exported(const FunctionDecl* kernel) {
  const GVALinkage linkage = kernel->getASTContext().GetGVALinkageForFunction(kernel);
  return linkage == GVA_StrongExternal || linkage == GVA_StrongODR;
}

/// Reports the first refusal that every expansion of `twin` would meet, with the calls to it.
bool report_certain_refusal(const Twin& twin, llvm::DenseSet<const Twin*>& seen) {
  if (!seen.insert(&twin).second) return false;
  const ASTContext& context = twin.function->getASTContext();
  if (twin.certain_refusal && !is_library(twin.function)) {
    report(context, DiagnosticsEngine::Error, twin.certain_refusal->location,
           twin.certain_refusal->message);
    return true;
  }
  for (const auto& [callee, location] : twin.certain_calls) {
    const FunctionDecl* function = callee->function;
    const bool takes_nothing = function->param_empty() && !takes_this(function);
    if (may_run_on_host(*callee) && !takes_nothing) continue;
    if (!function->hasBody() && callee->certain_refusal && !is_library(twin.function)) {
      report(context, DiagnosticsEngine::Error, location, callee->certain_refusal->message);
      return true;
    }
    if (!report_certain_refusal(*callee, seen)) continue;
    report(context, DiagnosticsEngine::Note, location,
           concat("reached from ", is_kernel(twin.function) ? "kernel '" : "'",
                  describe(twin.function), "' here"));
    return true;
  }
  return false;
}

void check_parameter(const ParmVarDecl* parameter) {
  if (is_comptime(parameter)) return;
  const QualType type = parameter->getType();
  const QualType object = type.getNonReferenceType();
  if (type->isLValueReferenceType() && object->isArithmeticType() && !object.isConstQualified()) {
    report(
        parameter->getASTContext(), DiagnosticsEngine::Warning, parameter->getLocation(),
        concat("the kernel's parameter '", parameter->getName(),
               "' is each unit's own copy, so the host sees no change to it; use a cube::Array"));
  }
}

/// Whether a function from a precompiled header has the attribute in front of it in the source.
bool is_marked_in_text(const FunctionDecl* function) {
  return llvm::any_of(function->redecls(), [](const FunctionDecl* declaration) {
    const FunctionDecl* pattern = declaration->getTemplateInstantiationPattern(false);
    if (pattern != nullptr) declaration = pattern;
    const SourceManager& sources = declaration->getASTContext().getSourceManager();
    const auto [file, offset] = sources.getDecomposedExpansionLoc(declaration->getLocation());
    const StringRef before = sources.getBufferData(file).take_front(offset);
    return declaration->isFromASTFile() &&
           before.substr(before.find_last_of(";}") + 1).contains("cube::kernel");
  });
}

}  // namespace

void Entries::for_each_new_request(StringRef tag,
                                   function_ref<void(const TemplateArgument&)> answer) {
  // A copy, since answering may instantiate more.
  for (const ClassTemplateSpecializationDecl* request :
       llvm::to_vector(find<ClassTemplateDecl>(unit_.detail, tag)->specializations())) {
    // A module has answered its own requests.
    if (request->isInAnotherModuleUnit()) continue;
    if (request->hasDefinition() && answered_.insert(request).second) {
      answer(request->getTemplateArgs()[0]);
    }
  }
}

void Entries::export_kernels(const DeclContext* context) {
  const auto consider = [&](const FunctionDecl* function) {
    if (function->doesThisDeclarationHaveABody() && !function->isTemplated() &&
        is_kernel(function) && is_exported(function)) {
      request_kernel(function);
    }
  };
  for (const Decl* declaration : context->decls()) {
    if (declaration->isInAnotherModuleUnit()) continue;
    if (const auto* function = dyn_cast<FunctionDecl>(declaration)) consider(function);
    if (const auto* family = dyn_cast<FunctionTemplateDecl>(declaration)) {
      if (!is_kernel(family->getTemplatedDecl())) continue;
      llvm::for_each(llvm::to_vector(family->specializations()), consider);
    }
    if (isa<NamespaceDecl, LinkageSpecDecl, ExportDecl, CXXRecordDecl>(declaration) &&
        !cast<DeclContext>(declaration)->isStdNamespace()) {
      export_kernels(cast<DeclContext>(declaration));
    }
  }
}

void Entries::request_kernel(const FunctionDecl* kernel) {
  if (!answered_.insert(kernel->getCanonicalDecl()).second) return;
  if (!is_kernel(kernel)) {
    report(unit_.context, DiagnosticsEngine::Error, kernel->getLocation(),
           concat("'", describe(kernel), "' is launched, ",
                  is_marked_in_text(kernel)
                      ? "but its header was precompiled without the plugin, which lost its "
                        "[[cube::kernel]]; precompile that with cubecc, or with the same -fplugin"
                      : "so it must be marked [[cube::kernel]]"));
  } else if (const FunctionDecl* definition = definition_of(unit_.sema, kernel)) {
    define_kernel(definition);
  }
}

void Entries::define_kernel(const FunctionDecl* kernel) {
  new_kernels_.push_back(&unit_.twin(kernel));
  Lines parameters;
  for (const ParmVarDecl* parameter : kernel->parameters()) {
    check_parameter(parameter);
    const QualType type = parameter->getType();
    const bool by_reference = type->isReferenceType();
    parameters.push_back(concat(
        "{.name = ", quote(parameter->getName()), ", .type = &",
        unit_.descriptor(type.getNonReferenceType()),
        !by_reference && form_of(unit_.context, type) != Form::Object ? ", .by_value = true" : "",
        by_reference ? ", .by_reference = true" : "",
        is_comptime(parameter) ? ", .comptime = true" : "", "},"));
  }
  const bool has_parameters = !parameters.empty();
  if (has_parameters) {
    parameters.emplace_front("static constexpr ParameterInfo parameters[] = {");
    parameters.emplace_back("};");
  }
  const std::string name = unit_.global_names.fresh("__kernel_" + stem_of(kernel));
  Lines& text = unit_.definitions;
  text.insert(text.end(), {"", concat("const KernelInfo& ", name, "() {")});
  text.splice(text.end(), parameters);
  text.push_back(concat("static constexpr KernelInfo kernel{", source_info(unit_, kernel), ", ",
                        has_parameters ? "parameters" : "{}", ", ", unit_.erased_twin(kernel), ", ",
                        unit_.dynamic_types(), "};"));
  text.insert(text.end(), {"return kernel;", "}"});

  // Protected, so that two shared libraries with a kernel of one name each run their own.
  add_entry(is_exported(kernel) ? R"(gnu::used, gnu::visibility("protected"))" : hidden,
            concat("const KernelInfo& generated(KernelTag<", unit_.aliases.address(kernel), ">)"),
            concat("twins::", name, "()"));
}

void Entries::add_entry(StringRef attributes, StringRef declaration, StringRef result) {
  // Cube's headers declare it, and they belong to no module.
  unit_.entries.push_back(concat("extern \"C++\" [[", attributes, "]]"));
  unit_.entries.push_back(concat("inline ", declaration, " { return ", result, "; }"));
}

std::string Entries::next_round() {
  Sema& sema = unit_.sema;
  do {
    sema.PerformPendingInstantiations();
  } while (sema.DefineUsedVTables());
  if (sema.getDiagnostics().hasUncompilableErrorOccurred()) return "";

  if (std::exchange(is_first_round_, false)) export_kernels(unit_.context.getTranslationUnitDecl());
  const auto function_in = [](const TemplateArgument& argument) {
    return argument.getKind() == TemplateArgument::Declaration
               ? dyn_cast<FunctionDecl>(argument.getAsDecl())
               : nullptr;
  };
  for_each_new_request("KernelTag", [&](const TemplateArgument& argument) {
    if (const FunctionDecl* kernel = function_in(argument)) request_kernel(kernel);
  });
  for_each_new_request("TwinTag", [&](const TemplateArgument& argument) {
    if (const FunctionDecl* function = function_in(argument)) {
      add_entry(hidden,
                concat("ErasedTwin generated(TwinTag<", unit_.aliases.address(function), ">)"),
                concat("twins::", unit_.erased_twin(function)));
    }
  });
  for_each_new_request("TypeTag", [&](const TemplateArgument& argument) {
    const QualType type = argument.getAsType();
    add_entry(hidden, concat("const TypeInfo& generated(TypeTag<", unit_.aliases.type(type), ">)"),
              unit_.descriptor(type));
  });

  // Defining a twin may ask for a descriptor, and that for the twins of virtual functions.
  for (std::vector<Twin*> twins; !(twins = unit_.run_queue()).empty();) {
    complete_traits(twins);
    for (Twin* twin : twins) define_twin(unit_, *twin);
  }
  llvm::DenseSet<const Twin*> seen;
  for (const Twin* kernel : std::exchange(new_kernels_, {})) report_certain_refusal(*kernel, seen);
  if (sema.getDiagnostics().hasUncompilableErrorOccurred()) return "";
  return indented(unit_.take_text());
}

}  // namespace cube::plugin
