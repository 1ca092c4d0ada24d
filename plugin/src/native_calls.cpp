#include "native_calls.hpp"

#include "attributes.hpp"
#include "callees.hpp"
#include "queries.hpp"
#include "sharing.hpp"
#include "signatures.hpp"

namespace cube::plugin {
namespace {

/// Marks one function of each cycle of calls.
void find_recursion(Twin* twin, llvm::DenseMap<const Twin*, bool>& is_open) {
  if (const auto [entry, added] = is_open.try_emplace(twin, true); !added) {
    if (entry->second) twin->traits |= Repeats | (is_library(twin->function) ? 0 : Recurses);
    return;
  }
  for (Twin* callee : llvm::concat<Twin*>(twin->callees, twin->addressed))
    find_recursion(callee, is_open);
  is_open[twin] = false;
}

/// Says whether the caller has gained anything.
bool inherit(Twin& caller, const Twin& callee, bool calls_it) {
  const bool stays_in_library = calls_it && is_stock(caller.function) && is_stock(callee.function);
  const auto state = [&] {
    return std::tuple(caller.traits, caller.function_pointers.size(), caller.globals.size());
  };
  const auto before = state();
  caller.traits |= callee.traits & ~(stays_in_library ? 0U : IsHostCode);
  caller.function_pointers.insert(callee.function_pointers.begin(), callee.function_pointers.end());
  caller.globals.insert(callee.globals.begin(), callee.globals.end());
  return before != state();
}

/// Whether code that holds a reference to this class may reach the object that it is a base of.
bool leads_to_derived(const Unit& unit, const CXXRecordDecl* record) {
  return record->isPolymorphic() || unit.bases_of_downcasts.contains(record->getCanonicalDecl());
}

Code native_parameter(Unit& unit, QualType type, StringRef passing, unsigned traits) {
  const ASTContext& context = unit.context;
  const QualType target =
      type->isPointerType() ? type->getPointeeType() : type.getNonReferenceType();
  const bool is_const = target.isConstant(context) || target->isFunctionType();
  const bool is_copy =
      passing == "Number" || (passing == "Object" && type.isTriviallyCopyableType(context));
  const bool writable = passing == "Result" || (!is_const && !is_copy);
  const CXXRecordDecl* record = target->getAsCXXRecordDecl();
  const bool may_be_base = (passing == "Reference" || passing == "Self") && record != nullptr &&
                           record->hasDefinition() && leads_to_derived(unit, record);
  const bool has_extent = passing != "Pointer" && size_of(context, target) != 0 && !may_be_base;
  const auto flag = [](StringRef name, bool is_set) {
    return is_set ? concat(".", name, " = true") : "";
  };
  return concat(
      "{",
      comma_list(
          {concat(".passing = NativeParameter::Passing::", passing),
           has_extent ? ".type = &" + unit.descriptor(target) : "", flag("writable", writable),
           flag("leads_to_writable", passing != "Result" && leads_to_writable(context, target)),
           flag("has_mutable", !writable && !is_copy && (traits & RunsUsersCode) != 0 &&
                                   has_users_mutable(context, target)),
           flag("hides_pointers", hides_pointers(context, target))}),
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

/// Whether the ABI passes the address of the caller's own object.
bool is_passed_in_place(const ParmVarDecl* parameter) {
  const CXXRecordDecl* record = parameter->getType()->getAsCXXRecordDecl();
  return record != nullptr && record->hasDefinition() &&
         !record->getDefinition()->canPassInRegisters();
}

Code thunk_of(Unit& unit, const FunctionDecl* function) {
  Aliases& aliases = unit.aliases;
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const bool is_special = isa<CXXConstructorDecl, CXXDestructorDecl>(function);
  std::vector<Code> types;
  for (const ParmVarDecl* parameter : function->parameters()) {
    types.push_back(aliases.type(parameter->getType().getUnqualifiedType()) +
                    (!is_special && is_passed_in_place(parameter) ? "&" : ""));
  }
  Code call;
  if (is_special) {
    call = concat(isa<CXXConstructorDecl>(function) ? "CallConstructor<" : "CallDestructor<",
                  aliases.type(type_of(method->getParent())), ">");
  } else if (const Code result = aliases.type(function->getReturnType());
             llvm::none_of(function->parameters(), is_passed_in_place)) {
    call = concat(takes_this(function) ? "CallMethod<" : "CallFunction<", aliases.address(function),
                  ", ", result, ">");
  } else {
    const Code owner =
        takes_this(function) ? aliases.type(type_of(method->getParent())) + "::" : "";
    call =
        concat("CallInPlace<", aliases.address(function), ", ", result, ", auto (", owner, "*)(",
               comma_list(types), ")", owner.empty() ? "" : " const volatile", " -> ", result, ">");
  }
  const bool takes_object = takes_this(function) && !isa<CXXConstructorDecl>(function);
  return concat(
      "thunk_for<",
      comma_list({call, takes_object ? aliases.type(self_type(method)) : "", comma_list(types)}),
      ">()");
}

bool may_lack_symbol(const FunctionDecl* function) {
  return function->hasAttr<AlwaysInlineAttr>() && function->hasBody() &&
         function->getASTContext().GetGVALinkageForFunction(function) == GVA_AvailableExternally;
}

/// A constructor has no address to call it by, so its thunk must move each argument once more.
bool shows_another_copy(const FunctionDecl* function) {
  const auto is_watched = [](const ParmVarDecl* parameter) {
    const CXXRecordDecl* record = parameter->getType()->getAsCXXRecordDecl();
    return is_passed_in_place(parameter) && !is_library(record) &&
           llvm::any_of(record->getDefinition()->methods(), [](const CXXMethodDecl* method) {
             const auto* constructor = dyn_cast<CXXConstructorDecl>(method);
             return method->isUserProvided() &&
                    (isa<CXXDestructorDecl>(method) ||
                     (constructor && constructor->isCopyOrMoveConstructor()));
           });
  };
  return isa<CXXConstructorDecl>(function) && function->hasBody() &&
         llvm::any_of(function->parameters(), is_watched);
}

bool has_thunk(const Twin& twin) {
  // A pointer to a virtual function would reach its overrider instead.
  const FunctionDecl* function = twin.function;
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const bool is_overridable = method != nullptr && method->isVirtual() &&
                              !isa<CXXDestructorDecl>(method) && !method->hasAttr<FinalAttr>() &&
                              !method->getParent()->isEffectivelyFinal();
  return !is_overridable && !may_lack_symbol(function) && !function->isVariadic() &&
         !function->hasAttr<TargetAttr>() && !shows_another_copy(function);
}

/// A thunk has clang optimise its function once more, and these are many. They lose only the speed
/// of native code, in a library that was itself called with device values.
bool is_inner(const Twin& twin) {
  return twin.is_bare && !twin.is_called_by_user && (twin.traits & NeedsHost) == 0;
}

Lines native_parameters(Unit& unit, const FunctionDecl* function, unsigned traits) {
  Lines parameters;
  const auto add = [&](QualType type, StringRef passing) {
    parameters.push_back(native_parameter(unit, type, passing, traits));
  };
  if (returns_in_place(function)) add(function->getReturnType(), "Result");
  if (takes_this(function)) {
    const auto* method = cast<CXXMethodDecl>(function);
    const StringRef passing = is_lock(method->getParent()) ? "Reference" : "Self";
    add(self_type(method), isa<CXXConstructorDecl>(function) ? "Result" : passing);
  }
  for (const ParmVarDecl* parameter : function->parameters()) {
    add(parameter->getType(), passing_of(unit.context, parameter->getType()));
  }
  return parameters;
}

Code define_call(Unit& unit, const Twin& twin, bool with_thunk, bool is_trusted) {
  const FunctionDecl* function = twin.function;
  const std::string name = unit.global_names.fresh("__native_" + stem_of(function));
  std::vector<Code> members{".thunk = " + (with_thunk ? thunk_of(unit, function) : "nullptr")};
  if (Lines parameters = native_parameters(unit, function, twin.traits); !parameters.empty()) {
    const std::string list = unit.global_names.fresh(name + "_parameters");
    members.push_back(".parameters = " + list);
    parameters.push_front(concat("constexpr NativeParameter ", list, "[] = {"));
    parameters.emplace_back("};");
    unit.constants.splice(unit.constants.end(), parameters);
  }
  const Form form = form_of(unit.context, function->getReturnType());
  if (form == Form::Number || function->getReturnType()->isMemberFunctionPointerType()) {
    members.push_back(".result = &" + unit.descriptor(function->getReturnType()));
  } else if (form == Form::Pointer) {
    members.emplace_back(".result = &type::pointer");
  }
  if (!twin.function_pointers.empty()) {
    members.push_back(concat(".name_functions = [](Scope& scope) { ",
                             llvm::join(twin.function_pointers, "; "), "; }"));
  }
  if (with_thunk && !twin.globals.empty()) {
    members.push_back(
        concat(".watch_globals = [](Scope& scope) { ", llvm::join(twin.globals, "; "), "; }"));
  }
  if (isa<CXXDestructorDecl>(function)) members.emplace_back(".is_destructor = true");
  if ((twin.traits & NeedsHost) != 0) members.emplace_back(".needs_host = true");
  if ((twin.traits & IsHostCode) != 0) members.emplace_back(".is_host_code = true");
  if (is_trusted) members.emplace_back(".is_trusted = true");
  if ((twin.traits & RunsUsersCode) != 0) members.emplace_back(".runs_users_code = true");
  if (is_inner(twin) && has_thunk(twin)) members.emplace_back(".is_inner = true");
  if ((twin.traits & (Recurses | NeedsHost)) == Recurses)
    members.emplace_back(".only_recurses = true");
  unit.constants.push_back(concat("constexpr NativeCall ", name, "{", comma_list(members), "};"));
  return name;
}

}  // namespace

void complete_traits(ArrayRef<Twin*> twins) {
  llvm::DenseMap<const Twin*, bool> is_open;
  llvm::DenseMap<const Twin*, std::vector<std::pair<Twin*, bool>>> users;
  std::vector<const Twin*> changed;
  for (Twin* twin : twins) {
    find_recursion(twin, is_open);
    for (const Twin* callee : twin->callees) users[callee].emplace_back(twin, true);
    for (const Twin* callee : twin->addressed) users[callee].emplace_back(twin, false);
    llvm::append_range(changed, llvm::concat<Twin*>(twin->callees, twin->addressed));
  }
  while (!changed.empty()) {
    const Twin* callee = changed.back();
    changed.pop_back();
    for (const auto [user, calls_it] : users[callee]) {
      if (user != callee && inherit(*user, *callee, calls_it)) changed.push_back(user);
    }
  }
}

bool may_run_on_host(const Twin& twin) {
  return (twin.traits & (Repeats | NeedsHost)) != 0 && (twin.traits & UsesDevice) == 0 &&
         !is_kernel(twin.function) && twin.within.whole == nullptr;
}

bool has_symbol(Unit& unit, const FunctionDecl* function) {
  const FunctionDecl* definition = definition_of(unit.sema, function);
  if (definition == nullptr) return !function->isImplicit() && !find_hand_written_twin(function);
  return !may_lack_symbol(definition) && !definition->isImmediateFunction();
}

Code define_native_call(Unit& unit, const Twin& twin) {
  const bool is_trusted =
      is_stock(twin.function) && !is_c_function(twin.function) && (twin.traits & Asserts) == 0;
  return define_call(unit, twin, has_thunk(twin) && !is_inner(twin), is_trusted);
}

Code define_virtual_call(Unit& unit, const CXXMethodDecl* method) {
  const Twin unseen{.function = method, .traits = NeedsHost | RunsUsersCode | IsHostCode};
  return define_call(unit, unseen, !isa<CXXDestructorDecl>(method), false);
}

}  // namespace cube::plugin
