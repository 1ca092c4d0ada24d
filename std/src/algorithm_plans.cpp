#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "cube/client/error.hpp"
#include "cube/std/algorithms/counts.hpp"
#include "cube/std/algorithms/plans.hpp"

namespace cube::detail {
namespace {

/// How many items of this size fill so many bytes of a unit's registers.
std::uint32_t items_in(std::size_t bytes, std::size_t item_bytes) {
  // An item may come with a value, an index or a flag.
  constexpr std::size_t most = 256;
  if (item_bytes > 2 * most) {
    throw Error(
        fmt::format("an algorithm takes items of up to {} bytes; for larger ones, work on their "
                    "indices, and gather",
                    most));
  }
  return std::max<std::size_t>(bytes / std::max<std::size_t>(item_bytes, 4), 1);
}

/// Units that hold an odd number of neighbours each do not meet in a bank of shared memory.
std::uint32_t odd(std::uint32_t number) { return (number - 1) | 1; }

std::uint32_t run_of(std::size_t item_bytes, std::uint32_t each, const DeviceProperties& device) {
  // On the host, neighbouring units make a vector.
  if (device.is_host() || !std::has_single_bit(item_bytes)) return 1;
  return std::clamp<std::size_t>(line_bytes / item_bytes, 1, each);
}

/// Whether large tiles would leave multiprocessors idle, so that the time is that of one cube.
bool is_short(std::size_t len, const DeviceProperties& device) {
  return !device.is_host() && len <= device.multiprocessors * std::size_t{16'384};
}

Dims index_shape(const Dims& indices, const Dims& shape, int axis) {
  if (indices.size() == shape.size()) return indices;
  if (indices.size() == 1)
    return with_extent(std::vector<std::size_t>(shape.size(), 1), axis, indices[0]);
  throw Error(fmt::format(
      "indices into the shape {} must have one axis or as many as that, and these have shape {}",
      shape.to_string(), indices.to_string()));
}

}  // namespace

Axis::Axis(const Dims& shape, int axis) {
  if (shape.size() == 0 && axis == -1) return;
  const std::size_t chosen = axis_index(shape, axis);
  for (std::size_t i = 0; i < shape.size(); ++i)
    (i < chosen ? outer : (i == chosen ? len : inner)) *= shape[i];
}

Axes with_last(const Axes& axes, int axis) {
  if (axis == -1) return axes;
  const Dims in_order = row_major_order(axes.shape.size());
  std::vector order(in_order.begin(), in_order.end());
  const auto moved = order.begin() + static_cast<std::ptrdiff_t>(axis_index(axes.shape, axis));
  std::rotate(moved, moved + 1, order.end());
  return permuted(axes, order);
}

Tiling scan_tiling(std::size_t len, std::size_t item_bytes, std::size_t total_bytes,
                   const DeviceProperties& device) {
  if (device.is_host()) return {32, items_in(1024, std::max(item_bytes, total_bytes))};
  const std::size_t bytes = is_short(len, device) ? 64 : 128;
  const std::uint32_t each = std::bit_floor(items_in(bytes, std::max(item_bytes, total_bytes)));
  return {is_short(len, device) || total_bytes > 8 ? 256U : 512U, each,
          run_of(item_bytes, each, device)};
}

Tiling select_tiling(std::size_t len, std::size_t item_bytes, const DeviceProperties& device) {
  if (device.is_host()) return {32, items_in(512, item_bytes)};
  if (is_short(len, device) && item_bytes <= 64) return {512, items_in(64, item_bytes)};
  return {item_bytes <= 128 ? 256U : 128U, items_in(128, item_bytes)};
}

HistogramPlan::HistogramPlan(std::size_t len, std::size_t item_bytes, std::size_t all_bins,
                             const DeviceProperties& device)
    : bins(all_bins) {
  const bool has_little = is_short(len, device);
  const std::uint32_t each = std::bit_floor(items_in(has_little ? 32 : 64, item_bytes));
  tiling = {device.is_host() ? device.plane_units : (has_little ? 512 : 1024), each,
            run_of(item_bytes, each, device)};
  const std::size_t fitting = std::bit_floor(device.max_shared_bytes / sizeof(std::uint32_t));
  if (bins <= fitting) {
    room = std::bit_ceil(bins);
    copies = has_little || device.is_host()
                 ? 1
                 : std::min<std::size_t>(fitting / room, device.plane_units);
  }
  const std::size_t resident = std::size_t{room} * copies <= fitting / 2 ? 2 : 1;
  // A cube's own counts have 32 bits.
  cubes = std::min(tiling.tiles(len), std::max(device.multiprocessors * resident,
                                               divide_up(len, std::size_t{1} << 28)));
}

RadixPlan::RadixPlan(std::size_t all, std::size_t key_bytes, std::size_t value_bytes,
                     const DeviceProperties& device, std::size_t most_in_portion)
    : len(all), portions(divide_up(all, most_in_portion)), count_words(Counts::words_for(all)) {
  // The larger a tile, the longer its runs of a digit, and the fewer lines of the cache it half
  // fills.
  const auto largest = [&](std::uint32_t units, std::uint32_t resident, std::uint32_t most_each) {
    constexpr std::size_t for_the_rest = 4096;
    const std::size_t counters = units / device.plane_units * digits * sizeof(std::uint32_t);
    const std::size_t room = device.max_shared_bytes / resident - counters - for_the_rest;
    const auto each = std::min(items_in(room / units, key_bytes + value_bytes), most_each);
    return Tiling{units, odd(each), 1, resident};
  };
  if (device.is_host() || key_bytes + value_bytes > 32) {
    tiling = largest(digits, 1, 63);
  } else if (is_short(len, device)) {
    tiling = largest(1024, 1, 9);
  } else {
    tiling = key_bytes <= 4 && value_bytes == 0 ? largest(512, 2, 31) : largest(512, 1, 49);
  }
  tiles = divide_up(tiling.tiles(len), portions);
}

MergePlan::MergePlan(std::size_t all, std::size_t row, std::size_t entry_bytes,
                     const DeviceProperties& device)
    : len(all), searchers(is_short(all, device) ? device.plane_units : 1) {
  // Small tiles are sorted sooner, and large ones save passes.
  const bool is_small = is_short(row, device) || entry_bytes > 64;
  tiling = {is_small ? (entry_bytes > 256 ? 128U : 256U) : 512U,
            odd(items_in(is_small ? 68 : 132, entry_bytes))};
  if (device.is_host()) tiling = {256, odd(items_in(68, entry_bytes))};
  batch = row > tiling.size() ? row : std::min(tiling.size() / row * row, len);
  batch_tiles = tiling.tiles(batch);
}

std::uint32_t MergePlan::merges() const { return std::bit_width(batch_tiles - 1); }

bool sorts_for_top_k(std::size_t rows, std::size_t len, std::size_t k, std::size_t item_bytes) {
  // A sort takes many short rows in one cube.
  return k > 512 || item_bytes > 64 || (len <= 256 && rows > 4096);
}

Tiling top_k_tiling(std::size_t len, std::size_t k, std::size_t item_bytes) {
  const std::uint32_t units = std::max<std::size_t>(std::bit_ceil(2 * k), 256);
  const std::uint32_t most = std::bit_floor(items_in(units <= 512 ? 128 : 64, item_bytes));
  return {units, len <= 4 * units ? std::min(most, 4U) : most};
}

void require_indexable(std::size_t len, std::uint64_t greatest_index) {
  if (len == 0 || len - 1 <= greatest_index) return;
  throw Error(fmt::format("the output must hold numbers up to {}, and its type ends at {}", len - 1,
                          greatest_index));
}

void require_same_shape(const char* first, const Dims& a, const char* second, const Dims& b) {
  if (a == b) return;
  throw Error(fmt::format("the {} have shape {}, and the {} have shape {}", first, a.to_string(),
                          second, b.to_string()));
}

void require_one_axis(const char* what, const Dims& shape) {
  if (shape.size() == 1) return;
  throw Error(fmt::format("{} must have one axis, and not the shape {}", what, shape.to_string()));
}

void require_apart(bool is_same_memory, const char* algorithm) {
  if (is_same_memory)
    throw Error(fmt::format("{} cannot write its results over its input", algorithm));
}

Dims picked_shape(const Dims& indices, const Dims& shape, int axis) {
  const std::size_t along = axis_index(shape, axis);
  const Dims own = index_shape(indices, shape, axis);
  const Dims picked = with_extent(shape, axis, own[along]);
  require_broadcast(own, picked);
  return picked;
}

}  // namespace cube::detail
