// Tensors of random numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/detail/caller.hpp"
#include "cube/std/algorithms/items.hpp"
#include "cube/std/random/generator.hpp"

namespace cube {
namespace detail {

inline constexpr std::uint32_t draws_per_stream = 4;

template <class T, class Distribution>
[[cube::kernel]] void draw_items(const Tiling& tiling, const ItemList<T>& output,
                                 const Distribution& distribution, std::uint64_t seed) {
  overlap_launches();
  const Tile tile(tiling, cube_pos() * tiling.size(), output.len());
  LocalArray<T> drawn(tiling.each);
  for (const std::uint32_t stream : unroll(tiling.each / draws_per_stream)) {
    Random random(seed, tile.index(stream * draws_per_stream) / draws_per_stream);
    Distribution own = distribution;
    if constexpr (requires { own.reset(); }) own.reset();
    for (const std::uint32_t i : unroll(draws_per_stream))
      drawn[stream * draws_per_stream + i] = static_cast<T>(own(random));
  }
  tile.store(output, [&](std::uint32_t k) { return drawn[k]; });
}

}  // namespace detail

/// In row-major order, elements `4 * s` to `4 * s + 3` are the first four that a new copy of
/// `distribution` draws from `Random(seed, s)`. It may be any function of a `Random&`.
template <KernelOutput Output, std::invocable<Random&> Distribution>
void fill_random(const detail::Caller& client, const Output& output,
                 const Distribution& distribution, std::uint64_t seed) {
  using T = detail::ElementOf<Output>;
  static_assert(detail::is_passable<Distribution>());
  const auto items = detail::output_items<T>(output, detail::shape_of(detail::target(output)));
  const std::uint32_t run = std::max<std::uint32_t>(std::bit_floor(detail::line_bytes / sizeof(T)),
                                                    detail::draws_per_stream);
  const detail::Tiling tiling{256, std::max(run, 2 * detail::draws_per_stream), run};
  cube::launch<detail::draw_items<T, Distribution>>(client, tiling.tiles(items.len()), tiling.units,
                                                    tiling, items, distribution, seed);
}

/// The same into a new tensor, of the type that the distribution gives.
template <std::invocable<Random&> Distribution>
auto random_tensor(const detail::Caller& client, const Dims& shape,
                   const Distribution& distribution, std::uint64_t seed) {
  auto output = client.empty_tensor<std::invoke_result_t<Distribution&, Random&>>(shape);
  fill_random(client, output, distribution, seed);
  return output;
}

}  // namespace cube
