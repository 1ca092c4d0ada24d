#include "problem.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <string_view>
#include <vector>

namespace cube::attention::detail {
namespace {

constexpr std::size_t max_head_size = 256;
constexpr std::size_t max_heads = std::size_t{1} << 24;
/// Differences of positions, and queries times their heads, then fit an `int`.
constexpr std::size_t max_rows = 1'000'000'000;

/// The axes of a tensor of queries, keys or values.
struct Axes {
  Axes(const Dims& shape, bool is_ragged)
      : matrices(is_ragged ? 1 : shape[0]),
        heads(shape[1]),
        rows(shape[is_ragged ? 0 : 2]),
        size(shape[shape.size() - 1]) {}

  std::size_t matrices, heads, rows, size;
};

class Validation {
 public:
  Validation(const Dims& q, const Dims& k, const Dims& v) : q_(q), k_(k), v_(v) {}

  template <class... Numbers>
  void operator()(bool holds, fmt::format_string<const Numbers&...> problem,
                  const Numbers&... numbers) const {
    if (holds) return;
    throw ArgumentError(fmt::format("attention cannot take q of {}, k of {} and v of {}: {}",
                                    q_.to_string(), k_.to_string(), v_.to_string(),
                                    fmt::format(problem, numbers...)));
  }

 private:
  const Dims &q_, &k_, &v_;
};

void check_ranks(const Dims& q, const Dims& k, const Dims& v, const Options& options) {
  const Validation require(q, k, v);
  const auto form = [](bool is_ragged) {
    return is_ragged ? "with offsets, [rows, heads, size]" : "[batch, heads, length, size]";
  };
  const bool has_queries = options.query_offsets.has_value(),
             has_keys = options.key_offsets.has_value();
  require(q.size() == (has_queries ? 3 : 4), "q must be{} {}", has_queries ? "," : "",
          form(has_queries));
  require(k.size() == (has_keys ? 3 : 4) && v.size() == k.size(), "k and v must be{} {}",
          has_keys ? "," : "", form(has_keys));
  require(!options.query_offsets || options.query_offsets->len() != 0,
          "the offsets must start with the first row");
  if (!options.page_table) return;
  require(!has_keys, "pages have no offsets");
  require(options.key_lengths.has_value(), "a page table needs key_lengths");
  require(options.page_table->rank() == 2, "the page table must be [batch, pages], and is {}",
          options.page_table->shape().to_string());
  require(std::has_single_bit(k[2]), "the size of a page, {}, must be a power of two", k[2]);
}

}  // namespace

Problem::Problem(const Dims& q, const Dims& k, const Dims& v, const Options& options) {
  check_ranks(q, k, v, options);
  const Validation require(q, k, v);
  const Axes of_q(q, options.query_offsets.has_value());
  const Axes of_k(k, options.key_offsets.has_value()), of_v(v, options.key_offsets.has_value());
  require(of_q.size == of_k.size, "q and k must have the same head size");
  require(of_k.matrices == of_v.matrices && of_k.heads == of_v.heads && of_k.rows == of_v.rows,
          "k and v may differ only in their head size");
  for (const std::size_t size : {of_k.size, of_v.size}) {
    require(size != 0 && size % 8 == 0 && size <= max_head_size,
            "a head size must be a multiple of 8 up to {}", max_head_size);
  }
  require(of_k.heads != 0 && of_q.heads % of_k.heads == 0, "the heads of k must divide those of q");

  const std::size_t sequences =
      options.query_offsets ? options.query_offsets->len() - 1 : of_q.matrices;
  std::size_t key_rows = of_k.rows;
  if (options.page_table) {
    require(options.page_table->shape(0) == sequences, "the page table is {}, and the batch {}",
            options.page_table->shape().to_string(), sequences);
    key_rows = library::element_count({options.page_table->shape(1), of_k.rows});
    page_size = static_cast<std::uint32_t>(of_k.rows);
  } else if (options.key_offsets) {
    require(options.key_offsets->len() == sequences + 1,
            "there are {} key offsets, and a batch of {} needs one more than that",
            options.key_offsets->len(), sequences);
  } else {
    require(of_k.matrices == sequences, "the keys must have a batch of {}", sequences);
  }
  require(!options.key_lengths || options.key_lengths->len() == sequences,
          "there must be {} key lengths, one for each sequence", sequences);
  require(!options.sinks || options.sinks->len() == of_q.heads,
          "there must be {} sinks, one for each head", of_q.heads);
  require(of_q.heads <= options.score.max_heads(),
          "the score function, or ALiBi's slopes, can serve only {} heads",
          options.score.max_heads());
  require(std::max({library::element_count({sequences, of_q.heads}), key_rows,
                    library::element_count({of_q.rows, of_q.heads / of_k.heads})}) <= max_rows,
          "the lengths, and the batch times the heads, may each be up to {}", max_rows);

  require(of_q.heads < max_heads, "there must be fewer than {} heads", max_heads);

  const auto narrow = [](std::size_t number) { return static_cast<std::uint32_t>(number); };
  const auto or_none = [](const std::optional<Array<int>>& numbers) {
    return numbers.value_or(Array<int>());
  };
  batch = narrow(sequences);
  queries = {narrow(of_q.heads),
             narrow(of_q.rows),
             or_none(options.query_offsets),
             {},
             options.query_offsets.has_value()};
  keys = {narrow(of_k.heads),
          narrow(key_rows),
          or_none(options.key_offsets),
          or_none(options.key_lengths),
          options.key_offsets.has_value(),
          options.key_lengths.has_value()};
  key_size = narrow(of_k.size);
  value_size = narrow(of_v.size);
  scale = options.scale.value_or(1 / std::sqrt(static_cast<float>(key_size))) * options.key_scale;
  require(std::isfinite(scale), "the scale is {}", scale);
}

void require_shape(const char* name, const Dims& shape, const Dims& expected) {
  if (shape == expected) return;
  throw ArgumentError(fmt::format("attention needs {} of {}, and it is {}", name,
                                  expected.to_string(), shape.to_string()));
}

void require_result_shape(const char* name, const Dims& shape, const Dims& q, const Dims& v) {
  std::vector<std::size_t> expected(q.begin(), q.end());
  expected.back() = v[v.size() - 1];
  require_shape(name, shape, expected);
}

void require_statistics_shape(const Dims& shape, const Dims& q) {
  require_shape("a log_sum_exp", shape, std::span(q.begin(), q.size() - 1));
}

}  // namespace cube::attention::detail
