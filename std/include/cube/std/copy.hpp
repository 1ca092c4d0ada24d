// Copies between layouts and number types.
#pragma once

#include <type_traits>

#include "cube/detail/caller.hpp"
#include "cube/std/map.hpp"
#include "cube/std/reshape.hpp"

namespace cube {
namespace detail {

struct Unchanged {
  template <class T>
  T operator()(T number) const {
    return number;
  }
};

}  // namespace detail

/// Copies `input`, broadcast to the shape of `output` and converted as by `static_cast`.
template <KernelOutput Output, KernelInput Input>
void copy_into(const detail::Caller& client, const Output& output, const Input& input) {
  map_into(client, output, detail::Unchanged{}, input);
}

/// A new row-major tensor, with the elements of `input` converted as by `static_cast`.
template <Number To, KernelInput Input>
Tensor<To> cast(const detail::Caller& client, const Input& input) {
  auto output = client.empty_tensor<To>(detail::shape_of(detail::operand(input)));
  copy_into(client, output, input);
  return output;
}

/// A row-major tensor with no gaps, which shares the memory of `input` if that already is one.
template <KernelInput Input>
Tensor<detail::ElementOf<Input>> into_contiguous(const detail::Caller& client, const Input& input) {
  using T = detail::ElementOf<Input>;
  if constexpr (std::is_base_of_v<Array<typename Input::value_type>, Input>) {
    const Tensor<T> tensor = detail::operand(input);
    if (is_contiguous(tensor)) {
      return {Array<T>(tensor.slice_mut_unsafe(0, tensor.element_count())), tensor.shape()};
    }
  }
  return cast<T>(client, input);
}

}  // namespace cube
