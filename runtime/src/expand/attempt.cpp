#include "expand/attempt.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "cube/client/error.hpp"
#include "expand/checkpoint.hpp"
#include "expand/limits.hpp"
#include "expand/native.hpp"
#include "expand/numbers.hpp"
#include "expand/reach.hpp"

namespace cube::detail {
namespace {

Evaluation::Attempt& current_attempt(Scope& scope) { return scope.evaluation.attempt.value(); }

/// What a twin refuses, the host may be able to do.
Outcome outcome_of(Expression expand) {
  try {
    return expand();
  } catch (Setback& setback) {
    return std::move(setback);
  } catch (const Error&) {
    return Setback{Setback::Kind::NeedsHost};
  }
}

void require_no_code(Scope& scope) {
  const ir::Builder::State& start = current_attempt(scope).start;
  const ir::Region& region = scope.builder.region();
  if (&region != start.region || region.size() != start.length) leave_to_device();
}

RootId sole_result(Scope& scope, const KnownCall& call) {
  if (!call.builds_object()) return no_root;
  const auto parameters = call.native.parameters;
  const RootId result = places_of(scope, *call.arguments.begin()).places[0].root;
  Reach others(scope);
  for (std::size_t i = 1; i < parameters.size(); ++i) {
    others.add(call.arguments[i], parameters[i].type);
  }
  const bool is_shared = std::ranges::count(others.ranges(), result, &CellRange::root) != 0 ||
                         std::ranges::count(others.heap_owners(), result) != 0;
  return is_shared || scope.roots[result].kind != Root::Kind::Cells ? no_root : result;
}

/// Marks what the call leaves in `holder`, which takes over any heap of the call's own objects.
Value as_result(Scope& scope, Value value, RootId holder) {
  const auto place = fixed_place(scope, value);
  if (!place) return value;
  const Root& target = scope.roots[place->root];
  if (target.kind == Root::Kind::Host && current_attempt(scope).owns(target.owner)) {
    return scope.host.pointer(host_address(scope, value).value(), holder);
  }
  value.comptime = true;
  return value;
}

Value finish(Scope& scope, Value result, std::size_t first_pointer) {
  require_no_code(scope);
  const Evaluation::Attempt& attempt = current_attempt(scope);
  scope.host.forget_containers_from(attempt.first_root);
  if (attempt.result != no_root) scope.host.forget_containers(attempt.result);

  bool refers_to_own = false;
  const auto keep = [&](Value value, RootId holder) {
    value = as_result(scope, value, holder);
    refers_to_own |= (value.kind == ValueKind::Pointer && value.id >= first_pointer) ||
                     (value.kind == ValueKind::Object && value.id >= attempt.first_root);
    return value;
  };
  for (auto [address, cell] : scope.roots.changes_since(scope.flow.frames.size() - 1)) {
    cell.value = keep(cell.value, address.root);
    scope.roots.write(address, cell);
  }
  result = keep(result, no_root);
  if (!refers_to_own && scope.roots.reclaim(attempt.first_root))
    scope.pointers.resize(first_pointer);
  return result;
}

/// Destroys the objects of a call that is given up, as an exception would, which frees their heap.
void unwind(Scope& scope, const Flow::State& start) {
  Flow& flow = scope.flow;
  std::vector<Destruction> alive(flow.locals.begin() + static_cast<std::ptrdiff_t>(start.locals),
                                 flow.locals.end());
  std::ranges::copy(std::span(flow.temporaries).subspan(start.temporaries),
                    std::back_inserter(alive));
  std::erase_if(alive, std::mem_fn(&Destruction::is_done));
  std::ranges::stable_sort(alive, {},
                           [&](const Destruction& one) { return owner_of(scope, one.object); });
  flow.exited = flow.is_cut = false;
  flow.pending_exit.reset();
  current_attempt(scope).steps_left = limits::evaluated_steps;
  outcome_of([&] {
    run_destructors(scope, alive, 0);
    return Value{};
  });
}

}  // namespace

void Evaluation::before_writing(RootId owner, std::span<std::byte> bytes) {
  if (!attempt || attempt->owns(owner)) return;
  global_writes += owner == host_program ? 1 : 0;
  for (std::byte& byte : bytes) overwritten_.emplace_back(&byte, byte);
}

void Evaluation::keep_attempt() {
  attempt.reset();
  overwritten_.clear();
}

void Evaluation::restore(const State& state) {
  for (; !overwritten_.empty(); overwritten_.pop_back()) {
    *overwritten_.back().first = overwritten_.back().second;
  }
  attempt.reset();
  last_failure = state;
}

Setback setback_here(Scope& scope, Setback::Kind kind, std::string message) {
  std::string explained = scope.calls.explain(message);
  return {kind, std::move(message), std::move(explained), scope.builder.save().location};
}

Outcome attempt(Scope& scope, const KnownCall& call, Expression expand) {
  Evaluation& evaluation = scope.evaluation;
  const Flow::State flow = scope.flow.save();
  const std::size_t first_pointer = scope.pointers.size();
  const RootId result = sole_result(scope, call);
  Checkpoint checkpoint(scope);
  evaluation.attempt = {.first_root = scope.roots.next_id(),
                        .result = result,
                        .start = scope.builder.save(),
                        .steps_left = evaluation.steps < limits::evaluated_steps_in_all
                                          ? limits::evaluated_steps
                                          : limits::late_evaluated_steps};
  Outcome outcome = outcome_of([&] { return finish(scope, expand(), first_pointer); });
  if (std::holds_alternative<Value>(outcome)) {
    evaluation.keep_attempt();
    checkpoint.keep();
  } else {
    unwind(scope, flow);
    scope.host.forget_containers_from(current_attempt(scope).first_root);
    if (result != no_root) scope.host.forget_containers(result);
    checkpoint.restore();
  }
  return outcome;
}

Value call_host_code(Scope& scope, const KnownCall& call, Expression expand) {
  count_evaluated_step(scope);
  if (!call.native.is_trusted) leave_to_host();
  if (changes_protected_object(scope, call)) {
    // The twin serves if it turns out to change nothing, as when a map has the key already.
    const Outcome outcome = outcome_of(expand);
    const Setback* setback = std::get_if<Setback>(&outcome);
    if (setback == nullptr) return std::get<Value>(outcome);
    throw setback->calls_for_host() ? Setback{Setback::Kind::Forbidden} : *setback;
  }
  if (!can_call_natively(scope, call)) return expand();
  const auto can_undo = [&](RootId object) { return current_attempt(scope).owns(object); };
  if (!call.is_safe_natively() || !std::ranges::all_of(changed_by(scope, call), can_undo))
    leave_to_host();
  before_native_code(scope);
  const NativeResult result = call_natively(scope, call);
  if (result.exception) leave_to_host();  // Only native code can catch it.
  return result.value;
}

void count_evaluated_step(Scope& scope) {
  require_no_code(scope);
  ++scope.evaluation.steps;
  if (current_attempt(scope).steps_left-- == 0) throw Setback{Setback::Kind::Slow};
}

void leave_to_host() { throw Setback{Setback::Kind::NeedsHost}; }

void leave_to_device() { throw Setback{Setback::Kind::NotKnown}; }

void fail_attempt(Scope& scope, std::string message) {
  require_no_code(scope);
  throw setback_here(scope, Setback::Kind::Fails, std::move(message));
}

void forbid(Scope& scope, const std::string& message) {
  if (scope.evaluation.attempt) throw setback_here(scope, Setback::Kind::Forbidden, message);
  twin::refuse(scope, message);
}

void forbid_contested(Scope& scope, RootId root) {
  const std::string_view name = scope.roots[root].name;
  const std::string unnamed = root == host_program ? "a variable of the host" : "a comptime object";
  forbid(scope,
         fmt::format("{} cannot be changed under a device condition or loop",
                     name.empty() ? unnamed : fmt::format("the comptime variable '{}'", name)));
}

}  // namespace cube::detail
