// Moves items by indices, and finds indices in sorted items.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <limits>

#include "cube/client/for_each.hpp"
#include "cube/std/algorithms/order.hpp"
#include "cube/std/algorithms/segments.hpp"

namespace cube {
namespace detail {

struct PickedRun {
  template <class T>
  void copy(const ItemList<T>& to, std::size_t to_run, const ItemList<T>& from,
            std::size_t from_run) const {
    if constexpr (Number<T>) {
      std::array<T, line_bytes / sizeof(T)> items{};
      from.read_run(from_run, len, items.data());
      to.write_run(to_run, len, items.data());
    } else {
      to.write(to_run, from.read(from_run));
    }
  }

  [[cube::comptime]] std::uint32_t len;
};

/// Calls `visit(i, at, run)` for each run of the items that indices pick from `shape`, where `at`
/// is its row-major place there. Both count runs, whose length is comptime and fills a line where
/// whole slices are picked. An index out of range is a failed check.
template <class T, class Indices, class Visit>
void for_each_picked(const Client& client, const Indices& indices, const Dims& shape, int axis,
                     const Visit& visit) {
  static_assert(std::is_integral_v<ElementOf<Indices>>, "indices are integers");
  const Dims own = shape_of(operand(indices)), picked = picked_shape(own, shape, axis);
  const bool is_list = own.size() == 1;
  const auto items = items_of<ElementOf<Indices>>(operand(indices), is_list ? own : picked);
  const Axis along(picked, axis);
  const std::size_t in_line = Number<T> ? line_bytes / sizeof(T) : 1;
  const PickedRun run{
      static_cast<std::uint32_t>(is_list && along.inner % in_line == 0 ? in_line : 1)};
  const std::size_t inner = along.inner / run.len, len = Axis(shape, axis).len;
  cube::for_each(client, along.count() / run.len, [=](std::size_t i) {
    const std::size_t row = i / inner;
    const auto index = static_cast<std::size_t>(items.read(is_list ? row % along.len : i));
    require_index(index, len);
    if (index < len) visit(i, (row / along.len * len + index) * inner + i % inner, run);
  });
}

template <class Output, class Sorted, class Wanted, class IsBefore>
void search(const Client& client, const Output& output, const Sorted& sorted, const Wanted& wanted,
            const IsBefore& is_before) {
  using Index = ElementOf<Output>;
  require_one_axis("the sorted items", shape_of(operand(sorted)));
  const auto among = items_in(sorted);
  require_indexable(among.len() + 1, std::numeric_limits<Index>::max());
  detail::generate(client, output_items<Index>(output, shape_of(operand(wanted))),
                   [among, all = items_in(wanted), is_before](std::size_t i) {
                     const auto item = all.read(i);
                     return static_cast<Index>(first_not({0, among.len()}, [&](std::size_t at) {
                       return is_before(among.read(at), item);
                     }));
                   });
}

}  // namespace detail

// The indices here are along `axis`. They have one axis, and so pick whole slices, or as many axes
// as the tensor, to which the others broadcast.

/// `output[i][j] = input[indices[i]][j]`, or `input[indices[i][j]][j]`, where the axis is 0.
template <KernelOutput Output, KernelInput Input, KernelInput Indices>
  requires std::is_same_v<detail::ElementOf<Output>, detail::ElementOf<Input>>
void gather_into(const detail::Caller& client, const Output& output, const Input& input,
                 const Indices& indices, int axis = 0) {
  using namespace detail;
  using T = BitsOf<ElementOf<Input>>;
  const Dims shape = shape_of(operand(input));
  const auto to = output_items<T>(output, picked_shape(shape_of(operand(indices)), shape, axis)),
             from = items_of<T>(operand(input), shape);
  require_apart(to.len() != 0 && to.starts_with(from), "gather");
  for_each_picked<T>(
      client, indices, shape, axis,
      [to, from](std::size_t i, std::size_t at, PickedRun run) { run.copy(to, i, from, at); });
}

template <KernelInput Input, KernelInput Indices>
auto gather(const detail::Caller& client, const Input& input, const Indices& indices,
            int axis = 0) {
  auto output = client.empty_tensor<detail::ElementOf<Input>>(detail::picked_shape(
      detail::shape_of(detail::operand(indices)), detail::shape_of(detail::operand(input)), axis));
  gather_into(client, output, input, indices, axis);
  return output;
}

/// The reverse: `output[indices[i]][j] = input[i][j]`, and the rest of `output` stays. The input
/// broadcasts. To send different items to one place is a race.
template <KernelOutput Output, KernelInput Input, KernelInput Indices>
  requires std::is_same_v<detail::ElementOf<Output>, detail::ElementOf<Input>>
void scatter_into(const detail::Caller& client, const Output& output, const Input& input,
                  const Indices& indices, int axis = 0) {
  using namespace detail;
  using T = BitsOf<ElementOf<Input>>;
  const Dims shape = shape_of(target(output));
  const auto to = output_items<T>(output, shape),
             from =
                 items_of<T>(operand(input), picked_shape(shape_of(operand(indices)), shape, axis));
  require_apart(from.len() != 0 && to.starts_with(from), "scatter");
  for_each_picked<T>(
      client, indices, shape, axis,
      [to, from](std::size_t i, std::size_t at, PickedRun run) { run.copy(to, at, from, i); });
}

/// For each of `wanted`, the index of the first of `sorted` that is not before it in that order.
template <KernelOutput Output, KernelInput Sorted, KernelInput Wanted, class Order = NumberOrder>
  requires std::integral<detail::ElementOf<Output>>
void lower_bound_into(const detail::Caller& client, const Output& output, const Sorted& sorted,
                      const Wanted& wanted, const Order& order = ascending) {
  static_assert(detail::is_passable<Order>());
  detail::search(client, output, sorted, wanted, order);
}

/// Or of the first that is after it.
template <KernelOutput Output, KernelInput Sorted, KernelInput Wanted, class Order = NumberOrder>
  requires std::integral<detail::ElementOf<Output>>
void upper_bound_into(const detail::Caller& client, const Output& output, const Sorted& sorted,
                      const Wanted& wanted, const Order& order = ascending) {
  static_assert(detail::is_passable<Order>());
  detail::search(client, output, sorted, wanted,
                 [order](const auto& item, const auto& one) { return !order(one, item); });
}

template <KernelInput Sorted, KernelInput Wanted, class Order = NumberOrder>
Tensor<std::size_t> lower_bound(const detail::Caller& client, const Sorted& sorted,
                                const Wanted& wanted, const Order& order = ascending) {
  auto output = client.empty_tensor<std::size_t>(detail::shape_of(detail::operand(wanted)));
  lower_bound_into(client, output, sorted, wanted, order);
  return output;
}

template <KernelInput Sorted, KernelInput Wanted, class Order = NumberOrder>
Tensor<std::size_t> upper_bound(const detail::Caller& client, const Sorted& sorted,
                                const Wanted& wanted, const Order& order = ascending) {
  auto output = client.empty_tensor<std::size_t>(detail::shape_of(detail::operand(wanted)));
  upper_bound_into(client, output, sorted, wanted, order);
  return output;
}

}  // namespace cube
