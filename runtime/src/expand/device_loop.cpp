// Finds what a device loop's variables are.
//
// A loop is expanded with all that is known on entry. If an iteration changes something that is not
// yet a variable, the pass is dropped, and the next starts with that made a variable.
//
// Were each pass to expand the loops within it, the time would grow with the square of the depth.
// So an inner loop's later passes take those to do what they did last time. That can only make too
// much known, and one more pass over the outermost loop, with nothing left out, puts it right.
// Native code must not run on what such a sketch wrongly knows, so a nest with any leaves nothing
// out.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "expand/checkpoint.hpp"
#include "expand/join.hpp"
#include "expand/limits.hpp"
#include "expand/loops.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"
#include "scoped_value.hpp"

namespace cube::detail {
namespace {

/// After this many rounds no loop is left out, so that there is a last one.
constexpr std::size_t sketched_rounds = 8;

/// Thrown to the outermost loop.
struct SketchAbandoned {};

/// When a loop around this one is expanded again, its declarations make new roots.
void move_to_successors(Scope& scope, Changes& changes) {
  const Roots& roots = scope.roots;
  for (auto& [address, cell] : changes) {
    address.root = roots.successor(address.root);
    if (cell.value.kind == ValueKind::Object) cell.value.id = roots.successor(cell.value.id);
    if (cell.value.kind != ValueKind::Pointer) continue;
    for (Place& place : scope.pointers[cell.value.id].places) {
      place.root = roots.successor(place.root);
    }
  }
  std::erase_if(changes, [](const Change& change) { return change.address.root == no_root; });
  std::ranges::sort(changes, {}, &Change::address);
}

/// Makes the numbers unlike what was there before, so that all become variables at once. A window
/// of zeros that slides by one item would otherwise take a pass for each.
void forget_numbers(Scope& scope, Changes& changes) {
  ir::Region unused;
  const ir::Builder::Nested nested(scope.builder, unused);
  Value unknown;
  for (auto& [address, cell] : changes) {
    const Root& root = scope.roots[address.root];
    const bool is_number = is_known(cell.value) || cell.value.kind == ValueKind::Device;
    if (!is_number || !root.raw_storage.empty() || needs_known(*root.type, address.byte)) continue;
    const ir::Type type = type_of(scope, cell.value);
    if (is_unset(unknown) || type_of(scope, unknown) != type) {
      unknown = from_ir(scope, scope.builder.append({.op = Op::Variable, .type = type}));
    }
    cell.value = unknown;
  }
}

class DeviceLoop {
 public:
  DeviceLoop(Scope& scope, Frame::Kind kind, unsigned hint, Body iteration)
      : scope_(scope),
        builder_(scope.builder),
        nest_(scope.loops),
        kind_(kind),
        hint_(hint),
        iteration_(iteration),
        history_(nest_.histories[scope.calls.next_route()]),
        call_(scope.calls.top()) {}

  void expand_outermost() {
    nest_.has_native_code = false;
    for (nest_.round = 0; !try_pass(); ++nest_.round) nest_.is_sketch = false;
  }

  void expand_inner() {
    const bool may_sketch = nest_.round < sketched_rounds && !nest_.has_native_code;
    if (may_sketch && nest_.is_retrying && history_.effect) {
      move_to_successors(scope_, *history_.effect);
      scope_.roots.apply(*history_.effect);
      nest_.is_sketch = true;
      return;
    }
    if (try_pass()) return;
    const ScopedValue retrying(nest_.is_retrying, true);
    while (!try_pass()) continue;
  }

 private:
  bool try_pass() {
    const bool is_outermost = nest_.depth == 0;
    Checkpoint checkpoint(scope_);
    try {
      if (expand_pass() && !(is_outermost && nest_.is_sketch)) {
        checkpoint.keep();
        return true;
      }
    } catch (const SketchAbandoned&) {
      if (!is_outermost) throw;
    }
    checkpoint.restore();
    return false;
  }

  /// False if the loop has not settled.
  bool expand_pass() {
    enter();
    open_frame(scope_, kind_, true);
    ++nest_.depth;
    expand_iteration(scope_, iteration_);
    --nest_.depth;
    scope_.calls.top() = call_;
    at(scope_, call_.line);
    if (!scope_.flow.exited) return close_loop();
    close_label(scope_);
    return true;
  }

  /// Makes a variable of everything that an earlier pass saw change.
  void enter() {
    variables_.clear();
    if (history_.iterations.empty()) return;
    ir::Region unused;
    std::vector<Edge> edges{{.region = &builder_.region()}};
    for (Changes& changes : history_.iterations) {
      move_to_successors(scope_, changes);
      edges.push_back({.changes = changes, .region = &unused});
    }
    const auto unite = [&](ir::Type type, auto values, const char* name) {
      const Value variable =
          unite_in_variable(scope_, std::span(edges).first(1), type, values, name);
      variables_.insert(variable.id);
      scope_.loop_variables.insert(variable.id);
      return variable;
    };
    scope_.roots.apply(Join(scope_, Join::Kind::LoopEntry, edges, unite).cells());
  }

  bool close_loop() {
    const std::size_t level = scope_.flow.frames.size() - 1;
    const Changes changes = scope_.roots.changes_since(level);
    auto [frame, code] = undo_frame(scope_);
    if (!repeat(changes, code)) return false;
    join_exits(scope_, frame.edges, [&] {
      return ir::Instruction{.op = Op::Loop,
                             .operands = {builder_.constant(Scalar::U32, hint_)},
                             .immediate = frame.label,
                             .body = std::move(code)};
    });
    if (!frame.edges.empty() && nest_.depth != 0) {
      history_.effect = scope_.roots.changes_since(level - 1);
    }
    return true;
  }

  /// Assigns the variables for the next iteration. False if they cannot hold all that changed.
  bool repeat(const Changes& changes, ir::Region& code) {
    std::vector<std::pair<ir::Id, ir::Id>> assignments;
    bool fits = true;
    const auto unite = [&](ir::Type, auto values, const char*) {
      const ir::Id top = values[0] ? *values[0] : values[1].value();
      fits &= values[0] && variables_.contains(top);
      if (values[1]) assignments.emplace_back(top, *values[1]);
      return from_ir(scope_, top);
    };
    ir::Region unused;
    const std::array edges{Edge{.region = &unused}, Edge{.changes = changes, .region = &code}};
    Join join(scope_, Join::Kind::BackEdge, edges, unite);
    join.cells();
    if (!fits || join.reshaped()) {
      // The rest of a value that was changed in part is not what it was on entering the loop.
      learn(join.cells_on(edges[1]));
      return false;
    }

    // The assignments happen at once, so a variable that another takes is read before them all.
    const ir::Builder::Nested at_end(builder_, code);
    for (auto& [variable, value] : assignments) {
      if (!variables_.contains(value)) continue;
      value =
          builder_.append({.op = Op::Snapshot, .type = builder_.type(value), .operands = {value}});
    }
    for (const auto& [variable, value] : assignments) {
      builder_.append({.op = Op::Assign, .operands = {variable, value}});
    }
    return true;
  }

  void learn(Changes changes) {
    if (++unsettled_passes_ == limits::loop_passes) {
      twin::refuse(
          scope_,
          fmt::format("what this loop changes is not settled after {} passes: it hands a value "
                      "along a longer chain of variables, or keeps pointing to new objects",
                      limits::loop_passes));
    }
    if (unsettled_passes_ >= limits::exact_loop_passes) forget_numbers(scope_, changes);
    history_.iterations.push_back(std::move(changes));
  }

  Scope& scope_;
  ir::Builder& builder_;
  LoopNest& nest_;
  Frame::Kind kind_;
  unsigned hint_;
  Body iteration_;
  LoopHistory& history_;
  CallStack::Call call_;
  std::unordered_set<ir::Id> variables_;
  std::size_t unsettled_passes_ = 0;
};

}  // namespace

void before_native_code(Scope& scope) {
  scope.loops.has_native_code = true;
  if (scope.loops.is_sketch) throw SketchAbandoned();
}

void device_loop(Scope& scope, Frame::Kind kind, unsigned hint, Body iteration) {
  DeviceLoop loop(scope, kind, hint, iteration);
  if (scope.loops.depth == 0) {
    loop.expand_outermost();
  } else {
    loop.expand_inner();
  }
}

}  // namespace cube::detail
