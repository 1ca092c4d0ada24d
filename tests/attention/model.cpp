#include "model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "support/device.hpp"

namespace test {
namespace {

namespace attention = cube::attention;
using Row = std::vector<double>;
/// By batch, head and row.
using Rows = std::vector<std::vector<std::vector<Row>>>;

template <class Number>
Rows rows_of(const std::vector<int>& lengths, int heads, int size, const Number& number) {
  Rows all;
  for (const int len : lengths) {
    all.emplace_back(heads, std::vector<Row>(len, Row(size)));
    for (auto& head : all.back()) {
      for (Row& row : head) std::ranges::generate(row, number);
    }
  }
  return all;
}

double dot(const Row& a, const Row& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_to(Row& sum, double weight, const Row& row) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += weight * row[i];
}

struct Model {
  Model(const AttentionTrial& given, Rows queries, Rows keys, Rows values, Rows gradient)
      : trial(given),
        q(std::move(queries)),
        k(std::move(keys)),
        v(std::move(values)),
        of_out(std::move(gradient)) {
    for (int batch = 0; batch < std::ssize(q); ++batch) {
      for (int head = 0; head < trial.heads; ++head) {
        for (int query = 0; query < trial.queries[batch]; ++query)
          attend({batch, head, query, 0, trial.keys[batch] - trial.queries[batch]});
      }
    }
  }

  [[nodiscard]] double scored(double x, const Position& at) const {
    return trial.score ? trial.score(x, at) : x;
  }

  void attend(Position at) {
    const int shared = at.head / (trial.heads / trial.key_heads);
    const auto &keys = k[at.batch][shared], &values = v[at.batch][shared];
    const Row &query = q[at.batch][at.head][at.query],
              &gradient = of_out[at.batch][at.head][at.query];
    const double scale =
        trial.options.scale.value_or(1 / std::sqrt(trial.key_size)) * trial.options.key_scale;
    const double sink = trial.sinks.empty() ? -INFINITY : trial.sinks[at.head];
    Row scores;
    double top = sink;
    for (at.key = 0; at.key < std::ssize(keys); ++at.key) {
      const bool is_kept = !trial.keeps || trial.keeps(at);
      scores.push_back(is_kept ? scored(scale * dot(query, keys[at.key]), at) : -INFINITY);
      top = std::max(top, scores.back());
    }
    double& log_sum = log_sum_exp[at.batch][at.head][at.query][0] = top;
    if (std::isinf(top)) return;
    double total = std::exp(sink - top);
    for (const double score : scores) total += std::exp(score - top);
    log_sum += std::log(total);

    Row& result = out[at.batch][at.head][at.query];
    const auto weight = [&](double score) { return std::exp(score - top) / total; };
    for (std::size_t key = 0; key < keys.size(); ++key)
      add_to(result, weight(scores[key]) * trial.options.value_scale, values[key]);
    if (!trial.has_backward) return;
    const double overlap = dot(result, gradient);
    of_sinks[at.head] -= weight(sink) * overlap;
    for (at.key = 0; at.key < std::ssize(keys); ++at.key) {
      if (std::isinf(scores[at.key])) continue;
      const double x = scale * dot(query, keys[at.key]);
      const double slope = (scored(x + 1e-4, at) - scored(x - 1e-4, at)) / 2e-4;
      const double of_product =
          weight(scores[at.key]) * (dot(gradient, values[at.key]) - overlap) * slope * scale;
      add_to(of_q[at.batch][at.head][at.query], of_product, keys[at.key]);
      add_to(of_k[at.batch][shared][at.key], of_product, query);
      add_to(of_v[at.batch][shared][at.key], weight(scores[at.key]), gradient);
    }
  }

  static double zero() { return 0; }

  const AttentionTrial& trial;
  Rows q, k, v, of_out;
  Rows out = rows_of(trial.queries, trial.heads, trial.value_size, zero);
  Rows log_sum_exp = rows_of(trial.queries, trial.heads, 1, zero);
  Rows of_q = rows_of(trial.queries, trial.heads, trial.key_size, zero);
  Rows of_k = rows_of(trial.keys, trial.key_heads, trial.key_size, zero);
  Rows of_v = rows_of(trial.keys, trial.key_heads, trial.value_size, zero);
  Row of_sinks = Row(trial.heads);
};

/// Where one side's rows are in its tensors.
class Placement {
 public:
  Placement(const AttentionTrial& trial, bool is_keys)
      : lengths_(is_keys ? trial.keys : trial.queries),
        keeping_(is_keys ? trial.key_keeping : trial.query_keeping),
        strides_(trial.strides),
        heads_(is_keys ? trial.key_heads : trial.heads),
        matrices_(lengths_.size()),
        rows_(std::ranges::max(lengths_) + (keeping_ == Keeping::Lengths ? 5 : 0)) {
    for (const int len : lengths_) offsets.push_back(offsets.back() + len);
    if (keeping_ == Keeping::Ragged) rows_ = offsets.back() + 2;
    if (keeping_ != Keeping::Paged) return;
    // Each sequence has a page to spare, and the pages are in no order.
    pages = rows_ / trial.page_size + 2;
    table.resize(matrices_ *= pages);
    std::iota(table.begin(), table.end(), 0);
    std::ranges::shuffle(table, std::mt19937(2));
    rows_ = trial.page_size;
  }

  /// A `size` of 0 leaves out the last axis.
  template <class T>
  [[nodiscard]] cube::Tensor<T> tensor(std::size_t size, const Rows& numbers = {}) const {
    const auto strides = strides_for(size);
    std::vector<T> memory(matrices_ * strides[0] + 1, T(NAN));
    for_each(numbers, size, [&](std::size_t at, double number) { memory[at] = T(float(number)); });
    std::vector<std::size_t> shape{matrices_, heads_, rows_, size},
        steps(strides.begin(), strides.end());
    if (keeping_ == Keeping::Ragged)
      shape = {rows_, heads_, size}, steps = {strides[2], strides[1], strides[3]};
    if (size == 0) shape.pop_back(), steps.pop_back();
    return {array_of(memory), shape, steps};
  }

  /// Each number must be within `tolerance` times the largest. The rest must still be NaN, or 0.
  template <class T>
  void expect_near(const char* name, const cube::Tensor<T>& tensor, std::size_t size,
                   const Rows& expected, double tolerance) const {
    std::vector<T> found = read(cube::Array<T>(tensor));
    double largest = 0.1, worst = 0;
    for_each(expected, size, [&](std::size_t at, double number) {
      const double got = static_cast<float>(std::exchange(found[at], T(NAN)));
      if (got != number)
        worst = std::isnan(got) ? INFINITY : std::max(worst, std::abs(got - number));
      if (!std::isinf(number)) largest = std::max(largest, std::abs(number));
    });
    EXPECT_LE(worst, tolerance * largest) << name;
    EXPECT_EQ(std::ranges::count_if(found, [](float x) { return !std::isnan(x) && x != 0; }), 0)
        << name;
  }

  std::vector<int> offsets{1}, table;
  std::size_t pages = 0;

 private:
  [[nodiscard]] std::array<std::size_t, 4> strides_for(std::size_t size) const {
    size = std::max<std::size_t>(size, 1);
    if (strides_ == Strides::Compact) return {heads_ * rows_ * size, rows_ * size, size, 1};
    if (strides_ == Strides::HeadsInside)
      return {(rows_ + 1) * heads_ * size, size, heads_ * size, 1};
    return {heads_ * size * (rows_ + 1), size * (rows_ + 1), 1, rows_ + 1};
  }

  template <class Visit>
  void for_each(const Rows& numbers, std::size_t size, const Visit& visit) const {
    const auto strides = strides_for(size);
    for (std::size_t batch = 0; batch < numbers.size(); ++batch) {
      for (std::size_t i = 0; i < heads_ * lengths_[batch]; ++i) {
        const std::size_t head = i % heads_, row = i / heads_;
        std::size_t first = batch * strides[0] + row * strides[2];
        if (keeping_ == Keeping::Ragged) first = (offsets[batch] + row) * strides[2];
        if (keeping_ == Keeping::Paged)
          first = table[batch * pages + row / rows_] * strides[0] + row % rows_ * strides[2];
        for (std::size_t j = 0; const double number : numbers[batch][head][row])
          visit(first + head * strides[1] + j++ * strides[3], number);
      }
    }
  }

  std::vector<int> lengths_;
  Keeping keeping_;
  Strides strides_;
  std::size_t heads_, matrices_, rows_;
};

attention::Options options_for(const AttentionTrial& trial, const Placement& queries,
                               const Placement& keys) {
  attention::Options options = trial.options;
  if (trial.query_keeping == Keeping::Ragged) options.query_offsets = array_of(queries.offsets);
  if (trial.key_keeping == Keeping::Ragged) options.key_offsets = array_of(keys.offsets);
  if (trial.key_keeping == Keeping::Lengths || trial.key_keeping == Keeping::Paged)
    options.key_lengths = array_of(trial.keys);
  if (trial.key_keeping == Keeping::Paged)
    options.page_table = {array_of(keys.table), {trial.keys.size(), keys.pages}};
  if (!trial.sinks.empty()) options.sinks = array_of(trial.sinks);
  options.log_sum_exp = queries.tensor<float>(0);
  return options;
}

template <class T, class Cached = T>
void run(const AttentionTrial& trial) {
  std::mt19937 random(1);
  const auto normal = [&] { return std::normal_distribution<float>()(random); };
  const auto number = [&] { return static_cast<float>(T(normal())); };
  const auto cached = [&] { return static_cast<float>(Cached(normal())); };
  const Model model{trial, rows_of(trial.queries, trial.heads, trial.key_size, number),
                    rows_of(trial.keys, trial.key_heads, trial.key_size, cached),
                    rows_of(trial.keys, trial.key_heads, trial.value_size, cached),
                    rows_of(trial.queries, trial.heads, trial.value_size, number)};
  const Placement queries(trial, false), keys(trial, true);
  const attention::Options options = options_for(trial, queries, keys);
  const auto q = queries.tensor<T>(trial.key_size, model.q),
             out = queries.tensor<T>(trial.value_size);
  const auto k = keys.tensor<Cached>(trial.key_size, model.k),
             v = keys.tensor<Cached>(trial.value_size, model.v);
  // Soft-capping uses a GPU's rough tanh.
  const double epsilon =
      std::max<double>(std::numeric_limits<T>::epsilon(), trial.score ? 0x1p-9 : 0);

  attention::forward(client(), q, k, v, out, options);
  queries.expect_near("out", out, trial.value_size, model.out, epsilon);
  queries.expect_near("log_sum_exp", options.log_sum_exp.value(), 0, model.log_sum_exp,
                      trial.score ? 1e-3 : 1e-5);
  if constexpr (std::is_same_v<T, Cached>) {
    if (!trial.has_backward) return;
    attention::Gradients<T> found{queries.tensor<T>(trial.key_size), keys.tensor<T>(trial.key_size),
                                  keys.tensor<T>(trial.value_size)};
    if (options.sinks) found.sinks = client().empty<float>(trial.heads);
    attention::backward(client(), q, k, v, out, queries.tensor<T>(trial.value_size, model.of_out),
                        found, options);
    queries.expect_near("the gradient of q", found.q, trial.key_size, model.of_q, 2 * epsilon);
    keys.expect_near("the gradient of k", found.k, trial.key_size, model.of_k, 2 * epsilon);
    keys.expect_near("the gradient of v", found.v, trial.value_size, model.of_v, 2 * epsilon);
    if (!found.sinks) return;
    const std::vector<float> of_sinks = read(*found.sinks);
    for (int head = 0; head < trial.heads; ++head)
      EXPECT_NEAR(of_sinks[head], model.of_sinks[head], 8 * epsilon);
  }
}

}  // namespace

void expect_right(const AttentionTrial& trial) {
  switch (trial.types) {
    case Types::Bf16: return run<cube::bf16>(trial);
    case Types::F16: return run<cube::f16>(trial);
    case Types::Bf16OnE4m3: return run<cube::bf16, cube::e4m3>(trial);
    case Types::F16OnE5m2: return run<cube::f16, cube::e5m2>(trial);
  }
}

}  // namespace test
