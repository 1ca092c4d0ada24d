#include "float_rules.hpp"

#include "queries.hpp"

namespace cube::plugin {
namespace {

/// As in `cube::detail::Shortcut`.
constexpr unsigned approximate_functions = 1, reciprocals = 2, contraction = 4;
constexpr unsigned every_shortcut = approximate_functions | reciprocals | contraction;

unsigned shortcuts_of(FPOptions options) {
  return (options.getAllowApproxFunc() ? approximate_functions : 0) |
         (options.getAllowReciprocal() ? reciprocals : 0) |
         (options.allowFPContractAcrossStatement() ? contraction : 0);
}

/// Those that a pragma has turned on or off.
unsigned shortcuts_named_by(FPOptionsOverride pragmas) {
  return (pragmas.hasAllowApproxFuncOverride() ? approximate_functions : 0) |
         (pragmas.hasAllowReciprocalOverride() ? reciprocals : 0) |
         (pragmas.hasFPContractModeOverride() ? contraction : 0);
}

bool is_standard(const FunctionDecl* function) {
  for (const DeclContext* at = function->getDeclContext(); at != nullptr; at = at->getParent()) {
    if (at->isStdNamespace()) return is_library(function);
  }
  return false;
}

/// The operators and functions of `Line` all stand beside `lanewise`.
bool is_for_lines(const FunctionDecl* function) {
  const SourceManager& sources = function->getASTContext().getSourceManager();
  const StringRef file = sources.getFilename(sources.getSpellingLoc(function->getEndLoc()));
  return llvm::sys::path::filename(file) == "line.hpp";
}

}  // namespace

FloatRules float_rules_of(const FunctionDecl* function) {
  const bool is_cubes = is_cubes_own(function);
  if (is_cubes ? is_for_lines(function) : is_standard(function)) return {.are_callers = true};
  if (is_cubes) return {.forbidden = every_shortcut};
  return {.allowed = shortcuts_of(FPOptions(function->getASTContext().getLangOpts()))};
}

std::optional<FloatRules> pragma_rules_of(const Expr* operation, const FunctionDecl* function) {
  const auto* invocation = dyn_cast<CallExpr>(operation);
  const FPOptionsOverride pragmas = invocation != nullptr
                                        ? invocation->getFPFeatures()
                                        : cast<BinaryOperator>(operation)->getFPFeatures();
  const unsigned named = shortcuts_named_by(pragmas);
  if (named == 0 || is_cubes_own(function) || is_standard(function)) return std::nullopt;
  const unsigned allowed =
      shortcuts_of(operation->getFPFeaturesInEffect(function->getASTContext().getLangOpts()));
  const FloatRules rules{allowed, named & ~allowed};
  return rules == float_rules_of(function) ? std::nullopt : std::optional(rules);
}

}  // namespace cube::plugin
