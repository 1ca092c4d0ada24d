#include "algorithms.hpp"

namespace {

enum class Combining : std::uint8_t { sum, product, min, max };

template <class Real>
struct Combination {
  static Combination named(const char* function, const std::string& name) {
    const std::array names{"sum", "product", "min", "max"};
    const auto* found = std::ranges::find(names, name);
    if (found == names.end())
      refuse(function, "'op' is '" + name + "', and not sum, product, min or max");
    return {static_cast<Combining>(found - names.begin())};
  }

  [[nodiscard]] Real identity() const {
    return std::array<Real, 4>{0, 1, cube::Min<Real>::identity(),
                               cube::Max<Real>::identity()}[static_cast<int>(how)];
  }

  Real operator()(Real a, Real b) const {
    if (how == Combining::min) return cube::Min<Real>::combine(a, b);
    if (how == Combining::max) return cube::Max<Real>::combine(a, b);
    // Unsigned, so that integers wrap around.
    using Wrapping = typename cube::Sum<Real>::Total;
    return static_cast<Real>(how == Combining::sum ? Wrapping(a) + Wrapping(b)
                                                   : Wrapping(a) * Wrapping(b));
  }

  [[cube::comptime]] Combining how;
};

/// Calls `work` with a tensor of the type of the totals, or a view that gives that. Small integers
/// and fp8 take the view, and so need no kernels of their own. `work` must deduce its return type,
/// or clang loses the virtual functions that it first uses.
template <class Work>
auto with_totals(const Numbers& x, const Work& work) {
  return std::visit(
      [&]<class T>(const cube::Tensor<T>& input) {
        if constexpr (sizeof(T) >= 4 || cube::detail::is_half<T>) {
          return work(input, std::type_identity<Total<T>>());
        } else {
          using Wide = std::conditional_t<std::is_integral_v<T>, std::int64_t, float>;
          return work(cube::View<T, cube::CoordsDyn>(input).map(
                          [](T number) { return static_cast<Wide>(number); }),
                      std::type_identity<Wide>());
        }
      },
      x);
}

}  // namespace

[[cube::export]] Numbers scan(const cube::Client& client, const Numbers& x, const std::string& op,
                              int axis, bool exclusive, const std::optional<Integers>& offsets) {
  const cube::Along course = along("scan", x, axis, offsets);
  return with_totals(x, [&]<class Out>(const auto& input, std::type_identity<Out>) {
    const auto combine = Combination<cube::detail::Running<Out>>::named("scan", op);
    const auto result = client.empty_tensor<Out>(shape_of(x));
    exclusive
        ? cube::exclusive_scan_into(client, result, input, combine.identity(), combine, course)
        : cube::inclusive_scan_into(client, result, input, combine, course);
    return Numbers(result);
  });
}

[[cube::export]] std::tuple<Numbers, Numbers, Indices> reduce_by_key(const cube::Client& client,
                                                                     const Numbers& keys,
                                                                     const Numbers& values,
                                                                     const std::string& op) {
  const cube::Dims shape = shape_of(keys);
  if (shape.size() != 1 || shape != shape_of(values))
    refuse("reduce_by_key",
           "'keys' and 'values' must have one axis of one length, and have the shapes " +
               shape.to_string() + " and " + shape_of(values).to_string());
  const Numbers firsts = allocate<Numbers>(client, keys.index(), shape);
  const auto copying = []<class Key>(const cube::Tensor<Key>& to, const cube::Tensor<Key>& from) {
    return cube::ViewMut(to).template map_writes<std::size_t>(
        [all = cube::View(from)](std::size_t i) { return all.read(i); });
  };
  const auto first_indices = std::visit(
      [&]<class Typed>(const Typed& from) {
        return copying(bits_of(std::get<Typed>(firsts)), bits_of(from));
      },
      keys);
  const auto indices = cube::computed_view(shape[0], [](std::size_t i) { return i; });
  const auto count = client.empty_tensor<std::int64_t>({});
  const Numbers totals =
      with_totals(values, [&]<class Out>(const auto& input, std::type_identity<Out>) {
        const auto result = client.empty_tensor<Out>(shape);
        cube::reduce_by_key_into(
            client, first_indices, result, bits_of(count), indices, input,
            Combination<cube::detail::Running<Out>>::named("reduce_by_key", op), equal_keys(keys));
        return Numbers(result);
      });
  return {firsts, totals, count};
}
