#include "cube/std/tiles/relay.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace cube::tiles {
namespace {

/// An owner collects its parcels one after another, while no cube multiplies.
constexpr std::uint32_t most_helps = 3;

std::uint64_t new_token() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace

Shares::Shares(std::uint32_t blocks, std::uint32_t steps, std::uint32_t takers, double parcel_steps)
    : takers(takers), steps(steps) {
  library::require_that(takers != 0, "blocks cannot be shared among no cubes");
  shared = blocks % takers;
  whole = blocks - shared;
  if (shared == 0) return;
  double least = steps;
  for (std::uint32_t count = 1; count <= std::clamp(takers / shared - 1, 1U, most_helps); ++count) {
    const std::uint32_t busy = std::min(takers - shared, shared * count);
    const std::uint32_t legs = library::divide_up(shared * count, busy);
    // The most with which a helper is done before the owner.
    const double each = std::floor((steps - legs * parcel_steps) / (count + legs));
    const double time = steps - count * (each - parcel_steps);
    if (each * count >= steps || time >= least) continue;
    least = time;
    helpers = busy;
    helps = count;
    helper_steps = static_cast<std::uint32_t>(each);
  }
}

Relay::Relay(const Client& client, const Shares& shares, std::uint32_t units, std::uint32_t floats,
             std::uint32_t cluster_cubes)
    : shares_(shares), units_(units), lines_(floats / width) {
  library::require_that(
      units != 0 && units % plane_units == 0 && floats % width == 0,
      "a parcel has a multiple of 4 floats from whole planes, not {} from {} units", floats, units);
  static const std::uint64_t token = new_token();
  token_ = token;
  const std::size_t all_units = std::size_t{shares.parcels()} * cluster_cubes * units;
  parcels_ = client.empty<float>(all_units * floats).as_lines(width).as_slice_mut_unsafe();
  flags_ = client.empty<std::uint64_t>(all_units / plane_units).as_slice_mut_unsafe();
}

}  // namespace cube::tiles
