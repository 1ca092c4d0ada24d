// Hopper's tensor cores: four planes, a group, multiply matrices while they carry on.
//
// A group is the 128 units from a multiple of 128 on. All of them make each call here, with the
// same operands. The order is `fence`, any number of `execute`, `commit`, and later `wait`.
#pragma once

#include <cstdint>

#include "cube/data/array.hpp"
#include "cube/detail/forms.hpp"
#include "cube/gpu/mma.hpp"
#include "cube/gpu/swizzle_mode.hpp"

namespace cube::wgmma {

using mma::depth;

/// How a tile lies in shared memory: as a run of tensor map boxes. Each holds `swizzle_span` bytes
/// of the major axis, by all of the other.
struct TileLayout {
  /// The extents along M or N, and along K.
  std::uint32_t mn, k;
  /// Only 16-bit numbers can be `Major::MN`.
  Major major = Major::K;
  SwizzleMode swizzle = SwizzleMode::B128;
};

}  // namespace cube::wgmma

namespace cube::detail {

struct GroupOperand {
  const void* tile;
  [[cube::comptime]] wgmma::TileLayout layout;
  std::uint32_t mn, k;
};

/// `a` is a line, or points to a `GroupOperand`, as `b` does.
Value group_product(Scope& scope, Scalar a_type, Scalar b_type, Value a, Value b, Value sums,
                    Value accumulate);
Value group_settle(Scope& scope, Value line);
Value group_zeros(Scope& scope, Value zero, Value columns);

template <class A, class B, class Left, class Sum>
Line<Sum> multiply_in_group(const Left& /*a*/, const GroupOperand& /*b*/, const Line<Sum>& /*sums*/,
                            bool /*accumulate*/) {
  device_only("wgmma::execute");
}
template <class A, class B, class Left, class Sum>
Value __expand_multiply_in_group(Scope& scope, Value a, Value b, Value sums, Value accumulate) {
  require_tensor_core_product<A, B, Sum>();
  return group_product(scope, scalar_of<A>(), scalar_of<B>(), a, b, sums, accumulate);
}

/// The same line, held in its place among the fences and waits.
template <class T>
Line<T> settle(const Line<T>& /*line*/) {
  device_only("wgmma::Accumulator");
}
template <class T>
Value __expand_settle(Scope& scope, Value line) {
  return group_settle(scope, line);
}

template <class T>
Line<T> zero_sums(std::uint32_t /*columns*/) {
  device_only("wgmma::Accumulator");
}
template <class T>
Value __expand_zero_sums(Scope& scope, Value columns) {
  return group_zeros(scope, known(scalar_of<T>(), 0), columns);
}

void group_fence();
void __expand_group_fence(Scope& scope);

}  // namespace cube::detail

namespace cube::wgmma {

/// The part of a tile that one product reads.
template <class T>
struct Operand : detail::GroupOperand {};

/// A matrix in shared memory, which starts at a multiple of `swizzle_period`.
template <Number T>
class Tile {
 public:
  Tile(const Slice<T>& shared, [[cube::comptime]] TileLayout layout)
      : shared_(shared), layout_(layout) {}

  /// The operand that starts at `mn`, a multiple of 8 (for `Major::MN`, of a box's width, unless it
  /// lies within one box), and at `k`, a multiple of `depth<T>`.
  [[nodiscard]] Operand<T> at(std::uint32_t mn, std::uint32_t k) const {
    return {{shared_.begin(), layout_, mn, k}};
  }

 private:
  Slice<T> shared_;
  [[cube::comptime]] TileLayout layout_;
};

/// A 64×N matrix in the registers of a group. It may be touched only after the `wait` for the last
/// product that added to it.
template <Number Sum = float>
class Accumulator {
 public:
  /// Zeros. `columns` is comptime, and a multiple of 8 up to 256.
  explicit Accumulator(std::uint32_t columns) : sums_(detail::zero_sums<Sum>(columns)) {}

  /// How many numbers each unit holds: N / 2. Comptime.
  [[nodiscard]] std::uint32_t width() const { return sums_.width(); }

  /// Where this unit's number `lane` stands in the matrix.
  static mma::Position position(std::uint32_t lane) {
    const mma::Position within = mma::position_in_sum(lane % 4);
    return {plane_pos() % 4 * 16 + within.row, lane / 4 * 8 + within.column};
  }

  /// `count` of this unit's numbers from `first` on. Both are comptime, and so is `lane`.
  [[nodiscard]] Line<Sum> read(std::uint32_t first, std::uint32_t count) const {
    return detail::settle(mma::part(sums_, first, count));
  }
  [[nodiscard]] Line<Sum> read() const { return detail::settle(sums_); }
  Sum operator[](std::uint32_t lane) const { return read(lane, 1)[0]; }

  /// Replaces all of this unit's numbers. A `fence` must follow before the next product.
  void write(const Line<Sum>& sums) {
    sums_ = detail::settle(select(Line<bool>::filled(width(), true), sums, read()));
  }

  /// Starts `*this += a × b`, or without `accumulate`, `*this = a × b`.
  template <class A, class B>
  void execute(const Operand<A>& a, const Operand<B>& b, bool accumulate = true) {
    sums_ = detail::multiply_in_group<A, B, detail::GroupOperand>(a, b, sums_, accumulate);
  }

  /// The same with A in registers. Each plane holds 16 rows, as `mma::position_in_a` says.
  template <class A, class B>
  void execute(const Line<A>& a, const Operand<B>& b, bool accumulate = true) {
    sums_ = detail::multiply_in_group<A, B>(a, b, sums_, accumulate);
  }

 private:
  Line<Sum> sums_;
};

/// Comes before each batch of products. Name the lines that they take as A, which keeps the
/// compiler from computing those any later.
template <class... Lines>
void fence(Lines&... lines) {
  ((lines = detail::settle(lines)), ...);
  detail::group_fence();
}

/// Makes one batch of the products since the last commit.
void commit();
void __expand_commit(Scope& scope);

/// Waits for all but the latest `pending` batches, whose accumulators and shared memory may then be
/// touched. `pending` is comptime.
void wait(std::uint32_t pending = 0);
void __expand_wait(Scope& scope, ExpandElement pending);

}  // namespace cube::wgmma
