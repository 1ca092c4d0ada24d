// Asynchronous copies. The bytes move at once, but count as moving until the wait for them.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "cpu/memory.hpp"
#include "cpu/operations.hpp"
#include "cpu/report.hpp"
#include "ir/forms.hpp"

namespace cube::detail::cpu {
namespace {

using Kind = Access::Kind;

/// The box that a tensor map's copy moves.
class TensorBox {
 public:
  /// `map` and `coordinates` number operands of the unit's instruction.
  TensorBox(Unit& unit, std::size_t map, std::size_t coordinates)
      : unit_(unit),
        map_(launch_of(unit).kernel[unit.instruction().operands[map]]),
        form(ir::unpack<ir::TensorMapForm>(map_)) {
    for (unsigned axis = 0; axis < form.rank; ++axis) {
      origin_[axis] = ir::sign_extend(unit.value(coordinates + axis), Scalar::I32);
    }
  }

  /// 16 bytes of the box, of which the first `inside` lie in the tensor, from `global` on.
  struct Chunk {
    Address shared, global;
    std::uint64_t inside;
  };

  void for_each_chunk(const Address& shared, FunctionRef<void(const Chunk&)> visit) const {
    const unsigned last = form.rank - 1U;
    const std::int64_t size = ir::size_of(form.element);
    const std::uint64_t row_bytes = form.box(last) * ir::size_of(form.element);
    const Address tensor = Address::start_of(unit_, map_.operands[0]);
    for (std::uint64_t byte = 0; byte < form.box_bytes(); byte += chunk_bytes) {
      const std::int64_t column =
          origin_[last] * size + static_cast<std::int64_t>(byte % row_bytes);
      std::int64_t offset = column;
      bool is_inside = column >= 0;
      std::uint64_t row = byte / row_bytes;
      for (unsigned axis = last; axis-- > 0; row /= form.box(axis)) {
        const std::int64_t at = origin_[axis] + static_cast<std::int64_t>(row % form.box(axis));
        is_inside &= at >= 0 && at < shape(axis);
        if (is_inside) offset += at * stride(axis);
      }
      const std::int64_t rest = is_inside ? shape(last) * size - column : 0;
      visit({(shared + byte).swizzled(form.swizzle), tensor + static_cast<std::uint64_t>(offset),
             static_cast<std::uint64_t>(std::clamp<std::int64_t>(rest, 0, chunk_bytes))});
    }
  }

  /// Where the array that holds the tensor ends. Its length is in the slot after its address.
  [[nodiscard]] std::uint64_t end_of_array() const {
    const Launch& launch = launch_of(unit_);
    const std::uint64_t slot = launch.kernel.memory(map_.operands[0]).position;
    return launch.slots[slot] + launch.slots[slot + 1];
  }

 private:
  [[nodiscard]] std::int64_t parameter(std::size_t i) const {
    return static_cast<std::int64_t>(
        unit_.registers[unit_.program->registers[map_.operands[i]]].bits);
  }
  [[nodiscard]] std::int64_t shape(unsigned axis) const { return parameter(1 + axis); }
  [[nodiscard]] std::int64_t stride(unsigned axis) const { return parameter(1 + form.rank + axis); }

  Unit& unit_;
  const ir::Instruction& map_;
  std::array<std::int64_t, max_tensor_map_rank> origin_{};

 public:
  const ir::TensorMapForm form;
};

/// The hardware rounds to nearest with ties to even here.
std::uint64_t round_to_tf32(std::uint64_t bits) {
  constexpr std::uint64_t spare = 0x1fff;
  const bool is_finite = (bits & 0x7f80'0000) != 0x7f80'0000;
  return is_finite ? (bits + spare / 2 + (bits >> 13 & 1)) & ~spare : bits;
}

std::uint64_t add_floats(std::uint32_t a, std::uint32_t b) {
  return std::bit_cast<std::uint32_t>(std::bit_cast<float>(a) + std::bit_cast<float>(b));
}

void load_box_into(Unit& unit, const TensorBox& box, Cube& cube) {
  BarrierState& barrier = barrier_at(unit, 3, &cube);
  const Stamp arrival{barrier.agent, barrier.phase + 1};
  const Address shared = Address(unit, 0).in(cube);
  shared.visit(arrival);
  const Scalar element = box.form.element;
  box.for_each_chunk(shared, [&](const TensorBox::Chunk& chunk) {
    chunk.global.check(chunk.inside, Kind::Read, unit, true);
    chunk.global.record(chunk.inside, Kind::Read, arrival);
    chunk.shared.check(chunk_bytes, Kind::Write, unit, true);
    chunk.shared.record(chunk_bytes, Kind::Write, arrival);
    for (std::uint64_t at = 0; at < chunk_bytes; at += ir::size_of(element)) {
      const std::uint64_t bits = at < chunk.inside ? (chunk.global + at).get(element).bits : 0;
      (chunk.shared + at).set(element, {element == Scalar::TF32 ? round_to_tf32(bits) : bits});
    }
  });
  barrier.missing_bytes -= box.form.box_bytes();
  end_phase_if_complete(barrier);
}

}  // namespace

void copy_async(Unit& unit) {
  if (!is_allowed(unit)) return;
  const std::uint64_t size = unit.instruction().immediate;
  const std::uint64_t present = is_allowed(unit, 3) ? unit.value(6) : 0;
  const Stamp stamp = unit.timeline(Work::Copies).stamp();
  const Address target(unit, 0);
  const Kind kind = target.kind_of_write(size, [&] {
    const std::byte* held = target.data();
    return (present == 0 || std::equal(held, held + present, Address(unit, 3).data())) &&
           std::all_of(held + present, held + size,
                       [](std::byte byte) { return byte == std::byte{}; });
  });
  target.check(size, kind, unit);
  target.record(size, kind, stamp);
  for (std::uint64_t at = present; at < size; ++at) (target + at).set(Scalar::U8, {});
  if (present == 0) return;
  const Address source(unit, 3);
  source.check(present, Kind::Read, unit);
  source.record(present, Kind::Read, stamp);
  const Scalar piece = present % 4 == 0 ? Scalar::U32 : Scalar::U8;
  for (std::uint64_t at = 0; at < present; at += ir::size_of(piece)) {
    (target + at).set(piece, (source + at).get(piece));
  }
}

void load_box(Unit& unit) {
  if (!is_allowed(unit) || !is_allowed(unit, 3)) return;
  const TensorBox box(unit, 6, 8);
  const std::uint64_t cubes = unit.value(7);
  ++launch_of(unit).changes;
  for (Cube& cube : unit.cube->cluster->cubes) {
    if (cubes == 0 ? &cube == unit.cube : (cubes >> cube.number & 1) != 0)
      load_box_into(unit, box, cube);
  }
}

void store_box(Unit& unit) {
  if (!is_allowed(unit)) return;
  const TensorBox box(unit, 3, 4);
  const Stamp read = unit.timeline(Work::StoreReads).stamp();
  const Stamp written = unit.timeline(Work::StoreWrites).stamp();
  const Address shared(unit, 0);
  shared.visit(read);
  const bool adds = unit.instruction().op == Op::TensorAdd;
  const Scalar element = box.form.element;
  box.for_each_chunk(shared, [&](const TensorBox::Chunk& chunk) {
    if (chunk.inside == 0) return;
    if (chunk.global.position() + chunk_bytes > box.end_of_array()) {
      report(unit,
             "stores a box whose row ends within 16 bytes that reach beyond the tensor's array");
    }
    chunk.shared.check(chunk_bytes, Kind::Read, unit, true);
    chunk.shared.record(chunk_bytes, Kind::Read, read);
    const Kind kind = adds ? Kind::AtomicWrite : Kind::Write;
    chunk.global.check(chunk_bytes, kind, unit, true);
    chunk.global.record(chunk_bytes, kind, written);
    for (std::uint64_t at = 0; at < chunk_bytes; at += ir::size_of(element)) {
      Number number = (chunk.shared + at).get(element);
      if (at < chunk.inside) chunk.global.require_storable(number);
      if (adds) number.bits = add_floats(number.bits, (chunk.global + at).get(element).bits);
      (chunk.global + at).set(element, number);
    }
  });
}

void wait_for_stores(Unit& unit) {
  unit.timeline(Work::StoreReads).wait(unit.instruction().immediate);
  if (unit.instruction().op == Op::StoreWaitRead) return;
  Timeline& writes = unit.timeline(Work::StoreWrites);
  writes.wait(unit.instruction().immediate);
  // What one tensor map writes, another sees with no fence.
  writes.progress.fenced = writes.progress.done;
}

void fence_async(Unit& unit) {
  unit.own.progress.fenced = unit.own.now++;
  for (std::optional<Timeline>& line : unit.started) {
    if (line) line->progress.fenced = line->progress.done;
  }
  if (unit.seen == nullptr) return;
  Cluster& cluster = *unit.cube->cluster;
  if (unit.seen != cluster.fenced.first) {
    Clock fenced = *unit.seen;
    fenced.fence();
    cluster.fenced = {unit.seen, nullptr, std::make_shared<const Clock>(std::move(fenced))};
  }
  unit.seen = cluster.fenced.result;
}

}  // namespace cube::detail::cpu
