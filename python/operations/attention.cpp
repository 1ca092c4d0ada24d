#include <climits>
#include <cube/attention.hpp>
#include <optional>
#include <tuple>
#include <vector>

#include "support.hpp"

using Halves = TensorOf<cube::f16, cube::bf16>;
using Caches = TensorOf<cube::f16, cube::bf16, cube::e4m3, cube::e5m2>;
using Masks = TensorOf<bool, float, cube::f16, cube::bf16>;

/// The arguments of `cube.attention` that both passes take, in its order.
struct Variant {
  std::optional<Masks> attn_mask;
  std::optional<cube::Tensor<int>> documents;
  std::optional<cube::Array<float>> alibi, sinks;
  std::optional<cube::Array<int>> query_offsets, key_offsets, key_lengths;
  std::optional<cube::Tensor<int>> page_table;
  bool is_causal = false;
  std::optional<float> scale;
  std::optional<int> before, after;
  std::optional<float> soft_cap;
  float key_scale = 1, value_scale = 1;
  bool repeatable = false;
};

namespace {

namespace attention = cube::attention;
using attention::Position;
using cube::Dims;
using cube::Tensor;

/// As PyTorch does, this takes a tensor with no batch axis, or with no heads either.
template <class T>
Tensor<T> with_rank(const Tensor<T>& tensor, std::size_t rank) {
  if (tensor.rank() >= rank) return tensor;
  std::vector shape(tensor.shape().begin(), tensor.shape().end());
  std::vector strides(tensor.strides().begin(), tensor.strides().end());
  shape.insert(shape.begin(), rank - tensor.rank(), 1);
  strides.insert(strides.begin(), rank - tensor.rank(), 0);
  return {tensor, shape, strides};
}

/// A function from a position to the tensor's number for it.
template <class T>
auto lookup(const Tensor<T>& given, const Dims& scores) {
  const Tensor<T> tensor = with_rank(given, scores.size());
  if (!cube::library::broadcasts_to(tensor.shape(), scores)) {
    refuse("attention", "'attn_mask' has the shape " + given.shape().to_string() +
                            ", and the scores " + scores.to_string());
  }
  std::array<std::size_t, 4> strides{};
  for (std::size_t axis = 0; axis < 4; ++axis)
    strides[axis] = tensor.shape(axis) == 1 ? 0 : tensor.stride(axis);
  return [numbers = tensor.as_slice(), strides](const Position& at) {
    cube::library::drop_checks();
    return numbers[at.batch * strides[0] + at.head * strides[1] + at.query * strides[2] +
                   at.key * strides[3]];
  };
}

template <class T>
void apply_mask(const Tensor<T>& tensor, const Dims& scores, attention::Options& options) {
  const auto number = lookup(tensor, scores);
  if constexpr (std::is_same_v<T, bool>) {
    const auto varies = [whole = with_rank(tensor, 4)](int axis) {
      return whole.shape(axis) != 1 && whole.stride(axis) != 0;
    };
    using enum attention::Reach;
    options.mask = options.mask & attention::Mask(number).with_reach(varies(1)   ? Head
                                                                     : varies(0) ? Batch
                                                                                 : Nothing);
  } else {
    options.score = options.score.then({[number](float x, Position at) { return x + number(at); },
                                        [](float /*x*/) { return 1.0F; }});
  }
}

/// PyTorch's, in which the first query stands at the first key.
attention::Mask lower_triangle() {
  return {[](int query, int key) { return key <= query; },
          [](const attention::Block& block) {
            using enum attention::Coverage;
            return block.first.key > block.last.query    ? None
                   : block.last.key <= block.first.query ? All
                                                         : Some;
          }};
}

/// The options of a call, and the form that its tensors take.
struct Call {
  Call(const Dims& q, const Dims& k, const Variant& variant)
      : options{.scale = variant.scale,
                .sinks = variant.sinks,
                .query_offsets = variant.query_offsets,
                .key_offsets = variant.key_offsets,
                .key_lengths = variant.key_lengths,
                .page_table = variant.page_table,
                .key_scale = variant.key_scale,
                .value_scale = variant.value_scale,
                .repeatable = variant.repeatable} {
    if (q.size() < 2 || k.size() < 2)
      refuse("attention", "'query' has the shape " + q.to_string() + " and 'key' has " +
                              k.to_string() + ", and each needs a length and a size");
    const bool is_dense = !variant.query_offsets && !variant.key_offsets && !variant.page_table;
    const bool needs_own = is_dense && !variant.key_lengths && q[q.size() - 2] != k[k.size() - 2];
    if (variant.is_causal) options.mask = needs_own ? lower_triangle() : attention::causal();
    if (variant.before || variant.after)
      options.mask = options.mask & attention::window(variant.before.value_or(INT_MAX),
                                                      variant.after.value_or(INT_MAX));
    if (variant.documents) options.mask = options.mask & attention::documents(*variant.documents);
    if (variant.soft_cap) options.score = attention::soft_cap(*variant.soft_cap);
    const auto from_end = [&](std::size_t back) {
      return back <= q.size() ? q[q.size() - back] : 1;
    };
    if (variant.alibi) {
      const std::size_t heads = from_end(variant.query_offsets ? 2 : 3);
      if (variant.alibi->len() != heads)
        refuse("attention",
               "'alibi' must have a slope for each of the " + std::to_string(heads) + " heads");
      options.score = options.score.then(attention::alibi(*variant.alibi));
    }
    if (!variant.attn_mask) return;
    if (!is_dense) refuse("attention", "'attn_mask' does not go with offsets or pages");
    const Dims scores{from_end(4), from_end(3), from_end(2), k[k.size() - 2]};
    std::visit([&](const auto& tensor) { apply_mask(tensor, scores, options); },
               *variant.attn_mask);
  }

  template <class T>
  [[nodiscard]] Tensor<T> of_queries(const Tensor<T>& tensor, std::size_t rank = 4) const {
    return options.query_offsets ? tensor : with_rank(tensor, rank);
  }
  template <class T>
  [[nodiscard]] Tensor<T> of_keys(const Tensor<T>& tensor) const {
    return options.key_offsets ? tensor : with_rank(tensor, 4);
  }

  attention::Options options;
};

/// Rows that belong to no sequence are not written, so they start as zeros.
template <class T>
Tensor<T> allocate(const cube::Client& client, const Dims& shape, bool is_ragged) {
  if (!is_ragged) return client.empty_tensor<T>(shape);
  return {client.zeros<T>(cube::library::element_count(shape)), shape};
}

template <class Wanted, class Tensors>
const Tensor<Wanted>& same_as(const Tensors& tensors, const char* name, const char* model) {
  if (const auto* tensor = std::get_if<Tensor<Wanted>>(&tensors)) return *tensor;
  throw TypeError(std::string("attention(): '") + name + "' must hold the type of '" + model + "'");
}

template <class Function>
auto with_value_errors(const Function& function) try {
  return function();
} catch (const attention::ArgumentError& error) {
  throw std::invalid_argument(error.what());
}

}  // namespace

[[cube::export]] std::tuple<Halves, std::optional<cube::Tensor<float>>> forward(
    const cube::Client& client, const Halves& query, const Caches& key, const Caches& value,
    bool wants_sums, const Variant& variant) {
  using Results = std::tuple<Halves, std::optional<Tensor<float>>>;
  const auto attend = [&]<class T, class Cached>(const Tensor<T>& q,
                                                 const Tensor<Cached>& k) -> Results {
    if constexpr (sizeof(Cached) == 2 && !std::is_same_v<T, Cached>) {
      throw TypeError("attention(): 'key' must hold the type of 'query', or fp8");
    } else {
      const Tensor<Cached>& v = same_as<Cached>(value, "value", "key");
      Call call(q.shape(), k.shape(), variant);
      std::vector shape(q.shape().begin(), q.shape().end() - 1);
      std::optional<Tensor<float>> sums;
      if (wants_sums) {
        sums = allocate<float>(client, shape, variant.query_offsets.has_value());
        call.options.log_sum_exp = call.of_queries(*sums, 3);
      }
      shape.push_back(v.rank() == 0 ? 0 : v.shape(v.rank() - 1));
      const auto out = allocate<T>(client, shape, variant.query_offsets.has_value());
      attention::forward(client, call.of_queries(q), call.of_keys(k), call.of_keys(v),
                         call.of_queries(out), call.options);
      return {out, sums};
    }
  };
  return with_value_errors([&] { return std::visit(attend, query, key); });
}

/// Gives the gradients of the query, the key, the value and the sinks.
[[cube::export]] std::tuple<Halves, Halves, Halves, cube::Array<float>> backward(
    const cube::Client& client, const Halves& query, const Halves& key, const Halves& value,
    const Halves& out, const cube::Tensor<float>& sums, const Halves& of_out,
    const std::optional<cube::Tensor<float>>& of_sums, const Variant& variant) {
  const auto differentiate = [&]<class T>(const Tensor<T>& q) {
    const Tensor<T>&k = same_as<T>(key, "key", "query"), &v = same_as<T>(value, "value", "query");
    Call call(q.shape(), k.shape(), variant);
    call.options.log_sum_exp = call.of_queries(sums, 3);
    if (of_sums) call.options.log_sum_exp_gradient = call.of_queries(*of_sums, 3);
    const auto of_q = allocate<T>(client, q.shape(), variant.query_offsets.has_value());
    const auto of_k = allocate<T>(client, k.shape(), variant.key_offsets.has_value());
    const auto of_v = allocate<T>(client, v.shape(), variant.key_offsets.has_value());
    const auto of_sinks = client.empty<float>(variant.sinks ? variant.sinks->len() : 0);
    attention::backward(client, call.of_queries(q), call.of_keys(k), call.of_keys(v),
                        call.of_queries(same_as<T>(out, "out", "query")),
                        call.of_queries(same_as<T>(of_out, "of_out", "query")),
                        {call.of_queries(of_q), call.of_keys(of_k), call.of_keys(of_v),
                         variant.sinks ? std::optional(of_sinks) : std::nullopt},
                        call.options);
    return std::tuple<Halves, Halves, Halves, cube::Array<float>>{of_q, of_k, of_v, of_sinks};
  };
  return with_value_errors([&] { return std::visit(differentiate, query); });
}
