#include "cpu/step.hpp"

#include "cpu/report.hpp"

namespace cube::detail::cpu {
namespace {

using Code = Step::Code;

/// After this many iterations a unit lets others run, in case it is waiting for one of them.
constexpr unsigned iterations_per_turn = 1U << 16;
/// A failed read gives 0, on which a search may never end.
constexpr unsigned max_failed_checks = 1U << 15;

/// Which bits of a result have no value. Masks and shifts are followed bit by bit, since that is
/// how fields are taken out of a word that also holds padding.
std::uint64_t unset_bits(const ir::Kernel& kernel, const Step& step, const Number& a,
                         const Number& b) {
  const ir::Instruction& instruction = *step.instruction;
  const Scalar result = instruction.type.scalar;
  const std::uint64_t all = ir::mask_of(result);
  switch (instruction.op) {
    case Op::And: return (a.unset & b.unset) | (a.unset & b.bits) | (a.bits & b.unset);
    case Op::Or: return (a.unset & b.unset) | (a.unset & ~b.bits) | (~a.bits & b.unset);
    case Op::Xor:
    case Op::Not:
    case Op::Bitcast: return (a.unset | b.unset) & all;
    case Op::Shl:
    case Op::Shr: return b.unset != 0 ? all : step.evaluate(a.unset, b.bits, 0);
    case Op::Cast:
      if (ir::is_float(result) || ir::is_float(kernel[instruction.operands[0]].type.scalar))
        return all;
      return step.evaluate(a.unset, 0, 0);
    default: return all;
  }
}

/// Keeps the check that ranks first in the kernel, as a GPU does.
void fail_check(Unit& unit) {
  if (unit.value(0) != 0) return;
  if (++unit.failed_checks == max_failed_checks) report(unit, "keeps failing checks");
  std::optional<FailedCheck>& failure = launch_of(unit).failure;
  const auto rank = [&](ir::Id check) {
    return std::pair(launch_of(unit).kernel[check].immediate, check);
  };
  if (failure && rank(failure->check) <= rank(unit.step().id)) return;
  failure = {unit.step().id, unit.operand(1)->bits, unit.operand(2)->bits};
}

template <auto Action, class Units>
Outcome always_done(Units units) {
  Action(units);
  return Outcome::Done;
}

using UnitAction = Outcome (*)(Unit&);

template <auto Action>
constexpr UnitAction act = always_done<Action>;

template <Work... Kinds>
void commit(Unit& unit) {
  (unit.timeline(Kinds).commit(), ...);
}

template <Work Kind>
void wait(Unit& unit) {
  unit.timeline(Kind).wait(unit.instruction().immediate);
}

/// What an op with an effect does for one unit.
constexpr UnitAction unit_action(Op op) {
  if (ir::is_atomic(op)) return run_atomic;
  if (ir::has_flag(op, ir::OpInfo::OnBarrier)) return run_barrier_op;
  if (ir::has_flag(op, ir::OpInfo::Masked)) return run_among;
  switch (op) {
    case Op::Load: return act<load>;
    case Op::Store: return act<store>;
    case Op::Address: return act<take_address>;
    case Op::IsPrivate: return act<test_if_private>;
    case Op::Reachable: return act<test_if_reachable>;
    case Op::Print: return act<print>;
    case Op::FenceCube:
    case Op::FenceDevice: return act<fence>;
    case Op::ClusterArrive: return act<arrive_at_cluster_barrier>;
    case Op::ClusterWait: return wait_for_cluster;
    case Op::CopyAsync: return act<copy_async>;
    case Op::CopyCommit: return act<commit<Work::Copies>>;
    case Op::CopyWait: return act<wait<Work::Copies>>;
    case Op::TensorMap:
    case Op::TensorPrefetch:
    case Op::AdmitNext: return [](Unit&) { return Outcome::Done; };
    case Op::AwaitPrevious:
      return [](Unit& unit) { return unit.has_awaited = true, Outcome::Done; };
    case Op::TensorLoad: return act<load_box>;
    case Op::TensorStore:
    case Op::TensorAdd: return act<store_box>;
    case Op::StoreCommit: return act<commit<Work::StoreReads, Work::StoreWrites>>;
    case Op::StoreWait:
    case Op::StoreWaitRead: return act<wait_for_stores>;
    case Op::FenceAsync:
    case Op::FenceAsyncShared: return act<fence_async>;
    case Op::Settle: return act<settle>;
    case Op::InlinePtx:
    case Op::SharedAddress:
      return [](Unit& unit) -> Outcome {
        report(unit, "reaches an instruction that only a GPU can run");
      };
    default: return nullptr;
  }
}

using TeamAction = Outcome (*)(std::span<Unit>);

Outcome move_on(std::span<Unit> team) {
  for (Unit& unit : team) ++unit.position;
  return Outcome::Done;
}

template <void (*Action)(std::span<Unit>)>
Outcome together(std::span<Unit> team) {
  Action(team);
  return move_on(team);
}

template <void (*Action)(Unit&)>
Outcome each(std::span<Unit> team) {
  std::ranges::for_each(team, Action);
  return move_on(team);
}

/// What a collective op does for the units that have met at it.
constexpr TeamAction team_action(Op op) {
  switch (op) {
    case Op::SyncCube:
    case Op::SyncPlane: return together<synchronise>;
    case Op::NamedSync:
    case Op::NamedArrive: return always_done<arrive_at_named_barrier>;
    case Op::Shuffle:
    case Op::ShuffleXor: return together<shuffle>;
    case Op::Ballot:
    case Op::Elect: return together<vote>;
    case Op::FragmentLoad:
    case Op::FragmentStore: return together<move_fragment>;
    case Op::FragmentMma: return together<multiply_fragments>;
    case Op::MatrixLoad:
    case Op::MatrixStore: return together<move_matrices>;
    case Op::PlaneMma: return together<multiply_in_plane>;
    case Op::GroupMma: return together<multiply_in_group>;
    case Op::GroupFence: return move_on;
    case Op::GroupCommit: return each<commit<Work::Products>>;
    case Op::GroupWait: return each<wait<Work::Products>>;
    case Op::GrowRegisters:
    case Op::ShrinkRegisters:
      return [](std::span<Unit> team) {
        return change_registers(team) == Outcome::Blocked ? Outcome::Blocked : move_on(team);
      };
    default: return nullptr;
  }
}

/// Units that stand at one step may have got there in different iterations, and then each of those
/// iterations lacks some of the team.
void require_same_iteration(std::span<const Unit> team) {
  for (std::uint32_t loop = 0; loop < team[0].step().loops; ++loop) {
    const Unit* first = nullptr;
    for (const Unit& unit : team) {
      if (unit.iterations[loop].has_polled) continue;
      if (first == nullptr) first = &unit;
      if (unit.iterations[loop].number != first->iterations[loop].number) {
        report_different_iterations(*first, unit, loop);
      }
    }
  }
}

/// The other ops become steps of their own in the `Program`.
constexpr bool has_meaning(Op op) {
  if (is_met_by_team(op)) return team_action(op) != nullptr;
  const ir::Effect effect = ir::info(op).effect;
  return (effect != ir::Effect::Reads && effect != ir::Effect::Writes) || op == Op::Call ||
         unit_action(op) != nullptr;
}
static_assert(ir::holds_for_every_op(has_meaning), "the CPU device lacks an op");

}  // namespace

Outcome run_unit(Unit& unit) {
  const Step* const steps = unit.program->steps.data();
  Number* const registers = unit.registers.data();
  unsigned iterations = 0;
  Outcome outcome = Outcome::Blocked;
  for (std::uint32_t next = unit.position;; outcome = Outcome::Done) {
    unit.position = next;
    const Step& step = steps[next++];
    const Number& a = registers[step.sources[0]];
    const Number& b = registers[step.sources[1]];
    const Number& c = registers[step.sources[2]];
    switch (step.code) {
      case Code::Evaluate: {
        Number result{step.evaluate(a.bits, b.bits, c.bits)};
        if ((a.unset | b.unset | c.unset) != 0) {
          result.unset = unset_bits(launch_of(unit).kernel, step, a, b);
          result.origin = (a.unset != 0 ? a : (b.unset != 0 ? b : c)).origin;
        }
        registers[step.target] = result;
        break;
      }
      case Code::Select:
        registers[step.target] =
            a.unset == 0 ? (a.bits != 0 ? b : c)
                         : Number{0, ir::mask_of(step.instruction->type.scalar), a.origin};
        break;
      case Code::Move: registers[step.target] = a; break;
      case Code::Forget:
        registers[step.target] = {0, ir::mask_of(step.instruction->type.scalar), step.id};
        break;
      case Code::Jump: next = step.target; break;
      case Code::EnterLoop: unit.iterations[step.loops - 1] = {}; break;
      case Code::Repeat:
        ++unit.iterations[step.loops - 1].number;
        unit.position = next = step.target;
        if (++iterations == iterations_per_turn) return Outcome::Polled;
        break;
      case Code::JumpUnless:
        if (a.unset != 0) report_unset(unit, a, "decides a branch");
        if (a.bits == 0) next = step.target;
        break;
      case Code::Check:
        if (a.bits == 0 || a.unset != 0) fail_check(unit);
        break;
      case Code::Effect: {
        const Outcome effect = unit_action(step.instruction->op)(unit);
        if (effect == Outcome::Blocked) return outcome;
        if (effect == Outcome::Deferred) return effect;
        unit.position = next;
        if (effect == Outcome::Done) break;
        if (effect == Outcome::Polled && step.loops != 0)
          unit.iterations[step.loops - 1].has_polled = true;
        return effect;
      }
      case Code::Call:
      case Code::Return:
        (step.code == Code::Call ? call : return_to_caller)(unit);
        next = unit.position;
        break;
      case Code::Meet: return outcome;
      case Code::End: end_unit(unit); return Outcome::Done;
    }
  }
}

Outcome run_team(std::span<Unit> team) {
  require_same_iteration(team);
  return team_action(team[0].instruction().op)(team);
}

}  // namespace cube::detail::cpu
