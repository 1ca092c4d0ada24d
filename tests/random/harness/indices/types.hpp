// The names that a program uses. Its text is compiled twice: once with those of `kernel_types`, and
// once with those of `model_types`.
#pragma once

#include <cube/cube.hpp>

#include "arrays.hpp"

namespace fuzz {

// The structs are those of fuzz/indices/items.py. `Mixed` and `Wide` have padding.
#define FUZZ_ITEM_TYPES              \
  using u8 = Number<std::uint8_t>;   \
  using i16 = Number<std::int16_t>;  \
  using i32 = Number<std::int32_t>;  \
  using u32 = Number<std::uint32_t>; \
  using i64 = Number<std::int64_t>;  \
  using u64 = Number<std::size_t>;   \
  using f32 = Number<float>;         \
  using f64 = Number<double>;        \
  struct Pair {                      \
    i32 a, b;                        \
  };                                 \
  struct Triple {                    \
    i32 a;                           \
    f32 b;                           \
    u32 c;                           \
  };                                 \
  struct Four {                      \
    i32 a, b, c, d;                  \
  };                                 \
  struct alignas(16) Quad {          \
    i32 a;                           \
    u32 b;                           \
    f32 c;                           \
    i32 d;                           \
  };                                 \
  struct alignas(4) Small {          \
    u8 a, b;                         \
    i16 c;                           \
  };                                 \
  struct Mixed {                     \
    u8 a;                            \
    i16 b;                           \
    i32 c;                           \
    i64 d;                           \
  };                                 \
  struct alignas(16) Wide {          \
    f64 a;                           \
    i64 b;                           \
    i32 c;                           \
    i16 d;                           \
  };

namespace kernel_types {

template <class T>
using Number = T;
FUZZ_ITEM_TYPES

template <class T>
using In = const cube::Array<T>&;
template <class T>
using InOut = cube::Array<T>&;
template <class T, std::size_t Len>
using Local = T[Len];
template <class T, std::size_t Rows, std::size_t Columns>
using Grid = T[Rows][Columns];

}  // namespace kernel_types

namespace model_types {

using model::Number;
FUZZ_ITEM_TYPES

template <class T>
using In = model::Items<const T>;
template <class T>
using InOut = model::Items<T>;
using model::Grid;
using model::Local;

}  // namespace model_types

#undef FUZZ_ITEM_TYPES

}  // namespace fuzz
