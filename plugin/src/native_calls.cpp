#include "native_calls.hpp"

#include "attributes.hpp"
#include "callees.hpp"
#include "descriptors.hpp"
#include "queries.hpp"
#include "signatures.hpp"

namespace cube::plugin {
namespace {

/// Marks one function of each cycle of calls.
void find_recursion(Twin* twin, llvm::DenseMap<const Twin*, bool>& is_open) {
  if (const auto [entry, added] = is_open.try_emplace(twin, true); !added) {
    if (entry->second) twin->traits |= PrefersHost | (is_library(twin->function) ? 0 : Recurses);
    return;
  }
  for (Twin* callee : twin->callees) find_recursion(callee, is_open);
  is_open[twin] = false;
}

/// Whether code that holds a reference to this class may reach the object that it is a base of.
bool leads_to_derived(const Unit& unit, const CXXRecordDecl* record) {
  return record->isPolymorphic() ||
         llvm::any_of(unit.downcast_targets,
                      [&](const CXXRecordDecl* target) { return target->isDerivedFrom(record); });
}

/// Whether other objects can be changed through one of this type, even if it is const, as through
/// an iterator or a `shared_ptr`.
bool leads_to_writable(const ASTContext& context, QualType type,
                       llvm::DenseSet<const Decl*>& seen) {
  type = context.getBaseElementType(type);
  const auto leads_on = [&](QualType part) { return leads_to_writable(context, part, seen); };
  if (type->isPointerType() || type->isReferenceType()) {
    const QualType target = type->getPointeeType();
    if (!target->isObjectType()) return false;
    // What a library's const iterator points to is linked by pointers that are not const.
    const CXXRecordDecl* record = target->getAsCXXRecordDecl();
    return !target.isConstant(context) ||
           ((record == nullptr || !is_library(record)) && leads_on(target));
  }
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (record == nullptr || !record->hasDefinition() || !seen.insert(record).second) return false;
  if (owns_its_items(record)) {
    const auto* item = find<TypedefNameDecl>(record, "value_type");
    if (item != nullptr) return leads_on(item->getUnderlyingType());
  }
  return any_part(record, leads_on);
}

Code native_parameter(Unit& unit, QualType type, StringRef passing) {
  const QualType target =
      type->isPointerType() ? type->getPointeeType() : type.getNonReferenceType();
  const bool is_const = target.isConstant(unit.context) || target->isFunctionType();
  const bool is_plain_copy = passing == "Object" && type.isTriviallyCopyableType(unit.context);
  const bool writable = passing == "Result" || (passing != "Number" && !is_const && !is_plain_copy);
  const CXXRecordDecl* record = target->getAsCXXRecordDecl();
  const bool has_extent = passing != "Pointer" && size_of(unit.context, target) != 0 &&
                          (passing != "Reference" || !record || !leads_to_derived(unit, record));
  llvm::DenseSet<const Decl*> seen;
  const bool leads_on = passing != "Result" && leads_to_writable(unit.context, target, seen);
  return concat("{.passing = NativeParameter::Passing::", passing,
                has_extent ? ", .type = &" + unit.descriptor(target) : "",
                writable ? ", .writable = true" : "", leads_on ? ", .leads_to_writable = true" : "",
                "},");
}

StringRef passing_of(const ASTContext& context, QualType type) {
  if (type->isReferenceType()) return "Reference";
  if (form_of(context, type) == Form::Pointer) return "Pointer";
  return form_of(context, type) == Form::Number ? "Number" : "Object";
}

QualType self_type(const CXXMethodDecl* method) {
  return method->getFunctionObjectParameterReferenceType();
}

Code thunk_of(Unit& unit, const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  std::vector<Code> arguments;
  if (isa<CXXConstructorDecl, CXXDestructorDecl>(function)) {
    arguments = {concat(isa<CXXConstructorDecl>(function) ? "CallConstructor<" : "CallDestructor<",
                        unit.aliases.type(type_of(method->getParent())), ">")};
  } else {
    arguments = {concat(takes_this(function) ? "CallMethod<" : "CallFunction<",
                        unit.aliases.address(function), ", ",
                        unit.aliases.type(function->getReturnType()), ">")};
  }
  if (takes_this(function) && !isa<CXXConstructorDecl>(function)) {
    arguments.push_back(unit.aliases.type(self_type(method)));
  }
  for (const ParmVarDecl* parameter : function->parameters()) {
    arguments.push_back(unit.aliases.type(parameter->getType().getUnqualifiedType()));
  }
  return concat("thunk_for<", comma_list(arguments), ">()");
}

}  // namespace

void complete_traits(ArrayRef<Twin*> twins) {
  llvm::DenseMap<const Twin*, bool> is_open;
  llvm::DenseMap<const Twin*, std::vector<Twin*>> callers;
  std::vector<const Twin*> changed;
  for (Twin* twin : twins) {
    find_recursion(twin, is_open);
    for (const Twin* callee : twin->callees) callers[callee].push_back(twin);
    llvm::append_range(changed, twin->callees);
  }
  while (!changed.empty()) {
    const Twin* callee = changed.back();
    changed.pop_back();
    for (Twin* caller : callers[callee]) {
      const unsigned before = std::exchange(caller->traits, caller->traits | callee->traits);
      if (caller->traits != before) changed.push_back(caller);
    }
  }
}

bool may_run_on_host(const Twin& twin) {
  return (twin.traits & (PrefersHost | UsesDevice)) == PrefersHost && !is_kernel(twin.function);
}

bool has_thunk(const Twin& twin) {
  if ((twin.traits & (Recurses | NeedsHost)) == Recurses) return false;
  // A pointer to a virtual function would reach its overrider instead.
  const auto* method = dyn_cast<CXXMethodDecl>(twin.function);
  const bool is_overridable = method != nullptr && method->isVirtual() &&
                              !isa<CXXDestructorDecl>(method) && !method->hasAttr<FinalAttr>() &&
                              !method->getParent()->isEffectivelyFinal();
  // A function that is always inlined may have no symbol to point to.
  const FunctionDecl* function = twin.function;
  const bool may_lack_symbol =
      function->hasAttr<AlwaysInlineAttr>() && function->hasBody() &&
      function->getASTContext().GetGVALinkageForFunction(function) == GVA_AvailableExternally;
  return !is_overridable && !may_lack_symbol && !function->isVariadic() &&
         !function->hasAttr<TargetAttr>();
}

Code define_native_call(Unit& unit, const FunctionDecl* function, bool with_thunk) {
  const QualType result = function->getReturnType();
  Lines parameters;
  if (returns_in_place(function)) parameters.push_back(native_parameter(unit, result, "Result"));
  if (takes_this(function)) {
    parameters.push_back(
        native_parameter(unit, self_type(cast<CXXMethodDecl>(function)),
                         isa<CXXConstructorDecl>(function) ? "Result" : "Reference"));
  }
  for (const ParmVarDecl* parameter : function->parameters()) {
    const QualType type = parameter->getType();
    parameters.push_back(native_parameter(unit, type, passing_of(unit.context, type)));
  }

  const std::string name = unit.global_names.fresh("__native_" + stem_of(function));
  std::vector<Code> members{with_thunk ? thunk_of(unit, function) : "nullptr", "{}"};
  if (!parameters.empty()) {
    members.back() = unit.global_names.fresh(name + "_parameters");
    parameters.push_front(concat("constexpr NativeParameter ", members.back(), "[] = {"));
    parameters.emplace_back("};");
  }
  const Form form = form_of(unit.context, result);
  if (form == Form::Number) members.push_back("&" + unit.descriptor(result));
  if (form == Form::Pointer) members.emplace_back("&type::pointer");
  if (isa<CXXDestructorDecl>(function)) members.emplace_back("nullptr, true");
  unit.constants.splice(unit.constants.end(), parameters);
  unit.constants.push_back(concat("constexpr NativeCall ", name, "{", comma_list(members), "};"));
  return name;
}

}  // namespace cube::plugin
