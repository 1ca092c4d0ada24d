// The arithmetic and the C functions of `_Complex`, found by the plugin as those of int128.hpp are.
#pragma once

namespace cube::detail::libc {

/// Has the layout of `_Complex T`. Functions work in `double`, and follow the textbook formulas:
/// they do not recover infinities from NaNs, as C's Annex G does.
template <class T>
struct Complex {
  using Operand = const Complex&;
  T re, im;

  static Complex make(T real, T imaginary) { return {real, imaginary}; }
  static Complex from_real(T real) { return {real, 0}; }
  static Complex rounded(double real, double imaginary) { return {T(real), T(imaginary)}; }

  static Complex Neg(Operand a) { return {-a.re, -a.im}; }
  static Complex Not(Operand a) { return {a.re, -a.im}; }
  static Complex Add(Operand a, Operand b) { return {a.re + b.re, a.im + b.im}; }
  static Complex Sub(Operand a, Operand b) { return {a.re - b.re, a.im - b.im}; }
  static Complex Mul(Operand a, Operand b) {
    // Apart, since clang does not fuse these.
    const T products[] = {a.re * b.re, a.im * b.im, a.re * b.im, a.im * b.re};
    return {products[0] - products[1], products[2] + products[3]};
  }
  static Complex Div(Operand a, Operand b) {
    // Scaled, so that the squares neither overflow nor vanish.
    const double largest = __builtin_fmax(__builtin_fabs(b.re), __builtin_fabs(b.im));
    if (largest == 0) return {a.re / b.re, a.im / b.re};
    const double c = b.re / largest;
    const double d = b.im / largest;
    const double norm = c * c + d * d;
    return rounded((a.re * c + a.im * d) / norm / largest, (a.im * c - a.re * d) / norm / largest);
  }
  static Complex AddReal(Operand a, T b) { return {a.re + b, a.im}; }
  static Complex SubReal(Operand a, T b) { return {a.re - b, a.im}; }
  static Complex MulReal(Operand a, T b) { return {a.re * b, a.im * b}; }
  static Complex DivReal(Operand a, T b) { return {a.re / b, a.im / b}; }
  static Complex RealAdd(T a, Operand b) { return AddReal(b, a); }
  static Complex RealSub(T a, Operand b) { return {a - b.re, -b.im}; }
  static Complex RealMul(T a, Operand b) { return MulReal(b, a); }
  static Complex RealDiv(T a, Operand b) { return Div({a, 0}, b); }
  static bool Equal(Operand a, Operand b) { return a.re == b.re && a.im == b.im; }
  static bool NotEqual(Operand a, Operand b) { return !Equal(a, b); }

  static T creal(Operand z) { return z.re; }
  static T cimag(Operand z) { return z.im; }
  static Complex conj(Operand z) { return Not(z); }
  static T cabs(Operand z) { return T(__builtin_hypot(z.re, z.im)); }
  static T carg(Operand z) { return T(__builtin_atan2(z.im, z.re)); }
  static Complex cproj(Operand z) {
    if (!__builtin_isinf(z.re) && !__builtin_isinf(z.im)) return z;
    return rounded(__builtin_inf(), __builtin_copysign(0, z.im));
  }
  static Complex cexp(Operand z) {
    const double size = __builtin_exp(z.re);
    return rounded(size * __builtin_cos(z.im), z.im == 0 ? z.im : size * __builtin_sin(z.im));
  }
  static Complex clog(Operand z) {
    return rounded(__builtin_log(__builtin_hypot(z.re, z.im)), __builtin_atan2(z.im, z.re));
  }
  static Complex cpow(Operand z, Operand w) {
    using Exact = Complex<double>;
    const Exact power = Exact::cexp(Exact::Mul({w.re, w.im}, Exact::clog({z.re, z.im})));
    return z.re == 0 && z.im == 0 ? Complex{} : rounded(power.re, power.im);
  }
  static Complex csqrt(Operand z) {
    const double large = __builtin_sqrt(__builtin_hypot(z.re, z.im) / 2 + __builtin_fabs(z.re) / 2);
    const double small = large == 0 ? 0 : __builtin_fabs(z.im) / (2 * large);
    return rounded(z.re < 0 ? small : large, __builtin_copysign(z.re < 0 ? large : small, z.im));
  }
  static Complex csinh(Operand z) {
    return rounded(__builtin_sinh(z.re) * __builtin_cos(z.im),
                   __builtin_cosh(z.re) * __builtin_sin(z.im));
  }
  static Complex ccosh(Operand z) {
    return rounded(__builtin_cosh(z.re) * __builtin_cos(z.im),
                   __builtin_sinh(z.re) * __builtin_sin(z.im));
  }
  static Complex ctanh(Operand z) {
    // Kahan's form, which does not overflow for a large real part.
    const double t = __builtin_tanh(z.re);
    const double u = __builtin_tan(z.im);
    const double c = __builtin_cosh(z.re);
    const double norm = 1 + t * t * u * u;
    return rounded(t * (1 + u * u) / norm, u / c / c / norm);
  }
  static Complex times_i(Operand z) { return {-z.im, z.re}; }
  static Complex over_i(Operand z) { return {z.im, -z.re}; }
  static Complex csin(Operand z) { return over_i(csinh(times_i(z))); }
  static Complex ccos(Operand z) { return ccosh(times_i(z)); }
  static Complex ctan(Operand z) { return over_i(ctanh(times_i(z))); }

  // The inverses follow Kahan's "Branch Cuts for Complex Elementary Functions".
  static Complex casin(Operand z) {
    const auto a = Complex<double>::csqrt({1.0 - z.re, -z.im});
    const auto b = Complex<double>::csqrt({1.0 + z.re, z.im});
    return rounded(__builtin_atan2(z.re, a.re * b.re - a.im * b.im),
                   __builtin_asinh(a.re * b.im - a.im * b.re));
  }
  static Complex cacos(Operand z) {
    const auto a = Complex<double>::csqrt({1.0 - z.re, -z.im});
    const auto b = Complex<double>::csqrt({1.0 + z.re, z.im});
    return rounded(2 * __builtin_atan2(a.re, b.re), __builtin_asinh(b.re * a.im - b.im * a.re));
  }
  static Complex cacosh(Operand z) {
    const auto a = Complex<double>::csqrt({z.re - 1.0, z.im});
    const auto b = Complex<double>::csqrt({z.re + 1.0, z.im});
    return rounded(__builtin_asinh(a.re * b.re + a.im * b.im), 2 * __builtin_atan2(a.im, b.re));
  }
  static Complex catanh(Operand z) {
    const double x = __builtin_fabs(z.re);
    const double y = z.im;
    return rounded(
        __builtin_copysign(__builtin_log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4, z.re),
        __builtin_atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
  }
  static Complex casinh(Operand z) { return over_i(casin(times_i(z))); }
  static Complex catan(Operand z) { return over_i(catanh(times_i(z))); }
};

using ComplexFloat = Complex<float>;
using ComplexDouble = Complex<double>;

}  // namespace cube::detail::libc
