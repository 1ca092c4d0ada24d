#include "cpu/memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/addresses.hpp"
#include "cpu/report.hpp"

namespace cube::detail::cpu {
namespace {

using Kind = Access::Kind;

/// The usual sizes get a plain move.
std::uint64_t read_bits(const std::byte* bytes, unsigned size) {
  std::uint64_t bits = 0;
  if (size == 4) {
    std::memcpy(&bits, bytes, 4);
  } else if (size == 2) {
    std::memcpy(&bits, bytes, 2);
  } else {
    std::memcpy(&bits, bytes, size);
  }
  return bits;
}

}  // namespace

Address::Address(ir::Id memory, Unit& unit)
    : unit_(&unit),
      cube_(unit.cube),
      id_(memory),
      memory_(unit.program->memories[memory]),
      start_(unit.registers[unit.program->registers[memory]].bits) {}

Address::Address(Unit& unit, std::size_t first, std::uint64_t item_size)
    : Address(unit.instruction().operands[first], unit) {
  if (space() == ir::Space::Anywhere) {
    resolve(unit.value(first + 1), item_size);
    return;
  }
  byte_ = unit.value(first + 1) * item_size;
  if (space() != ir::Space::Cluster) return;
  cube_ = &cube_->cluster->cubes.at(byte_ / ir::cube_window);
  byte_ %= ir::cube_window;
}

void Address::resolve(std::uint64_t address, std::uint64_t size) {
  static const ir::Memory global;
  const auto found = find_object(*unit_, address, size);
  if (!found) report(*unit_, "uses an address that leads to no object");
  id_ = found->memory.value_or(id_);
  memory_ = found->memory ? unit_->program->memories[id_] : &global;
  start_ = found->start;
  byte_ = found->byte;
}

Address Address::swizzled(SwizzleMode mode) const {
  return *this + (swizzled_byte(mode, static_cast<std::uint32_t>(position())) - position());
}

std::byte* Address::data() const {
  if (ir::is_shared(space())) return cube_->shared.data() + position();
  if (space() == ir::Space::Local) return unit_->local.data() + position();
  return std::bit_cast<std::byte*>(position());
}

std::byte* Address::unset() const {
  if (ir::is_shared(space())) return cube_->shared_unset.data() + position();
  return space() == ir::Space::Local ? unit_->local_unset.data() + position() : nullptr;
}

Shadow* Address::shadow() const {
  if (ir::is_shared(space())) return &cube_->shadow;
  return space() == ir::Space::Global ? &launch_of(*unit_).shadow : nullptr;
}

Access Address::access(Kind kind, Stamp stamp) const {
  const std::size_t unit = unit_->cube->number * unit_->cube->units.size() + unit_->number;
  return {stamp, unit_->step().id, static_cast<std::uint16_t>(unit), kind};
}

void Address::enter_shared(std::uint64_t size) const {
  if (cube_ != unit_->cube && unit_->cluster_waits == 0) {
    report(*unit_, "reaches into another cube before a sync_cluster, so that may not have started");
  }
  // What an allocation that has been freed left behind is no value of the next one.
  const ir::Memory* user = space() == ir::Space::Shared ? memory_ : nullptr;
  for (std::uint64_t chunk = position() / chunk_bytes; chunk * chunk_bytes < position() + size;
       ++chunk) {
    const ir::Memory* before = std::exchange(cube_->shared_users[chunk], user);
    if (before == user || before == nullptr || user == nullptr) continue;
    const auto rest = std::span(cube_->shared_unset).subspan(chunk * chunk_bytes);
    std::ranges::fill(rest.first(std::min(rest.size(), chunk_bytes)), std::byte{0xff});
  }
}

void Address::check(std::uint64_t size, Kind kind, const Unit& observer, bool through_fence) const {
  if (ir::is_shared(space())) enter_shared(size);
  if (shadow() == nullptr) return;
  const bool is_early = unit_->program->starts_early && !unit_->has_awaited;
  if (is_early && space() == ir::Space::Global && kind != Kind::Read && kind != Kind::AtomicRead) {
    report(*unit_, fmt::format("changes {} before await_previous_launch",
                               describe_memory(launch_of(*unit_).kernel, id_)));
  }
  const Access* race = shadow()->find_race(position(), size, kind, observer, through_fence);
  if (race != nullptr) report_race(observer, kind, id_, byte_, *race);
}

void Address::record(std::uint64_t size, Kind kind, Stamp stamp) const {
  if (shadow() != nullptr) shadow()->record(position(), size, access(kind, stamp));
}

void Address::touch(std::uint64_t size, Kind kind) const {
  check(size, kind, *unit_);
  record(size, kind, unit_->own.stamp());
  if (cube_ != unit_->cube) visit(unit_->own.stamp());
}

void Address::forget(std::uint64_t size, Kind kind) const {
  shadow()->forget(position(), size, kind);
}

// Units may all set a flag, or fill in the same entry, with no barrier between them.
Kind Address::kind_of_write(std::uint64_t size, FunctionRef<bool()> is_there) const {
  const Access* rival =
      shadow() == nullptr ? nullptr : shadow()->find_race(position(), size, Kind::Write, *unit_);
  const bool repeats = rival != nullptr && rival->kind <= Kind::Rewrite &&
                       launch_of(*unit_).kernel[rival->instruction].op == unit_->instruction().op &&
                       is_there();
  return repeats ? Kind::Rewrite : Kind::Write;
}

void Address::visit(Stamp stamp) const {
  const Access made = access(Kind::Read, stamp);
  if (cube_->living_units == 0) report_early_end(*cube_, made);
  Access& last = cube_->visits.try_emplace(stamp.agent.number, made).first->second;
  if (last.stamp.time < stamp.time) last = made;
}

Number Address::get(Scalar scalar) const {
  const unsigned size = ir::size_of(scalar);
  const std::uint64_t mask = ir::mask_of(scalar);
  const std::byte* missing = unset();
  return {read_bits(data(), size) & mask, missing == nullptr ? 0 : read_bits(missing, size) & mask,
          unit_->step().id};
}

void Address::set(Scalar scalar, const Number& number) const {
  const unsigned size = ir::size_of(scalar);
  if (space() != ir::Space::Local && read_bits(data(), size) != number.bits)
    ++launch_of(*unit_).changes;
  std::memcpy(data(), &number.bits, size);
  if (std::byte* missing = unset()) std::memcpy(missing, &number.unset, size);
}

void Address::load(Scalar scalar, std::span<Number> lanes) const {
  const unsigned size = ir::size_of(scalar);
  touch(size * lanes.size(), Kind::Read);
  for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = (*this + i * size).get(scalar);
}

void Address::store(Scalar scalar, std::span<const Number> lanes) const {
  const unsigned size = ir::size_of(scalar);
  const auto is_there = [&] {
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      const Number held = (*this + i * size).get(scalar);
      if (held.bits != lanes[i].bits || (held.unset != lanes[i].unset && unset() != nullptr))
        return false;
    }
    return true;
  };
  touch(size * lanes.size(), kind_of_write(size * lanes.size(), is_there));
  for (std::size_t i = 0; i < lanes.size(); ++i) (*this + i * size).set(scalar, lanes[i]);
}

void Address::require_storable(const Number& number) const {
  if (number.unset != 0 && unset() == nullptr)
    report_unset(*unit_, number, "is stored to global memory");
}

void Address::require_aligned(std::uint64_t size) const {
  const std::uint64_t alignment = std::min(size & (0 - size), chunk_bytes);
  if (position() % alignment == 0 || space() == ir::Space::Constant) return;
  report(*unit_,
         fmt::format("accesses {} bytes at byte {} of {}, which is not aligned to {} bytes", size,
                     byte_, describe_memory(launch_of(*unit_).kernel, id_), alignment));
}

}  // namespace cube::detail::cpu
