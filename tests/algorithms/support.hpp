// Seeded inputs, and types that are no numbers.
#pragma once

#include <algorithm>
#include <cube/algorithms.hpp>
#include <numeric>
#include <random>

#include "support/device.hpp"

namespace test {

/// Around the sizes of planes and tiles, with one that takes several tiles of every algorithm.
inline const std::vector<std::size_t> lengths{0, 1, 33, 4096, 4353, 20'011};

/// Below `limit`, so that a small one gives many ties.
template <class T>
std::vector<T> drawn(std::size_t len, std::uint64_t limit, std::uint64_t seed = 1) {
  std::mt19937_64 random(seed + len);
  std::vector<T> items(len);
  for (T& item : items) item = static_cast<T>(random() % limit);
  return items;
}

/// `x -> scale * x + shift`. Composing these is associative and not commutative. It has padding.
struct Affine {
  std::uint8_t scale;
  std::uint32_t shift;

  bool operator==(const Affine&) const = default;
};

struct Then {
  Affine operator()(Affine first, Affine second) const {
    return {static_cast<std::uint8_t>(first.scale * second.scale),
            (first.shift * second.scale + second.shift) % 256};
  }
};

struct ByScale {
  bool operator()(const Affine& a, const Affine& b) const { return a.scale < b.scale; }
};

/// The scales are odd, so that no map forgets those before it.
inline std::vector<Affine> affines(std::size_t len) {
  std::vector<Affine> maps;
  for (const auto bits : drawn<std::uint32_t>(len, 1 << 16))
    maps.push_back({static_cast<std::uint8_t>(bits | 1), bits >> 8});
  return maps;
}

template <class T>
cube::Tensor<T> shaped(const std::vector<T>& items, const cube::Dims& shape) {
  return {array_of(items), shape};
}

/// The first `count[0]` items.
template <class T>
std::vector<T> counted(const cube::Array<T>& items, const cube::Array<std::size_t>& count) {
  return read(items.slice(0, read(count)[0]));
}

/// Starts of segments that are empty, short, and longer than a tile, with the end last.
inline std::vector<int> offsets_in(std::size_t len) {
  std::vector<int> offsets = drawn<int>(len / 400, len / 3 + 1);
  offsets.insert(offsets.end(), {0, 0, 7, 7, 8, static_cast<int>(len) - 1, static_cast<int>(len)});
  std::ranges::sort(offsets);
  return offsets;
}

/// Applies `change` to each row along an axis of `[outer, len, inner]`.
template <class T, class Change>
std::vector<T> along_axis(std::vector<T> items, std::size_t len, std::size_t inner,
                          const Change& change) {
  for (std::size_t row = 0; row * len < items.size(); ++row) {
    const auto at = [&](std::size_t i) -> T& {
      return items[(row / inner * len + i) * inner + row % inner];
    };
    std::vector<T> one(len);
    for (std::size_t i = 0; i < len; ++i) one[i] = at(i);
    change(one);
    for (std::size_t i = 0; i < len; ++i) at(i) = one[i];
  }
  return items;
}

}  // namespace test
