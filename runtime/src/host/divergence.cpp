#include "host/divergence.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "scoped_value.hpp"

namespace cube::detail::host {
namespace {

using Step = std::optional<std::int64_t>;

/// Nothing is gained by knowing a longer one.
constexpr std::int64_t longest_step = 1 << 16;

bool never_falls_through(const ir::Kernel& kernel, const ir::Region& region) {
  if (region.empty()) return false;
  const ir::Instruction& last = kernel[region.back()];
  return last.op == Op::Exit || (last.op == Op::If && never_falls_through(kernel, last.body) &&
                                 never_falls_through(kernel, last.otherwise));
}

/// Of a value that is one or the other. A clamp mostly passes on what it is given.
Step either(Step a, Step b) {
  if (!a || !b || (*a != *b && *a != 0 && *b != 0)) return std::nullopt;
  return *a != 0 ? a : b;
}

}  // namespace

/// One pass over the kernel, in which facts only ever grow.
class Divergence::Walk {
 public:
  explicit Walk(Divergence& divergence)
      : self_(divergence), kernel_(divergence.kernel_), facts_(divergence.facts_) {}

  /// Whether it has learnt anything.
  bool run() {
    visit(kernel_.body);
    for (const ir::Id function : kernel_.functions) {
      const ScopedValue within(open_, {function});
      visit(kernel_[function].body);
    }
    return has_learnt_;
  }

 private:
  /// The innermost region that some lanes sit out, and will go on after.
  struct Wait {
    /// The branch, block or loop. Zero stands for none, since a leaf comes first.
    ir::Id start = 0, end = ~ir::Id{0};
    /// The innermost loop around it.
    ir::Id loop = 0;
    /// The innermost branch around it whose arms run against the order of the text.
    ir::Id reversed = 0;
  };

  void learn(bool& fact, bool holds) { has_learnt_ |= holds && !std::exchange(fact, true); }

  void visit(const ir::Region& region) {
    for (const ir::Id id : region) {
      const ir::Instruction& instruction = kernel_[id];
      switch (instruction.op) {
        case Op::If: visit_branch(id); break;
        case Op::Block:
        case Op::Loop: visit_labelled(id); break;
        case Op::Exit: leave(instruction.immediate); break;
        case Op::Assign: assign(id); break;
        case Op::Call: call(id); break;
        case Op::Variable: break;
        default:
          if (instruction.type != ir::no_type) define(id);
      }
    }
  }

  void visit_branch(ir::Id id) {
    const ir::Instruction& branch = kernel_[id];
    const Arms arms = self_.arms_of(branch);
    open_.push_back(id);
    for (const ir::Region* arm : {arms.first, arms.second}) {
      if (arm->empty()) continue;
      Wait wait = wait_;
      if (self_.varies_for(id, 0) && (arm == arms.first || !arms.first_is_final)) {
        const bool is_reversed = arm == arms.first && arm == &branch.otherwise;
        wait = {id, facts_[arm->back()].end, loop_, is_reversed ? id : wait_.reversed};
      }
      const ScopedValue within(wait_, wait);
      visit(*arm);
    }
    open_.pop_back();
  }

  void visit_labelled(ir::Id id) {
    const Wait own{id, facts_[id].end, loop_, wait_.reversed};
    const ScopedValue waiting(wait_, facts_[id].gathers_lanes ? own : wait_);
    const ScopedValue looping(loop_, kernel_[id].op == Op::Loop ? id : loop_);
    open_.push_back(id);
    visit(kernel_[id].body);
    open_.pop_back();
  }

  void leave(std::uint64_t label) {
    for (const ir::Id id : std::views::reverse(open_)) {
      const Op op = kernel_[id].op;
      if ((op == Op::Block || op == Op::Loop) && kernel_[id].immediate == label)
        return learn(facts_[id].gathers_lanes, wait_.start > id);
      learn(facts_[id].loses_lanes, true);
    }
  }

  /// A counter that only its own loop reads stays a scalar, whichever lanes have left that loop.
  void assign(ir::Id id) {
    const ir::Id variable = kernel_[id].operands[0];
    const bool is_partial =
        facts_[variable].last_use >= wait_.end || variable < std::max(wait_.loop, wait_.reversed);
    learn(facts_[id].is_partial, is_partial);
    merge(variable, id, 1, is_partial);
  }

  void call(ir::Id id) {
    const ir::Id function = kernel_.functions[kernel_[id].immediate];
    const auto arguments = ir::arguments_of(kernel_, kernel_[function]);
    for (std::size_t i = 0; i < arguments.size(); ++i) merge(arguments[i], id, i, false);
    if (!facts_[function].loses_lanes) return;
    learn(facts_[id].loses_lanes, true);
    leave(ir::kernel_label);
  }

  /// Notes that `target` may be given this operand.
  void merge(ir::Id target, ir::Id user, std::size_t operand, bool is_partial) {
    Facts& facts = facts_[target];
    learn(facts.varies, is_partial || self_.varies_for(user, operand));
    const Step step = either(facts.step, self_.step_for(user, operand));
    has_learnt_ |= std::exchange(facts.step, step) != step;
  }

  void define(ir::Id id) {
    Facts& facts = facts_[id];
    if (kernel_[id].op != Op::Argument) {
      learn(facts.varies, self_.width_ > 1 && varies(id));
      if (facts.varies) facts.step = guess(id);
    }
    learn(facts.is_latched, loop_ != 0 && facts.last_use >= std::max(wait_.end, facts_[loop_].end));
  }

  [[nodiscard]] bool varies(ir::Id id) const {
    const ir::Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Ballot: return false;
      case Op::BallotAmong: return self_.varies_for(id, 1);
      case Op::Shuffle:
      case Op::ShuffleAmong: return self_.varies_for(id, 0) && self_.varies_for(id, 1);
      case Op::ShuffleXor: return self_.varies_for(id, 0);
      case Op::Elect:
      case Op::MatchAmong:
      case Op::BarrierTest: return true;
      case Op::Result: {
        const ir::Id function = kernel_.functions[kernel_[instruction.operands[0]].immediate];
        return self_.varies_for(kernel_[function].body.back(), instruction.immediate);
      }
      default: break;
    }
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      if (self_.varies_for(id, i)) return true;
    }
    return ir::is_atomic(instruction.op);
  }

  [[nodiscard]] Step guess(ir::Id id) const {
    const ir::Instruction& instruction = kernel_[id];
    const Op op = instruction.op;
    if (!ir::is_integer(instruction.type.scalar)) return std::nullopt;
    if (op == Op::Select) return either(self_.step_for(id, 1), self_.step_for(id, 2));
    if (op == Op::Load) {
      const bool is_own = kernel_.memory(instruction.operands[0]).space == ir::Space::Local;
      return !is_own && self_.step_for(id, 1) == 0 ? Step(0) : std::nullopt;
    }
    if (!ir::is_pure(op) || op == Op::Address) return std::nullopt;
    const Step a = self_.step_for(id, 0);
    const Step b = instruction.operands.size() > 1 ? self_.step_for(id, 1) : 0;
    if (!a || !b) return std::nullopt;
    const Step step = *a == 0 && *b == 0 ? 0 : guess_for(instruction, *a, *b);
    return step && std::abs(*step) <= longest_step ? step : std::nullopt;
  }

  /// A divisor that the launch gives is taken to be longer than a gang.
  [[nodiscard]] Step guess_for(const ir::Instruction& instruction, std::int64_t a,
                               std::int64_t b) const {
    const Op op = instruction.op;
    if (op == Op::Cast || op == Op::Snapshot) return a;
    if (op == Op::Add) return a + b;
    if (op == Op::Sub) return a - b;
    if (b != 0 || instruction.operands.size() != 2) return std::nullopt;
    const ir::Instruction& right = kernel_[instruction.operands[1]];
    const bool is_known = right.op == Op::Constant;
    const std::int64_t number = ir::sign_extend(right.immediate, right.type.scalar);
    const std::int64_t span = std::abs(a) * self_.width_;
    const bool is_small = is_known && number > 0 && number <= longest_step;
    const auto divided = [&](std::int64_t divisor) {
      if (a % divisor == 0) return Step(a / divisor);
      return divisor >= span ? Step(0) : std::nullopt;
    };
    switch (op) {
      case Op::Mul: return is_small ? Step(a * number) : std::nullopt;
      case Op::Shl: return is_small && number < 16 ? Step(a << number) : std::nullopt;
      case Op::Div: return is_small ? divided(number) : 0;
      case Op::Shr: return is_small && number < 32 ? divided(std::int64_t{1} << number) : 0;
      case Op::MulHigh: return 0;
      case Op::Rem: return is_small && number < span ? std::nullopt : Step(a);
      case Op::And: return is_known && (~number & (span - 1)) != 0 ? std::nullopt : Step(a);
      default: return std::nullopt;
    }
  }

  Divergence& self_;
  const ir::Kernel& kernel_;
  std::vector<Facts>& facts_;
  /// The functions, branches, blocks and loops around the place.
  std::vector<ir::Id> open_;
  Wait wait_;
  ir::Id loop_ = 0;
  bool has_learnt_ = false;
};

Divergence::Divergence(const ir::Kernel& kernel, unsigned width)
    : kernel_(kernel), width_(width), facts_(kernel.instructions.size(), {.step = 0}) {
  measure(kernel.body);
  measure(kernel.functions);
  for (ir::Id id = 0; id < facts_.size() && width > 1; ++id) {
    const ir::Instruction& leaf = kernel[id];
    if (leaf.op == Op::Memory) facts_[id].varies = kernel.memory(id).space == ir::Space::Local;
    if (leaf.op != Op::UnitPos) continue;
    facts_[id].varies = leaf.immediate == 0 || !lies_in_rows();
    facts_[id].step = leaf.immediate == 0 ? 1 : 0;
    if (!lies_in_rows() && kernel.cube_dim[0] < 2 * width) facts_[id].step.reset();
  }
  while (Walk(*this).run()) {
  }
}

ir::Id Divergence::measure(const ir::Region& region) {
  ir::Id end = 0;
  for (const ir::Id id : region) {
    const ir::Instruction& instruction = kernel_[id];
    const std::size_t written = instruction.op == Op::Assign ? 1 : 0;
    for (const ir::Id operand : std::span(instruction.operands).subspan(written))
      facts_[operand].last_use = id;
    end = facts_[id].end =
        std::max({id + 1, measure(instruction.body), measure(instruction.otherwise)});
  }
  for (const ir::Id id : region) facts_[id].region_end = end;
  return end;
}

bool Divergence::varies_for(ir::Id user, std::size_t operand) const {
  const Facts& facts = facts_[kernel_[user].operands[operand]];
  return facts.varies || (facts.is_latched && user >= facts.region_end);
}

Step Divergence::step_for(ir::Id user, std::size_t operand) const {
  return varies_for(user, operand) ? facts_[kernel_[user].operands[operand]].step : 0;
}

bool Divergence::lies_in_rows() const {
  return kernel_.cube_dim[0] % width_ == 0 || kernel_.cube_dim[0] == kernel_.units();
}

Divergence::Arms Divergence::arms_of(const ir::Instruction& branch) const {
  const bool then_is_final = never_falls_through(kernel_, branch.body);
  if (!then_is_final && never_falls_through(kernel_, branch.otherwise))
    return {&branch.otherwise, &branch.body, true};
  return {&branch.body, &branch.otherwise, then_is_final};
}

}  // namespace cube::detail::host
