// Which calls are inlined: nearly all.
#include <fmt/format.h>

#include <algorithm>

#include "cube/client/error.hpp"
#include "expand/functions.hpp"
#include "expand/limits.hpp"
#include "expand/numbers.hpp"
#include "expand/reach.hpp"
#include "expand/scope.hpp"
#include "expand/script.hpp"
#include "scoped_value.hpp"

namespace cube::detail {
namespace {

/// A body is emitted once if it has the first many instructions, and its calls the second in all.
constexpr std::size_t large_body = 256, large_in_all = 4096;
/// Passing a value is worth this many instructions of a body.
constexpr std::size_t instructions_per_argument = 8;
/// Recursion that a device steers is inlined up to this depth and size, in case it ends.
constexpr std::size_t steered_depth = 32, steered_instructions = 8192;
/// Any recursion is, until this little room is left for the calls at its bottom.
constexpr std::size_t spare_depth = 24;

bool is_all_known(Scope& scope, std::span<const Value> arguments) {
  Reach reach(scope);
  return std::ranges::all_of(arguments, [&](Value argument) { return reach.add(argument); });
}

bool runs_away(const Scope& scope, const Usage& usage) {
  if (scope.calls.depth() - scope.functions.outer_calls >= limits::call_depth - spare_depth)
    return true;
  const bool is_large = scope.builder.next_id() - usage.first_instruction >= steered_instructions;
  return (usage.active >= steered_depth || is_large) &&
         is_conditional_since(scope, usage.first_level);
}

bool must_be_called(Scope& scope, const FunctionInfo& callee, const Usage& usage,
                    std::span<const Value> arguments) {
  if (scope.functions.outermost_open(callee) != nullptr) return true;
  if (usage.active != 0 && runs_away(scope, usage)) {
    scope.learnt.recursive.insert(&callee);
    return true;
  }
  return scope.learnt.recursive.contains(&callee) && !is_all_known(scope, arguments);
}

bool is_better_called(Scope& scope, const FunctionInfo& callee, const Usage& usage,
                      std::span<const Value> arguments) {
  const bool is_asked = callee.inlining == Inlining::Avoided || callee.inlining == Inlining::Shared;
  const auto large = scope.learnt.large.find(&callee);
  if (usage.needs_inlining || (!is_asked && large == scope.learnt.large.end())) return false;
  if (!usage.is_large_when_known && is_all_known(scope, arguments)) return false;
  if (is_asked) return true;
  const Pattern pattern(scope, arguments);
  const auto passed = std::ranges::count(pattern.numbers, ValueKind::Device, &Value::kind);
  return !pattern.has_comptime && passed * instructions_per_argument <= large->second;
}

void note_size(Scope& scope, const FunctionInfo& callee, Usage& usage, std::size_t start,
               std::uint64_t route) {
  if (!usage.large_calls.insert(route).second || usage.large_calls.size() == 1) return;
  const ir::Region& region = scope.builder.region();
  const ir::Region code(region.begin() + static_cast<std::ptrdiff_t>(start), region.end());
  std::size_t size = 0;
  ir::walk(scope.kernel, code, [&](ir::Id /*id*/) { ++size; });
  if (size < large_body) {
    usage.large_calls.erase(route);
  } else if (size * usage.large_calls.size() >= large_in_all) {
    scope.learnt.large.try_emplace(&callee, size);
  }
}

void update_location(Scope& scope) {
  const CallStack::Call& call = scope.calls.users_call();
  scope.builder.set_location({scope.builder.intern(call.source->file), call.line});
}

}  // namespace

void at(Scope& scope, unsigned line) {
  scope.calls.set_line(line);
  if (scope.calls.in_users_code()) update_location(scope);
}

bool can_stand_in_function(const ir::Kernel& kernel, const ir::Region& code) {
  bool can = true;
  ir::walk(kernel, code,
           [&](ir::Id id) { can &= !ir::has_flag(kernel[id].op, ir::OpInfo::Inline); });
  return can;
}

FloatRules float_rules_in(const Scope& scope, const FunctionInfo& callee) {
  return callee.source.floats.are_callers ? scope.float_rules : callee.source.floats;
}

Value inline_call(Scope& scope, const FunctionInfo& callee, std::span<const Value> arguments) {
  if (scope.calls.depth() - scope.functions.outer_calls == limits::call_depth) {
    twin::refuse(scope,
                 fmt::format("calls nest more than {} deep at expansion", limits::call_depth));
  }
  scope.calls.push(callee.source);
  const ScopedValue floats(scope.float_rules, float_rules_in(scope, callee));
  count_step(scope);
  if (scope.calls.in_users_code()) update_location(scope);

  const std::size_t outer_roots = scope.roots.height();
  open_frame(scope, Frame::Kind::Return, false);
  follow_block(scope, [&] {
    callee.body != nullptr ? callee.body(scope, arguments.data())
                           : run_script(scope, *callee.tables, callee.script, arguments);
  });
  const Value result = close_label(scope);
  scope.roots.release(outer_roots);

  scope.calls.pop();
  if (scope.calls.depth() != 0 && !callee.source.library) update_location(scope);
  stop_if_cut(scope);
  return result;
}

Value expand_call(Scope& scope, const FunctionInfo& callee, std::span<const Value> arguments) {
  if (scope.evaluation.is_under_way() || scope.hindsight.inlines_all || scope.calls.depth() == 0) {
    return inline_call(scope, callee, arguments);
  }
  if (callee.inlining == Inlining::Shared && is_all_known(scope, arguments)) {
    return comptime_initialiser(scope, [&] { return inline_call(scope, callee, arguments); });
  }
  Usage& usage = scope.functions.usage[&callee];
  if (must_be_called(scope, callee, usage, arguments))
    return outline_call(scope, callee, arguments);
  if (is_better_called(scope, callee, usage, arguments)) {
    try {
      return outline_call(scope, callee, arguments);
    } catch (const Error&) {
      usage.needs_inlining = true;  // If the fault is the user's, it comes up again.
    }
  }

  const ir::Id first = scope.builder.next_id();
  const std::size_t start = scope.builder.region().size();
  const std::uint64_t route = scope.calls.peek_route();
  if (usage.active == 0) {
    usage.first_level = scope.flow.frames.size();
    usage.first_instruction = first;
  }
  const bool may_fold = !usage.large_calls.empty() && is_all_known(scope, arguments);
  const ScopedValue active(usage.active, usage.active + 1);
  const Value result = inline_call(scope, callee, arguments);
  const bool may_share = callee.inlining != Inlining::Preferred && !scope.hindsight.inlines_large;
  if (may_share && usage.active == 1 && scope.builder.next_id() - first >= large_body) {
    note_size(scope, callee, usage, start, route);
    usage.is_large_when_known |= may_fold && usage.large_calls.contains(route);
  }
  return result;
}

}  // namespace cube::detail
