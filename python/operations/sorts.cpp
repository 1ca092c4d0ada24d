#include "algorithms.hpp"

[[cube::export]] Numbers sort(const cube::Client& client, const Numbers& x, int axis,
                              bool descending, const std::optional<Integers>& offsets) {
  const cube::Along course = along("sort", x, axis, offsets);
  return std::visit(
      [&](const auto& keys) -> Numbers {
        return cube::sort(client, keys, cube::NumberOrder{descending}, course);
      },
      x);
}

[[cube::export]] Indices argsort(const cube::Client& client, const Numbers& x, int axis,
                                 bool descending, const std::optional<Integers>& offsets) {
  const cube::Along course = along("argsort", x, axis, offsets);
  const auto indices = client.empty_tensor<std::int64_t>(shape_of(x));
  std::visit(
      [&](const auto& keys) {
        cube::argsort_into(client, indices, keys, cube::NumberOrder{descending}, course);
      },
      x);
  return indices;
}

[[cube::export]] std::pair<Numbers, Indices> top_k(const cube::Client& client, const Numbers& x,
                                                   std::size_t k, int axis, bool largest) {
  const std::size_t len = shape_of(x)[axis_of("top_k", shape_of(x), axis)];
  if (k > len)
    refuse("top_k", "'k' is " + std::to_string(k) + ", and the axis has " + std::to_string(len) +
                        " numbers");
  return std::visit(
      [&](const auto& keys) -> std::pair<Numbers, Indices> {
        const auto [items, indices] =
            cube::top_k(client, keys, k, cube::NumberOrder{largest}, axis);
        return {items, {bits_as<std::int64_t>(indices), indices.shape()}};
      },
      x);
}

[[cube::export]] Indices search_sorted(const cube::Client& client, const Numbers& sorted,
                                       const Numbers& x, bool right) {
  if (shape_of(sorted).size() != 1) refuse("search_sorted", "'sorted' must have one axis");
  const auto indices = client.empty_tensor<std::int64_t>(shape_of(x));
  std::visit(
      [&]<class T>(const cube::Tensor<T>& among) {
        const auto wanted = bits_of(of_same_type("search_sorted", among, x, "'sorted' and 'x'"));
        const auto order = cube::detail::Ranking<cube::detail::BitsOf<T>>::template of<T>(false);
        right ? cube::upper_bound_into(client, indices, bits_of(among), wanted, order)
              : cube::lower_bound_into(client, indices, bits_of(among), wanted, order);
      },
      sorted);
  return indices;
}
