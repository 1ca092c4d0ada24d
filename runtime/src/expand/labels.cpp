// Labels, the exits to them, and the destructors that run on the way.
#include <algorithm>
#include <utility>

#include "expand/join.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/script.hpp"

namespace cube::detail {
namespace {

void destroy_within(Scope& scope, const Destruction& object, std::size_t arms) {
  if (arms == 0) {
    const auto [compiled, tables, script] = object.destructor;
    block(scope, [&] {
      compiled != nullptr ? compiled(scope, object.object)
                          : run_script(scope, *tables, script, {&object.object, 1});
    });
    return;
  }
  const auto [condition, holds] = object.arms[arms - 1];
  twin::if_(scope, holds ? condition : negate(scope, condition),
            [&] { destroy_within(scope, object, arms - 1); });
}

/// If the code is `if (a) return x; if (b) return y; return z;` with nothing costly in it, appends
/// it without its branches, and gives their conditions.
std::optional<std::vector<ir::Id>> flatten_returns(Scope& scope, const ir::Region& code,
                                                   const Frame& frame) {
  ir::Region flat;
  std::vector<const ir::Instruction*> branches;
  for (const ir::Id id : code) {
    const ir::Instruction& branch = scope.kernel[id];
    if (branch.op != Op::If) {
      flat.push_back(id);
      continue;
    }
    const ir::Region& arm = branch.body.empty() ? branch.otherwise : branch.body;
    const std::size_t edge = branches.size();
    if ((!branch.body.empty() && !branch.otherwise.empty()) || edge + 1 >= frame.edges.size() ||
        &scope.kernel[arm.back()].body != frame.edges[edge].region) {
      return std::nullopt;
    }
    flat.append(arm.data(), arm.size() - 1);
    branches.push_back(&branch);
  }
  if (branches.size() + 1 != frame.edges.size() || !is_cheap(scope, flat) ||
      !can_select(frame.edges)) {
    return std::nullopt;
  }
  scope.builder.region().append(flat);
  std::vector<ir::Id> conditions;
  for (const ir::Instruction* branch : branches) {
    const Value condition = from_ir(scope, branch->operands[0]);
    conditions.push_back(to_ir(scope, branch->body.empty() ? negate(scope, condition) : condition));
  }
  return conditions;
}

void exit_to_tagged(Scope& scope, Frame::Kind kind, unsigned tag, Value result, Value spared) {
  Flow& flow = scope.flow;
  std::size_t level = flow.frames.size() - 1;
  while (flow.frames[level].kind != kind || flow.frames[level].tag != tag) --level;
  run_destructors(scope, flow.locals, flow.frames[level].destructions, spared);
  flow.pending_exit = {level, result};
  flow.exited = true;
}

}  // namespace

Flow::State Flow::save() const {
  State state{{}, locals.size(), temporaries.size(), has_returned};
  for (const Frame& frame : frames) state.edges.push_back(frame.edges.size());
  return state;
}

void Flow::restore(const State& state) {
  while (frames.size() > state.edges.size()) frames.pop_back();
  for (std::size_t i = 0; i < frames.size(); ++i) frames[i].edges.resize(state.edges[i]);
  locals.resize(state.locals);
  temporaries.resize(state.temporaries);
  has_returned = state.has_returned;
  exited = is_cut = false;
  pending_exit.reset();
}

void run_destructors(Scope& scope, std::vector<Destruction>& pending, std::size_t keep,
                     Value spared) {
  for (std::size_t i = pending.size(); i-- > keep;) {
    // A copy, since the destructor's own locals go on the same list.
    const Destruction destruction = pending[i];
    pending[i].is_done = true;
    if (!same(destruction.object, spared))
      destroy_within(scope, destruction, destruction.arms.size());
  }
}

void open_frame(Scope& scope, Frame::Kind kind, bool conditional) {
  Flow& flow = scope.flow;
  const std::uint64_t label = flow.frames.empty() ? ir::kernel_label : ++flow.labels;
  flow.frames.push_back({kind, conditional, label, scope.builder.region().size(),
                         scope.builder.mark(), flow.locals.size()});
  scope.roots.open_journal();
}

void emit_pending_exit(Scope& scope) {
  const auto exit = std::exchange(scope.flow.pending_exit, std::nullopt);
  if (!exit) return;
  Frame& frame = scope.flow.frames[exit->level];
  const ir::Id id = scope.builder.append({.op = Op::Exit, .immediate = frame.label});
  // Nothing follows the kernel's own end, so nothing is joined there.
  scope.flow.has_returned |= exit->level == 0;
  if (exit->level == 0) return;
  frame.edges.push_back(edge_to(scope, exit->level, exit->result));
  frame.edges.back().region = &scope.kernel[id].body;
}

UndoneFrame undo_frame(Scope& scope) {
  Frame frame = std::move(scope.flow.frames.back());
  scope.flow.frames.pop_back();
  scope.roots.undo_journal();
  scope.builder.forget(frame.lessons);
  ir::Region& region = scope.builder.region();
  ir::Region code(region.begin() + static_cast<std::ptrdiff_t>(frame.start), region.end());
  region.truncate(frame.start);
  return {std::move(frame), std::move(code)};
}

Value close_label(Scope& scope) {
  Flow& flow = scope.flow;
  const std::size_t level = flow.frames.size() - 1;
  Value result;
  if (flow.pending_exit && flow.pending_exit->level == level) {
    result = flow.pending_exit->result;
    flow.pending_exit.reset();
    flow.exited = false;
  }
  if (flow.frames.back().edges.empty()) {
    flow.frames.pop_back();
    scope.roots.keep_journal();
    return result;
  }

  emit_pending_exit(scope);
  const bool runs_off_end = !std::exchange(flow.exited, false);
  if (runs_off_end) flow.frames.back().edges.push_back(edge_to(scope, level, result));
  auto [frame, code] = undo_frame(scope);
  if (runs_off_end) frame.edges.back().region = &code;

  if (const auto conditions = runs_off_end ? flatten_returns(scope, code, frame) : std::nullopt) {
    return select_edge(scope, frame.edges, *conditions);
  }
  return join_exits(scope, frame.edges, [&] {
    return ir::Instruction{.op = Op::Block, .immediate = frame.label, .body = std::move(code)};
  });
}

void exit_to(Scope& scope, Frame::Kind kind, Value result, Value spared) {
  exit_to_tagged(scope, kind, 0, result, spared);
}

void jump_region(Scope& scope, unsigned tag, Body statements) {
  open_frame(scope, Frame::Kind::Jump, false);
  scope.flow.frames.back().tag = tag;
  follow_block(scope, statements);
  close_label(scope);
  stop_if_cut(scope);
}

void goto_(Scope& scope, unsigned tag) { exit_to_tagged(scope, Frame::Kind::Jump, tag, {}, {}); }

bool is_conditional_since(const Scope& scope, std::size_t level) {
  const auto& frames = scope.flow.frames;
  return std::any_of(frames.begin() + static_cast<std::ptrdiff_t>(level), frames.end(),
                     [](const Frame& frame) { return frame.conditional || !frame.edges.empty(); });
}

bool is_contested(const Scope& scope, RootId root) {
  const auto& frames = scope.flow.frames;
  for (std::size_t level = frames.size(); level-- > 0;) {
    if (!scope.roots.is_older_than_journal(root, level)) break;
    if (frames[level].conditional || !frames[level].edges.empty()) return true;
  }
  return false;
}

bool is_certain(const Scope& scope) {
  return !scope.flow.has_returned && !is_contested(scope, host_program);
}

bool exited(Scope& scope) { return scope.flow.exited; }
void break_(Scope& scope) { exit_to(scope, Frame::Kind::Break); }
void continue_(Scope& scope) { exit_to(scope, Frame::Kind::Continue); }
void return_(Scope& scope) { exit_to(scope, Frame::Kind::Return); }
void return_(Scope& scope, Value value) { exit_to(scope, Frame::Kind::Return, value); }
void return_in_place(Scope& scope, Value local) { exit_to(scope, Frame::Kind::Return, {}, local); }

void follow_block(Scope& scope, Body path) {
  const std::size_t outer_locals = scope.flow.locals.size();
  follow(scope, [&] {
    path();
    if (!scope.flow.exited) run_destructors(scope, scope.flow.locals, outer_locals);
  });
  scope.flow.locals.resize(outer_locals);
}

void block(Scope& scope, Body body) {
  follow_block(scope, body);
  stop_if_cut(scope);
}

void destroy_at_block_end(Scope& scope, Value object, Destructor destructor) {
  scope.flow.locals.push_back({object, destructor});
}

void destroy_with_temporaries(Scope& scope, Value object, Destructor destructor) {
  scope.flow.temporaries.push_back({object, destructor});
}

std::size_t begin_temporaries(Scope& scope) { return scope.flow.temporaries.size(); }

void end_temporaries(Scope& scope, std::size_t mark) {
  run_destructors(scope, scope.flow.temporaries, mark);
  scope.flow.temporaries.resize(mark);
}

}  // namespace cube::detail
