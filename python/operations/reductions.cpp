#include <cstdint>
#include <optional>
#include <vector>

#include "support.hpp"

namespace {

template <class T>
using Average = std::conditional_t<std::is_integral_v<T>, double, T>;
template <class T>
using Element = T;
template <class T>
using Index = std::int64_t;

cube::Dims reduced_shape(const char* name, const cube::Dims& shape, std::optional<int> axis,
                         bool keepdims, bool needs_an_element) {
  const auto chosen = axis ? std::optional(axis_of(name, shape, *axis)) : std::nullopt;
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const bool is_reduced = chosen.value_or(i) == i;
    if (is_reduced && needs_an_element && shape[i] == 0)
      refuse(name, "'x' has the shape " + shape.to_string() + ", and so nothing to choose from");
    if (!is_reduced || keepdims) kept.push_back(is_reduced ? 1 : shape[i]);
  }
  return kept;
}

template <template <class> class Operator, template <class> class Result>
Numbers reduced(const char* name, bool needs_an_element, const cube::Client& client,
                const Numbers& x, std::optional<int> axis, bool keepdims) {
  const auto reduce = [&]<class T>(const cube::Tensor<T>& input) -> Numbers {
    auto result = client.empty_tensor<Result<T>>(
        reduced_shape(name, input.shape(), axis, keepdims, needs_an_element));
    cube::reduce_into(client, result, Operator<T>{}, input, axis);
    return result;
  };
  return std::visit(reduce, x);
}

}  // namespace

#define CUBE_REDUCTION(name, Operator, Result, needs_an_element)                                \
  [[cube::export]] Numbers name(const cube::Client& client, const Numbers& x,                   \
                                std::optional<int> axis, bool keepdims) {                       \
    return reduced<cube::Operator, Result>(#name, needs_an_element, client, x, axis, keepdims); \
  }
CUBE_REDUCTION(sum, Sum, Total, false)
CUBE_REDUCTION(product, Product, Total, false)
CUBE_REDUCTION(mean, Mean, Average, false)
CUBE_REDUCTION(min, Min, Element, true)
CUBE_REDUCTION(max, Max, Element, true)
CUBE_REDUCTION(argmin, ArgMin, Index, true)
CUBE_REDUCTION(argmax, ArgMax, Index, true)
