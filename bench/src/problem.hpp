// What a workload of the cpp suite is run on. nvcc reads this file too, so it includes none of
// Cube.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <variant>
#include <vector>

namespace bench {

struct Input {
  std::shared_ptr<const void> items;
  std::size_t bytes;
};

/// It starts as zeros.
struct Output {
  std::size_t len;
  std::size_t number_size;
  double (*number_at)(const std::byte* address);
};

template <class T>
Input input(std::vector<T> items) {
  const auto kept = std::make_shared<std::vector<T>>(std::move(items));
  return {{kept, kept->data()}, kept->size() * sizeof(T)};
}

/// The kernel may take it as structs of such numbers.
template <class Number>
Output output(std::size_t len) {
  return {len, sizeof(Number), [](const std::byte* address) {
            Number number;
            std::memcpy(&number, address, sizeof(number));
            return static_cast<double>(number);
          }};
}

/// How far an output may be from nvcc's.
struct Tolerance {
  /// Of the expected number, or of the output's mean magnitude if that is more.
  double relative = 0;
  /// The share of the numbers that may be further off, as where rounding breaks a tie.
  double outliers = 0;
  /// Compares the sums of this many neighbours, where rounding changes each number chaotically.
  std::size_t pooled = 1;
};

struct Extent {
  int x = 1;
  int y = 1;
};

struct Problem {
  Extent blocks;
  Extent threads;
  /// A number has just the type of its parameter.
  std::vector<std::variant<Input, Output, int, unsigned, float, double>> arguments;
  Tolerance tolerance;
};

/// The factor by which `--scale` multiplies the number of threads.
struct Scale {
  double factor = 1;

  /// One side of a problem that has so many `dimensions`, as a multiple of `step`.
  [[nodiscard]] int of(int usual, int step = 256, int dimensions = 1) const {
    const double side = usual * std::pow(factor, 1.0 / dimensions);
    return step * std::max(1, static_cast<int>(std::lround(side / step)));
  }
};

/// The same numbers on every machine, and quickly.
class Random {
 public:
  std::uint32_t bits() {
    state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
    return state_ >> 32;
  }
  int below(int limit) { return static_cast<int>(bits() % limit); }

  /// From 0 up to 1.
  float fraction() { return static_cast<float>(bits() >> 8) * 0x1p-24F; }

  template <class T>
  std::vector<T> fractions(std::size_t len) {
    std::vector<T> items(len);
    for (T& item : items) item = fraction();
    return items;
  }

 private:
  std::uint64_t state_ = 1;
};

}  // namespace bench
