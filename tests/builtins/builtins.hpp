// What the tests of the built-ins share.
#pragma once

#include <random>
#include <vector>

#include "support/device.hpp"

namespace test {

/// Seeded whole numbers from `low` to `high`, which every number type holds and adds exactly.
template <class T>
std::vector<T> small_numbers(std::size_t count, unsigned seed, int low = -3, int high = 3) {
  std::minstd_rand random(seed);
  std::vector<T> numbers(count);
  for (T& number : numbers) {
    const int value = low + static_cast<int>(random() % (high - low + 1));
    number = T(value);
  }
  return numbers;
}

template <class T>
std::vector<float> as_floats(const std::vector<T>& numbers) {
  return {numbers.begin(), numbers.end()};
}

}  // namespace test
