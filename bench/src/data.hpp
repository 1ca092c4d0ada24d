// Inputs to time with, and outputs to check.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "peers.hpp"

namespace bench {

template <class T>
[[cube::kernel]] void fill_randomly(cube::Array<T>& items, std::uint64_t seed, float scale) {
  const std::size_t i = cube::absolute_pos();
  if (i >= items.len()) return;
  std::uint64_t bits = (i + (seed << 40)) * 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ (bits >> 32)) * 0xd6e8'feb8'6659'fd93;
  bits = (bits ^ (bits >> 32)) * 0xd6e8'feb8'6659'fd93;
  items[i] = T(scale * (static_cast<float>(bits >> 40) * 0x1p-23F - 1));
}

/// Uniform between `-scale` and `scale`. Zeros would draw less power, and so run faster.
template <class T>
cube::Array<T> random_array(const cube::Client& client, std::size_t len, std::uint64_t seed,
                            float scale = 1) {
  const cube::Array<T> items = client.empty<T>(len);
  cube::launch<fill_randomly<T>>(client, (len + 255) / 256, 256, items, seed, scale);
  return items;
}

/// An output that starts as NaN, between two guards that must stay so.
template <class T>
class GuardedOutput {
 public:
  GuardedOutput(const cube::Client& client, std::size_t len)
      : client_(client), whole_(client.empty<T>(len + 2 * guard)) {
    check(cudaMemsetAsync(pointer_to(whole_), 0xff, whole_.len() * sizeof(T), stream_of(client)));
  }

  [[nodiscard]] cube::Array<T> items() const {
    return cube::Array<T>(whole_.slice_mut_unsafe(guard, whole_.len() - guard));
  }

  void require_guards() const {
    const std::vector<unsigned char> untouched(guard * sizeof(T), 0xff);
    for (const std::size_t start : {std::size_t{0}, whole_.len() - guard}) {
      const std::vector<T> items = client_.read(whole_.slice(start, start + guard));
      if (std::memcmp(items.data(), untouched.data(), untouched.size()) == 0) continue;
      throw cube::Error("it wrote outside its output");
    }
  }

  /// Throws unless the guards are intact and each item is within `tolerance` of `expected(i)`.
  template <class Expected>
  void require(const Expected& expected, double tolerance) const {
    require_guards();
    const std::vector<T> all = client_.read(whole_);
    for (std::size_t i = 0; i < all.size() - 2 * guard; ++i) {
      const auto actual = static_cast<double>(all[guard + i]);
      const auto wanted = static_cast<double>(expected(i));
      if (std::abs(actual - wanted) <= tolerance) continue;
      throw cube::Error(fmt::format("item {} is {}, and should be {}", i, actual, wanted));
    }
  }

 private:
  static constexpr std::size_t guard = 4096;

  const cube::Client& client_;
  cube::Array<T> whole_;
};

}  // namespace bench
