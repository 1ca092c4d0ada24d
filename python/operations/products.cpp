#include <cmath>
#include <cube/fast.hpp>
#include <vector>

#include "operands.hpp"

using Factors = TensorOf<float, cube::f16, cube::bf16, cube::e4m3, cube::e5m2, std::int8_t>;
using Result = products::Results::One;

/// In the order of `Result`.
enum class Type : std::uint8_t { float32, float16, bfloat16, float8_e4m3fn, float8_e5m2, int32 };
enum class Activation : std::uint8_t { none, relu, gelu, gelu_tanh, silu };

/// What becomes of the sums.
struct Finish {
  std::optional<Floats> bias;
  Activation activation;
  Type dtype;
};

namespace {

using cube::Dims;
using cube::Tensor;
using cube::library::Function;

Function<float(float)> function_of(Activation activation) {
  namespace fast = cube::fast;
  switch (activation) {
    case Activation::relu: return [](float x) { return x < 0 ? 0 : x; };
    case Activation::gelu: return [](float x) { return x / 2 * (1 + std::erf(x * 0.70710678F)); };
    case Activation::gelu_tanh:
      return [](float x) {
        return fast::divide(x, 1 + fast::exp(-x * (1.5957691F + 0.07135482F * x * x)));
      };
    case Activation::silu: return [](float x) { return fast::divide(x, 1 + fast::exp(-x)); };
    default: return [](float x) { return x; };
  }
}

/// `columns` is [n], or [groups, n].
products::Epilogue epilogue_of(const Finish& finish, const Dims& columns, bool is_pair) {
  const Function<float(float)> activate = function_of(finish.activation);
  if (is_pair && finish.bias) throw products::ArgumentError("a pair of weights takes no 'bias'");
  if (is_pair) return [activate](float gate, float up) { return activate(gate) * up; };
  if (!finish.bias && finish.activation == Activation::none) return products::Epilogue::none();
  if (!finish.bias) return [activate](float sum) { return activate(sum); };
  const auto biased = [&](const auto& bias) -> products::Epilogue {
    if (bias.shape() != columns && bias.shape() != Dims{columns[columns.size() - 1]}) {
      throw products::ArgumentError("'bias' has the shape " + bias.shape().to_string() + ", not " +
                                    columns.to_string());
    }
    return [activate, numbers = bias.as_slice(), down = bias.rank() == 2 ? bias.stride(0) : 0,
            across = bias.stride(bias.rank() - 1)](float sum, products::Position at) {
      cube::library::drop_checks();
      return activate(sum + numbers[at.group * down + at.column * across]);
    };
  };
  return std::visit(biased, *finish.bias);
}

/// Calls `use` with the operand as a tensor of `T`, or a `Scaled`.
template <class T>
auto with_form(const Operand& operand, const auto& use) {
  const auto* values = std::get_if<Tensor<T>>(&operand.values);
  if (values == nullptr) throw TypeError("linear(): 'x' and 'weights' must hold the same type");
  if (!operand.scales) return use(*values);
  if constexpr (sizeof(T) == 1) return use(products::Scaled{*values, *operand.scales});
  throw TypeError("linear(): the values of a Scaled hold fp8 or int8");
}

template <class T>
products::Weights<T> weights_of(const std::vector<Operand>& parts,
                                const std::optional<Packing>& packing, const Dims& shape) {
  using Weights = products::Weights<T>;
  if (!packing) {
    return with_form<T>(parts.front(), [&](const auto& first) {
      if (parts.size() == 1) return Weights(first);
      return with_form<T>(parts.back(), [&](const auto& second) { return Weights(first, second); });
    });
  }
  if constexpr (sizeof(T) == 2) {
    if (packing->is_f16 == std::is_same_v<T, cube::f16>) {
      const auto first = packed_of<T>(parts.front(), *packing, shape);
      if (parts.size() == 1) return first;
      return {first, packed_of<T>(parts.back(), *packing, shape)};
    }
  }
  throw TypeError(std::string("linear(): these weights were packed for an 'x' of ") +
                  (packing->is_f16 ? "float16" : "bfloat16"));
}

template <class T>
Tensor<T> channels_second(const Tensor<T>& tensor) {
  const auto turned = [](const Dims& dims) {
    std::vector all(dims.begin(), dims.end());
    std::rotate(all.begin() + 1, all.end() - 1, all.end());
    return all;
  };
  return {tensor, turned(tensor.shape()), turned(tensor.strides())};
}

}  // namespace

[[cube::export]] std::optional<Result> linear(
    const cube::Client& client, const Operand& x, const std::vector<Operand>& weights,
    const std::optional<Packing>& packing, const Dims& shape, const std::optional<Result>& out,
    const Finish& finish, const std::optional<cube::Array<int>>& offsets,
    const std::optional<cube::Array<int>>& gather, bool fast_accumulation, bool batch_invariant,
    bool few_kernels, bool constant_weights) {
  if (shape_of(x.values).size() != 2 || shape.size() < 2) {
    refuse("linear", "'x' must be [m, k] and 'weights' [n, k], and they are " +
                         shape_of(x.values).to_string() + " and " + shape.to_string());
  }
  if (out && static_cast<Type>(out->index()) != finish.dtype)
    refuse("linear", "'out' does not hold the type that 'dtype' names");
  const auto require_apart = [&](const std::string& name, const auto& tensor) {
    if (out && std::visit(surely_overlap, *out, tensor)) refuse("linear", "'out' overlaps " + name);
  };
  require_apart("'x'", x.values);
  for (const Operand& part : weights) require_apart("'weights'", part.values);
  if (finish.bias) require_apart("'bias'", *finish.bias);
  const Dims columns = std::span(shape.begin(), shape.size() - 1);
  const Result result = out ? *out
                            : allocate<Result>(client, std::size_t(finish.dtype),
                                               {gather ? gather->len() : shape_of(x.values)[0],
                                                shape[shape.size() - 2]});
  const auto multiply = [&]<class T>(const Tensor<T>& /*values*/) {
    if constexpr (std::is_same_v<T, int>) {
      throw TypeError("linear(): 'x' must hold floats or int8");
    } else {
      with_form<T>(x, [&](const auto& rows) {
        products::linear(client, rows, weights_of<T>(weights, packing, shape),
                         products::Results(std::vector{result}),
                         epilogue_of(finish, columns, weights.size() == 2),
                         {.offsets = offsets,
                          .gather = gather,
                          .fast_accumulation = fast_accumulation,
                          .batch_invariant = batch_invariant,
                          .few_kernels = few_kernels,
                          .constant_weights = constant_weights});
      });
    }
  };
  refusing_as("linear", [&] { std::visit(multiply, x.values); });
  return out ? std::nullopt : std::optional(result);
}

/// The channels of the result lie last in memory, whichever axis they are.
[[cube::export]] Result convolve(const cube::Client& client, const Factors& images,
                                 const Factors& filters, const products::Convolution& convolution,
                                 const Finish& finish) {
  if (images.index() != filters.index())
    throw TypeError("convolve(): 'images' and 'filters' must hold the same type");
  return refusing_as("convolve", [&] {
    const Dims shape = convolution.result_shape(shape_of(images), shape_of(filters));
    std::vector stored(shape.begin(), shape.end());
    if (convolution.channels_first)
      std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
    Result result = allocate<Result>(client, std::size_t(finish.dtype), stored);
    if (convolution.channels_first)
      std::visit([](auto& tensor) { tensor = channels_second(tensor); }, result);
    const auto multiply = [&]<class T>(const Tensor<T>& values) {
      products::convolve(client, values, std::get<Tensor<T>>(filters),
                         products::Results(std::vector{result}), convolution,
                         epilogue_of(finish, {stored.back()}, false));
    };
    std::visit(multiply, images);
    return result;
  });
}
