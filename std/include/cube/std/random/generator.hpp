// Salmon, Moraes, Dror and Shaw's Philox4x32-10, in kernels and on the host.
#pragma once

#include <array>
#include <cstdint>

#include "cube/kernel/comptime.hpp"

namespace cube {

namespace detail {

/// The high word and the low one.
inline std::array<std::uint32_t, 2> whole_product(std::uint32_t x, std::uint32_t factor) {
  const std::uint64_t product = std::uint64_t{x} * factor;
  // Without the extra bit, expansion would multiply once more for the low word.
  return {static_cast<std::uint32_t>(product >> 32),
          static_cast<std::uint32_t>(product | 1ULL << 32)};
}

}  // namespace detail

/// The four random words for a counter and a key.
inline std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter,
                                           std::array<std::uint32_t, 2> key) {
  for ([[maybe_unused]] const int round : unroll(10)) {
    const auto a = detail::whole_product(counter[0], 0xd251'1f53);
    const auto b = detail::whole_product(counter[2], 0xcd9e'8d57);
    counter = {b[0] ^ counter[1] ^ key[0], b[1], a[0] ^ counter[3] ^ key[1], a[1]};
    key = {key[0] + 0x9e37'79b9, key[1] + 0xbb67'ae85};
  }
  return counter;
}

/// One of a seed's 2⁶⁴ streams of random words. It costs nothing to make, and `<random>` takes it.
class Random {
 public:
  using result_type = std::uint32_t;

  /// The key is the seed. The counter is the number of the block of four words, and then the
  /// stream.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : seed_(seed), stream_(stream) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }

  result_type operator()() {
    if (left_ == 0) {
      words_ = philox({low(block_), low(block_ >> 32), low(stream_), low(stream_ >> 32)},
                      {low(seed_), low(seed_ >> 32)});
      ++block_;
      left_ = 4;
    }
    // An index would take the words out of registers.
    const result_type word = words_[0];
    words_ = {words_[1], words_[2], words_[3], 0};
    --left_;
    return word;
  }

 private:
  static std::uint32_t low(std::uint64_t number) { return static_cast<std::uint32_t>(number); }

  std::uint64_t seed_, stream_, block_ = 0;
  std::array<std::uint32_t, 4> words_{};
  std::uint32_t left_ = 0;
};

}  // namespace cube
