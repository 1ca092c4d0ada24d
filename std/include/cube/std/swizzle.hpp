// Permutations of shared memory that spread a tile's rows over its banks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/gpu/swizzle_mode.hpp"
#include "cube/std/layout.hpp"

namespace cube {

/// XORs `bits` bits of a byte offset, from bit `base` up, with those `shift` places higher.
/// It is its own inverse. With no bits, it changes nothing.
class Swizzle {
 public:
  constexpr Swizzle() = default;
  Swizzle([[cube::comptime]] unsigned bits, [[cube::comptime]] unsigned base,
          [[cube::comptime]] unsigned shift)
      : bits_(bits), base_(base), shift_(shift) {
    detail::require_comptime(bits <= shift, "a swizzle of {} bits cannot have a shift of {}", bits,
                             shift);
    const std::size_t reach = std::size_t{bits} + base + shift;
    detail::require_comptime(reach < 32, "a swizzle reaches {} bits, and may reach 31", reach);
  }

  /// The patterns of tensor maps and `wgmma`.
  Swizzle([[cube::comptime]] SwizzleMode mode) {
    if (mode != SwizzleMode::None) *this = {static_cast<unsigned>(mode), 4, 3};
  }
  static Swizzle bytes32() { return SwizzleMode::B32; }
  static Swizzle bytes64() { return SwizzleMode::B64; }
  static Swizzle bytes128() { return SwizzleMode::B128; }

  /// The pattern repeats after this many bytes, and the memory must be aligned to them.
  [[nodiscard]] constexpr std::size_t period() const {
    return bits_ == 0 ? 1 : std::size_t{1} << (bits_ + base_ + shift_);
  }

  /// Where the item at `index` is kept. Items of one byte make it a byte offset.
  template <std::integral Index>
  [[nodiscard]] Index apply(Index index, [[cube::comptime]] std::size_t item_bytes = 1) const {
    if (bits_ == 0) return index;
    const std::size_t chunk_bytes = std::size_t{1} << base_;
    detail::require_comptime(item_bytes != 0 && chunk_bytes % item_bytes == 0,
                             "a swizzle that moves {} bytes at a time would split items of {}",
                             chunk_bytes, item_bytes);
    const auto mask = static_cast<Index>(((1U << bits_) - 1) * (chunk_bytes / item_bytes));
    return index ^ ((index >> shift_) & mask);
  }

  bool operator==(const Swizzle&) const = default;

 private:
  [[cube::comptime]] unsigned bits_ = 0;
  [[cube::comptime]] unsigned base_ = 0;
  [[cube::comptime]] unsigned shift_ = 0;
};

/// `len` items of `item_bytes` each, kept where `swizzle` says.
class SwizzleLayout : public LayoutBase<SwizzleLayout, Coords1d, Coords1d> {
 public:
  SwizzleLayout(const Swizzle& swizzle, std::size_t len, [[cube::comptime]] std::size_t item_bytes)
      : swizzle_(swizzle), len_(len), item_bytes_(item_bytes) {}

  [[nodiscard]] Coords1d shape() const { return len_; }
  [[nodiscard]] Coords1d to_source_pos(Coords1d pos) const {
    return swizzle_.apply(pos, item_bytes_);
  }

 private:
  Swizzle swizzle_;
  std::size_t len_;
  [[cube::comptime]] std::size_t item_bytes_;
};

}  // namespace cube
