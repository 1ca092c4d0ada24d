// Index arithmetic in 32 bits, which is a GPU's width, wherever the sizes allow.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/kernel/comptime.hpp"

namespace cube::detail {

/// The widest access that a unit can make.
inline constexpr std::uint32_t line_bytes = 16;

inline constexpr std::size_t narrow_index_limit = std::size_t{1} << 31;

/// Comptime. A number that only the device knows is not taken to be narrow.
inline bool is_narrow(std::size_t number) {
  return is_known_number(number) && number < narrow_index_limit;
}

/// The same number, if `narrow` is true of it, in a form from which expansion can see its range.
inline std::size_t narrowed(std::size_t number, bool narrow) {
  return narrow ? static_cast<std::uint32_t>(number) & std::uint32_t{narrow_index_limit - 1}
                : number;
}

template <std::unsigned_integral T>
constexpr T divide_up(T number, std::type_identity_t<T> divisor) {
  return number / divisor + (number % divisor == 0 ? 0 : 1);
}

/// Divides narrow numbers with a multiply and a shift, after Granlund and Montgomery.
class Divisor {
 public:
  Divisor() = default;

  /// Nothing is in bounds along an empty axis, so 0 may as well divide like 1.
  explicit Divisor(std::size_t value) : value_(value == 0 ? 1 : value) {
    if (!is_narrow(value_)) return;
    shift_ = 63 - static_cast<std::uint32_t>(__builtin_clzll(2 * value_ - 1));
    multiplier_ =
        static_cast<std::uint32_t>((((std::size_t{1} << shift_) - value_) << 32) / value_ + 1);
  }

  [[nodiscard]] std::size_t value() const { return value_; }

  [[nodiscard]] std::size_t divide(std::size_t number) const { return number / value_; }

  /// `is_narrow` must hold of `number`, and must have held of the divisor.
  [[nodiscard]] std::uint32_t divide(std::uint32_t number) const {
    const auto high = static_cast<std::uint32_t>(std::uint64_t{number} * multiplier_ >> 32);
    return (high + number) >> shift_;
  }

  struct Division {
    std::uint32_t quotient, remainder;
  };

  /// The same, with what is left.
  [[nodiscard]] Division split(std::uint32_t number) const {
    const std::uint32_t quotient = divide(number);
    return {quotient, number - quotient * static_cast<std::uint32_t>(value_)};
  }

 private:
  std::size_t value_ = 1;
  std::uint32_t multiplier_ = 1;
  std::uint32_t shift_ = 0;
};

}  // namespace cube::detail
