#include <cube/rows.hpp>
#include <optional>

#include "support.hpp"

namespace {

template <class Norm, class... Parameters>
std::vector<Reals> normed(const char* function, const cube::Client& client, const Norm& norm,
                          const Reals& x, const std::optional<Reals>& residual,
                          const Parameters&... parameters) {
  const cube::Dims& shape = shape_of(x);
  if (((parameters.index() != x.index()) || ...) || residual.value_or(x).index() != x.index())
    throw TypeError(std::string(function) + "(): all the tensors must hold one type");
  if (shape.size() == 0 || shape_of(residual.value_or(x)) != shape ||
      ((shape_of(parameters) != cube::Dims{shape[shape.size() - 1]}) || ...))
    refuse(function, "'x' has the shape " + shape.to_string() +
                         ". A residual needs the same, and a weight or a bias its last axis");
  return std::visit(
      [&]<class Typed>(const Typed& input) -> std::vector<Reals> {
        if (!residual) return {cube::map_rows(client, norm, input, std::get<Typed>(parameters)...)};
        const auto out = cube::detail::empty_like(client, input),
                   sum = cube::detail::empty_like(client, input);
        cube::map_rows_into(client, std::tuple(out, sum), cube::WithResidual{norm}, input,
                            std::get<Typed>(*residual), std::get<Typed>(parameters)...);
        return {out, sum};
      },
      x);
}

}  // namespace

[[cube::export]] std::vector<Reals> rms_norm(const cube::Client& client, const Reals& x,
                                             const Reals& weight, float eps,
                                             const std::optional<Reals>& residual) {
  return normed("rms_norm", client, cube::RmsNorm{eps}, x, residual, weight);
}

[[cube::export]] std::vector<Reals> layer_norm(const cube::Client& client, const Reals& x,
                                               const Reals& weight, const Reals& bias, float eps,
                                               const std::optional<Reals>& residual) {
  return normed("layer_norm", client, cube::LayerNorm{eps}, x, residual, weight, bias);
}

[[cube::export]] Reals log_softmax(const cube::Client& client, const Reals& x, int axis) {
  const auto index = static_cast<int>(axis_of("log_softmax", shape_of(x), axis));
  return std::visit(
      [&](const auto& input) -> Reals {
        auto result = cube::detail::empty_like(client, input);
        cube::map_rows_into(client, cube::transpose(result, index, -1), cube::LogSoftmax(),
                            cube::transpose(input, index, -1));
        return result;
      },
      x);
}
