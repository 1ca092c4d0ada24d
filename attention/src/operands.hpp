// Tensors in the form that tiles need.
#pragma once

#include "cube/std/copy.hpp"
#include "cube/std/tiles/matrices.hpp"
#include "problem.hpp"

namespace cube::attention::detail {

/// As [matrices, heads, rows, size], and copied if its rows are not whole lines of 8 numbers.
template <class T>
Tensor<T> in_lines(const Client& client, const Tensor<T>& tensor, const Sequences& side) {
  const Tensor<T> turned = by_heads(tensor, side);
  return tiles::Matrices<bf16>::suits(turned) ? turned : cast<T>(client, turned);
}

/// The same for a result, which `finish` then copies back.
template <class T>
struct Result {
  Result(const Client& client, const Tensor<T>& tensor, const Sequences& side)
      : given(by_heads(tensor, side)), used(given) {
    library::require_distinct_elements(given.shape(), given.strides());
    if (tiles::Matrices<T>::suits(given)) return;
    // The rows of no sequence must stay as they are.
    used = side.is_ragged ? cast<T>(client, given) : client.empty_tensor<T>(given.shape());
  }

  void finish(const Client& client) const {
    if (used.device_address() != given.device_address()) copy_into(client, given, used);
  }

  Tensor<T> given, used;
};

/// Only the plainest overlap is refused, since parts of one tensor interleave without overlapping.
template <class T>
void require_apart(const Tensor<T>& result, std::initializer_list<std::uint64_t> inputs) {
  if (result.element_count() == 0 || std::ranges::count(inputs, result.device_address()) == 0)
    return;
  throw ArgumentError(
      "attention cannot write a result over another, or over what it still has to read");
}

/// For a kernel that has no use for it.
template <class T>
Tensor<T> no_tensor() {
  return {Array<T>(), {0, 0, 0, 8}};
}

}  // namespace cube::attention::detail
