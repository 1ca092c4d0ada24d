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

/// 64 rows of sums, in floats. A product may run on after the call that starts it, so `read` and
/// `write` must follow the `Group::wait` for the last one.
class Accumulator {
 public:
  /// Zeros.
  Accumulator(const Group& group, [[cube::comptime]] std::uint32_t columns)
      : group_(group), sums_(RegisterTile<float>::filled({group.engine, group_rows, columns}, 0)) {
    if (group.engine == Engine::Wgmma) in_flight_.emplace(columns);
  }

  /// Starts to add `a × b`. On tensor cores both hold `f16` or `bf16`, and their depth is a
  /// multiple of 16.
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

  [[nodiscard]] RegisterTile<float> read() const {
    return in_flight_ ? RegisterTile<float>(sums_.spread(), in_flight_->read()) : sums_;
  }

  void write(const RegisterTile<float>& sums) {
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
  static constexpr std::uint32_t depth = 16;

  template <class T>
  void start(const Operand<T>& a, const SharedTile<T>& b, bool adds) {
    library::drop_checks();
    library::require_comptime(a.columns() == b.rows(),
                              "cannot multiply a tile of {} columns by one of {} rows", a.columns(),
                              b.rows());
    library::require_comptime(a.rows() == group_rows && b.columns() == sums_.columns(),
                              "a product of {}x{} does not fit these sums", a.rows(), b.columns());
    if (!adds) sums_ = RegisterTile<float>::filled(sums_.spread(), 0);
    if (group_.engine == Engine::Plain) return add_plainly(a, b);
    library::require_comptime(sizeof(T) == 2 && b.rows() % depth == 0,
                              "tensor cores take numbers of 2 bytes, a multiple of 16 deep, and "
                              "these have {} and are {}",
                              sizeof(T), b.rows());
    if constexpr (sizeof(T) == 2) {
      if (in_flight_) return start_in_group(*in_flight_, a, b.transposed(), adds);
      add_in_planes(a, b.transposed());
    }
  }

  // In these two, k counts the columns of `b` too.

  template <class T>
  void start_in_group(wgmma::Accumulator<>& sums, const Operand<T>& a, const SharedTile<T>& b,
                      bool adds) const {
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
    library::require_comptime(b.rows() % 16 == 0, "mma needs a multiple of 16 columns, not {}",
                              b.rows());
    const auto line_at = b.lines_at(quarter_line(false, b.is_transposed()), 8);
    Line<float> sums = sums_.numbers();
    for (const std::uint32_t step : unroll(b.columns() / depth)) {
      const Line<T> left = a.in_registers(group_, step * depth, depth).numbers();
      for (const std::uint32_t square : unroll(b.rows() / 16)) {
        const Line<T> right =
            mma::load_matrices(line_at({16 * square, step * depth}), 4, b.is_transposed());
        for (const std::uint32_t half : unroll(2U)) {
          const std::uint32_t first = 8 * square + 4 * half;
          const Line<float> part =
              mma::execute(left, mma::part(right, 4 * half, 4), mma::part(sums, first, 4));
          for (const std::uint32_t lane : unroll(4U)) sums[first + lane] = part[lane];
        }
      }
    }
    sums_ = {sums_.spread(), sums};
  }

  /// Each unit has a row, so a number of `b` is the same in all. Loops keep the code short.
  template <class T>
  void add_plainly(const Operand<T>& a, const SharedTile<T>& b) {
    constexpr std::uint32_t together = 4;
    const RegisterTile<float> row(a.in_registers(group_, 0, a.columns()));
    const SliceMut<float> left = in_memory(row), sums = in_memory(sums_);
#pragma nounroll
    for (std::uint32_t first = 0; first < b.columns(); first += together) {
      float held[together];
      for (const std::uint32_t i : unroll(together)) held[i] = sums[first + i];
#pragma nounroll
      for (std::uint32_t k = 0; k < b.rows(); ++k) {
        for (const std::uint32_t i : unroll(together))
          held[i] = std::fma(left[k], static_cast<float>(b.at(k, first + i)), held[i]);
      }
      for (const std::uint32_t i : unroll(together)) sums[first + i] = held[i];
    }
    if (!spread().is_in_memory())
      sums_.map([&](float /*old*/, Position at) { return sums[at.column]; });
  }

  static SliceMut<float> in_memory(const RegisterTile<float>& tile) {
    if (tile.spread().is_in_memory()) return tile.share().memory();
    LocalArray<float> numbers(tile.columns());
    tile.spread().for_each(
        [&](std::uint32_t row, std::uint32_t column) { numbers[column] = tile.own(row, column); });
    return numbers.as_slice_mut();
  }

  Group group_;
  RegisterTile<float> sums_;
  std::optional<wgmma::Accumulator<>> in_flight_;
};

/// Starts `a × b`.
template <class T>
Accumulator multiply(const Group& group, const std::type_identity_t<Operand<T>>& a,
                     const SharedTile<T>& b) {
  Accumulator product(group, b.columns());
  product.assign(a, b);
  return product;
}

}  // namespace cube::tiles
