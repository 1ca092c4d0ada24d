// Tensor cores: the units of a plane multiply small matrices together.
//
// Every unit of the plane must make each call here, with the same slice and stride.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cube/data/array.hpp"
#include "cube/data/narrow_float.hpp"
#include "cube/detail/forms.hpp"

namespace cube::detail {

Value fragment_filled(Scope& scope, FragmentForm form, Value value);
Value fragment_load(Scope& scope, FragmentForm form, Value source, Value stride);
void fragment_store(Scope& scope, FragmentForm form, Value target, Value stride, Value fragment);
Value fragment_product(Scope& scope, FragmentForm form, Value a, Value b, Value c);

}  // namespace cube::detail

namespace cube::cmma {

/// One operand of an M×K by K×N product, spread over the registers of a plane.
///
/// `Order` is how the memory that it is loaded from, or stored to, holds the matrix.
template <Role Use, class T, unsigned M, unsigned N, unsigned K, Layout Order = Layout::RowMajor>
class Fragment {
  static_assert(K == 16 && ((M == 16 && N == 16) || (M == 32 && N == 8) || (M == 8 && N == 32)),
                "the shapes of tensor-core products are 16x16x16, 32x8x16 and 8x32x16");
  static_assert(Use == Role::Accumulator ? std::is_same_v<T, float> || std::is_same_v<T, f16>
                                         : detail::is_half<T>,
                "operands are f16 or bf16, and accumulators are float or f16");

 public:
  using value_type = T;

  static constexpr detail::FragmentForm __cube_form{M, N, K, Use, scalar_of<T>(), Order};
  static constexpr detail::TypeInfo __cube_type() {
    return detail::opaque_type<Fragment>("Fragment", detail::TypeKind::Fragment, scalar_of<T>());
  }

 private:
  [[maybe_unused]] T element_;
};

template <class T, unsigned M, unsigned N, unsigned K, Layout Order = Layout::RowMajor>
using MatrixA = Fragment<Role::A, T, M, N, K, Order>;
template <class T, unsigned M, unsigned N, unsigned K, Layout Order = Layout::RowMajor>
using MatrixB = Fragment<Role::B, T, M, N, K, Order>;
template <class T, unsigned M, unsigned N, unsigned K, Layout Order = Layout::RowMajor>
using Accumulator = Fragment<Role::Accumulator, T, M, N, K, Order>;

template <class Matrix>
void fill(Matrix& /*fragment*/, typename Matrix::value_type /*value*/) {
  detail::device_only("cmma::fill");
}

template <class Matrix>
void __expand_fill(Scope& scope, ExpandElementTyped<Matrix&> fragment, ExpandElement value) {
  fragment.write(scope, detail::fragment_filled(scope, Matrix::__cube_form, value));
}

/// Reads the matrix that starts at the first item of `source`, a multiple of 32 bytes into its
/// memory. `stride` is the items from one row (or column) to the next: a multiple of 16 bytes.
template <class Matrix>
void load(Matrix& /*fragment*/, const Slice<typename Matrix::value_type>& /*source*/,
          std::uint32_t /*stride*/) {
  detail::device_only("cmma::load");
}

template <class Matrix>
void __expand_load(Scope& scope, ExpandElementTyped<Matrix&> fragment, ExpandElement source,
                   ExpandElement stride) {
  fragment.write(scope, detail::fragment_load(scope, Matrix::__cube_form, source, stride));
}

/// The reverse of `load`.
template <class T, unsigned M, unsigned N, unsigned K, Layout Order>
void store(const SliceMut<T>& /*target*/, const Accumulator<T, M, N, K, Order>& /*fragment*/,
           std::uint32_t /*stride*/) {
  detail::device_only("cmma::store");
}

template <class T, unsigned M, unsigned N, unsigned K, Layout Order>
void __expand_store(Scope& scope, ExpandElement target, ExpandElement fragment,
                    ExpandElement stride) {
  detail::fragment_store(scope, Accumulator<T, M, N, K, Order>::__cube_form, target, stride,
                         fragment);
}

/// `d = a × b + c`. `d` may be `c`.
template <class T, class Sum, unsigned M, unsigned N, unsigned K, Layout A, Layout B, Layout C>
void execute(const MatrixA<T, M, N, K, A>& /*a*/, const MatrixB<T, M, N, K, B>& /*b*/,
             const Accumulator<Sum, M, N, K, C>& /*c*/, Accumulator<Sum, M, N, K, C>& /*d*/) {
  static_assert(std::is_same_v<T, f16> || std::is_same_v<Sum, float>, "bf16 accumulates in float");
  detail::device_only("cmma::execute");
}

template <class T, class Sum, unsigned M, unsigned N, unsigned K, Layout A, Layout B, Layout C>
void __expand_execute(Scope& scope, ExpandElement a, ExpandElement b, ExpandElement c,
                      ExpandElementTyped<Accumulator<Sum, M, N, K, C>&> d) {
  const detail::FragmentForm form{M, N, K, Role::A, scalar_of<T>(), A, B};
  d.write(scope, detail::fragment_product(scope, form, a, b, c));
}

}  // namespace cube::cmma
