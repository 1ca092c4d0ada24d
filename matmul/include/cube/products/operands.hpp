// What is multiplied, and where the results go.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "cube/client/error.hpp"
#include "cube/products/format.hpp"

namespace cube::products {

/// For tensors and options that do not go together. It is thrown before anything is queued.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

namespace detail {

template <class T, class... Those>
inline constexpr bool is_one_of = (std::is_same_v<T, Those> || ...);
template <class T>
inline constexpr bool is_element = is_one_of<T, float, f16, bf16, e4m3, e5m2, std::int8_t>;

struct PackedWords {
  Coding coding;
  Dims shape;
  Array<std::uint32_t> words;
  std::optional<Array<int>> order;
};

/// Throws `ArgumentError` unless the format is one, and the rest fits it.
void require_whole(const PackedWords& packed);

}  // namespace detail

/// Numbers of one byte that stand for `values * scales`.
///
/// `scales` has the rank of `values`. Each of its last two extents is 1, that of `values` over 128
/// and rounded up, or for rows, that of `values`.
template <class T>
struct Scaled {
  static_assert(detail::is_one_of<T, e4m3, e5m2, std::int8_t>,
                "scaled numbers are e4m3, e5m2 or std::int8_t");
  using value_type = T;

  Tensor<T> values;
  Tensor<float> scales;
};

template <class T>
Scaled(Tensor<T>, Tensor<float>) -> Scaled<T>;

/// Weights of [n, k] or [groups, n, k], in the order that the kernel reads them. `quantize`, `pack`
/// and the `from_` functions make them. Copies share their memory.
template <class T>
class Packed {
 public:
  using value_type = T;

  /// From the parts of another. Their layout may change between releases, so do not store them.
  Packed(const Format<T>& format, const Dims& shape, const Array<std::uint32_t>& words,
         const std::optional<Array<int>>& order = {})
      : packed_{format.__cube_coding(), shape, words, order} {
    detail::require_whole(packed_);
  }

  [[nodiscard]] const Dims& shape() const { return packed_.shape; }
  /// The codes, the scales and the zero points.
  [[nodiscard]] const Array<std::uint32_t>& words() const { return packed_.words; }
  /// If it is there, packed column `i` is column `order[i]` of the weights.
  [[nodiscard]] const std::optional<Array<int>>& order() const { return packed_.order; }

  [[nodiscard]] const detail::PackedWords& __cube_packed() const { return packed_; }

 private:
  detail::PackedWords packed_;
};

namespace detail {

template <class T>
inline constexpr bool is_packed = false;
template <class T>
inline constexpr bool is_packed<Packed<T>> = true;

template <class T>
struct Operand {
  static_assert(is_element<T>,
                "products take float, f16, bf16, e4m3, e5m2 or std::int8_t; cube::cast converts");

  template <template <class> class Form, class Given>
  Operand(const Form<Given>& given) {
    static_assert(std::is_same_v<Given, T>,
                  "activations and weights hold one type; cube::cast converts, and "
                  "products::quantize and products::pack give small weights for f16 and bf16");
    if constexpr (!std::is_same_v<Given, T>) {
      return;
    } else if constexpr (is_packed<Form<Given>>) {
      packed = given.__cube_packed();
    } else if constexpr (std::is_same_v<Form<Given>, Tensor<T>>) {
      values = given;
    } else {
      values = given.values;
      scales = given.scales;
    }
  }

  [[nodiscard]] const Dims& shape() const { return packed ? packed->shape : values.shape(); }

  Tensor<T> values;
  std::optional<Tensor<float>> scales;
  std::optional<PackedWords> packed;
};

}  // namespace detail

/// A tensor, a `Scaled` or a `Packed`, or two of one shape whose sums meet in the epilogue.
template <class T>
class Weights {
 public:
  template <class One>
  Weights(const One& weights) : parts_{detail::Operand<T>(weights)} {}
  template <class First, class Second>
  Weights(const First& first, const Second& second)
      : parts_{detail::Operand<T>(first), detail::Operand<T>(second)} {}

  [[nodiscard]] const std::vector<detail::Operand<T>>& __cube_parts() const { return parts_; }

 private:
  std::vector<detail::Operand<T>> parts_;
};

/// A tensor for each result of the epilogue, with any strides. They must not overlap an operand.
class Results {
 public:
  using One = std::variant<Tensor<float>, Tensor<f16>, Tensor<bf16>, Tensor<e4m3>, Tensor<e5m2>,
                           Tensor<int>>;

  template <class First, class... Rest>
  Results(const Tensor<First>& first, const Tensor<Rest>&... rest)
      : all_{checked(first), checked(rest)...} {}
  explicit Results(std::vector<One> all) : all_(std::move(all)) {}

  [[nodiscard]] const std::vector<One>& all() const { return all_; }

 private:
  template <class T>
  static One checked(const Tensor<T>& tensor) {
    constexpr bool fits = std::is_constructible_v<One, Tensor<T>>;
    static_assert(fits, "a result holds float, f16, bf16, e4m3 or e5m2, or int for std::int8_t");
    if constexpr (fits) return tensor;
    return {};
  }

  std::vector<One> all_;
};

}  // namespace cube::products
