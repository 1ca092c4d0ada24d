// The oracle for the language: the same function, called natively.
#pragma once

#include <cstdint>
#include <random>

#include "support/device.hpp"

namespace test {

using u64 = std::uint64_t;

/// The edges of each integer type, then seeded numbers of every magnitude.
inline std::vector<u64> inputs(u64 seed, std::size_t count = 256) {
  std::vector<u64> values{0, 1, 2, 3, 5, 8};
  for (const unsigned bits : {7, 8, 15, 16, 31, 32, 63}) {
    values.insert(values.end(), {(u64{1} << bits) - 1, u64{1} << bits, ~u64{0} << bits});
  }
  values.push_back(~u64{0});
  std::mt19937_64 random(seed);
  if (seed % 2 == 0) std::ranges::shuffle(values, random);
  while (values.size() < count) {
    const u64 bits = random();
    values.push_back(bits >> random() % 64);
  }
  return values;
}

/// Folds numbers into one, so that a change in any of them shows.
template <class... Numbers>
constexpr u64 mix(Numbers... numbers) {
  u64 hash = 0;
  ((hash = (hash ^ (hash >> 31) ^ static_cast<u64>(numbers)) * 0x2545'f491'4f6c'dd1d + 1), ...);
  return hash;
}

template <class Function, class Result>
[[cube::kernel]] void apply_to_pairs(const Function& function, const cube::Array<u64>& xs,
                                     const cube::Array<u64>& ys, cube::Array<Result>& results) {
  const std::size_t i = cube::absolute_pos();
  if (i < results.len()) results[i] = function(xs[i], ys[i]);
}

/// Calls `function(x, y)` on many pairs, in a kernel and natively, and compares the results.
template <class Function, class Agree = std::equal_to<>>
testing::AssertionResult same_as_native(const Function& function, Agree agree = {}) {
  using Result = decltype(function(u64{}, u64{}));
  const std::vector<u64> xs = inputs(1);
  const std::vector<u64> ys = inputs(2);
  const auto results = client().empty<Result>(xs.size());
  cube::launch<apply_to_pairs<Function, Result>>(client(), xs.size() / 64, 64, function,
                                                 array_of(xs), array_of(ys), results);
  const std::vector<Result> computed = read(results);
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const Result expected = function(xs[i], ys[i]);
    if (agree(computed[i], expected)) continue;
    return testing::AssertionFailure()
           << "for x = " << xs[i] << " and y = " << ys[i] << ", the kernel gives "
           << testing::PrintToString(computed[i]) << ", and the host "
           << testing::PrintToString(expected);
  }
  return testing::AssertionSuccess();
}

}  // namespace test

/// A test whose body is that of `u64 (u64 x, u64 y)`.
#define TEST_AGAINST_NATIVE(suite, name)                                                   \
  ::test::u64 suite##name(::test::u64 x, ::test::u64 y);                                   \
  TEST(suite, name) {                                                                      \
    EXPECT_TRUE(::test::same_as_native([](auto x, auto y) { return suite##name(x, y); })); \
  }                                                                                        \
  ::test::u64 suite##name([[maybe_unused]] ::test::u64 x, [[maybe_unused]] ::test::u64 y)
