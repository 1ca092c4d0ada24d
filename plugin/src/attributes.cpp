// The attributes become annotations, since those survive template instantiation.
#include "attributes.hpp"

namespace cube::plugin {
namespace {

constexpr const char* kernel_name = "cube::kernel";
constexpr const char* comptime_name = "cube::comptime";
constexpr const char* export_name = "cube::export";
constexpr const char* same_on_host_name = "cube::same_on_host";

bool has_annotation(const Decl* declaration, StringRef name) {
  return llvm::any_of(declaration->specific_attrs<AnnotateAttr>(),
                      [&](const AnnotateAttr* found) { return found->getAnnotation() == name; });
}

bool require(bool holds, Sema& sema, const ParsedAttr& attribute, StringRef rule) {
  if (holds) return true;
  const unsigned id = sema.getDiagnostics().getCustomDiagID(DiagnosticsEngine::Error, "%0");
  sema.Diag(attribute.getLoc(), id) << rule;
  return false;
}

class Annotation : public ParsedAttrInfo {
 public:
  explicit Annotation(const char* name) : spelling_{ParsedAttr::AS_CXX11, name} {
    Spellings = spelling_;
  }

  AttrHandling handleDeclAttribute(Sema& sema, Decl* declaration,
                                   const ParsedAttr& attribute) const override {
    declaration->addAttr(AnnotateAttr::Create(sema.Context, spelling_.NormalizedFullName, nullptr,
                                              0, attribute.getRange()));
    return AttributeApplied;
  }

 private:
  Spelling spelling_;
};

struct KernelAttribute final : Annotation {
  KernelAttribute() : Annotation(kernel_name) {}

  bool diagAppertainsToDecl(Sema& sema, const ParsedAttr& attribute,
                            const Decl* declaration) const override {
    const auto* function = dyn_cast<FunctionDecl>(declaration);
    if (!require(function != nullptr, sema, attribute, "only a function can be a kernel")) {
      return false;
    }
    const auto* method = dyn_cast<CXXMethodDecl>(function);
    const bool needs_object = method != nullptr && !method->isOutOfLine() && !method->isStatic();
    const QualType result = function->getReturnType();
    return require(!needs_object, sema, attribute,
                   "a kernel in a class must be static; pass the object as a parameter") &&
           require(result->isVoidType() || result->isDependentType() || result->isUndeducedType(),
                   sema, attribute, "a kernel returns void; write its results to a cube::Array") &&
           require(!function->isVariadic(), sema, attribute, "a kernel cannot take '...'");
  }
};

struct ComptimeAttribute final : Annotation {
  ComptimeAttribute() : Annotation(comptime_name) {}

  bool diagAppertainsToDecl(Sema& sema, const ParsedAttr& attribute,
                            const Decl* declaration) const override {
    const auto* variable = dyn_cast<VarDecl>(declaration);
    return require(isa<FieldDecl>(declaration) || (variable && variable->hasLocalStorage()), sema,
                   attribute, "only a parameter, a field or a local variable can be comptime");
  }
};

struct ExportAttribute final : Annotation {
  ExportAttribute() : Annotation(export_name) {}

  bool diagAppertainsToDecl(Sema& sema, const ParsedAttr& attribute,
                            const Decl* declaration) const override {
    const auto* function = dyn_cast<FunctionDecl>(declaration);
    const auto* method = dyn_cast<CXXMethodDecl>(declaration);
    const bool needs_object = method != nullptr && !method->isOutOfLine() && !method->isStatic();
    return require(function != nullptr && !needs_object, sema, attribute,
                   "only a function or a static method can be exported") &&
           require(!function->isVariadic(), sema, attribute, "an export cannot take '...'");
  }
};

struct SameOnHostAttribute final : Annotation {
  SameOnHostAttribute() : Annotation(same_on_host_name) {}
};

/// Never written. The headers ask `__has_attribute` for it, to learn that the plugin is loaded.
struct PresenceAttribute final : ParsedAttrInfo {
  static constexpr Spelling spelling{ParsedAttr::AS_GNU, "cube_plugin"};
  PresenceAttribute() { Spellings = spelling; }
};

const ParsedAttrInfoRegistry::Add<KernelAttribute> add_kernel(kernel_name, "");
const ParsedAttrInfoRegistry::Add<ComptimeAttribute> add_comptime(comptime_name, "");
const ParsedAttrInfoRegistry::Add<ExportAttribute> add_export(export_name, "");
const ParsedAttrInfoRegistry::Add<SameOnHostAttribute> add_same_on_host(same_on_host_name, "");
const ParsedAttrInfoRegistry::Add<PresenceAttribute> add_presence("cube_plugin", "");

}  // namespace

bool is_kernel(const FunctionDecl* function) {
  return has_annotation(function->getMostRecentDecl(), kernel_name);
}

bool is_for_python(const FunctionDecl* function) {
  return is_kernel(function) || has_annotation(function->getMostRecentDecl(), export_name);
}

bool is_comptime(const Decl* declaration) { return has_annotation(declaration, comptime_name); }

bool is_same_on_host(const FunctionDecl* function) {
  return has_annotation(function, same_on_host_name);
}

}  // namespace cube::plugin
