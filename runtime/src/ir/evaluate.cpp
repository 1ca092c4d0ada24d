#include "ir/evaluate.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "cube/data/narrow_float.hpp"

namespace cube::detail::ir {
namespace {

using u64 = std::uint64_t;

template <class T>
T decode(u64 bits) {
  if constexpr (std::is_same_v<T, bool>) {
    return bits != 0;
  } else {
    return std::bit_cast<T>(static_cast<Bits<sizeof(T)>>(bits));
  }
}

template <class T>
u64 encode(T value) {
  return std::bit_cast<Bits<sizeof(T)>>(value);
}

template <class Visit>
constexpr Evaluator with_type(Scalar scalar, Visit visit) {
  switch (scalar) {
    case Scalar::Bool: return visit(bool{});
    case Scalar::I8: return visit(std::int8_t{});
    case Scalar::I16: return visit(std::int16_t{});
    case Scalar::I32: return visit(std::int32_t{});
    case Scalar::I64: return visit(std::int64_t{});
    case Scalar::U8: return visit(std::uint8_t{});
    case Scalar::U16: return visit(std::uint16_t{});
    case Scalar::U32: return visit(std::uint32_t{});
    case Scalar::U64: return visit(std::uint64_t{});
    case Scalar::E4M3: return visit(e4m3{});
    case Scalar::E5M2: return visit(e5m2{});
    case Scalar::F16: return visit(f16{});
    case Scalar::BF16: return visit(bf16{});
    case Scalar::TF32: return visit(tf32{});
    case Scalar::F32: return visit(float{});
    case Scalar::F64: return visit(double{});
  }
  return nullptr;
}

template <class To, class From>
To convert(From value) {
  if constexpr (detail::is_narrow_float<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(limits::min())) return limits::min();
    return value >= static_cast<From>(limits::max()) ? limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// Defines an evaluator from an expression in the operands `a`, `b` and `c`, each of type T.
#define CUBE_EVALUATE(Result, expression)                                          \
  [](u64 x, u64 y, u64 z) {                                                        \
    [[maybe_unused]] const T a = decode<T>(x), b = decode<T>(y), c = decode<T>(z); \
    return encode(static_cast<Result>(expression));                                \
  }

template <class T>
constexpr Evaluator comparison(Op op) {
  switch (op) {
    case Op::Equal: return CUBE_EVALUATE(bool, a == b);
    case Op::NotEqual: return CUBE_EVALUATE(bool, a != b);
    case Op::Less: return CUBE_EVALUATE(bool, a < b);
    case Op::LessEqual: return CUBE_EVALUATE(bool, a <= b);
    case Op::Greater: return CUBE_EVALUATE(bool, a > b);
    case Op::GreaterEqual: return CUBE_EVALUATE(bool, a >= b);
    default: return nullptr;
  }
}

constexpr Evaluator logic(Op op) {
  using T = bool;
  switch (op) {
    case Op::And: return CUBE_EVALUATE(T, a && b);
    case Op::Or: return CUBE_EVALUATE(T, a || b);
    case Op::Xor: return CUBE_EVALUATE(T, a != b);
    case Op::Not: return CUBE_EVALUATE(T, !a);
    default: return nullptr;
  }
}

template <class T>
T divide(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  return static_cast<T>(negates ? 0 - encode(a) : static_cast<u64>(a / b));
}

template <class T>
T multiply_high(T a, T b) {
  __extension__ using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  return static_cast<T>((Wide{a} * Wide{b}) >> (8 * sizeof(T)));
}

template <class T>
constexpr Evaluator integer_arithmetic(Op op) {
  using Unsigned = std::make_unsigned_t<T>;
  constexpr u64 width = 8 * sizeof(T);
  switch (op) {
    case Op::Add: return CUBE_EVALUATE(T, x + y);
    case Op::Sub: return CUBE_EVALUATE(T, x - y);
    case Op::Mul: return CUBE_EVALUATE(T, x * y);
    case Op::Div: return CUBE_EVALUATE(T, divide(a, b));
    case Op::Rem: return CUBE_EVALUATE(T, x - encode(divide(a, b)) * y);
    case Op::Neg: return CUBE_EVALUATE(T, 0 - x);
    case Op::And: return CUBE_EVALUATE(T, x & y);
    case Op::Or: return CUBE_EVALUATE(T, x | y);
    case Op::Xor: return CUBE_EVALUATE(T, x ^ y);
    case Op::Not: return CUBE_EVALUATE(T, ~x);
    case Op::Shl: return CUBE_EVALUATE(T, y < width ? x << y : 0);
    case Op::Shr: return CUBE_EVALUATE(T, y < width ? a >> y : a >> (width - 1) >> 1);
    case Op::MulHigh: return CUBE_EVALUATE(T, multiply_high(a, b));
    case Op::PopCount: return CUBE_EVALUATE(T, std::popcount(x));
    case Op::LeadingZeros: return CUBE_EVALUATE(T, std::countl_zero(static_cast<Unsigned>(x)));
    case Op::ReverseBits: return CUBE_EVALUATE(T, __builtin_bitreverse64(x) >> (64 - width));
    default: return nullptr;
  }
}

template <class T>
constexpr Evaluator float_arithmetic(Op op) {
  switch (op) {
    case Op::Add: return CUBE_EVALUATE(T, a + b);
    case Op::Sub: return CUBE_EVALUATE(T, a - b);
    case Op::Mul: return CUBE_EVALUATE(T, a * b);
    case Op::Div: return CUBE_EVALUATE(T, a / b);
    case Op::Neg: return CUBE_EVALUATE(T, -a);
    default: return nullptr;
  }
}

/// One of the C library's two functions.
template <class T, class... Parameters>
auto for_type(float (*on_floats)(Parameters...),
              double (*on_doubles)(
                  std::conditional_t<std::is_integral_v<Parameters>, Parameters, double>...)) {
  return std::get<sizeof(T) == sizeof(float) ? 0 : 1>(std::pair(on_floats, on_doubles));
}

template <class T>
constexpr Evaluator math(Op op) {
  switch (op) {
    case Op::Ldexp: return CUBE_EVALUATE(T, std::ldexp(a, decode<int>(y)));
    case Op::Jn: return CUBE_EVALUATE(T, for_type<T>(::jnf, ::jn)(decode<int>(y), a));
    case Op::Yn: return CUBE_EVALUATE(T, for_type<T>(::ynf, ::yn)(decode<int>(y), a));
#define CUBE_OPERANDS_1 a
#define CUBE_OPERANDS_2 a, b
#define CUBE_OPERANDS_3 a, b, c
#define CUBE_MATH(op, name, operands) \
  case Op::op: return CUBE_EVALUATE(T, for_type<T>(::name##f, ::name)(CUBE_OPERANDS_##operands));
#include "cube/detail/math.def"
    default: return nullptr;
  }
}

/// `a * b + c`, made odd if it is inexact, so that rounding it again is as good as rounding once.
double fused_to_odd(float a, float b, float c) {
  const double product = double{a} * b;
  const double sum = product + c;
  const double from_c = sum - product;
  const double error = (product - (sum - from_c)) + (c - from_c);
  if (error == 0 || !std::isfinite(sum) || encode(sum) % 2 != 0) return sum;
  return std::nextafter(sum, error * std::numeric_limits<double>::infinity());
}

float flush(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

constexpr Evaluator approximation(Op op) {
  using T = float;
  switch (op) {
    case Op::FastExp2: return CUBE_EVALUATE(T, flush(std::exp2(a)));
    case Op::FastLog2: return CUBE_EVALUATE(T, std::log2(flush(a)));
    case Op::FastTanh: return CUBE_EVALUATE(T, std::tanh(a));
    case Op::FastSin: return CUBE_EVALUATE(T, std::sin(flush(a)));
    case Op::FastCos: return CUBE_EVALUATE(T, std::cos(a));
    case Op::FastSqrt: return CUBE_EVALUATE(T, std::sqrt(flush(a)));
    case Op::FastRsqrt: return CUBE_EVALUATE(T, 1 / std::sqrt(flush(a)));
    case Op::FastReciprocal: return CUBE_EVALUATE(T, flush(1 / flush(a)));
    default: return nullptr;
  }
}

/// What an op on pairs does to each lane.
constexpr Op unpaired(Op op) {
  switch (op) {
    case Op::PairAdd: return Op::Add;
    case Op::PairSub: return Op::Sub;
    case Op::PairMul: return Op::Mul;
    case Op::PairFma: return Op::Fma;
    case Op::PairCast: return Op::Cast;
    default: return op;
  }
}

constexpr Evaluator find_evaluator(Op op, Scalar result, Scalar operand) {
  op = unpaired(op);
  if (is_approximation(op)) return operand == Scalar::F32 ? approximation(op) : nullptr;
  if (op == Op::Select) return [](u64 x, u64 y, u64 z) { return x != 0 ? y : z; };
  if (op == Op::Bitcast && result == Scalar::Bool) return [](u64 x, u64, u64) { return x & 1; };
  if (op == Op::Bitcast) return [](u64 x, u64, u64) { return x; };
  return with_type(operand, [&]<class T>(T) -> Evaluator {
    if (op == Op::Cast) {
      return with_type(result,
                       []<class To>(To) -> Evaluator { return CUBE_EVALUATE(To, convert<To>(a)); });
    }
    if (is_comparison(op)) return comparison<T>(op);
    if constexpr (std::is_same_v<T, bool>) {
      return logic(op);
    } else if constexpr (std::is_integral_v<T>) {
      return integer_arithmetic<T>(op);
    } else if constexpr (detail::is_half<T>) {
      return op == Op::Fma ? CUBE_EVALUATE(T, fused_to_odd(a, b, c)) : float_arithmetic<T>(op);
    } else if constexpr (detail::is_narrow_float<T>) {
      return nullptr;
    } else {
      return is_math(op) ? math<T>(op) : float_arithmetic<T>(op);
    }
  });
}

constexpr bool has_evaluator(Op op) {
  return std::ranges::any_of(
      std::array{Scalar::Bool, Scalar::I32, Scalar::F16, Scalar::F32},
      [&](Scalar type) { return find_evaluator(op, type, type) != nullptr; });
}

static_assert(holds_for_every_op([](Op op) {
                return !is_pure(op) || has_flag(op, OpInfo::Moves) || has_evaluator(op);
              }),
              "a pure op lacks an evaluator");

}  // namespace

Evaluator evaluator(Op op, Scalar result, Scalar operand) {
  return find_evaluator(op, result, operand);
}

double to_double(std::uint64_t bits, Scalar scalar) {
  return decode<double>(evaluator(Op::Cast, Scalar::F64, scalar)(bits, 0, 0));
}

}  // namespace cube::detail::ir
