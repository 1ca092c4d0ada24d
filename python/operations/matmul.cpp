#include <cube/matmul.hpp>
#include <optional>
#include <vector>

#include "support.hpp"

using Matrices = TensorOf<float, cube::f16, cube::bf16, cube::e4m3, cube::e5m2>;

/// In the order of `Matrices`.
enum class Type : std::uint8_t { float32, float16, bfloat16, float8_e4m3fn, float8_e5m2 };

namespace {

using cube::Dims;
using cube::Tensor;

/// Gives the tensor an axis of size 1, which has `after` others after it.
template <class T>
Tensor<T> with_axis(const Tensor<T>& tensor, int after) {
  std::vector shape(tensor.shape().begin(), tensor.shape().end());
  std::vector strides(tensor.strides().begin(), tensor.strides().end());
  strides.insert(strides.end() - after, after == 0 ? 1 : shape.back() * strides.back());
  shape.insert(shape.end() - after, 1);
  return {tensor, shape, strides};
}

/// A vector is a row on the left and a column on the right, and the result lacks that axis.
Dims product_shape(const Dims& a, const Dims& b) {
  const auto disagree = [&] {
    refuse("matmul", "'a' has the shape " + a.to_string() + " and 'b' has " + b.to_string() +
                         ", which cannot be multiplied");
  };
  if (a.size() == 0 || b.size() == 0 || a[a.size() - 1] != b[b.size() == 1 ? 0 : b.size() - 2])
    disagree();
  std::vector<std::size_t> shape;
  for (std::size_t from_end = std::max(a.size(), b.size()); from_end > 2; --from_end) {
    const std::size_t left = from_end <= a.size() ? a[a.size() - from_end] : 1;
    const std::size_t right = from_end <= b.size() ? b[b.size() - from_end] : 1;
    if (left != right && left != 1 && right != 1) disagree();
    shape.push_back(left == 1 ? right : left);
  }
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b[b.size() - 1]);
  return shape;
}

void require_fit(const Matrices& out, const Dims& shape, std::optional<Type> dtype) {
  if (shape_of(out) != shape) {
    refuse("matmul",
           "'out' has the shape " + shape_of(out).to_string() + ", not " + shape.to_string());
  }
  if (dtype && static_cast<Type>(out.index()) != *dtype)
    refuse("matmul", "'out' does not hold the type that 'dtype' names");
}

}  // namespace

[[cube::export]] std::optional<Matrices> matmul(const cube::Client& client, const Matrices& a,
                                                const Matrices& b,
                                                const std::optional<Matrices>& out,
                                                std::optional<Type> dtype, float alpha, float beta,
                                                bool allow_tf32, bool fast_accumulation, bool tune,
                                                bool batch_invariant, bool few_kernels) {
  if (a.index() != b.index()) throw TypeError("matmul(): 'a' and 'b' must hold the same type");
  if (beta != 0 && !out) refuse("matmul", "'beta' needs an 'out'");
  const Dims shape = product_shape(shape_of(a), shape_of(b));
  if (out) {
    require_fit(*out, shape, dtype);
    if (std::visit(surely_overlap, *out, a)) refuse("matmul", "'out' overlaps 'a'");
    if (std::visit(surely_overlap, *out, b)) refuse("matmul", "'out' overlaps 'b'");
  }
  const Type own = std::min(static_cast<Type>(a.index()), Type::bfloat16);
  const Matrices result =
      out ? *out : allocate<Matrices>(client, std::size_t(dtype.value_or(own)), shape);

  const bool is_row = shape_of(a).size() == 1, is_column = shape_of(b).size() == 1;
  const auto as_output = [&](auto tensor) {
    if (is_column) tensor = with_axis(tensor, 0);
    return cube::matmul::Output(is_row ? with_axis(tensor, 1) : tensor);
  };
  const auto multiply = [&]<class T>(const Tensor<T>& left) {
    const auto& right = std::get<Tensor<T>>(b);
    cube::matmul::launch(client, is_row ? with_axis(left, 1) : left,
                         is_column ? with_axis(right, 0) : right, std::visit(as_output, result),
                         {.alpha = alpha,
                          .beta = beta,
                          .allow_tf32 = allow_tf32,
                          .fast_accumulation = fast_accumulation,
                          .tune = tune,
                          .batch_invariant = batch_invariant,
                          .few_kernels = few_kernels});
  };
  std::visit(multiply, a);
  return out ? std::nullopt : std::optional(result);
}
