// What units do together. In a kernel with an op of a whole plane, each gang is a plane.
#include <fmt/format.h>

#include "host/effects.hpp"
#include "host/worker.hpp"
#include "ir/evaluate.hpp"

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

using UnitValues = std::vector<std::uint64_t>;

/// In each unit of the cube, if it follows in a few steps from the unit's position alone.
std::optional<UnitValues> values_by_unit(const ir::Kernel& kernel, ir::Id id, unsigned depth = 10) {
  const ir::Instruction& instruction = kernel[id];
  const Op op = instruction.op;
  UnitValues values(kernel.units(), instruction.immediate);
  if (op == Op::Constant) return values;
  if (op == Op::UnitPos) {
    const auto [width, height, layers] = kernel.cube_dim;
    for (std::uint32_t i = 0; i < values.size(); ++i)
      values[i] =
          std::array{i % width, i / width % height, i / width / height}[instruction.immediate];
    return values;
  }
  if (depth == 0 || !ir::is_pure(op) || ir::has_flag(op, ir::OpInfo::Moves) ||
      instruction.type.lanes != 1)
    return std::nullopt;
  std::array<UnitValues, 3> operands{values, values, values};
  for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
    auto operand = values_by_unit(kernel, instruction.operands[i], depth - 1);
    if (!operand) return std::nullopt;
    operands[i] = std::move(*operand);
  }
  const auto evaluate =
      ir::evaluator(op, instruction.type.scalar, kernel[instruction.operands[0]].type.scalar);
  const auto& [a, b, c] = operands;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = op == Op::Select ? (a[i] != 0 ? b : c)[i] : evaluate(a[i], b[i], c[i]);
  return values;
}

/// The lane that each takes from, if that is known and the same in all the planes.
std::optional<UnitValues> sources_in_every_plane(const ir::Kernel& kernel,
                                                 const ir::Instruction& shuffle) {
  auto sources = values_by_unit(kernel, shuffle.operands[1]);
  if (!sources) return std::nullopt;
  for (std::size_t i = 0; i < sources->size(); ++i) {
    std::uint64_t& source = (*sources)[i];
    source = (source ^ (shuffle.op == Op::ShuffleXor ? i : 0)) % ir::plane_units;
    if (source != (*sources)[i % ir::plane_units]) return std::nullopt;
  }
  sources->resize(ir::plane_units);
  return sources;
}

}  // namespace

void shuffle(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const Term values = gang.number(id, 0);
  if (!values.is_vector()) return gang.define(id, {values});
  Term sources = code.resize(gang.number(id, 1), "i32", false);
  if (gang.kernel[id].op == Op::ShuffleXor)
    sources = code.apply("xor", sources, steps({"i32", gang.lanes}));
  sources = code.apply("and", sources, gang.lanes - 1);
  if (!sources.is_vector()) return gang.define(id, {code.lane(values, sources)});
  if (const auto known = sources_in_every_plane(gang.kernel, gang.kernel[id])) {
    const auto source = [&](unsigned lane) { return (*known)[lane]; };
    return gang.define(id, {code.shuffle({values}, gang.lanes, source)});
  }
  // No processor permutes so many lanes at once, and LLVM would store them all again for each.
  const Term words = values.kind.bits() < 32 ? code.resize(values, "i32", false) : values;
  const Slot stored = code.slot(words.kind);
  code.set(stored, words);
  const unsigned size = words.kind.bits() / 8;
  const Term places = code.offset(stored.pointer, sources, size);
  const Term results =
      code.call(words.kind,
                fmt::format("llvm.masked.gather.{}.{}", words.kind.suffix(), places.kind.suffix()),
                {places, i32(size), constant({"i1", gang.lanes}, 1), {"poison", words.kind}});
  gang.define(id, {code.convert("trunc", results, values.kind.element)});
}

void vote(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const Term mask = gang.active();
  gang.define(id, {gang.kernel[id].op == Op::Ballot
                       ? code.packed(code.both(mask, gang.number(id, 0)))
                       : code.compare("eq", steps({"i32", gang.lanes}), code.first_lane(mask))});
}

void vote_among(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const Term values = code.spread(gang.number(id, 0), gang.lanes);
  const Term members = gang.number(id, 1);
  if (gang.kernel[id].op == Op::BallotAmong)
    return gang.define(id,
                       {code.apply("and", code.packed(code.both(gang.active(), values)), members)});
  const Slot matches = code.slot({"i32", gang.lanes});
  code.for_each_lane(gang.active(), [&](const Term& lane) {
    const Term equal = code.compare("eq", values, code.lane(values, lane));
    code.set(matches,
             code.with_lane(code.get(matches), lane, code.packed(code.both(gang.active(), equal))));
  });
  gang.define(id, {code.apply("and", code.get(matches), members)});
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
