#include <cmath>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

TEST_AGAINST_NATIVE(ControlFlow, LeavesNestedLoopsByEveryExit) {
  u64 hash = 0;
  for (unsigned row = 0; row < x % 7; ++row) {
    if (row == y % 5) continue;
    unsigned column = 0;
    while (true) {
      if (++column > row) break;
      if ((row * column + x) % 13 == 0) return mix(hash, row, column);
      hash = mix(hash, column);
    }
  }
  return hash;
}

TEST_AGAINST_NATIVE(ControlFlow, SwitchFallsThroughAndContinuesItsLoop) {
  u64 hash = 1;
  do {
    switch (const auto digit = static_cast<int>(x % 8) - 2; digit) {
      case -2: hash += 5; [[fallthrough]];
      case -1:
      default: hash *= 3; break;
      case 1: continue;
      case 2: {
        if (y % 2 == 0) return hash;
        break;
      }
      case 3:
        for (int i = 0; i < 4; ++i) {
          if (i == 2) break;
          ++hash;
        }
    }
    hash ^= y;
  } while ((x >>= 7) != 0);
  return hash;
}

TEST_AGAINST_NATIVE(ControlFlow, SwitchSharesAVariableBetweenItsCases) {
  switch (x % 3) {
    case 0:
      u64 shared;
      shared = y;
      return shared + 1;
    case 1: shared = 2 * y; return shared;
    default: return 0;
  }
}

TEST_AGAINST_NATIVE(ControlFlow, AConstantInitialiserDoesNotMakeALocalComptime) {
  u64 trips = 0;
  for (int stride = 64 * 2; stride > 0; stride /= 2) ++trips;
  return trips;
}

TEST_AGAINST_NATIVE(ControlFlow, OnlyTheChosenOperandIsEvaluated) {
  unsigned calls = 0;
  const auto counted = [&](bool result) {
    ++calls;
    return result;
  };
  const bool all = counted(x % 2 == 0) && counted(y % 2 == 0) && counted(true);
  const bool any = counted(x % 3 == 0) || counted(y % 3 == 0);
  const u64 ratio = y % 4 == 0 ? calls++ : x / (y % 4);
  return mix(all, any, ratio, calls, x % 2 != 0 ? 10 : 20);
}

TEST_AGAINST_NATIVE(ControlFlow, ConditionsDeclareVariables) {
  u64 hash = 0;
  while (const u64 low = x % 16) {
    hash = mix(hash, low);
    x /= 16;
  }
  if (const u64 rest = y % 3; rest > 1) return hash + rest;
  for (; const u64 top = y >> 60; y <<= 4) hash += top;
  return hash;
}

TEST_AGAINST_NATIVE(ControlFlow, AnEndlessLoopEndsByReturning) {
  for (u64 steps = 0;; ++steps) {
    if (x <= 1 || steps == 20) return mix(x, steps);
    x = x % 2 == 0 ? x / 2 : 3 * x + 1;
  }
}

TEST_AGAINST_NATIVE(ControlFlow, DividesByZeroOnlyInABranchThatNeverRuns) {
  int zero = 0;
  const int& divisor = zero;
  return x % 2 == 2 ? 1 / divisor : y;
}

float halved(float x) { return x / 2; }
float never_returns() { __builtin_unreachable(); }

struct Shape {
  [[nodiscard]] virtual float area() const = 0;

 protected:
  ~Shape() = default;
};

TEST_AGAINST_NATIVE(ControlFlow, UsesTheResultOfAFailingCallOnlyInABranchThatNeverRuns) {
  float (*function)(float) = nullptr;
  const Shape* shape = nullptr;
  float sum = 0;
  for (u64 i = 0; i < 3; ++i) {
    if (x % 2 + 1 <= i) sum += std::sqrt(function(32));
    if (x % 4 + y % 4 == 5 && x % 4 < 2)
      sum = std::sqrt(shape->area()) + std::sqrt(never_returns());
    function = halved;
  }
  return static_cast<u64>(sum);
}

#define FOUR_TIMES(...) __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__

TEST_AGAINST_NATIVE(ControlFlow, ALongBlockKeepsItsVariablesAndItsExits) {
  const u64 first = x % 97;
  const auto [low, high] = std::pair(x % 7, y % 5);
  u64 hash = y;
  FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(hash = mix(hash, first); if (hash % 101 == low) return hash;)))
  const u64& middle = hash * 3;
  FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(hash = mix(hash, middle); hash ^= high;)))
  return hash + first + middle;
}

TEST_AGAINST_NATIVE(ControlFlow, ATryBlockRunsItsBody) {
  try {
    return x + y;
  } catch (...) {
    return 0;
  }
}

}  // namespace
