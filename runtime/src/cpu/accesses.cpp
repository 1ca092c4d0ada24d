// Loads, stores, atomics, and the fences that go with those.
#include <algorithm>

#include "cpu/memory.hpp"
#include "cpu/operations.hpp"
#include "cpu/report.hpp"

namespace cube::detail::cpu {
namespace {

using Kind = Access::Kind;

/// What an atomic operation leaves in an item that held `held`.
std::uint64_t updated(const Unit& unit, Scalar scalar, std::uint64_t held) {
  const Op op = unit.instruction().op;
  if (op == Op::AtomicLoad) return held;
  const std::uint64_t value = unit.value(3);
  const auto apply = [&](Op pure) { return ir::evaluator(pure, scalar, scalar)(held, value, 0); };
  switch (op) {
    case Op::AtomicCompareExchange: return held == value ? unit.value(4) : held;
    case Op::AtomicAdd: return apply(Op::Add);
    case Op::AtomicAnd: return held & value;
    case Op::AtomicOr: return held | value;
    case Op::AtomicXor: return held ^ value;
    case Op::AtomicMin:
      if (ir::is_float(scalar)) return apply(Op::Fmin);
      return apply(Op::Less) != 0 ? held : value;
    case Op::AtomicMax:
      if (ir::is_float(scalar)) return apply(Op::Fmax);
      return apply(Op::Less) != 0 ? value : held;
    default: return value;
  }
}

/// Takes in what earlier writers of the item have published, and publishes this cube's fences.
void hand_over(Cube& cube, const std::byte* item, bool writes) {
  auto& publications = cube.cluster->launch->publications;
  if (const auto found = publications.find(item); found != publications.end()) {
    Publication& published = found->second;
    cube.in_device.observed.add(published.to_device.result());
    const auto own = published.to_cube.find(cube.position);
    if (own != published.to_cube.end()) cube.in_cube.observed.add(own->second);
  }
  if (!writes || cube.in_cube.released.result() == nullptr) return;
  Publication& published = publications[item];
  published.to_device.add(cube.in_device.released.result());
  published.to_cube[cube.position] = cube.in_cube.released.result();
}

}  // namespace

void load(Unit& unit) {
  const ir::Type type = unit.instruction().type;
  const std::span lanes(unit.result(), type.lanes);
  if (!is_allowed(unit)) return void(std::ranges::fill(lanes, Number{}));
  const Address source(unit, 0, type.size());
  source.require_aligned(type.size());
  source.load(type.scalar, lanes);
}

void store(Unit& unit) {
  if (!is_allowed(unit)) return;
  const ir::Type type = launch_of(unit).kernel[unit.instruction().operands[3]].type;
  const std::span lanes(unit.operand(3), type.lanes);
  const Address target(unit, 0, type.size());
  target.require_aligned(type.size());
  const bool copies_object = unit.instruction().immediate != 0;
  for (const Number& lane : copies_object ? lanes.first(0) : lanes) target.require_storable(lane);
  target.store(type.scalar, lanes);
}

Outcome run_atomic(Unit& unit) {
  const ir::Instruction& instruction = unit.instruction();
  const bool has_result = instruction.op != Op::AtomicStore;
  if (has_result) *unit.result() = {};
  if (!is_allowed(unit)) return Outcome::Done;
  const Scalar scalar =
      (has_result ? instruction.type : launch_of(unit).kernel[instruction.operands[3]].type).scalar;
  const unsigned size = ir::size_of(scalar);
  const Address item(unit, 0, size);
  item.require_aligned(size);
  const bool gives_way = launch_of(unit).seed != 0 && item.space() == ir::Space::Global;
  if (gives_way && unit.cube->cluster->is_new) return Outcome::Deferred;

  const bool only_reads =
      instruction.op == Op::AtomicLoad ||
      (instruction.op == Op::AtomicCompareExchange && item.get(scalar).bits != unit.value(3));
  // A unit that counts itself in after a fence has seen the earlier counts, and may reset the item.
  if (has_result && !only_reads && unit.cube->in_cube.released.result() != nullptr) {
    item.forget(size, Kind::AtomicWrite);
  }
  item.touch(size, only_reads ? Kind::AtomicRead : Kind::AtomicWrite);
  const Number held = item.get(scalar);
  const bool only_moves =
      !has_result || instruction.op == Op::AtomicExchange || instruction.op == Op::AtomicLoad;
  if (held.unset != 0 && !only_moves) report_unset(unit, held, "is used");
  // A volatile bit-field is stored with its neighbours, which may never have been set.
  const bool is_local_store = !has_result && item.space() == ir::Space::Local;
  // Any struct may have padding.
  const bool stores_padding = !has_result && unit.operand(3)->unset != ir::mask_of(scalar);
  const Number next = is_local_store || stores_padding ? *unit.operand(3)
                                                       : Number{updated(unit, scalar, held.bits)};
  if (!only_reads) item.set(scalar, next);
  if (has_result) *unit.result() = held;
  hand_over(*unit.cube, item.data(), !only_reads);
  if (next.bits == held.bits && item.space() != ir::Space::Local) return Outcome::Polled;
  return gives_way ? Outcome::Published : Outcome::Done;
}

// A fence counts for the atomics of its whole cube, as it does on a GPU, where they share a cache.
void fence(Unit& unit) {
  const auto pass = [&](Handover& handover) {
    unit.acquire(handover.observed.result());
    unit.release(handover.released);
  };
  pass(unit.cube->in_cube);
  if (unit.instruction().op == Op::FenceDevice) pass(unit.cube->in_device);
}

}  // namespace cube::detail::cpu
