// Norms along the last axis. Each computes in `float`, or in `double` for that.
#pragma once

#include <cmath>
#include <tuple>

#include "cube/std/softmax.hpp"

namespace cube {

// Functions for `map_rows`.

struct LogSoftmax {
  auto operator()(const auto& x) const {
    const auto below = x - x.reduce(detail::highest<decltype(x.sum())>());
    return below - std::log(below.map(detail::SoftmaxExp()).sum());
  }
};

struct RmsNorm {
  auto operator()(const auto& x) const { return x * (1 / std::sqrt(x.dot(x) / x.len() + epsilon)); }
  auto operator()(const auto& x, const auto& weight) const { return (*this)(x)*weight; }

  float epsilon = 1e-6F;
};

struct LayerNorm {
  auto operator()(const auto& x, const auto& weight, const auto& bias) const {
    const auto scaled = [](auto number, auto factor, auto term) {
      return std::fma(number, factor, term);
    };
    return RmsNorm{epsilon}(x - x.mean()).map(scaled, weight, bias);
  }

  float epsilon = 1e-5F;
};

/// Takes a residual after `x`, and gives two rows: the norm of their sum, and that sum.
template <class Norm>
struct WithResidual {
  auto operator()(const auto& x, const auto& residual, const auto&... parameters) const {
    const auto sum = x + residual;
    return std::tuple(norm(sum, parameters...), sum);
  }

  Norm norm;
};

template <class Norm>
WithResidual(Norm) -> WithResidual<Norm>;

/// `x - log(Σ exp(x))`, with no overflow.
template <KernelInput Input>
auto log_softmax(const detail::Caller& client, const Input& x) {
  return cube::map_rows(client, LogSoftmax(), x);
}

/// `x / sqrt(mean(x²) + epsilon) * weight`.
template <KernelInput Input, KernelInput Weight>
auto rms_norm(const detail::Caller& client, const Input& x, const Weight& weight,
              float epsilon = RmsNorm().epsilon) {
  return cube::map_rows(client, RmsNorm{epsilon}, x, weight);
}

/// The same of `x - mean(x)`, plus `bias`.
template <KernelInput Input, KernelInput Weight, KernelInput Bias>
auto layer_norm(const detail::Caller& client, const Input& x, const Weight& weight,
                const Bias& bias, float epsilon = LayerNorm().epsilon) {
  return cube::map_rows(client, LayerNorm{epsilon}, x, weight, bias);
}

}  // namespace cube
