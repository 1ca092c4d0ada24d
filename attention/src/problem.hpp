// The shapes of a call, and where each of its sequences lies.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cube/attention.hpp"
#include "cube/std/tiles/schedule.hpp"

namespace cube::attention::detail {

/// A zero for a `WorkQueue`, if one has been made.
using Counter = std::optional<Array<std::uint32_t>>;

using library::divide_up;
using library::round_up;

/// The rows of one sequence, in a tensor that is [matrices, heads, rows, size].
struct Span {
  std::uint32_t matrix, first;
  /// How many count, and how many it has.
  std::uint32_t len, room;
};

/// The queries of a batch, or its keys.
struct Sequences {
  /// Bad offsets and lengths are failed checks, and give an empty sequence.
  [[nodiscard]] Span of(std::uint32_t batch) const {
    Span span{batch, 0, rows, rows};
    if (is_ragged) {
      const auto first = static_cast<std::uint32_t>(offsets[batch]);
      const auto end = static_cast<std::uint32_t>(offsets[batch + 1]);
      library::require_that(first <= end && end <= rows,
                            "offsets of {} and then {} do not lie in order within the rows",
                            int(first), int(end));
      const std::uint32_t len = first <= end && end <= rows ? end - first : 0;
      span = {0, first, len, len};
    }
    if (has_lengths) {
      const auto len = static_cast<std::uint32_t>(lengths[batch]);
      library::require_that(len <= span.room, "a sequence has a length of {}, and room for {} keys",
                            int(len), span.room);
      span.len = len <= span.room ? len : 0;
    }
    return span;
  }

  /// Whether a sequence may end before its tensor does.
  [[nodiscard]] bool is_on_device() const { return is_ragged || has_lengths; }

  std::uint32_t heads = 0, rows = 0;
  Slice<int> offsets, lengths;
  [[cube::comptime]] bool is_ragged = false, has_lengths = false;
};

/// Whatever is not a tensor of numbers.
struct Problem {
  /// Throws an `Error` that shows the shapes, if they and the options do not agree.
  Problem(const Dims& q, const Dims& k, const Dims& v, const Options& options);

  [[nodiscard]] std::uint32_t heads_per_key() const { return queries.heads / keys.heads; }

  std::uint32_t batch;
  Sequences queries, keys;
  std::uint32_t key_size, value_size;
  /// It is 0 unless the keys are in pages.
  std::uint32_t page_size = 0;
  float scale;
};

/// Throws `Error` unless the result, or what has its place, has the shape that `q` and `v` give.
void require_result_shape(const char* name, const Dims& shape, const Dims& q, const Dims& v);
/// The same for the options' `log_sum_exp`, and for anything else whose shape must be `expected`.
void require_statistics_shape(const Dims& shape, const Dims& q);
void require_shape(const char* name, const Dims& shape, const Dims& expected);

/// The same numbers as [matrices, heads, rows...]. A ragged tensor is one matrix.
template <class T>
Tensor<T> by_heads(const Tensor<T>& tensor, const Sequences& sequences) {
  if (!sequences.is_ragged) return tensor;
  const auto turned = [](const Dims& dims, std::size_t outer) {
    return dims.size() == 2 ? Dims{outer, dims[1], dims[0]}
                            : Dims{outer, dims[1], dims[0], dims[2]};
  };
  return {tensor, turned(tensor.shape(), 1), turned(tensor.strides(), 0)};
}

/// A number for each query.
struct Statistics {
  Statistics() = default;
  /// The tensor is [matrices, heads, rows].
  explicit Statistics(const Tensor<float>& tensor)
      : numbers(tensor.as_slice_mut_unsafe()),
        strides{tensor.stride(0), tensor.stride(1), tensor.stride(2)},
        exists(true) {}

  [[nodiscard]] float& at(std::uint32_t matrix, std::uint32_t head, std::uint32_t row) const {
    return numbers[matrix * strides[0] + head * strides[1] + row * strides[2]];
  }
  [[nodiscard]] float read(std::uint32_t matrix, std::uint32_t head, std::uint32_t row) const {
    library::drop_checks();
    return at(matrix, head, row);
  }

  SliceMut<float> numbers;
  std::size_t strides[3]{};
  [[cube::comptime]] bool exists = false;
};

}  // namespace cube::attention::detail
