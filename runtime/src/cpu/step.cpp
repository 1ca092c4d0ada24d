#include "cpu/step.hpp"

#include "cpu/report.hpp"
#include "cube/error.hpp"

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

/// Keeps the check that stands first in the kernel, as a GPU does.
void fail_check(Unit& unit) {
  if (unit.value(0) != 0) return;
  if (++unit.failed_checks == max_failed_checks) report(unit, "keeps failing checks");
  std::optional<FailedCheck>& failure = launch_of(unit).failure;
  if (failure && failure->check <= unit.step().id) return;
  failure = {unit.step().id, unit.operand(1)->bits, unit.operand(2)->bits};
}

Outcome run_effect(Unit& unit) {
  const ir::Instruction& instruction = unit.instruction();
  if (ir::is_atomic(instruction.op)) return run_atomic(unit);
  if (instruction.op >= Op::BarrierInit && instruction.op <= Op::BarrierTest)
    return run_barrier_op(unit);
  switch (instruction.op) {
    case Op::Load: load(unit); break;
    case Op::Store: store(unit); break;
    case Op::Print: print(unit); break;
    case Op::FenceCube:
    case Op::FenceDevice: fence(unit); break;
    case Op::ClusterArrive: arrive_at_cluster_barrier(unit); break;
    case Op::ClusterWait: return wait_for_cluster(unit);
    case Op::CopyAsync: copy_async(unit); break;
    case Op::CopyCommit: unit.timeline(Work::Copies).commit(); break;
    case Op::CopyWait: unit.timeline(Work::Copies).wait(instruction.immediate); break;
    case Op::TensorMap:
    case Op::TensorPrefetch: break;
    case Op::TensorLoad: load_box(unit); break;
    case Op::TensorStore: store_box(unit); break;
    case Op::StoreCommit:
      unit.timeline(Work::StoreReads).commit();
      unit.timeline(Work::StoreWrites).commit();
      break;
    case Op::StoreWait:
    case Op::StoreWaitRead: wait_for_stores(unit); break;
    case Op::FenceAsync: fence_async(unit); break;
    case Op::Settle: settle(unit); break;
    default: report(unit, "reaches an instruction that only a GPU can run");
  }
  return Outcome::Done;
}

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
      case Code::Repeat:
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
        const Outcome effect = run_effect(unit);
        if (effect == Outcome::Blocked) return outcome;
        unit.position = next;
        if (effect == Outcome::Polled) return effect;
        break;
      }
      case Code::Meet: return outcome;
      case Code::End: end_unit(unit); return Outcome::Done;
    }
  }
}

Outcome run_team(std::span<Unit> team) {
  const ir::Instruction& instruction = team[0].instruction();
  switch (instruction.op) {
    case Op::SyncCube:
    case Op::SyncPlane: synchronise(team); break;
    case Op::NamedSync:
    case Op::NamedArrive: arrive_at_named_barrier(team); return Outcome::Done;
    case Op::Shuffle:
    case Op::ShuffleXor: shuffle(team); break;
    case Op::Ballot:
    case Op::Elect: vote(team); break;
    case Op::FragmentLoad:
    case Op::FragmentStore: move_fragment(team); break;
    case Op::FragmentMma: multiply_fragments(team); break;
    case Op::MatrixLoad:
    case Op::MatrixStore: move_matrices(team); break;
    case Op::PlaneMma: multiply_in_plane(team); break;
    case Op::GroupMma: multiply_in_group(team); break;
    case Op::GroupFence: break;
    case Op::GroupCommit:
      for (Unit& unit : team) unit.timeline(Work::Products).commit();
      break;
    case Op::GroupWait:
      for (Unit& unit : team) unit.timeline(Work::Products).wait(instruction.immediate);
      break;
    case Op::GrowRegisters:
    case Op::ShrinkRegisters:
      if (change_registers(team) == Outcome::Blocked) return Outcome::Blocked;
      break;
    default: throw InternalError("the CPU device lacks an instruction");
  }
  for (Unit& unit : team) ++unit.position;
  return Outcome::Done;
}

}  // namespace cube::detail::cpu
