// Tensors of random numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/detail/caller.hpp"
#include "cube/std/algorithms/items.hpp"
#include "cube/std/random/distributions.hpp"

namespace cube {
namespace detail {

inline constexpr std::uint32_t draws_per_stream = 4;

/// Whether the generator is most of the work. It runs faster on more streams side by side, which
/// would make other distributions slow to compile.
template <class Distribution>
inline constexpr bool is_light = false;
template <class T>
inline constexpr bool is_light<Uniform<T>> = true;

template <class T, class Distribution>
[[cube::kernel]] void draw_items(const Tiling& tiling, const ItemList<T>& output,
                                 const Distribution& distribution, std::uint64_t seed) {
  overlap_launches();
#pragma nounroll
  for (std::size_t first = cube_pos() * tiling.size(); first < output.len();
       first += cube_count() * tiling.size()) {
    const Tile tile(tiling, first, output.len());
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
  const DeviceProperties& device = client.properties();
  const std::uint32_t streams = detail::is_light<Distribution> && !device.is_host() ? 8 : 2;
  const detail::Tiling tiling{256, std::max(run, streams * detail::draws_per_stream), run};
  // Units that take several tiles work out the keys of the rounds only once.
  const std::size_t cubes =
      std::min(tiling.tiles(items.len()), std::size_t{64} * device.multiprocessors);
  cube::launch<detail::draw_items<T, Distribution>>(client, cubes, tiling.units, tiling, items,
                                                    distribution, seed);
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
