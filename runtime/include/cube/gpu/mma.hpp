// Tensor cores with known lane positions: PTX's `mma.sync`, `ldmatrix` and `stmatrix`.
//
// A plane multiplies a 16×K matrix A by a K×8 matrix B, where K is `depth<T>`. Each unit holds its
// share of a matrix in an ordinary line. Every unit of the plane must make each call here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/data/line.hpp"
#include "cube/data/narrow_float.hpp"
#include "cube/detail/forms.hpp"
#include "cube/kernel/topology.hpp"

namespace cube {
namespace detail {

template <class A, class B, class Sum>
constexpr void require_tensor_core_product() {
  static_assert(is_tensor_core_product(scalar_of<A>(), scalar_of<B>(), scalar_of<Sum>()),
                "tensor cores multiply f16, bf16, tf32 or fp8 into float, f16 into f16, and 8-bit "
                "integers into int");
}

Value plane_product(Scope& scope, Value a, Value b, Value c);
Value matrices_load(Scope& scope, Scalar lane, Value row, Value count, Value transposed);
void matrices_store(Scope& scope, Value row, Value lanes, Value transposed);
Value line_part(Scope& scope, Value line, Value first, Value width);

template <class T>
Line<T> load_rows(const void* /*row*/, std::uint32_t /*count*/, bool /*transposed*/) {
  device_only("mma::load_matrices");
}
template <class T>
Value __expand_load_rows(Scope& scope, Value row, Value count, Value transposed) {
  return matrices_load(scope, scalar_of<T>(), row, count, transposed);
}

template <class T>
void store_rows(void* /*row*/, const Line<T>& /*lanes*/, bool /*transposed*/) {
  device_only("mma::store_matrices");
}
template <class T>
void __expand_store_rows(Scope& scope, Value row, Value lanes, Value transposed) {
  matrices_store(scope, row, lanes, transposed);
}

}  // namespace detail

namespace mma {

inline constexpr std::uint32_t rows = 16, columns = 8;
template <class T>
inline constexpr std::uint32_t depth = 32 / sizeof(T);

// The widths of one unit's lines.
template <class T>
inline constexpr std::uint32_t a_width = 16 / sizeof(T);
template <class T>
inline constexpr std::uint32_t b_width = 8 / sizeof(T);
inline constexpr std::uint32_t sum_width = 4;

struct Position {
  std::uint32_t row, column;
};

/// Where lane `lane` of this unit's line stands in A.
template <class T>
Position position_in_a(std::uint32_t lane) {
  constexpr std::uint32_t run = 4 / sizeof(T);
  const std::uint32_t unit = unit_pos_plane();
  return {unit / 4 + lane / run % 2 * 8, (unit % 4 + lane / run / 2 * 4) * run + lane % run};
}

template <class T>
Position position_in_b(std::uint32_t lane) {
  constexpr std::uint32_t run = 4 / sizeof(T);
  const std::uint32_t unit = unit_pos_plane();
  return {(unit % 4 + lane / run * 4) * run + lane % run, unit / 4};
}

inline Position position_in_sum(std::uint32_t lane) {
  const std::uint32_t unit = unit_pos_plane();
  return {unit / 4 + lane / 2 * 8, unit % 4 * 2 + lane % 2};
}

/// `a × b + c`. A line of width 1 stands for a matrix full of its number.
template <class A, class B, class Sum>
Line<Sum> execute(const Line<A>& /*a*/, const Line<B>& /*b*/, const Line<Sum>& /*c*/) {
  detail::require_tensor_core_product<A, B, Sum>();
  detail::device_only("mma::execute");
}
template <class A, class B, class Sum>
ExpandElement __expand_execute(Scope& scope, ExpandElement a, ExpandElement b, ExpandElement c) {
  detail::require_tensor_core_product<A, B, Sum>();
  return detail::plane_product(scope, a, b, c);
}

/// Reads `count` (1, 2 or 4) matrices of 8 rows of 16 bytes from shared memory.
///
/// Unit `8 * i + r` names row `r` of matrix `i` by its first item. Unit `u` gets four bytes of each
/// matrix: those at `4 * (u % 4)` in row `u / 4`. Matrices of 16-bit numbers can be `transposed`
/// first. `count` and `transposed` are comptime.
template <class T>
Line<Lane<T>> load_matrices(const T& row, std::uint32_t count, bool transposed = false) {
  return detail::load_rows<Lane<T>>(&row, count, transposed);
}

/// The reverse of `load_matrices`. `lanes` has 4, 8 or 16 bytes.
template <class T>
void store_matrices(T& row, const Line<Lane<T>>& lanes, bool transposed = false) {
  detail::store_rows(&row, lanes, transposed);
}

/// The `width` lanes from `first` on, such as one B of the two that a load gave. Both are comptime.
template <class T>
Line<T> part(const Line<T>& /*line*/, std::uint32_t /*first*/, std::uint32_t /*width*/) {
  detail::device_only("mma::part");
}
template <class T>
ExpandElement __expand_part(Scope& scope, ExpandElement line, ExpandElement first,
                            ExpandElement width) {
  return detail::line_part(scope, line, first, width);
}

}  // namespace mma
}  // namespace cube
