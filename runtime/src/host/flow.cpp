#include "host/flow.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cube/client/error.hpp"
#include "host/calls.hpp"
#include "host/effects.hpp"
#include "scoped_value.hpp"

namespace cube::detail::host {
namespace {

using Writer = void (*)(Gang&, ir::Id);

/// For each op that neither computes nor steers. Those with none need features that the host lacks.
constexpr Writer writer_for(Op op) {
  if (ir::is_atomic(op)) return update_atomically;
  switch (op) {
    case Op::Load: return load;
    case Op::Store: return store;
    case Op::Assign: return [](Gang& gang, ir::Id id) { gang.assign(id); };
    case Op::Variable: return [](Gang& gang, ir::Id id) { gang.declare(id); };
    case Op::Reachable: return test_address;
    case Op::Check: return check;
    case Op::Print: return print;
    case Op::Return: return give_results;
    case Op::FenceDevice: return fence;
    case Op::SyncCube: return [](Gang& gang, ir::Id) { gang.meet(); };
    case Op::Shuffle:
    case Op::ShuffleAmong:
    case Op::ShuffleXor: return shuffle;
    case Op::Ballot:
    case Op::Elect: return vote;
    case Op::BallotAmong:
    case Op::MatchAmong: return vote_among;
    case Op::NamedSync:
    case Op::NamedArrive: return use_named_barrier;
    case Op::BarrierInit:
    case Op::BarrierArrive:
    case Op::BarrierArriveAfterCopies:
    case Op::BarrierWait:
    case Op::BarrierTest: return use_barrier;
    case Op::CopyAsync: return copy_now;
    // One thread runs the cube, and its copies are done at once. A call defines its results.
    case Op::FenceCube:
    case Op::SyncPlane:
    case Op::SyncAmong:
    case Op::CopyCommit:
    case Op::CopyWait:
    case Op::Result: return [](Gang&, ir::Id) {};
    default: return nullptr;
  }
}

static_assert(ir::holds_for_every_op([](Op op) {
                const ir::Effect effect = ir::info(op).effect;
                return writer_for(op) != nullptr || ir::is_pure(op) || effect == ir::Effect::Leaf ||
                       effect == ir::Effect::Controls || op == Op::Call || op == Op::Argument ||
                       ir::has_flag(op, ir::OpInfo::Inline);
              }),
              "the host device lacks an op");

class Flow {
 public:
  explicit Flow(Gang& gang) : gang_(gang) {}

  /// Writes a region after which other lanes are waiting to go on.
  void write_in_turn(std::span<const ir::Id> region) {
    const ScopedValue within(next_turn_, code_.label());
    write(region);
    code_.place(next_turn_);
  }

 private:
  struct Target {
    Label end;
    /// The lanes that have left for it, if they may do so apart.
    std::optional<Slot> arrived;
  };

  void write(std::span<const ir::Id> region) {
    for (const ir::Id id : region) {
      const Op op = kernel_[id].op;
      if (op == Op::If) {
        write_branch(id);
      } else if (op == Op::Block || op == Op::Loop) {
        write_labelled(id);
      } else if (op == Op::Exit) {
        write_exit(kernel_[id].immediate);
      } else if (op == Op::Call) {
        call_function(gang_, id);
        if (gang_.divergence[id].loses_lanes) stop_if_none(gang_.survivors());
      } else if (ir::is_pure(op)) {
        gang_.compute(id);
      } else if (const Writer writer = writer_for(op)) {
        writer(gang_, id);
      } else {
        throw UnsupportedError(fmt::format("kernel '{}' uses {}, which the host device lacks",
                                           kernel_.name, ir::name_of(op)));
      }
    }
  }

  void stop_if_none(const Term& mask) { code_.jump_if(code_.negate(code_.any(mask)), next_turn_); }

  void write_exit(std::uint64_t label) {
    if (label != ir::kernel_label) {
      const Target& target = targets_.at(label);
      if (!target.arrived) return code_.jump(target.end);
      const Term before = code_.get(*target.arrived);
      code_.set(*target.arrived, code_.apply("or", before, gang_.active()));
    }
    gang_.set_active(no_lanes_);
    code_.jump(next_turn_);
  }

  /// Running it for no lane does no harm, and takes less time than finding that out.
  [[nodiscard]] bool is_slight(const ir::Region& arm) const {
    constexpr std::size_t most = 8;
    return arm.size() <= most && std::ranges::all_of(arm, [&](ir::Id id) {
             const Op op = kernel_[id].op;
             return ir::info(op).effect == ir::Effect::Pure || op == Op::Assign || op == Op::Exit;
           });
  }

  /// Gives the lanes that come out of it.
  Term write_arm(const ir::Region& arm, const Term& mask, Odds odds) {
    gang_.set_active(mask);
    code_.when(
        is_slight(arm) ? constant({"i1"}, 1) : code_.any(mask), [&] { write_in_turn(arm); }, odds);
    return gang_.active();
  }

  void write_branch(ir::Id id) {
    const ir::Instruction& branch = kernel_[id];
    const Term condition = gang_.number(id, 0);
    const Odds odds = ir::is_seldom(branch) ? Odds::Seldom : Odds::Even;
    if (!condition.is_vector()) {
      code_.when(condition, [&] { write(branch.body); }, [&] { write(branch.otherwise); }, odds);
      return;
    }
    const auto [first, second, first_is_final] = gang_.divergence.arms_of(branch);
    const bool is_in_order = first == &branch.body;
    const Term before = gang_.active();
    const Term takes_first = code_.both(before, is_in_order ? condition : code_.negate(condition));
    const Term takes_second = code_.apply("xor", before, takes_first);
    const Term from_first = write_arm(*first, takes_first, is_in_order ? odds : Odds::Even);
    if (first_is_final) {
      gang_.set_active(takes_second);
      stop_if_none(takes_second);
      return write(*second);
    }
    const Term from_second = write_arm(*second, takes_second, Odds::Even);
    if (!gang_.divergence[id].loses_lanes) return gang_.set_active(before);
    const Term after = code_.apply("or", from_first, from_second);
    gang_.set_active(after);
    stop_if_none(after);
  }

  void write_labelled(ir::Id id) {
    const ir::Instruction& instruction = kernel_[id];
    const Divergence::Facts& facts = gang_.divergence[id];
    Target& target = targets_[instruction.immediate] = {code_.label(), std::nullopt};
    const Term before = gang_.active();
    if (facts.gathers_lanes) code_.set(target.arrived.emplace(code_.slot(before.kind)), no_lanes_);
    {
      const ScopedValue within(next_turn_, facts.gathers_lanes ? target.end : next_turn_);
      std::optional<Slot> polls;
      if (instruction.op == Op::Loop && gang_.layout.cooperation.polls(id))
        code_.set(polls.emplace(code_.slot({"i32"})), i32(0));
      const Label start = code_.label();
      code_.place(start);
      write(instruction.body);
      if (polls) gang_.poll(*polls);
      if (instruction.op == Op::Loop) code_.jump(start);
      code_.place(target.end);
    }
    if (!facts.loses_lanes) return gang_.set_active(before);
    if (!facts.gathers_lanes) return;
    const Term arrived = code_.get(*target.arrived);
    const Term after = code_.apply("or", arrived, gang_.active());
    gang_.set_active(after);
    stop_if_none(after);
  }

  Gang& gang_;
  Code& code_ = gang_.code;
  const ir::Kernel& kernel_ = gang_.kernel;
  const Term no_lanes_ = constant({"i1", gang_.lanes}, 0);
  /// Where to go once no lane is left: the nearest place at which others wait.
  Label next_turn_;
  std::unordered_map<std::uint64_t, Target> targets_;
};

}  // namespace

void write_statements(Gang& gang, std::span<const ir::Id> body) { Flow(gang).write_in_turn(body); }

}  // namespace cube::detail::host
