#pragma once

#include <span>

#include "cpu/state.hpp"
#include "cube/gpu/swizzle_mode.hpp"

namespace cube::detail::cpu {

/// Shared memory is allocated and swizzled in pieces of this size, and no access is wider.
constexpr std::uint64_t chunk_bytes = 16;

/// A place in any memory, as the instruction that a unit stands at reaches it.
class Address {
 public:
  /// The access whose operands start at `first`. Its index counts `item_size` bytes.
  Address(Unit& unit, std::size_t first, std::uint64_t item_size = 1);
  /// The start of a memory.
  static Address start_of(Unit& unit, ir::Id memory) { return {memory, unit}; }

  [[nodiscard]] Address operator+(std::uint64_t bytes) const {
    Address moved = *this;
    moved.byte_ += bytes;
    return moved;
  }
  /// The same shared memory in another cube.
  [[nodiscard]] Address in(Cube& cube) const {
    Address moved = *this;
    moved.cube_ = &cube;
    return moved;
  }
  /// Where a swizzle puts this byte of shared memory.
  [[nodiscard]] Address swizzled(SwizzleMode mode) const;

  [[nodiscard]] Cube& cube() const { return *cube_; }
  [[nodiscard]] ir::Space space() const { return memory_->space; }
  /// The byte in the cube's shared memory, or the host's address of global memory.
  [[nodiscard]] std::uint64_t position() const { return start_ + byte_; }
  [[nodiscard]] std::byte* data() const;

  /// Reports a race of an access with any that `observer` has not seen.
  void check(std::uint64_t size, Access::Kind kind, const Unit& observer,
             bool through_fence = false) const;
  void record(std::uint64_t size, Access::Kind kind, Stamp stamp) const;
  /// Checks and records an access by the unit itself.
  void touch(std::uint64_t size, Access::Kind kind) const;
  void forget(std::uint64_t size, Access::Kind kind) const;
  /// `is_there` says whether the memory already holds what is about to be written.
  [[nodiscard]] Access::Kind kind_of_write(std::uint64_t size, FunctionRef<bool()> is_there) const;
  /// Notes that the cube that holds this memory must see `stamp` before it ends.
  void visit(Stamp stamp) const;

  // These two neither check nor record.
  [[nodiscard]] Number get(Scalar scalar) const;
  void set(Scalar scalar, const Number& number) const;

  // Ordinary accesses by the unit.
  void load(Scalar scalar, std::span<Number> lanes) const;
  void store(Scalar scalar, std::span<const Number> lanes) const;

  /// Reports a number with no value, unless this memory can remember that it has none.
  void require_storable(const Number& number) const;
  void require_aligned(std::uint64_t size) const;

 private:
  Address(ir::Id memory, Unit& unit);
  void resolve(std::uint64_t address, std::uint64_t size);

  [[nodiscard]] std::byte* unset() const;
  [[nodiscard]] Shadow* shadow() const;
  [[nodiscard]] Access access(Access::Kind kind, Stamp stamp) const;
  void enter_shared(std::uint64_t size) const;

  Unit* unit_;
  Cube* cube_;
  ir::Id id_;
  const ir::Memory* memory_;
  std::uint64_t start_;
  std::uint64_t byte_ = 0;
};

/// Whether the guard of the access whose operands start at `first` lets it go ahead.
inline bool is_allowed(const Unit& unit, std::size_t first = 0) {
  return unit.value(first + 2) != 0;
}

}  // namespace cube::detail::cpu
