// Products of tiles, by each engine.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "cube/std/tiles/transfers.hpp"

namespace cube::tiles {

/// The left side of a product: 64 rows in shared memory or in registers. The choice is comptime.
template <Number T>
class Operand {
 public:
  Operand(const SharedTile<T>& tile) : shared_(tile) {}
  Operand(const RegisterTile<T>& tile) : held_(tile) {}

  [[nodiscard]] std::uint32_t rows() const { return held_ ? held_->rows() : shared_->rows(); }
  [[nodiscard]] std::uint32_t columns() const {
    return held_ ? held_->columns() : shared_->columns();
  }
  [[nodiscard]] const std::optional<SharedTile<T>>& shared() const { return shared_; }

  [[nodiscard]] RegisterTile<T> in_registers(const Group& group, std::uint32_t first,
                                             std::uint32_t count) const {
    return held_ ? held_->columns(first, count) : load(group, shared_->columns(first, count));
  }

 private:
  std::optional<SharedTile<T>> shared_;
  std::optional<RegisterTile<T>> held_;
};

/// 64 rows of sums: floats, or `int` for integers. A product may run on after the call that starts
/// it, so `read` and `write` must follow the `Group::wait` for the last one.
template <Number Sum>
class AccumulatorOf {
 public:
  /// Zeros.
  AccumulatorOf(const Group& group, [[cube::comptime]] std::uint32_t columns)
      : group_(group), sums_(RegisterTile<Sum>::filled({group.engine, group_rows, columns}, 0)) {
    if (group.engine == Engine::Wgmma) in_flight_.emplace(columns);
  }

  /// Starts to add `a × b`. Tensor cores take numbers of 2 bytes or 1, and a depth of a multiple of
  /// 32 bytes. With 1, both tiles are shared, and their depth lies along the rows that are stored.
  template <class T>
  void add(const std::type_identity_t<Operand<T>>& a, const SharedTile<T>& b) {
    start(a, b, true);
  }

  /// Starts to replace the sums with `a × b`.
  template <class T>
  void assign(const std::type_identity_t<Operand<T>>& a, const SharedTile<T>& b) {
    start(a, b, false);
  }

  [[nodiscard]] const Spread& spread() const { return sums_.spread(); }

  [[nodiscard]] RegisterTile<Sum> read() const {
    return in_flight_ ? RegisterTile<Sum>(sums_.spread(), in_flight_->read()) : sums_;
  }

  void write(const RegisterTile<Sum>& sums) {
    library::require_comptime(sums.rows() == group_rows && sums.columns() == sums_.columns(),
                              "a tile of {} columns cannot replace sums of {}", sums.columns(),
                              sums_.columns());
    if (in_flight_) {
      in_flight_->write(sums.numbers());
    } else {
      sums_ = sums;
    }
  }

 private:
  static Sum multiply_add(Sum a, Sum b, Sum c) {
    if constexpr (std::is_integral_v<Sum>) {
      return static_cast<Sum>(static_cast<unsigned>(a * b) + static_cast<unsigned>(c));
    } else {
      return std::fma(a, b, c);
    }
  }

  template <class T>
  void start(const Operand<T>& a, const SharedTile<T>& b, bool adds) {
    library::drop_checks();
    library::require_comptime(a.columns() == b.rows(),
                              "cannot multiply a tile of {} columns by one of {} rows", a.columns(),
                              b.rows());
    library::require_comptime(a.rows() == group_rows && b.columns() == sums_.columns(),
                              "a product of {}x{} does not fit these sums", a.rows(), b.columns());
    if (!adds) sums_ = RegisterTile<Sum>::filled(sums_.spread(), 0);
    if (group_.engine == Engine::Plain) return add_plainly(a, b);
    library::require_comptime(
        sizeof(T) <= 2 && b.rows() % mma::depth<T> == 0,
        "tensor cores take numbers of 1 or 2 bytes, a multiple of 32 bytes deep, and "
        "these have {} and are {} deep",
        sizeof(T), b.rows());
    library::require_comptime(
        sizeof(T) == 2 || (a.shared() && !a.shared()->is_transposed() && b.is_transposed()),
        "numbers of 1 byte are multiplied as a shared tile times a transposed one");
    if constexpr (sizeof(T) <= 2) {
      if (in_flight_) return start_in_group(*in_flight_, a, b.transposed(), adds);
      add_in_planes(a, b.transposed());
    }
  }

  // In these two, k counts the columns of `b` too.

  template <class T>
  void start_in_group(wgmma::Accumulator<Sum>& sums, const Operand<T>& a, const SharedTile<T>& b,
                      bool adds) const {
    constexpr std::uint32_t depth = mma::depth<T>;
    Line<T> held;
    if (a.shared()) {
      wgmma::fence();
    } else {
      held = a.in_registers(group_, 0, a.columns()).numbers();
      wgmma::fence(held);
    }
    for (const std::uint32_t step : unroll(b.columns() / depth)) {
      const std::uint32_t k = step * depth;
      if (a.shared()) {
        sums.execute(a.shared()->operand(k), b.operand(k), adds || step != 0);
      } else {
        sums.execute(mma::part(held, 8 * step, 8), b.operand(k), adds || step != 0);
      }
    }
    wgmma::commit();
  }

  template <class T>
  void add_in_planes(const Operand<T>& a, const SharedTile<T>& b) {
    library::require_comptime(b.rows() % 16 == 0 || b.rows() == 8,
                              "mma needs 8 columns or a multiple of 16, not {}", b.rows());
    constexpr std::uint32_t depth = mma::depth<T>, width = mma::b_width<T>;
    const std::uint32_t halves = b.rows() == 8 ? 1 : 2;
    const auto [row, column] = quarter_line(false, b.is_transposed(), 2 * width);
    const auto line_at = b.lines_at({row % (8 * halves), column}, 2 * width);
    Line<Sum> sums = sums_.numbers();
    for (const std::uint32_t step : unroll(b.columns() / depth)) {
      const Line<T> left = fragment_of(a, step * depth);
      for (const std::uint32_t square : unroll(b.rows() / (8 * halves))) {
        const Line<T> right =
            mma::load_matrices(line_at({16 * square, step * depth}), 2 * halves, b.is_transposed());
        for (const std::uint32_t half : unroll(halves)) {
          const std::uint32_t first = 8 * square + 4 * half;
          const Line<Sum> part =
              execute(left, mma::part(right, width * half, width), mma::part(sums, first, 4));
          for (const std::uint32_t lane : unroll(4U)) sums[first + lane] = part[lane];
        }
      }
    }
    sums_ = {sums_.spread(), sums};
  }

  template <class T>
  [[nodiscard]] Line<T> fragment_of(const Operand<T>& a, std::uint32_t k) const {
    if (sizeof(T) == 2 || !a.shared()) return a.in_registers(group_, k, mma::depth<T>).numbers();
    return mma::load_matrices(detail::squares_of(*a.shared())(k), 4);
  }

  /// A GPU with no fp8 multiplies each half of the depth as `f16`.
  template <class T>
  static Line<Sum> execute(const Line<T>& a, const Line<T>& b, Line<Sum> sums) {
    if constexpr (sizeof(T) == 1 && !std::is_integral_v<T>) {
      if (!device_properties().has(Feature::Fp8Mma)) {
        const Line<f16> wide(a);
        for (const std::uint32_t half : unroll(2U)) {
          auto left = Line<f16>::filled(8, f16{});
          for (const std::uint32_t lane : unroll(8U))
            left[lane] = wide[8 * half + lane / 2 % 2 * 4 + lane / 4 * 2 + lane % 2];
          sums = mma::execute(left, Line<f16>(mma::part(b, 4 * half, 4)), sums);
        }
        return sums;
      }
    }
    return mma::execute(a, b, sums);
  }

  /// Each unit has a row, so a number of `b` is the same in all. Loops keep the code short.
  template <class T>
  void add_plainly(const Operand<T>& a, const SharedTile<T>& b) {
    constexpr std::uint32_t together = 4;
    const RegisterTile<Sum> row(a.in_registers(group_, 0, a.columns()));
    const SliceMut<Sum> left = in_memory(row), sums = in_memory(sums_);
#pragma nounroll
    for (std::uint32_t first = 0; first < b.columns(); first += together) {
      Sum held[together];
      for (const std::uint32_t i : unroll(together)) held[i] = sums[first + i];
#pragma nounroll
      for (std::uint32_t k = 0; k < b.rows(); ++k) {
        for (const std::uint32_t i : unroll(together))
          held[i] = multiply_add(left[k], static_cast<Sum>(b.at(k, first + i)), held[i]);
      }
      for (const std::uint32_t i : unroll(together)) sums[first + i] = held[i];
    }
    if (!spread().is_in_memory())
      sums_.map([&](Sum /*old*/, Position at) { return sums[at.column]; });
  }

  static SliceMut<Sum> in_memory(const RegisterTile<Sum>& tile) {
    if (tile.spread().is_in_memory()) return tile.share().memory();
    LocalArray<Sum> numbers(tile.columns());
    tile.spread().for_each(
        [&](std::uint32_t row, std::uint32_t column) { numbers[column] = tile.own(row, column); });
    return numbers.as_slice_mut();
  }

  Group group_;
  RegisterTile<Sum> sums_;
  std::optional<wgmma::Accumulator<Sum>> in_flight_;
};

using Accumulator = AccumulatorOf<float>;

template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>, int, float>;

/// Starts `a × b`.
template <class T>
AccumulatorOf<SumOf<T>> multiply(const Group& group, const std::type_identity_t<Operand<T>>& a,
                                 const SharedTile<T>& b) {
  AccumulatorOf<SumOf<T>> product(group, b.columns());
  product.assign(a, b);
  return product;
}

}  // namespace cube::tiles
