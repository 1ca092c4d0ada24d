// Stable sorts. An `order` is `ascending`, `descending`, or a comparator as for `std::stable_sort`.
#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <utility>

#include "cube/client/error.hpp"
#include "cube/detail/caller.hpp"
#include "cube/std/algorithms/merge_sort.hpp"
#include "cube/std/algorithms/radix_sort.hpp"

namespace cube {
namespace detail {

/// One long row of numbers is sorted by digits, and all else by merging.
template <class Key, class Payload, class Less>
void sort_entries(const Client& client, const Course& course, const Entries<Key, Payload>& output,
                  const Entries<Key, Payload>& input, const Less& less) {
  if (course.has_marks)
    throw Error("a sort takes its segments as offsets, and not as flags or keys");
  if (course.len == 0) return;
  course.require_apart_from(output.keys);
  if constexpr (Entries<Key, Payload>::has_values) {
    course.require_apart_from(output.values);
    require_that(!output.keys.starts_with(output.values), "keys and values cannot go to one array");
  }
  const MergePlan plan(course.len, course.row, sizeof(Entry<Key, Payload>), client.properties());
  if constexpr (std::is_same_v<Less, Ranking<Key>>) {
    if (!course.is_cut() && plan.merges() > 1)
      return radix_sort(client,
                        RadixPlan(course.len, sizeof(Key), output.has_values ? sizeof(Payload) : 0,
                                  client.properties()),
                        output, input, less);
  }
  merge_sort(client, plan, course, output, input, less);
}

/// The output and the input of one side of a sort, as items of `As`.
template <class As, class Output, class Input>
std::pair<ItemList<As>, ItemList<As>> moved_items(const Output& output, const Input& input,
                                                  int axis) {
  static_assert(std::is_same_v<ElementOf<Output>, ElementOf<Input>>,
                "the output must have the input's type");
  const Dims shape = shape_of(operand(input));
  return {output_items<As>(output, shape, axis), items_of<As>(operand(input), shape, axis)};
}

/// Each item's index in its row.
template <class Index>
ItemList<Index> indices_in_rows(const Course& course) {
  return ItemList(computed_view(course.len, [row = course.row,
                                             is_one = course.row == course.len](std::size_t i) {
                    return static_cast<Index>(is_one ? i : i % row);
                  }).unchecked());
}

}  // namespace detail

/// `output` may be `keys` itself.
template <KernelOutput Output, KernelInput Keys, class Order = NumberOrder>
void sort_into(const detail::Caller& client, const Output& output, const Keys& keys,
               const Order& order = ascending, const Along& along = {}) {
  using Ordering = detail::Ordering<detail::ElementOf<Keys>, Order>;
  const detail::Course course(along, detail::shape_of(detail::operand(keys)));
  const auto [to, from] = detail::moved_items<typename Ordering::Key>(output, keys, course.axis);
  detail::sort_entries<typename Ordering::Key, detail::NoValue>(client, course, {to, {}},
                                                                {from, {}}, Ordering::of(order));
}

/// Each value goes where its key goes.
template <KernelOutput SortedKeys, KernelOutput SortedValues, KernelInput Keys, KernelInput Values,
          class Order = NumberOrder>
void sort_pairs_into(const detail::Caller& client, const SortedKeys& sorted_keys,
                     const SortedValues& sorted_values, const Keys& keys, const Values& values,
                     const Order& order = ascending, const Along& along = {}) {
  using Ordering = detail::Ordering<detail::ElementOf<Keys>, Order>;
  using Payload = detail::BitsOf<detail::ElementOf<Values>>;
  const Dims shape = detail::shape_of(detail::operand(keys));
  detail::require_same_shape("keys", shape, "values", detail::shape_of(detail::operand(values)));
  const detail::Course course(along, shape);
  const auto [to_keys, from_keys] =
      detail::moved_items<typename Ordering::Key>(sorted_keys, keys, course.axis);
  const auto [to_values, from_values] =
      detail::moved_items<Payload>(sorted_values, values, course.axis);
  detail::sort_entries<typename Ordering::Key, Payload>(
      client, course, {to_keys, to_values}, {from_keys, from_values}, Ordering::of(order));
}

/// Writes where each of the sorted keys came from: its index along the axis, or with segments,
/// among all the items.
template <KernelOutput Indices, KernelInput Keys, class Order = NumberOrder>
  requires std::integral<detail::ElementOf<Indices>>
void argsort_into(const detail::Caller& client, const Indices& indices, const Keys& keys,
                  const Order& order = ascending, const Along& along = {}) {
  using Ordering = detail::Ordering<detail::ElementOf<Keys>, Order>;
  using Key = typename Ordering::Key;
  using Index = detail::BitsOf<detail::ElementOf<Indices>>;
  const Dims shape = detail::shape_of(detail::operand(keys));
  const detail::Course course(along, shape);
  detail::require_indexable(course.row, std::numeric_limits<detail::ElementOf<Indices>>::max());
  detail::sort_entries<Key, Index>(
      client, course,
      {detail::nowhere<Key>(course.len), detail::output_items<Index>(indices, shape, course.axis)},
      {detail::items_of<Key>(detail::operand(keys), shape, course.axis),
       detail::indices_in_rows<Index>(course)},
      Ordering::of(order));
}

// The same into new tensors.

template <KernelInput Keys, class Order = NumberOrder>
auto sort(const detail::Caller& client, const Keys& keys, const Order& order = ascending,
          const Along& along = {}) {
  auto sorted = detail::empty_like(client, keys);
  sort_into(client, sorted, keys, order, along);
  return sorted;
}

template <KernelInput Keys, KernelInput Values, class Order = NumberOrder>
auto sort_pairs(const detail::Caller& client, const Keys& keys, const Values& values,
                const Order& order = ascending, const Along& along = {}) {
  std::pair sorted(detail::empty_like(client, keys), detail::empty_like(client, values));
  sort_pairs_into(client, sorted.first, sorted.second, keys, values, order, along);
  return sorted;
}

template <KernelInput Keys, class Order = NumberOrder>
Tensor<std::size_t> argsort(const detail::Caller& client, const Keys& keys,
                            const Order& order = ascending, const Along& along = {}) {
  auto indices = client.empty_tensor<std::size_t>(detail::shape_of(detail::operand(keys)));
  argsort_into(client, indices, keys, order, along);
  return indices;
}

}  // namespace cube
