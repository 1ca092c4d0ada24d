#include "expand/evaluation.hpp"

#include <algorithm>

#include "cube/client/error.hpp"
#include "expand/attempt.hpp"
#include "expand/limits.hpp"
#include "expand/native.hpp"
#include "expand/numbers.hpp"
#include "expand/rehearsal.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

/// Whether the device could as well make the call.
bool is_optional(const Scope& scope, const KnownCall& call) {
  return !call.native.needs_host && !scope.evaluation.is_demanded;
}

Outcome run_natively(Scope& scope, const KnownCall& call, bool is_slow) {
  Evaluation& evaluation = scope.evaluation;
  const bool can_give_up = is_optional(scope, call) && !is_certain(scope);
  const bool spares_device = is_optional(scope, call) || (is_slow && !evaluation.is_demanded);
  const bool is_avoided = spares_device && scope.hindsight.avoids_native_calls;
  if (is_avoided || !can_call_natively(scope, call) ||
      (can_give_up && evaluation.has_met_endless_call)) {
    return Setback{Setback::Kind::NotKnown};
  }
  before_native_code(scope);
  if (!call.is_safe_natively()) {
    const auto mishap = rehearse([&] { call_natively(scope, call); },
                                 can_give_up ? limits::optional_native_time : limits::native_time);
    if (mishap) {
      evaluation.has_met_endless_call |= mishap->is_endless;
      return setback_here(scope, mishap->is_endless ? Setback::Kind::Endless : Setback::Kind::Fails,
                          "comptime code " + mishap->what);
    }
  }
  const NativeResult result = call_natively(scope, call);
  evaluation.has_spared_device |= spares_device && !result.exception;
  if (!result.exception) return result.value;
  return setback_here(scope, Setback::Kind::Throws,
                      "comptime code threw an exception: " + *result.exception);
}

/// Makes the failure the device's, even in a launch with no checks, since it has no other result.
void report_on_device(Scope& scope, const Setback& setback) {
  ir::Builder& builder = scope.builder;
  const ir::Location here = builder.save().location;
  const ir::Id zero = builder.constant(Scalar::U32, 0);
  builder.set_location(setback.location);
  builder.check(builder.constant(Scalar::Bool, 0), zero, zero, as_format(setback.message));
  builder.set_location(here);
}

/// A call that goes wrong may be on a path that no unit takes.
std::optional<Value> carry_on(Scope& scope, const KnownCall& call, const Setback& setback) {
  using Kind = Setback::Kind;
  if (setback.kind == Kind::NotKnown) return std::nullopt;
  // Comptime arguments would lead a recursion on for ever.
  const bool device_can_tell =
      !call.native.only_recurses &&
      (setback.kind == Kind::Fails || (setback.kind == Kind::Endless && !is_certain(scope)));
  if (setback.kind != Kind::Forbidden && !(device_can_tell && is_optional(scope, call))) {
    if (is_certain(scope)) throw Error(setback.explained);
    report_on_device(scope, setback);
    // A number can be made up, but not an object.
    if (!call.builds_object()) {
      const TypeInfo* type = call.native.result;
      if (type == nullptr) return Value{};
      Value zero = known(is_pointer_like(*type) ? Scalar::U64 : type->scalar, 0);
      zero.comptime = true;
      return zero;
    }
  }
  if (!setback.explained.empty()) scope.evaluation.last_failure = setback.explained;
  return std::nullopt;
}

/// A call that has changed a global is made once for all units and launches. That suits a cache,
/// and not a counter. One in a comptime initialiser was asked for.
void require_repeatable(Scope& scope, const KnownCall& call, Expression expand, Value result) {
  const auto may_change = [](const NativeParameter& parameter) {
    return parameter.writable || parameter.leads_to_writable;
  };
  if (scope.evaluation.is_demanded || !is_known(result) ||
      std::ranges::any_of(call.native.parameters, may_change))
    return;
  bool differs = false;
  attempt(scope, call, [&]() -> Value {
    differs = expand().bits != result.bits;
    leave_to_host();  // Undoes it.
  });
  if (differs) {
    twin::refuse(scope,
                 "this call changes a variable of the host, and gives another result each "
                 "time; a kernel cannot do that, so keep the variable in a cube::Array");
  }
}

}  // namespace

std::optional<Value> evaluate(Scope& scope, const KnownCall& call, Expression expand) {
  const NativeCall& native = call.native;
  if (scope.evaluation.attempt) {
    return native.is_host_code ? call_host_code(scope, call, expand) : expand();
  }
  if (!can_evaluate(scope, call)) return std::nullopt;
  const bool must_be_known = native.only_recurses && scope.evaluation.is_demanded;
  if (must_be_known || (native.thunk == nullptr && !native.is_inner)) {
    // With nothing to fall back on, only the limits of the whole expansion bound it.
    Value result = comptime_initialiser(scope, expand);
    result.comptime = is_known(result);
    return result;
  }
  if (native.name_functions != nullptr) native.name_functions(scope);
  const std::size_t global_writes = scope.evaluation.global_writes;
  Outcome outcome =
      native.is_host_code ? Setback{Setback::Kind::NeedsHost} : attempt(scope, call, expand);
  if (const auto* result = std::get_if<Value>(&outcome);
      result != nullptr && scope.evaluation.global_writes != global_writes) {
    require_repeatable(scope, call, expand, *result);
  }
  if (const auto* setback = std::get_if<Setback>(&outcome);
      setback != nullptr && setback->calls_for_host()) {
    outcome = run_natively(scope, call, setback->kind == Setback::Kind::Slow);
  }
  if (const auto* result = std::get_if<Value>(&outcome)) return *result;
  return carry_on(scope, call, std::get<Setback>(outcome));
}

}  // namespace cube::detail
