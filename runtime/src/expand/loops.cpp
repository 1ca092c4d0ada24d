// Loops: unrolled ones, and those that the device runs.
//
// A device loop is expanded with all that is known on entry. If an iteration changes something
// that is not yet a variable, the pass is dropped, and the next starts with that made a variable.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "expand/cells.hpp"
#include "expand/join.hpp"
#include "expand/limits.hpp"
#include "expand/native.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

/// Arrays up to this long are built and destroyed item by item, which keeps them in cells.
constexpr std::size_t max_unrolled_items = 256;

void expand_iteration(Scope& scope, Body iteration) {
  count_step(scope);
  const std::size_t outer_roots = scope.roots.height();
  block(scope, iteration);
  scope.roots.release(outer_roots);
}

void unroll_loop(Scope& scope, Body iteration) {
  const CallStack::Call start = scope.calls.top();
  open_frame(scope, Frame::Kind::Break, false);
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

class DeviceLoop {
 public:
  DeviceLoop(Scope& scope, unsigned hint, Body iteration)
      : scope_(scope),
        builder_(scope.builder),
        hint_(hint),
        iteration_(iteration),
        seen_(scope.flow.loop_changes[scope.calls.next_route()]),
        call_(scope.calls.top()) {}

  void expand() {
    inherit_changes();
    for (std::size_t pass = 0; pass < limits::loop_passes; ++pass) {
      if (try_pass()) return;
    }
    twin::refuse(scope_, "a pointer in this loop leads to a new object in every iteration");
  }

 private:
  /// When a loop around this one is expanded again, this one starts from what it learnt before.
  void inherit_changes() {
    const Roots& roots = scope_.roots;
    for (Changes& changes : seen_) {
      for (auto& [address, cell] : changes) {
        address.root = roots.successor(address.root);
        if (cell.value.kind == ValueKind::Object) cell.value.id = roots.successor(cell.value.id);
        if (cell.value.kind != ValueKind::Pointer) continue;
        for (Place& place : scope_.pointers[cell.value.id].places) {
          place.root = roots.successor(place.root);
        }
      }
      std::erase_if(changes, [](const Change& change) { return change.address.root == no_root; });
      std::ranges::sort(changes, {}, &Change::address);
    }
  }

  /// Makes a variable of everything that an earlier pass saw change.
  void enter() {
    variables_.clear();
    if (seen_.empty()) return;
    ir::Region unused;
    std::vector<Edge> edges{{.region = &builder_.region()}};
    for (const Changes& changes : seen_) edges.push_back({.changes = changes, .region = &unused});
    const auto unite = [&](ir::Type type, auto values, const char* name) {
      const Value variable =
          unite_in_variable(scope_, std::span(edges).first(1), type, values, name);
      variables_.insert(variable.id);
      return variable;
    };
    scope_.roots.apply(Join(scope_, Join::Kind::LoopEntry, edges, unite).cells());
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
    if (!fits || join.reshaped()) return false;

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

  bool try_pass() {
    Flow& flow = scope_.flow;
    const std::uint64_t shared_bytes = scope_.kernel.shared_bytes;
    std::vector<SharedLayout::Block> shared_blocks = scope_.shared.taken;
    std::vector<std::size_t> edge_counts;
    for (const Frame& frame : flow.frames) edge_counts.push_back(frame.edges.size());

    // The outer frame is there only so that the entry can be undone.
    open_frame(scope_, Frame::Kind::Arm, false);
    enter();
    open_frame(scope_, Frame::Kind::Break, true);
    expand_iteration(scope_, iteration_);
    scope_.calls.top() = call_;
    at(scope_, call_.line);
    if (flow.exited) {
      close_label(scope_);  // It never repeats.
    } else if (!close_loop()) {
      take_code(scope_, flow.frames.back());
      builder_.forget(flow.frames.back().lessons);
      flow.frames.pop_back();
      scope_.roots.undo_journal();
      for (std::size_t i = 0; i < edge_counts.size(); ++i)
        flow.frames[i].edges.resize(edge_counts[i]);
      scope_.kernel.shared_bytes = shared_bytes;
      scope_.shared.taken = std::move(shared_blocks);
      return false;
    }
    close_label(scope_);
    return true;
  }

  bool close_loop() {
    Flow& flow = scope_.flow;
    const Frame frame = std::move(flow.frames.back());
    flow.frames.pop_back();
    Changes changes = scope_.roots.changes_since(flow.frames.size());
    ir::Region code = take_code(scope_, frame);
    scope_.roots.undo_journal();
    builder_.forget(frame.lessons);
    if (!repeat(changes, code)) {
      seen_.push_back(std::move(changes));
      return false;
    }
    if (!frame.edges.empty()) join_edges(scope_, frame.edges);
    builder_.append({.op = Op::Loop,
                     .operands = {builder_.constant(Scalar::U32, hint_)},
                     .immediate = frame.label,
                     .body = std::move(code)});
    return true;
  }

  Scope& scope_;
  ir::Builder& builder_;
  unsigned hint_;
  Body iteration_;
  std::vector<Changes>& seen_;
  CallStack::Call call_;
  std::unordered_set<ir::Id> variables_;
};

}  // namespace

void loop(Scope& scope, LoopOptions options, Body iteration) {
  if (options.unrolled || scope.evaluating) {
    unroll_loop(scope, iteration);
  } else {
    DeviceLoop(scope, options.hint, iteration).expand();
  }
}

void loop_body(Scope& scope, Body body) {
  open_frame(scope, Frame::Kind::Continue, false);
  block(scope, body);
  close_label(scope);
}

void for_each_index(Scope& scope, std::size_t count, FunctionRef<void(Value)> body) {
  const Value counter = variable(scope, "", type::u64, known_index(0));
  loop(scope, {.unrolled = count <= max_unrolled_items}, [&] {
    const Value index = load(scope, counter, type::u64);
    if (!twin::loop_while(scope, less(scope, index, known_index(count)))) return;
    body(index);
    store(scope, counter, type::u64, add(scope, index, known_index(1)));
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
