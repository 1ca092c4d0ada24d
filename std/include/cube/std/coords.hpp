// Positions and shapes, outermost axis first.
#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "cube/data/tensor.hpp"
#include "cube/detail/checks.hpp"

namespace cube {
namespace detail {

/// The axes of two coordinates, which must have as many.
template <class C>
UnrolledRange<std::size_t> axes_of(const C& a, const C& b);

/// The operators of the coordinates `C`.
template <class C>
class AxisByAxis {
  friend C operator+(C a, const C& b) {
    for (const std::size_t axis : axes_of(a, b)) a[axis] += b[axis];
    return a;
  }
  friend C operator-(C a, const C& b) {
    for (const std::size_t axis : axes_of(a, b)) a[axis] -= b[axis];
    return a;
  }
  friend bool operator==(const C& a, const C& b) {
    if (a.size() != b.size()) return false;
    bool same = true;
    for (const std::size_t axis : unroll(a.size())) same &= a[axis] == b[axis];
    return same;
  }

  AxisByAxis() = default;
  friend C;
};

}  // namespace detail

/// `Rank` numbers, as in `{row, column}`. They also unpack: `auto [row, column] = pos;`.
template <std::integral T, std::size_t Rank>
class Coords : detail::AxisByAxis<Coords<T, Rank>> {
 public:
  Coords() = default;

  template <std::integral... Numbers>
    requires(sizeof...(Numbers) == Rank)
  constexpr Coords(Numbers... numbers) : numbers_{static_cast<T>(numbers)...} {}

  /// Between signed and unsigned coordinates.
  template <class Other>
  explicit Coords(const Coords<Other, Rank>& other) {
    for (const std::size_t axis : unroll(Rank)) numbers_[axis] = static_cast<T>(other[axis]);
  }

  static constexpr std::size_t size() { return Rank; }
  constexpr T& operator[](std::size_t axis) { return numbers_[axis]; }
  constexpr T operator[](std::size_t axis) const { return numbers_[axis]; }

  template <std::size_t Axis>
  [[nodiscard]] constexpr T get() const {
    return numbers_[Axis];
  }

 private:
  T numbers_[Rank]{};
};

/// Up to `max_rank` numbers. How many there are is comptime.
class CoordsDyn : detail::AxisByAxis<CoordsDyn> {
 public:
  CoordsDyn() = default;

  template <std::integral... Numbers>
    requires(sizeof...(Numbers) <= max_rank)
  constexpr CoordsDyn(Numbers... numbers)
      : size_(sizeof...(Numbers)), numbers_{static_cast<std::size_t>(numbers)...} {}

  CoordsDyn(const Dims& dims) : size_(dims.size()) {
    for (const std::size_t axis : unroll(size_)) numbers_[axis] = dims[axis];
  }

  static CoordsDyn zeros([[cube::comptime]] std::size_t rank) {
    detail::require_comptime(rank <= max_rank,
                             "coordinates have at most {} axes, and these have {}", max_rank, rank);
    CoordsDyn coords;
    coords.size_ = rank;
    return coords;
  }

  [[nodiscard]] constexpr std::size_t size() const { return size_; }
  constexpr std::size_t& operator[](std::size_t axis) { return numbers_[axis]; }
  constexpr std::size_t operator[](std::size_t axis) const { return numbers_[axis]; }

 private:
  [[cube::comptime]] std::size_t size_ = 0;
  std::size_t numbers_[max_rank]{};
};

using Coords1d = std::size_t;
using Coords2d = Coords<std::size_t, 2>;
using Coords3d = Coords<std::size_t, 3>;
using Coords4d = Coords<std::size_t, 4>;
using Coords5d = Coords<std::size_t, 5>;

using Coords1i = std::ptrdiff_t;
using Coords2i = Coords<std::ptrdiff_t, 2>;
using Coords3i = Coords<std::ptrdiff_t, 3>;
using Coords4i = Coords<std::ptrdiff_t, 4>;
using Coords5i = Coords<std::ptrdiff_t, 5>;

namespace detail {

template <class C>
inline constexpr bool has_axes = std::is_same_v<C, CoordsDyn>;
template <class T, std::size_t Rank>
inline constexpr bool has_axes<Coords<T, Rank>> = true;

/// A lone index is one axis.
template <class C>
constexpr std::size_t rank_of(const C& coords) {
  if constexpr (has_axes<C>) {
    return coords.size();
  } else {
    return 1;
  }
}

template <class C>
constexpr decltype(auto) along(C& coords, std::size_t axis) {
  if constexpr (has_axes<std::remove_const_t<C>>) {
    return coords[axis];
  } else {
    return coords;
  }
}

template <class C>
using Coordinate = std::remove_cvref_t<decltype(along(std::declval<C&>(), 0))>;

template <class C>
UnrolledRange<std::size_t> axes_of(const C& a, const C& b) {
  if constexpr (std::is_same_v<C, CoordsDyn>) {
    require_comptime(a.size() == b.size(), "coordinates of {} axes do not go with those of {}",
                     a.size(), b.size());
  }
  return {0, rank_of(a)};
}

template <class C>
C zeros_of_rank(std::size_t rank) {
  if constexpr (std::is_same_v<C, CoordsDyn>) {
    return CoordsDyn::zeros(rank);
  } else {
    require_comptime(rank == rank_of(C{}), "coordinates of {} axes do not fit a shape of {}",
                     rank_of(C{}), rank);
    return {};
  }
}

/// `numbers` is anything with `[]`.
template <class C, class Numbers>
C coords_from(const Numbers& numbers, std::size_t rank) {
  C coords = zeros_of_rank<C>(rank);
  for (const std::size_t axis : unroll(rank)) {
    along(coords, axis) = static_cast<Coordinate<C>>(numbers[axis]);
  }
  return coords;
}

template <class C>
C least(C a, const C& b) {
  for (const std::size_t axis : axes_of(a, b)) {
    if (along(b, axis) < along(a, axis)) along(a, axis) = along(b, axis);
  }
  return a;
}

template <class C>
C greatest(C a, const C& b) {
  for (const std::size_t axis : axes_of(a, b)) {
    if (along(a, axis) < along(b, axis)) along(a, axis) = along(b, axis);
  }
  return a;
}

}  // namespace detail

/// Whether 0 ≤ `pos` < `shape` on every axis.
template <class C>
bool in_bounds(const C& pos, const std::type_identity_t<C>& shape) {
  bool inside = true;
  for (const std::size_t axis : detail::axes_of(pos, shape)) {
    if constexpr (std::is_signed_v<detail::Coordinate<C>>) inside &= detail::along(pos, axis) >= 0;
    inside &= detail::along(pos, axis) < detail::along(shape, axis);
  }
  return inside;
}

/// Axis by axis.
template <class C>
  requires detail::has_axes<C>
C min(const C& a, const std::type_identity_t<C>& b) {
  return detail::least(a, b);
}

template <class C>
  requires detail::has_axes<C>
C max(const C& a, const std::type_identity_t<C>& b) {
  return detail::greatest(a, b);
}

}  // namespace cube

// NOLINTBEGIN(bugprone-std-namespace-modification): structured bindings ask for these.
template <class T, std::size_t Rank>
struct std::tuple_size<cube::Coords<T, Rank>> : std::integral_constant<std::size_t, Rank> {};

template <std::size_t Axis, class T, std::size_t Rank>
struct std::tuple_element<Axis, cube::Coords<T, Rank>> : std::type_identity<T> {};
// NOLINTEND(bugprone-std-namespace-modification)
