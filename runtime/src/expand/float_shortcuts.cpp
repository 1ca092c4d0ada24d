// Fast math. The shortcuts are taken here, and not left to NVRTC, since they apply expression by
// expression, and since both devices must then take the same ones.
#include <cmath>
#include <numbers>
#include <optional>

#include "cube/detail/lowering.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "ir/evaluate.hpp"
#include "scoped_value.hpp"

namespace cube::detail {
namespace {

/// A whole power up to this is multiplied out. Its error grows with the exponent.
constexpr double max_multiplied_power = 32;

/// Arithmetic on single floats or doubles.
class FloatShortcuts {
 public:
  FloatShortcuts(Scope& scope, Scalar scalar) : scope_(scope), scalar_(scalar) {}

  Value apply(Op op, Value x) {
    const bool approximates = allows(Shortcut::Functions) && is_single() && !is_known(x);
    return approximates ? approximate(op, x) : exact(op, x);
  }

  Value apply(Op op, Value a, Value b) {
    if (is_known(a) && is_known(b)) return exact(op, a, b);
    switch (op) {
      case Op::Add:
      case Op::Sub: return sum(op, a, b);
      case Op::Mul: return product(a, b);
      case Op::Div: return quotient(a, b);
      case Op::Pow: return allows(Shortcut::Functions) ? power(a, b) : exact(op, a, b);
      default: return exact(op, a, b);
    }
  }

 private:
  struct Product {
    ir::Id id;
    bool is_negated;
  };

  [[nodiscard]] bool allows(Shortcut shortcut) const {
    return (scope_.float_shortcuts() & static_cast<unsigned>(shortcut)) != 0;
  }
  [[nodiscard]] bool is_single() const { return scalar_ == Scalar::F32; }

  template <class... Operands>
  Value exact(Op op, Operands... operands) {
    return twin::apply(scope_, op, operands...);
  }
  Value number(double x) { return twin::cast(scope_, lit(x), scalar_); }
  [[nodiscard]] std::optional<double> known_number(Value x) const {
    return is_known(x) ? std::optional(ir::to_double(x.bits, scalar_)) : std::nullopt;
  }
  [[nodiscard]] bool is_result_of(Op op, Value x) const {
    return x.kind == ValueKind::Device && scope_.kernel[x.id].op == op;
  }
  [[nodiscard]] Value operand(ir::Id id, std::size_t index) const {
    return from_ir(scope_, scope_.kernel[id].operands[index]);
  }

  Value approximate(Op op, Value x) {
    using std::numbers::ln10, std::numbers::ln2;
    switch (op) {
      case Op::Exp: return exact(Op::FastExp2, product(x, number(1 / ln2)));
      case Op::Exp2: return exact(Op::FastExp2, x);
      case Op::Exp10: return exact(Op::FastExp2, product(x, number(ln10 / ln2)));
      case Op::Log: return product(exact(Op::FastLog2, x), number(ln2));
      case Op::Log2: return exact(Op::FastLog2, x);
      case Op::Log10: return product(exact(Op::FastLog2, x), number(ln2 / ln10));
      case Op::Sin: return exact(Op::FastSin, x);
      case Op::Cos: return exact(Op::FastCos, x);
      case Op::Tan: return times(exact(Op::FastSin, x), Op::FastReciprocal, exact(Op::FastCos, x));
      case Op::Tanh: return exact(Op::FastTanh, x);
      case Op::Sqrt: return exact(Op::FastSqrt, x);
      default: return exact(op, x);
    }
  }

  Value product(Value a, Value b) {
    const Value result = exact(Op::Mul, a, b);
    if (allows(Shortcut::Contraction) && is_result_of(Op::Mul, result))
      scope_.fusable_products.insert(result.id);
    return result;
  }

  /// `factor * function(x)`.
  Value times(Value factor, Op function, Value x) {
    const Value result = exact(function, x);
    return known_number(factor) == 1.0 ? result : product(factor, result);
  }

  [[nodiscard]] std::optional<Product> fusable_product(Value term) const {
    const bool is_negated = is_result_of(Op::Neg, term);
    if (is_negated) term = operand(term.id, 0);
    if (!is_result_of(Op::Mul, term) || !scope_.fusable_products.contains(term.id))
      return std::nullopt;
    return Product{term.id, is_negated};
  }

  Value fused(Product term, bool subtracts, Value addend) {
    const Value factor = operand(term.id, 0);
    return exact(Op::Fma, subtracts != term.is_negated ? exact(Op::Neg, factor) : factor,
                 operand(term.id, 1), addend);
  }

  /// A product fuses whatever other uses it has, since the devices' checks make those differ.
  Value sum(Op op, Value a, Value b) {
    if (!allows(Shortcut::Contraction)) return exact(op, a, b);
    const auto left = fusable_product(a);
    const auto right = fusable_product(b);
    // `p - p` stays zero.
    if (left && right && left->id == right->id) return exact(op, a, b);
    // Of two, the later is less likely to be needed elsewhere.
    if (right && (!left || left->id < right->id)) return fused(*right, op == Op::Sub, a);
    if (left) return fused(*left, false, op == Op::Sub ? exact(Op::Neg, b) : b);
    return exact(op, a, b);
  }

  Value quotient(Value a, Value b) {
    const bool by_reciprocal = allows(Shortcut::Reciprocals);
    if (is_result_of(Op::FastSqrt, b) && (by_reciprocal || allows(Shortcut::Functions)))
      return times(a, Op::FastRsqrt, operand(b.id, 0));
    if (by_reciprocal && is_known(b)) {
      const Value reciprocal = exact(Op::Div, number(1), b);
      const double size = ir::to_double(reciprocal.bits, scalar_);
      if (is_single() ? std::isnormal(static_cast<float>(size)) : std::isnormal(size))
        return product(a, reciprocal);
    } else if (by_reciprocal && is_single()) {
      return times(a, Op::FastReciprocal, b);
    }
    return exact(Op::Div, a, b);
  }

  Value whole_power(Value base, unsigned exponent) {
    if (exponent <= 1) return exponent == 0 ? number(1) : base;
    const Value root = whole_power(base, exponent / 2);
    const Value square = product(root, root);
    return exponent % 2 == 0 ? square : product(square, base);
  }

  Value power_of_positive(Value base, Value exponent) {
    return exact(Op::FastExp2, product(exponent, apply(Op::Log2, base)));
  }

  Value power(Value base, Value exponent) {
    const std::optional<double> y = known_number(exponent);
    const bool is_whole = y && std::isfinite(*y) && std::trunc(*y) == *y;
    if (is_whole && std::fabs(*y) <= max_multiplied_power) {
      const Value result = whole_power(base, static_cast<unsigned>(std::fabs(*y)));
      return *y < 0 ? quotient(number(1), result) : result;
    }
    if (!is_single() || known_number(base).value_or(1) <= 0) return exact(Op::Pow, base, exponent);
    if (y == 0.5) return exact(Op::FastSqrt, base);
    if (y == -0.5) return exact(Op::FastRsqrt, base);
    if (!is_whole) return power_of_positive(base, exponent);
    const Value size = power_of_positive(exact(Op::Fabs, base), exponent);
    return std::fmod(*y, 2) == 0 ? size : exact(Op::CopySign, size, base);
  }

  Scope& scope_;
  Scalar scalar_;
};

template <class... Others>
Value apply_with_shortcuts(Scope& scope, Op op, Value first, Others... others) {
  const bool is_wide_float = first.scalar == Scalar::F32 || first.scalar == Scalar::F64;
  if (scope.float_shortcuts() == 0 || !is_wide_float)
    return twin::apply(scope, op, first, others...);
  FloatShortcuts shortcuts(scope, first.scalar);
  return line_of(scope, common_width(scope, std::array{first, others...}), [&](unsigned lane) {
    return shortcuts.apply(op, lane_of(scope, first, lane), lane_of(scope, others, lane)...);
  });
}

}  // namespace

Value apply_float(Scope& scope, Op op, Value a) { return apply_with_shortcuts(scope, op, a); }

Value apply_float(Scope& scope, Op op, Value a, Value b) {
  return apply_with_shortcuts(scope, op, a, b);
}

Value apply_float(Scope& scope, Op op, Value a, Value b, Value c) {
  return twin::apply(scope, op, a, b, c);
}

Value under_pragmas(Scope& scope, std::uint8_t allowed, std::uint8_t forbidden,
                    Expression operation) {
  const ScopedValue rules(scope.float_rules, {allowed, forbidden});
  return operation();
}

}  // namespace cube::detail
