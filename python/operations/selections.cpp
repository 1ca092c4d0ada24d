#include "algorithms.hpp"

namespace {

using Keeps = cube::library::Function<bool(std::size_t)>;

struct ByIndex {
  bool operator()(auto /*bits*/, std::size_t index) const { return keeps(index); }

  Keeps keeps;
};

std::pair<Numbers, Indices> selected(const cube::Client& client, const Numbers& x,
                                     const Keeps& keeps, bool with_rest) {
  const auto count = client.empty_tensor<std::int64_t>({});
  const auto kept = [&]<class T>(const cube::Tensor<T>& input) -> Numbers {
    auto result = client.empty_tensor<T>({input.element_count()});
    with_rest ? cube::partition_into(client, bits_of(result), bits_of(count), bits_of(input),
                                     ByIndex{keeps})
              : cube::select_into(client, bits_of(result), bits_of(count), bits_of(input),
                                  ByIndex{keeps});
    return result;
  };
  return {std::visit(kept, x), count};
}

}  // namespace

[[cube::export]] std::pair<Numbers, Indices> select_where(const cube::Client& client,
                                                          const Numbers& x,
                                                          const cube::Tensor<bool>& mask,
                                                          bool with_rest) {
  if (mask.shape() != shape_of(x)) {
    refuse(with_rest ? "partition" : "select", "'x' has the shape " + shape_of(x).to_string() +
                                                   ", and 'mask' " + mask.shape().to_string());
  }
  return selected(
      client, x, [flags = cube::detail::items_in(mask)](std::size_t i) { return flags.read(i); },
      with_rest);
}

[[cube::export]] std::pair<Numbers, Indices> unique(const cube::Client& client, const Numbers& x) {
  return selected(
      client, x, [equal = equal_keys(x)](std::size_t i) { return i == 0 || !equal(i - 1, i); },
      false);
}

[[cube::export]] Indices histogram(const cube::Client& client, const Numbers& x, int bins,
                                   const std::optional<std::pair<double, double>>& range) {
  if (bins <= 0 || (range && !(range->first < range->second)))
    refuse("histogram", "'bins' must be above 0, and 'range' must rise");
  const auto counts = client.empty_tensor<std::int64_t>({bins});
  const auto binned = [&]<class T>(const cube::Tensor<T>& input) {
    if (!range && !std::is_integral_v<T>) refuse("histogram", "floats need a 'range'");
    const auto [low, high] = range.value_or(std::pair<double, double>(0, bins));
    return cube::View(input).map([even = cube::EvenBins(low, high, bins)](T number) {
      return even(static_cast<double>(number));
    });
  };
  cube::histogram_into(client, counts, std::visit(binned, x));
  return counts;
}

[[cube::export]] Numbers gather(const cube::Client& client, const Numbers& x,
                                const Integers& indices, int axis) {
  axis_of("gather", shape_of(x), axis);
  return std::visit(
      [&]<class T>(const cube::Tensor<T>& input, const auto& picks) -> Numbers {
        const auto bits = cube::gather(client, bits_of(input), picks, axis);
        return cube::Tensor<T>(bits_as<T>(bits), bits.shape());
      },
      x, indices);
}

[[cube::export]] void scatter(const cube::Client& client, const Numbers& out, const Numbers& x,
                              const Integers& indices, int axis) {
  axis_of("scatter", shape_of(out), axis);
  std::visit(
      [&](const auto& output, const auto& picks) {
        cube::scatter_into(client, bits_of(output),
                           bits_of(of_same_type("scatter", output, x, "'out' and 'x'")), picks,
                           axis);
      },
      out, indices);
}
