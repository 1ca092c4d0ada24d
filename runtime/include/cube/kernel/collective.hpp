// How units work together: barriers, and operations across a plane.
//
// Every unit of the plane must make each `plane_` call. Lines are handled lane by lane, and
// a shuffle takes any type that an `Array` does.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cube/data/array.hpp"
#include "cube/data/line.hpp"
#include "cube/kernel/comptime.hpp"

namespace cube {
namespace detail {

enum class Combination : std::uint8_t { Sum, Product, Min, Max, All, Any };
enum class Coverage : std::uint8_t { Whole, Inclusive, Exclusive };
enum class Partner : std::uint8_t { Given, Xor, Below, Above };

Value combine_plane(Scope& scope, Combination how, Coverage coverage, Value value);
Value shuffle_plane(Scope& scope, Partner partner, Value value, Value number);

template <Combination How, Coverage Over, class T>
T combine(const T& /*value*/) {
  device_only("an operation across a plane");
}
template <Combination How, Coverage Over, class T>
Value __expand_combine(Scope& scope, Value value) {
  return combine_plane(scope, How, Over, value);
}

template <Partner From, class T>
T shuffle(const T& /*value*/, std::uint32_t /*number*/) {
  device_only("a shuffle");
}
template <Partner From, class T>
Value __expand_shuffle(Scope& scope, Value value, Value number) {
  return shuffle_plane(scope, From, value, number);
}

void named_barrier(bool waits, std::uint32_t id, std::uint32_t units);
void __expand_named_barrier(Scope& scope, Value waits, Value id, Value units);

template <class T>
concept Numbers = Number<Lane<T>>;
template <class T>
concept Booleans = std::is_same_v<Lane<T>, bool>;
template <class T>
concept Summable = Numbers<T> && !Booleans<T>;

/// A word of padding has no value, and gives 0.
inline std::uint32_t word_or_zero(std::uint32_t word) { return word; }
inline Value __expand_word_or_zero(Scope& /*scope*/, Value word) {
  return word.kind == ValueKind::Unset ? lit(0U) : word;
}

/// The bytes of a value, as words that can go to other units.
template <class T>
struct Words {
  static constexpr std::uint32_t count = (sizeof(T) + 3) / 4;

  Words() = default;
  explicit Words(const T& value) {
    __builtin_memcpy(at, static_cast<const void*>(__builtin_addressof(value)), sizeof(T));
    for (const std::uint32_t i : unroll(count)) at[i] = word_or_zero(at[i]);
  }
  void copy_to(T& value) const {
    __builtin_memcpy(static_cast<void*>(__builtin_addressof(value)), at, sizeof(T));
  }

  std::uint32_t at[count]{};
};

/// Applies `move` to a number, or else to each word of the value.
template <class T, class Move>
T moved(T value, const Move& move) {
  if constexpr (Number<T>) {
    return move(value);
  } else {
    Words<T> words(value);
    for (const std::uint32_t i : unroll(words.count)) words.at[i] = move(words.at[i]);
    words.copy_to(value);
    return value;
  }
}

template <Partner From, class T>
T shuffle_item(const T& value, std::uint32_t number) {
  if constexpr (Numbers<T>) {
    return shuffle<From>(value, number);
  } else {
    return moved(value, [&](std::uint32_t word) { return shuffle<From>(word, number); });
  }
}

}  // namespace detail

/// Waits for every unit of the cube, and makes what each has written visible to the others.
void sync_cube();
void __expand_sync_cube(Scope& scope);

/// The same for the units of one plane.
void sync_plane();
void __expand_sync_plane(Scope& scope);

/// A barrier for some of a cube's planes, which may reach it at different places in the code.
struct NamedBarrier {
  /// From 1 to 15.
  std::uint32_t id;
  /// How many units arrive each time: a multiple of 32.
  std::uint32_t units;

  /// Arrives, and waits for the others. What they wrote before they arrived is then visible.
  void sync() const { detail::named_barrier(true, id, units); }
  /// Arrives, and carries on.
  void arrive() const { detail::named_barrier(false, id, units); }
};

/// True in exactly one unit of the plane.
bool plane_elect();
ExpandElementTyped<bool> __expand_plane_elect(Scope& scope);

/// Bit i is the `condition` of the plane's unit i.
std::uint32_t plane_ballot(bool condition);
ExpandElementTyped<std::uint32_t> __expand_plane_ballot(Scope& scope,
                                                        ExpandElementTyped<bool> condition);

/// The `value` of the plane's unit `source % 32`, which each unit chooses for itself.
template <detail::Item T>
T plane_shuffle(T value, std::uint32_t source) {
  return detail::shuffle_item<detail::Partner::Given>(value, source);
}

/// The same, where all choose one source. A GPU then knows that the result is uniform.
template <detail::Item T>
T plane_broadcast(T value, std::uint32_t source = 0) {
  return plane_shuffle(value, source);
}

/// The `value` of the unit at `unit_pos_plane() ^ mask`.
template <detail::Item T>
T plane_shuffle_xor(T value, std::uint32_t mask) {
  return detail::shuffle_item<detail::Partner::Xor>(value, mask);
}

/// The `value` of the unit `distance` before this one, or its own if there is none.
template <detail::Item T>
T plane_shuffle_up(T value, std::uint32_t distance) {
  return detail::shuffle_item<detail::Partner::Below>(value, distance);
}

/// The `value` of the unit `distance` after this one, or its own if there is none.
template <detail::Item T>
T plane_shuffle_down(T value, std::uint32_t distance) {
  return detail::shuffle_item<detail::Partner::Above>(value, distance);
}

// plane_sum, plane_product, plane_min and plane_max give every unit the same result. Their
// inclusive scans cover the units up to this one, and their exclusive scans those before it.
// As with `fmin` and `fmax`, a NaN is passed over.
#define CUBE_DETAIL_COMBINE(Kind, name, how, coverage)                                   \
  template <detail::Kind T>                                                              \
  T name(T value) {                                                                      \
    return detail::combine<detail::Combination::how, detail::Coverage::coverage>(value); \
  }
#define CUBE_DETAIL_SCANS(name, how)                                    \
  CUBE_DETAIL_COMBINE(Summable, plane_##name, how, Whole)               \
  CUBE_DETAIL_COMBINE(Summable, plane_inclusive_##name, how, Inclusive) \
  CUBE_DETAIL_COMBINE(Summable, plane_exclusive_##name, how, Exclusive)
CUBE_DETAIL_SCANS(sum, Sum)
CUBE_DETAIL_SCANS(product, Product)
CUBE_DETAIL_SCANS(min, Min)
CUBE_DETAIL_SCANS(max, Max)
CUBE_DETAIL_COMBINE(Booleans, plane_all, All, Whole)
CUBE_DETAIL_COMBINE(Booleans, plane_any, Any, Whole)
#undef CUBE_DETAIL_SCANS
#undef CUBE_DETAIL_COMBINE

}  // namespace cube
