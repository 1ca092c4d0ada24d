// Loops, and their unrolling.
#include "expand/loops.hpp"

#include <fmt/format.h>

#include "expand/limits.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

/// Arrays up to this long are built and destroyed item by item, which keeps them in cells.
constexpr std::size_t max_unrolled_items = 256;

void unroll_loop(Scope& scope, Frame::Kind kind, Body iteration) {
  const CallStack::Call start = scope.calls.top();
  open_frame(scope, kind, false);
  for (std::size_t count = 0; !exited(scope); ++count) {
    if (count > limits::unrolled_iterations) {
      at(scope, start.line);
      twin::refuse(scope, fmt::format("this loop unrolls to more than {} iterations",
                                      limits::unrolled_iterations));
    }
    scope.calls.top().route = mix(start.route, count);
    expand_iteration(scope, iteration);
  }
  scope.calls.top().route = start.route;
  close_label(scope);
}

void loop_of_kind(Scope& scope, Frame::Kind kind, LoopOptions options, Body iteration) {
  if (options.unrolled || scope.evaluation.is_under_way()) {
    unroll_loop(scope, kind, iteration);
  } else {
    device_loop(scope, kind, options.hint, iteration);
  }
  stop_if_cut(scope);
}

}  // namespace

void expand_iteration(Scope& scope, Body iteration) {
  count_step(scope);
  const std::size_t outer_roots = scope.roots.height();
  follow_block(scope, iteration);
  scope.roots.release(outer_roots);
}

void loop(Scope& scope, LoopOptions options, Body iteration) {
  loop_of_kind(scope, Frame::Kind::Break, options, iteration);
}

void repeat_while(Scope& scope, Value flag, Body iteration) {
  loop_of_kind(scope, Frame::Kind::Repeat, {}, [&] {
    iteration();
    if (exited(scope)) return;
    twin::if_(scope, equal(scope, load(scope, flag, type::u32), lit(0U)),
              [&] { exit_to(scope, Frame::Kind::Repeat); });
  });
}

void loop_body(Scope& scope, Body body) {
  open_frame(scope, Frame::Kind::Continue, false);
  follow_block(scope, body);
  close_label(scope);
  stop_if_cut(scope);
}

Value count_up(Scope& scope, Value count, bool unrolled, FunctionRef<Value(Value)> body) {
  const Value counter = temporary(scope, type::u64, known_index(0));
  loop(scope, {.unrolled = unrolled}, [&] {
    const Value index = load(scope, counter, type::u64);
    if (twin::loop_while(scope, less(scope, index, count)) &&
        twin::loop_while(scope, body(index))) {
      store(scope, counter, type::u64, add(scope, index, known_index(1)));
    }
  });
  return load(scope, counter, type::u64);
}

void for_each_index(Scope& scope, std::size_t count, FunctionRef<void(Value)> body) {
  count_up(scope, known_index(count), count <= max_unrolled_items, [&](Value index) {
    body(index);
    return lit(true);
  });
}

}  // namespace cube::detail

namespace cube::twin {

void loop(Scope& scope, detail::Body iteration) { detail::loop(scope, {}, iteration); }

bool loop_while(Scope& scope, ExpandElement condition) {
  if_(scope, detail::negate(scope, condition), [&] { detail::break_(scope); });
  return !detail::exited(scope);
}

}  // namespace cube::twin
