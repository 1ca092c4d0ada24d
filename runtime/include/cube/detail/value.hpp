#pragma once

#include <cstdint>

#include "cube/data/scalar.hpp"

namespace cube {

/// The state of one expansion. Twins only pass it on.
class Scope;

namespace detail {

enum class ValueKind : std::uint8_t {
  /// Nothing was written.
  Unset,
  /// A number that is known at expansion: `bits`. The null pointer is a known zero.
  Known,
  /// The IR value `id`: a number or a line.
  Device,
  /// A pointer to byte `bits` of the root `id`.
  Object,
  /// Entry `id` of the scope's pointers, moved on by `bits` bytes.
  Pointer,
  /// Only in cells: the byte lives in its root's local memory.
  Spilled,
  /// Only in cells: paths joined with values that no variable could hold.
  Conflict,
};

/// Trivially copyable, since handles with destructors make twins slow to compile.
struct Value {
  std::uint64_t bits = 0;
  std::uint32_t id = 0;
  ValueKind kind = ValueKind::Unset;
  Scalar scalar = Scalar::U8;
  /// The number, or whatever the pointer leads to, comes from something marked comptime.
  bool comptime = false;
  /// Its type says that it is a number, and not the bytes of a host pointer.
  bool is_number = false;
};
// With padding, clang's fast instruction selector would give up on every twin.
static_assert(__has_unique_object_representations(Value));

constexpr Value known(Scalar scalar, std::uint64_t bits) {
  return {.bits = bits, .kind = ValueKind::Known, .scalar = scalar};
}

template <Number T>
constexpr Value lit(T value) {
  return known(scalar_of<T>(), __builtin_bit_cast(Bits<sizeof(T)>, value));
}

}  // namespace detail

/// An untyped handle to a number, a line, a pointer or an object during expansion. Its members
/// are not part of the public surface.
using ExpandElement = detail::Value;

}  // namespace cube
