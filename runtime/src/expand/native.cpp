#include "expand/native.hpp"

#include <algorithm>
#include <bit>

#include "expand/host_inputs.hpp"
#include "expand/numbers.hpp"
#include "expand/reach.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

using Passing = NativeParameter::Passing;

bool any_argument(const KnownCall& call, FunctionRef<bool(const NativeParameter&, Value)> holds) {
  const Value* argument = call.arguments.begin();
  return std::ranges::any_of(call.native.parameters, [&](const NativeParameter& parameter) {
    return holds(parameter, *argument++);
  });
}

void for_each_argument(const KnownCall& call,
                       FunctionRef<void(const NativeParameter&, Value)> visit) {
  const Value* argument = call.arguments.begin();
  for (const NativeParameter& parameter : call.native.parameters) visit(parameter, *argument++);
}

bool passes_address(const NativeParameter& parameter) {
  return parameter.passing != Passing::Number && parameter.passing != Passing::Pointer;
}

Reach reach_of(Scope& scope, const NativeParameter& parameter, Value argument) {
  Reach reach(scope);
  reach.add(argument, parameter.type);
  return reach;
}

bool hides_pointers(const KnownCall& call) {
  return std::ranges::any_of(call.native.parameters, &NativeParameter::hides_pointers);
}

/// Adds all that native code could reach. False if some of that is not known.
bool add_all(Scope& scope, Reach& reach, const KnownCall& call) {
  const bool is_unknown = any_argument(call, [&](const NativeParameter& parameter, Value argument) {
    if (!passes_address(parameter)) return !reach.add(argument);
    const auto place = fixed_place(scope, argument);
    if (!place || place->root == no_root) return true;
    // The user's code may step from an item to its neighbours.
    const bool may_wander =
        !call.native.is_trusted && place->in_array && parameter.passing == Passing::Reference;
    return !reach.add(argument, may_wander ? nullptr : parameter.type);
  });
  if (is_unknown) return false;
  const bool only_frees = call.native.is_destructor && !call.native.runs_users_code;
  if (!hides_pointers(call) || only_frees) return true;
  return std::ranges::all_of(scope.host.escaped(),
                             [&](const CellRange& cells) { return reach.add(cells); });
}

/// A change there would be made once, now, whichever path the device then takes.
bool is_protected(Scope& scope, const NativeParameter& parameter, Value argument) {
  if (!is_pointer(argument)) return false;
  const RootId owner = owner_of(scope, argument);
  return owner == no_root || scope.host.is_borrowed(owner) ||
         (owner == host_program && !scope.evaluation.attempt) ||
         (parameter.passing != Passing::Result && is_contested(scope, owner));
}

bool may_change_protected(Scope& scope, const KnownCall& call) {
  return any_argument(call, [&](const NativeParameter& parameter, Value argument) {
    if (parameter.writable && is_protected(scope, parameter, argument)) return true;
    return parameter.leads_to_writable &&
           std::ranges::any_of(
               reach_of(scope, parameter, argument).heap_owners(), [&](RootId owner) {
                 return !scope.host.is_borrowed(owner) && is_contested(scope, owner);
               });
  });
}

/// What the call is given may end up behind a pointer that one of its results hides.
void note_escapes(Scope& scope, const KnownCall& call) {
  const auto can_keep = [](const NativeParameter& parameter) {
    return parameter.hides_pointers && (parameter.writable || parameter.leads_to_writable);
  };
  if (call.native.is_destructor || std::ranges::none_of(call.native.parameters, can_keep)) return;
  for_each_argument(call, [&](const NativeParameter& parameter, Value argument) {
    if (parameter.passing == Passing::Result) return;
    const Reach reach = reach_of(scope, parameter, argument);
    // A library copies or moves an object that holds pointers, and keeps only those.
    const bool is_copied = parameter.passing == Passing::Object ||
                           parameter.passing == Passing::Self ||
                           (call.native.is_trusted && reach.ranges().size() > 1);
    for (std::size_t i = is_copied ? 1 : 0; i < reach.ranges().size(); ++i) {
      scope.host.escape(reach.ranges()[i]);
    }
  });
}

/// Lets the twin check its accesses to the vectors and strings that the call has built or changed.
void learn_storage(Scope& scope, const KnownCall& call) {
  for_each_argument(call, [&](const NativeParameter& parameter, Value argument) {
    if (!parameter.writable || parameter.type == nullptr || parameter.type->storage == nullptr ||
        parameter.type->items == Items::Viewed)
      return;
    const auto* object = std::bit_cast<const std::byte*>(host_address(scope, argument).value());
    scope.host.add_storage(object, *parameter.type, owner_of(scope, argument));
  });
}

std::optional<std::string> run_thunk(const KnownCall& call, void* result, void* const* arguments) {
  try {
    call.native.thunk(result, arguments);
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "one that is no std::exception";
  }
}

}  // namespace

bool can_evaluate(Scope& scope, const KnownCall& call) {
  Reach reach(scope);
  const bool is_unknown = any_argument(call, [&](const NativeParameter& parameter, Value argument) {
    return !reach.add(argument, parameter.type);
  });
  return !is_unknown && (reach.is_comptime() || scope.evaluation.is_demanded) &&
         !may_change_protected(scope, call);
}

bool can_call_natively(Scope& scope, const KnownCall& call) {
  Reach reach(scope);
  if (call.native.thunk == nullptr || !add_all(scope, reach, call)) return false;
  const bool changes_mutable =
      any_argument(call, [&](const NativeParameter& parameter, Value argument) {
        return parameter.has_mutable && is_protected(scope, parameter, argument);
      });
  // It would see a copy, whose address is not the one that the function has been told.
  const bool meets_numbered_copy = std::ranges::any_of(reach.ranges(), [&](const CellRange& cells) {
    const Root& root = scope.roots[cells.root];
    return !is_unset(root.number) && root.host == nullptr && !root.comptime;
  });
  return !changes_mutable && !meets_numbered_copy && !may_change_protected(scope, call) &&
         reach.borrows_soundly();
}

bool changes_protected_object(Scope& scope, const KnownCall& call) {
  return any_argument(call, [&](const NativeParameter& parameter, Value argument) {
    return parameter.passing == Passing::Self && parameter.writable &&
           is_protected(scope, parameter, argument);
  });
}

std::vector<RootId> changed_by(Scope& scope, const KnownCall& call) {
  std::vector<RootId> owners;
  for_each_argument(call, [&](const NativeParameter& parameter, Value argument) {
    const bool is_written = parameter.writable || parameter.has_mutable;
    if (!is_pointer(argument) || (!is_written && !parameter.leads_to_writable)) return;
    if (is_written) owners.push_back(owner_of(scope, argument));
    if (parameter.passing == Passing::Result) return;
    const Reach reach = reach_of(scope, parameter, argument);
    owners.insert(owners.end(), reach.heap_owners().begin(), reach.heap_owners().end());
  });
  std::erase(owners, no_root);
  return owners;
}

bool is_destroyed_elsewhere(Scope& scope, const KnownCall& call) {
  if (!call.native.is_destructor || !call.native.needs_host) return false;
  const Value self = *call.arguments.begin();
  if (!is_pointer(self) || !is_contested(scope, owner_of(scope, self))) return false;
  Reach reach(scope);
  if (!add_all(scope, reach, call) || !reach.is_comptime()) return false;
  // Through a pointer, the user's destructor could change another object, on each of the paths.
  return !call.native.runs_users_code ||
         std::ranges::all_of(reach.ranges(), [&](const CellRange& cells) {
           return cells.root == owner_of(scope, self);
         });
}

NativeResult call_natively(Scope& scope, const KnownCall& call) {
  Reach reach(scope);
  add_all(scope, reach, call);
  reach.publish();
  if (call.native.watch_globals != nullptr) call.native.watch_globals(scope);
  for (const RootId id : reach.watched()) {
    assume_unchanged(scope, scope.roots[id], {0, scope.roots[id].size});
  }
  note_escapes(scope, call);
  std::vector<RootId> changed = changed_by(scope, call);

  HostPointer returned{};
  void* result = &returned;
  // What a returned pointer leads to most likely belongs to the first object that may change.
  RootId likely_owner = changed.empty() ? no_root : changed.front();
  std::vector<HostPointer> words;
  words.reserve(call.arguments.size());
  std::vector<void*> addresses;
  for_each_argument(call, [&](const NativeParameter& parameter, Value argument) {
    words.push_back(as_host_pointer(scope, argument));
    if (likely_owner == no_root && is_pointer(argument)) likely_owner = owner_of(scope, argument);
    void* address =
        passes_address(parameter) ? std::bit_cast<void*>(words.back()[0]) : &words.back();
    (parameter.passing == Passing::Result ? result : addresses.emplace_back()) = address;
  });
  const auto exception = run_thunk(call, result, addresses.data());

  for (std::size_t i = 0; i < reach.ranges().size(); ++i) {
    const RootId root = reach.ranges()[i].root;
    if (!reach.has_changed(i) || std::ranges::count(changed, root) != 0) continue;
    // No type has said so: it went through a hidden pointer.
    if (scope.roots[root].comptime && is_contested(scope, root)) forbid_contested(scope, root);
    changed.push_back(root);
  }
  for (const RootId owner : changed) scope.host.forget_containers(owner);
  if (scope.evaluation.attempt && !exception && !call.native.is_destructor)
    learn_storage(scope, call);
  for (const CellRange& cells : reach.ranges()) {
    if (std::ranges::count(changed, cells.root) != 0) take_back(scope, cells);
  }
  if (call.native.result == nullptr) return {{}, exception};
  const auto* bytes = reinterpret_cast<const std::byte*>(&returned);
  return {scope.host.read(bytes, *call.native.result, likely_owner, true), exception};
}

}  // namespace cube::detail
