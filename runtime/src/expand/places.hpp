// Pointers and references: where they may lead, and how far they may move.
#pragma once

#include <array>
#include <vector>

#include "cube/twin/twin.hpp"
#include "expand/roots.hpp"

namespace cube::detail {

constexpr Value known_index(std::uint64_t index) { return known(Scalar::U64, index); }

/// Byte `base + index * stride + offset` of a root, in an array of `count` items at `base`.
struct Place {
  RootId root = no_root;
  Value base = known_index(0);
  Value index = known_index(0);
  Value count = known_index(0);
  /// Whether the arrays around this one were indexed within their bounds.
  Value valid = lit(true);
  /// Which lane of the line there, if `has_lane`.
  Value lane = known_index(0);
  bool has_lane = false;
  /// Whether the array is one that the user declared, or only the bytes of the root.
  bool in_array = false;
  /// False for a bare address.
  bool has_bounds = true;
  bool is_volatile = false;
  bool is_packed = false;
  /// Whether its items are arrays themselves.
  bool holds_rows = false;
  /// Of the lines in a buffer.
  std::uint16_t width = 1;
  /// Nonzero for a bit-field.
  std::uint8_t bits = 0;
  std::uint8_t first_bit = 0;
  std::uint64_t stride = 1;
  std::uint64_t offset = 0;
  /// `base + index * stride` is `residue` plus a multiple of `modulus`.
  std::uint64_t modulus = 0;
  std::uint64_t residue = 0;
  /// The bytes that it may touch, whatever its index.
  Extent extent = {};

  [[nodiscard]] bool is_fixed() const {
    return base.kind == ValueKind::Known && index.kind == ValueKind::Known;
  }
  [[nodiscard]] std::uint64_t fixed_byte() const {
    return base.bits + index.bits * stride + offset;
  }
  /// The largest power of two, up to 128, that its byte is sure to be a multiple of.
  [[nodiscard]] std::uint64_t alignment() const;
};

/// Makes `place` stand for `other` too, in all that is known at expansion.
void cover(Place& place, const Place& other);

/// What only the device may know of a place.
inline constexpr std::array device_parts{&Place::base, &Place::index, &Place::count, &Place::valid,
                                         &Place::lane};

/// One of several places, as `selector` says.
struct Pointer {
  std::vector<Place> places;
  Value selector = lit(0U);
  /// A union may hold a pointer on some paths and a number on others. On those the pointer is null,
  /// or has the number as its host address, and this is the number. On the others this is zero.
  Value number = {.scalar = Scalar::U64};
};

constexpr bool is_pointer(Value value) {
  return value.kind == ValueKind::Object || value.kind == ValueKind::Pointer;
}

constexpr Value pointer_to(RootId root, bool comptime = false) {
  return {.id = root, .kind = ValueKind::Object, .scalar = Scalar::U64, .comptime = comptime};
}

/// What the bytes of a number or a pointer are as a number. Unset if they are never one.
Value number_in(const Scope& scope, Value value);

/// Numbers, and null, dangling and unset pointers, lead to `no_root`.
Pointer places_of(Scope& scope, Value pointer);
Value pointer_to(Scope& scope, Pointer pointer, bool comptime = false);

/// Whether it may lead into a local, or an array within one, whose type has pointers.
bool may_hold_pointers(Scope& scope, Value object);

/// A pointer with each of its places changed.
Value transform(Scope& scope, Value pointer, FunctionRef<void(Place&)> change);

/// The value of `get` for the place that the pointer leads to. `get` has no effects.
Value select_place(Scope& scope, Value pointer, FunctionRef<Value(const Place&)> get);

/// Expands `use` for each place, under a branch on the selector.
Value branch_on_place(Scope& scope, Value pointer, FunctionRef<Value(const Place&)> use);

Value byte_of(Scope& scope, const Place& place);
/// Whether `size` bytes there lie within the place's own array.
Value in_bounds(Scope& scope, const Place& place, std::uint64_t size);

/// Notes that the array there is to hold pointers, whatever its type, so that it is never spilled.
void keep_out_of_memory(Scope& scope, Value storage);

/// Moves by `items` of the place's stride.
void step(Scope& scope, Place& place, Value items);
/// Makes the `count` items that start at the place its new array.
void rebase(Scope& scope, Place& place, Value count, std::uint64_t stride);

}  // namespace cube::detail
