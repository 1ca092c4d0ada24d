// Where arithmetic on floats may give up precision for speed.
#pragma once

#include <cstdint>

#include "cube/detail/value.hpp"
#include "cube/twin/op.hpp"

namespace cube::detail {

/// The plugin writes these as numbers.
enum class Shortcut : std::uint8_t { Functions = 1, Reciprocals = 2, Contraction = 4 };
inline constexpr std::uint8_t every_shortcut = 7;

/// What holds for a function, or under a pragma. Each set is a sum of `Shortcut`s.
struct FloatRules {
  std::uint8_t allowed = 0;
  /// Even after `fast_math`.
  std::uint8_t forbidden = 0;
  /// Set for a function that only stands between its caller and the arithmetic.
  bool are_callers = false;
};

/// As `twin::apply`, with the shortcuts that the code being expanded allows.
Value apply_float(Scope& scope, Op op, Value a);
Value apply_float(Scope& scope, Op op, Value a, Value b);
Value apply_float(Scope& scope, Op op, Value a, Value b, Value c);

}  // namespace cube::detail
