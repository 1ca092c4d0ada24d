// `if`, `?:` and `switch`.
#include <algorithm>
#include <array>
#include <utility>

#include "expand/join.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

/// Expands an arm into `code`, and then undoes what it did. Gives no edge if the arm exits.
std::optional<Edge> expand_arm(Scope& scope, Value condition, bool holds, ir::Region& code,
                               Expression arm) {
  Flow& flow = scope.flow;
  const std::size_t outer_temporaries = flow.temporaries.size();
  const std::size_t outer_locals = flow.locals.size();
  std::optional<Edge> edge;
  {
    const ir::Builder::Nested nested(scope.builder, code);
    scope.builder.assume(condition.id, holds);
    open_frame(scope, Frame::Kind::Arm, true);
    Value result;
    const bool had_fast_math = scope.calls.has_fast_math();
    follow(scope, [&] { result = arm(); });
    scope.calls.top().has_fast_math = had_fast_math;
    emit_pending_exit(scope);
    if (!std::exchange(flow.exited, false)) {
      edge = {scope.roots.changes_since(flow.frames.size() - 1), result, &code};
    }
    flow.frames.pop_back();
    scope.roots.undo_journal();
  }
  // A temporary that a reference has bound outlives the arm as a local.
  for (const auto built : {std::span(flow.temporaries).subspan(outer_temporaries),
                           std::span(flow.locals).subspan(outer_locals)}) {
    for (Destruction& object : built) object.arms.push_back({condition, holds});
  }
  return edge;
}

Value branch(Scope& scope, Value condition, Expression then, Expression otherwise) {
  ir::Builder& builder = scope.builder;
  const unsigned line = scope.calls.top().line;
  ir::Instruction instruction{.op = Op::If, .operands = {condition.id}};
  const auto first = expand_arm(scope, condition, true, instruction.body, then);
  const bool is_first_cut = std::exchange(scope.flow.is_cut, false) && !first;
  at(scope, line);
  const auto second = expand_arm(scope, condition, false, instruction.otherwise, otherwise);
  at(scope, line);

  scope.flow.is_cut = !first && !second && (is_first_cut || scope.flow.is_cut);
  std::vector<Edge> edges;
  if (first) edges.push_back(*first);
  if (second) edges.push_back(*second);
  if (edges.size() == 2 && is_cheap(scope, instruction.body) &&
      is_cheap(scope, instruction.otherwise) && can_select(edges)) {
    for (const ir::Region* arm : {&instruction.body, &instruction.otherwise}) {
      builder.region().append(*arm);
    }
    return select_edge(scope, edges, std::array{condition.id});
  }
  const Value result = edges.empty() ? Value{} : join_edges(scope, edges);
  builder.append(std::move(instruction));
  scope.flow.exited = edges.empty();
  if (edges.size() == 1) builder.assume(condition.id, first.has_value());
  stop_if_cut(scope);
  return result;
}

using UseIndex = FunctionRef<Value(std::size_t)>;
using Decide = FunctionRef<Value(Scope&, Value condition, Expression then, Expression otherwise)>;

/// Halves the range at each step, so that nesting stays shallow.
Value decide_by_range(Scope& scope, Value index, std::size_t first, std::size_t end, Decide decide,
                      UseIndex use) {
  if (end - first == 1) return use(first);
  const std::size_t middle = first + (end - first) / 2;
  return decide(
      scope, less(scope, index, known(index.scalar, middle)),
      [&] { return decide_by_range(scope, index, first, middle, decide, use); },
      [&] { return decide_by_range(scope, index, middle, end, decide, use); });
}

/// Whether the index is a choice among constants below `count`, with no more than `leaves` of them.
bool is_small_choice(const Scope& scope, Value index, std::size_t count, std::size_t& leaves) {
  if (is_known(index)) return index.bits < count && leaves-- != 0;
  if (index.kind != ValueKind::Device || scope.kernel[index.id].op != Op::Select) return false;
  return std::ranges::all_of(
      std::span(scope.kernel[index.id].operands).subspan(1),
      [&](ir::Id arm) { return is_small_choice(scope, from_ir(scope, arm), count, leaves); });
}

Value decide_as_chosen(Scope& scope, Value index, Decide decide, UseIndex use) {
  if (is_known(index)) return use(index.bits);
  const auto operand = [&](std::size_t i) {
    return from_ir(scope, scope.kernel[index.id].operands[i]);
  };
  return decide(
      scope, operand(0), [&] { return decide_as_chosen(scope, operand(1), decide, use); },
      [&] { return decide_as_chosen(scope, operand(2), decide, use); });
}

/// Where it can, this tests the conditions that chose the index, and the index is then never built.
/// That is what makes a reference from `std::min` as cheap as a value.
Value decide_by_index(Scope& scope, Value index, std::size_t count, Decide decide, UseIndex use) {
  std::size_t leaves = 2 * count;
  if (count > 1 && is_small_choice(scope, index, count, leaves)) {
    return decide_as_chosen(scope, index, decide, use);
  }
  return decide_by_range(scope, index, 0, count, decide, use);
}

Value matches(Scope& scope, Value value, const Case& label) {
  const Value first = known(value.scalar, label.first & ir::mask_of(value.scalar));
  if (label.first == label.last) return equal(scope, value, first);
  const Value last = known(value.scalar, label.last & ir::mask_of(value.scalar));
  return negate(scope, either(scope, less(scope, value, first), less(scope, last, value)));
}

}  // namespace

Value choose(Scope& scope, Value condition, Expression then, Expression otherwise) {
  condition = settled(scope, condition);
  if (!is_known(condition)) return branch(scope, condition, then, otherwise);
  Value result = condition.bits != 0 ? then() : otherwise();
  result.comptime |= condition.comptime && is_known(result);
  return result;
}

Value chain(Scope& scope, Body links) {
  open_frame(scope, Frame::Kind::Chain, false);
  follow_block(scope, links);
  const bool is_comptime = scope.flow.frames.back().is_comptime;
  Value result = close_label(scope);
  stop_if_cut(scope);
  result.comptime |= is_comptime && is_known(result);
  return result;
}

bool chain_link(Scope& scope, Value condition, Expression arm) {
  scope.flow.frames.back().is_comptime |= condition.comptime;
  twin::if_(scope, condition, [&] {
    const Value result = arm();
    if (!exited(scope)) exit_to(scope, Frame::Kind::Chain, result);
  });
  return exited(scope);
}

Value branch_on_index(Scope& scope, Value index, std::size_t count,
                      FunctionRef<Value(std::size_t)> use) {
  return decide_by_index(scope, index, count, &choose, use);
}

Value select_by_index(Scope& scope, Value index, std::size_t count,
                      FunctionRef<Value(std::size_t)> get) {
  const auto select_one = [](Scope& here, Value condition, Expression then, Expression otherwise) {
    const Value first = then();
    return select(here, condition, first, otherwise());
  };
  return decide_by_index(scope, index, count, select_one, get);
}

void switch_(Scope& scope, Value value, std::initializer_list<Case> cases, unsigned default_section,
             FunctionRef<void(unsigned)> sections) {
  const auto run_from = [&](unsigned section) {
    block(scope, [&] { sections(section); });
    if (!exited(scope)) break_(scope);
  };
  open_frame(scope, Frame::Kind::Break, false);
  follow(scope, [&] {
    for (const Case* label = cases.begin(); label != cases.end() && !exited(scope);) {
      const unsigned section = label->section;
      Value taken = lit(false);
      for (; label != cases.end() && label->section == section; ++label) {
        taken = either(scope, taken, matches(scope, value, *label));
      }
      if (section != default_section) twin::if_(scope, taken, [&] { run_from(section); });
    }
    if (default_section != no_section && !exited(scope)) run_from(default_section);
  });
  close_label(scope);
  stop_if_cut(scope);
}

}  // namespace cube::detail

namespace cube::twin {

void if_(Scope& scope, ExpandElement condition, detail::Body then) {
  if_(scope, condition, then, [] {});
}

void if_(Scope& scope, ExpandElement condition, detail::Body then, detail::Body otherwise) {
  const auto arm = [&](detail::Body body) {
    return [&scope, body] {
      detail::block(scope, body);
      return ExpandElement{};
    };
  };
  detail::choose(scope, condition, arm(then), arm(otherwise));
}

}  // namespace cube::twin
