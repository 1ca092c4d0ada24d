// What the kernels of the forward pass are given.
#pragma once

#include "blocks.hpp"
#include "scoring.hpp"

namespace cube::attention::detail {

/// Where the keys of a sequence are, if they are in pages.
struct Pages {
  [[nodiscard]] std::uint32_t of(std::uint32_t batch, std::uint32_t key) const {
    library::drop_checks();
    return static_cast<std::uint32_t>(table[batch * strides[0] + key / size * strides[1]]);
  }

  void require(std::uint32_t page) const {
    library::require_that(page < count, "the page table names page {}, and there are {}", int(page),
                          count);
  }

  [[nodiscard]] BoxPosition place(std::uint32_t batch, std::uint32_t head,
                                  std::uint32_t key) const {
    const std::uint32_t page = of(batch, key);
    require(page);
    return {page, head, key % size};
  }

  Slice<int> table;
  std::size_t strides[2]{};
  std::uint32_t count = 0;
  [[cube::comptime]] std::uint32_t size = 0;
};

template <class T>
struct ForwardJob {
  /// `span` has the keys of the work's sequence, and `head` is one of theirs.
  [[nodiscard]] BoxPosition place_of_key(const Work& work, const Span& span, std::uint32_t head,
                                         std::uint32_t key) const {
    return pages.size != 0 ? pages.place(work.batch, head, key)
                           : BoxPosition{span.matrix, head, span.first + key};
  }

  /// Adds the head's sink to `log_sum`, and gives the share of the weight that the keys keep.
  [[nodiscard]] float add_sink(const Work& work, int head, float& log_sum) const {
    if (!has_sinks || work.split != 0) return 1;
    const float sink = sinks[head];
    const float top = std::fmax(log_sum, sink);
    const float all = top + fast::log(fast::exp(log_sum - top) + fast::exp(sink - top));
    const float share = top == -infinity ? 0 : fast::exp(log_sum - all);
    log_sum = top == -infinity ? top : all;
    return share;
  }

  tiles::Source<T> q, k, v;
  tiles::Target<T> out;
  /// With splits, each has its own matrices here and in `log_sum_exp`, and `out` is not used.
  tiles::Target<float> parts;
  Statistics log_sum_exp;
  Sequences queries, keys;
  Pages pages;
  Scoring scoring;
  Slice<float> sinks;
  float value_scale;
  /// How many blocks' heads there are for each head of the keys.
  library::Divisor sharers;
  std::uint32_t splits, matrices;
  [[cube::comptime]] bool is_split, has_sinks, keys_may_overrun;
  /// Whether no heads are packed, and every block is full.
  [[cube::comptime]] bool rows_are_queries;
};

}  // namespace cube::attention::detail
