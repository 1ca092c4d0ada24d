// What the random functions use.
#pragma once

#include "support/native.hpp"

namespace random_functions {

using test::mix;
using test::u64;
using i64 = std::int64_t;
using u32 = std::uint32_t;
using i32 = std::int32_t;
using u16 = std::uint16_t;
using i16 = std::int16_t;
using u8 = std::uint8_t;
using i8 = std::int8_t;

template <class Action>
struct OnExit {
  Action action;
  ~OnExit() { action(); }
};

/// An error is one more kind of difference, and does not hide the functions after it.
template <class Function>
testing::AssertionResult agrees(Function function) {
  try {
    return test::same_as_native(function);
  } catch (const cube::Error& error) {
    return testing::AssertionFailure() << error.what();
  }
}

}  // namespace random_functions
