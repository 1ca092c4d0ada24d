// Labels, the exits to them, and the destructors that run on the way.
#include <algorithm>
#include <utility>

#include "expand/join.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

void run_destructors(Scope& scope, const std::vector<Destruction>& pending, std::size_t keep,
                     Value spared = {}) {
  for (std::size_t i = pending.size(); i-- > keep;) {
    // A copy, since the destructor's own locals go on the same list.
    const Destruction destruction = pending[i];
    if (same(destruction.object, spared)) continue;
    twin::if_(scope, destruction.condition,
              [&] { destruction.destructor(scope, destruction.object); });
  }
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
    flat.insert(flat.end(), arm.begin(), arm.end() - 1);
    branches.push_back(&branch);
  }
  if (branches.size() + 1 != frame.edges.size() || !is_cheap(scope, flat) ||
      !can_select(frame.edges)) {
    return std::nullopt;
  }
  scope.builder.region().insert(scope.builder.region().end(), flat.begin(), flat.end());
  std::vector<ir::Id> conditions;
  for (const ir::Instruction* branch : branches) {
    const Value condition = from_ir(scope, branch->operands[0]);
    conditions.push_back(to_ir(scope, branch->body.empty() ? negate(scope, condition) : condition));
  }
  return conditions;
}

}  // namespace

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
  if (exit->level == 0) return;
  frame.edges.push_back(
      {scope.roots.changes_since(exit->level), exit->result, &scope.kernel[id].body});
}

UndoneFrame undo_frame(Scope& scope) {
  Frame frame = std::move(scope.flow.frames.back());
  scope.flow.frames.pop_back();
  scope.roots.undo_journal();
  scope.builder.forget(frame.lessons);
  ir::Region& region = scope.builder.region();
  ir::Region code(region.begin() + static_cast<std::ptrdiff_t>(frame.start), region.end());
  region.resize(frame.start);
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
  Changes at_end = runs_off_end ? scope.roots.changes_since(level) : Changes();
  auto [frame, code] = undo_frame(scope);
  if (runs_off_end) frame.edges.push_back({std::move(at_end), result, &code});

  if (const auto conditions = runs_off_end ? flatten_returns(scope, code, frame) : std::nullopt) {
    return select_edge(scope, frame.edges, *conditions);
  }
  result = join_edges(scope, frame.edges);
  scope.builder.append({.op = Op::Block, .immediate = frame.label, .body = std::move(code)});
  return result;
}

void exit_to(Scope& scope, Frame::Kind kind, Value result, Value spared) {
  Flow& flow = scope.flow;
  std::size_t level = flow.frames.size() - 1;
  while (flow.frames[level].kind != kind) --level;
  run_destructors(scope, flow.locals, flow.frames[level].destructions, spared);
  flow.pending_exit = {level, result};
  flow.exited = true;
}

bool is_contested(const Scope& scope, RootId root) {
  const auto& frames = scope.flow.frames;
  for (std::size_t level = frames.size(); level-- > 0;) {
    if (!scope.roots.is_older_than_journal(root, level)) break;
    if (frames[level].conditional || !frames[level].edges.empty()) return true;
  }
  return false;
}

bool exited(Scope& scope) { return scope.flow.exited; }
void break_(Scope& scope) { exit_to(scope, Frame::Kind::Break); }
void continue_(Scope& scope) { exit_to(scope, Frame::Kind::Continue); }
void return_(Scope& scope) { exit_to(scope, Frame::Kind::Return); }
void return_(Scope& scope, Value value) { exit_to(scope, Frame::Kind::Return, value); }
void return_in_place(Scope& scope, Value local) { exit_to(scope, Frame::Kind::Return, {}, local); }

void block(Scope& scope, Body body) {
  const std::size_t outer_locals = scope.flow.locals.size();
  body();
  if (!scope.flow.exited) run_destructors(scope, scope.flow.locals, outer_locals);
  scope.flow.locals.resize(outer_locals);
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
