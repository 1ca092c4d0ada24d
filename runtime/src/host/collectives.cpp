// What units do together. In a kernel with an op of a whole plane, each gang is a plane.
#include "host/effects.hpp"
#include "host/worker.hpp"

namespace cube::detail::host {
namespace {

/// Lets other gangs run until `is_over` gives true.
void wait_until(Gang& gang, FunctionRef<Term()> is_over) {
  const std::array labels{gang.code.label(), gang.code.label()};
  gang.code.place(labels[0]);
  gang.code.jump_if(is_over(), labels[1]);
  gang.give_way();
  gang.code.jump(labels[0]);
  gang.code.place(labels[1]);
}

/// A `Barrier` is two words: the arrivals to come, and twice those of a phase plus its parity.
class BarrierWords {
 public:
  BarrierWords(Code& code, const Term& pointer)
      : code_(code), pending_(pointer), setting_(code.offset(pointer, i64(4))) {}

  void start(const Term& arrivals) {
    code_.store(arrivals, pending_);
    code_.store(code_.apply("shl", arrivals, 1), setting_);
  }

  void arrive() {
    const Term pending = code_.apply("sub", code_.load({"i32"}, pending_), 1);
    const Term setting = code_.load({"i32"}, setting_);
    const Term ends = code_.compare("eq", pending, 0);
    code_.store(code_.select(ends, code_.apply("lshr", setting, 1), pending), pending_);
    code_.store(code_.apply("xor", setting, code_.resize(ends, "i32", false)), setting_);
  }

  Term has_ended(const Term& parity) {
    return code_.resize(code_.apply("xor", code_.load({"i32"}, setting_), parity), "i1", false);
  }

 private:
  Code& code_;
  Term pending_, setting_;
};

}  // namespace

void shuffle(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const Term values = gang.number(id, 0);
  if (!values.is_vector()) return gang.define(id, {values});
  const bool is_xor = gang.kernel[id].op == Op::ShuffleXor;
  const ir::Instruction& given = gang.kernel[gang.kernel[id].operands[1]];
  if (is_xor && given.op == Op::Constant) {
    const auto partner = [&](unsigned lane) { return (lane ^ given.immediate) % gang.lanes; };
    return gang.define(id, {code.shuffle({values}, gang.lanes, partner)});
  }
  Term sources = code.resize(gang.number(id, 1), "i32", false);
  if (is_xor) sources = code.apply("xor", sources, steps({"i32", gang.lanes}));
  sources = code.apply("and", sources, gang.lanes - 1);
  if (!sources.is_vector()) return gang.define(id, {code.lane(values, sources)});
  // LLVM makes one permutation of this, where the processor has one. For narrower lanes than these
  // its x86 back end can fail.
  const Term words = values.kind.bits() < 32 ? code.resize(values, "i32", false) : values;
  Term results{"poison", words.kind};
  for (unsigned lane = 0; lane < gang.lanes; ++lane)
    results = code.with_lane(results, i32(lane), code.lane(words, code.lane(sources, i32(lane))));
  gang.define(id, {code.convert("trunc", results, values.kind.element)});
}

void vote(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const Term mask = gang.active();
  gang.define(id, {gang.kernel[id].op == Op::Ballot
                       ? code.packed(code.both(mask, gang.number(id, 0)))
                       : code.compare("eq", steps({"i32", gang.lanes}), code.first_lane(mask))});
}

void use_named_barrier(Gang& gang, ir::Id id) {
  using State = Worker::NamedBarrier;
  Code& code = gang.code;
  const Term leader = code.first_lane(gang.active());
  const Term count = code.offset(gang.in_worker(offsetof(Worker, named_barriers)),
                                 code.lane(gang.number(id, 0), leader), sizeof(State));
  const Term phase_pointer = code.offset(count, i64(offsetof(State, phase)));
  const Term phase = code.load({"i32"}, phase_pointer);
  const Term arrived = code.apply("add", code.load({"i32"}, count), ir::plane_units);
  const Term ends = code.compare("uge", arrived, code.lane(gang.number(id, 1), leader));
  code.store(code.select(ends, i32(0), arrived), count);
  code.store(code.apply("add", phase, code.resize(ends, "i32", false)), phase_pointer);
  if (gang.kernel[id].op == Op::NamedArrive) return;
  wait_until(gang, [&] { return code.compare("ne", code.load({"i32"}, phase_pointer), phase); });
}

void use_barrier(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const Op op = gang.kernel[id].op;
  const Term pointers = pointer_for(gang, id, 0, 1);
  const Term guard = gang.number(id, 2);
  const Term mask = code.both(gang.active(), guard);
  const Term numbers = gang.kernel[id].operands.size() > 3 ? gang.number(id, 3) : i32(0);
  const Slot ended = code.slot(mask.kind);
  const auto in_each_lane = [&] {
    code.set(ended, code.negate(mask));
    code.for_each_lane(mask, [&](const Term& lane) {
      BarrierWords barrier(code, code.lane(pointers, lane));
      if (op == Op::BarrierInit) return barrier.start(code.lane(numbers, lane));
      if (op != Op::BarrierWait && op != Op::BarrierTest) return barrier.arrive();
      const Term has_ended = barrier.has_ended(code.lane(numbers, lane));
      code.set(ended, code.with_lane(code.get(ended), lane, has_ended));
    });
    return code.get(ended);
  };
  if (op == Op::BarrierWait) return wait_until(gang, [&] { return code.all(in_each_lane()); });
  const Term results = in_each_lane();
  if (op == Op::BarrierTest) gang.define(id, {code.both(results, guard)});
}

void copy_now(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const Terms pointers{pointer_for(gang, id, 0, 1), pointer_for(gang, id, 3, 1)};
  const Term readable = gang.number(id, 5);
  const Term sizes = code.select(readable, code.resize(gang.number(id, 6), "i32", false), i32(0));
  const Term guard = gang.number(id, 2);
  const Term is_volatile = constant({"i1"}, 0);
  code.for_each_lane(code.both(gang.active(), guard), [&](const Term& lane) {
    const Term target = code.lane(pointers[0], lane);
    code.call({}, "llvm.memset.p0.i32",
              {target, constant({"i8"}, 0), i32(gang.kernel[id].immediate), is_volatile});
    code.call({}, "llvm.memcpy.p0.p0.i32",
              {target, code.lane(pointers[1], lane), code.lane(sizes, lane), is_volatile});
  });
}

}  // namespace cube::detail::host
