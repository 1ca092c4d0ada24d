// The words that the headers of tensor cores and tensor maps share with the IR, which stores them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/data/scalar.hpp"

namespace cube {

inline constexpr std::size_t max_tensor_map_rank = 5;

namespace cmma {

enum class Role : std::uint8_t { A, B, Accumulator };
enum class Layout : std::uint8_t { RowMajor, ColumnMajor };

}  // namespace cmma

namespace wgmma {

inline constexpr std::uint32_t group_units = 128;
/// One product is of a 64×K matrix A and a K×N matrix B, where K is `depth<T>`.
inline constexpr std::uint32_t rows = 64;

/// The axis along which numbers are adjacent: K, or the other one (M of A, N of B).
enum class Major : std::uint8_t { K, MN };

}  // namespace wgmma

namespace detail {

/// Whether tensor cores multiply these two types, and add up in the third.
constexpr bool is_tensor_core_product(Scalar a, Scalar b, Scalar sum) {
  const auto is_fp8 = [](Scalar type) { return type == Scalar::E4M3 || type == Scalar::E5M2; };
  const auto is_byte = [](Scalar type) { return type == Scalar::I8 || type == Scalar::U8; };
  if (is_byte(a) && is_byte(b)) return sum == Scalar::I32;
  if (a == Scalar::F16 && b == a && sum == a) return true;
  const bool is_wider = a == Scalar::F16 || a == Scalar::BF16 || a == Scalar::TF32;
  return sum == Scalar::F32 && (is_wider ? a == b : is_fp8(a) && is_fp8(b));
}

/// What a tensor-core op works on. It is stored in the IR, so its layout is fixed.
struct FragmentForm {
  std::uint8_t m = 0, n = 0, k = 0;
  cmma::Role role = cmma::Role::A;
  /// Of the fragment that is loaded or stored, or of A and B in a product.
  Scalar element = Scalar::F16;
  /// Of the memory that is accessed, or of A in a product.
  cmma::Layout layout = cmma::Layout::RowMajor;
  cmma::Layout b_layout = cmma::Layout::RowMajor;
  std::uint8_t unused = 0;
};

}  // namespace detail
}  // namespace cube
