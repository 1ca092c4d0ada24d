// Operations among some of a plane's units, while the others may be anywhere else.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "cube/kernel/collective.hpp"
#include "cube/kernel/topology.hpp"

namespace cube {
namespace detail {

Value among_units(Scope& scope, Op op, Scalar result, Elements operands);

/// The last operand is the mask.
template <Op Operation, class Result, class... Operands>
Result among(Operands... /*operands*/) {
  device_only("an operation of a PlanePart");
}
template <Op Operation, class Result, class... Operands>
Value __expand_among(Scope& scope, ExpandElementTyped<Operands>... operands) {
  return among_units(scope, Operation, scalar_of<Result>(), {operands...});
}

}  // namespace detail

/// The units of this plane whose bits are set in a mask. Each of them, and no other, makes each
/// call, with the same mask. Parts that share no unit may make the same call.
class PlanePart {
 public:
  /// The mask usually comes from `plane_ballot` or `plane_match_any`, before the units part ways.
  explicit PlanePart(std::uint32_t mask) : mask_(mask) {}

  [[nodiscard]] std::uint32_t mask() const { return mask_; }
  [[nodiscard]] std::uint32_t size() const {
    return static_cast<std::uint32_t>(std::popcount(mask_));
  }
  /// How many members come before this unit.
  [[nodiscard]] std::uint32_t rank() const {
    return static_cast<std::uint32_t>(std::popcount(earlier()));
  }
  /// The `unit_pos_plane` of the first member.
  [[nodiscard]] std::uint32_t leader() const {
    return static_cast<std::uint32_t>(std::countr_zero(mask_));
  }

  void sync() const { detail::among<Op::SyncAmong, bool>(mask_); }

  [[nodiscard]] std::uint32_t ballot(bool condition) const {
    return detail::among<Op::BallotAmong, std::uint32_t>(condition, mask_);
  }
  [[nodiscard]] bool any(bool condition) const { return ballot(condition) != 0; }
  [[nodiscard]] bool all(bool condition) const { return ballot(!condition) == 0; }

  /// The mask of the members whose `value` has the same bits as this unit's.
  template <Number T>
  [[nodiscard]] std::uint32_t match_any(T value) const {
    using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    const Word word = std::bit_cast<detail::Bits<sizeof(T)>>(value);
    return detail::among<Op::MatchAmong, std::uint32_t>(word, mask_);
  }

  /// The `value` of the member whose `unit_pos_plane` is `source`.
  template <detail::Item T>
  [[nodiscard]] T shuffle(T value, std::uint32_t source) const {
    if constexpr (detail::is_line<T>) {
      for (const std::uint32_t lane : unroll(value.width()))
        value[lane] = shuffle(value[lane], source);
      return value;
    } else {
      return detail::moved(value, [&]<class Word>(Word word) {
        return detail::among<Op::ShuffleAmong, Word>(word, source, mask_);
      });
    }
  }

  /// Over the members up to this one, in order. `op` is associative.
  template <detail::Item T, class Operator>
  [[nodiscard]] T inclusive_scan(T value, const Operator& op) const {
    // Each round doubles how far back `source` is. It is the unit itself once there is no such one.
    const std::uint32_t own = unit_pos_plane();
    std::uint32_t source = earlier() == 0 ? own : last_of(earlier());
    for ([[maybe_unused]] const int round : unroll(std::countr_zero(plane_dim()))) {
      const T before = shuffle(value, source);
      const std::uint32_t further = shuffle(source, source);
      if (source != own) value = static_cast<T>(op(before, value));
      source = further == source ? own : further;
    }
    return value;
  }

  /// Over all the members, in order. Each gets the same bits.
  template <detail::Item T, class Operator>
  [[nodiscard]] T reduce(const T& value, const Operator& op) const {
    return shuffle(inclusive_scan(value, op), last_of(mask_));
  }

  template <detail::Summable T>
  [[nodiscard]] T sum(const T& value) const {
    return reduce(value, [](const T& a, const T& b) { return a + b; });
  }

 private:
  static std::uint32_t last_of(std::uint32_t mask) {
    return static_cast<std::uint32_t>(std::bit_width(mask) - 1);
  }
  [[nodiscard]] std::uint32_t earlier() const { return mask_ & ((1U << unit_pos_plane()) - 1); }

  std::uint32_t mask_;
};

/// The mask of the plane's units whose `value` has the same bits as this unit's. All must call it.
/// It is fastest where the value is known to be small, as a byte or `x % 256` is.
template <Number T>
std::uint32_t plane_match_any(T value) {
  return PlanePart(cube_dim() % plane_dim() == 0 ? ~0U : plane_ballot(true)).match_any(value);
}

}  // namespace cube
