#pragma once

#include <cstdint>

namespace cube {

/// How tensor maps and `wgmma` permute the 16-byte chunks of each row of 32, 64 or 128 bytes, so
/// that the chunks of a column fall in different banks of shared memory.
enum class SwizzleMode : std::uint8_t { None, B32, B64, B128 };

/// The bytes of the row that is permuted: 16, one chunk, for `None`.
constexpr std::uint32_t swizzle_span(SwizzleMode mode) {
  return 16U << static_cast<unsigned>(mode);
}

/// The bytes after which the pattern repeats. Swizzled memory starts at a multiple of them.
constexpr std::uint32_t swizzle_period(SwizzleMode mode) { return 8 * swizzle_span(mode); }

/// Where the byte at `offset` is stored. It is its own inverse.
constexpr std::uint32_t swizzled_byte(SwizzleMode mode, std::uint32_t offset) {
  return offset ^ (offset >> 3 & (swizzle_span(mode) - 16));
}

}  // namespace cube
