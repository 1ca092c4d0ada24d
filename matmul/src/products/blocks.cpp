#include "blocks.hpp"

namespace cube::products::detail {
namespace {

/// Blocks of groups differ in length, and fall out of step. So a band's rows must stay in the
/// cache.
constexpr std::uint32_t tallest_band = 6;

/// One plane cuts each group into blocks that are as even as the grain allows, and those into
/// bands.
[[cube::kernel]] void cut_groups(const Slice<int>& offsets, std::uint32_t rows, Array<Entry>& table,
                                 [[cube::comptime]] std::uint32_t block_rows,
                                 [[cube::comptime]] std::uint32_t grain) {
  overlap_launches();
  const auto groups = static_cast<std::uint32_t>(offsets.len() - 1);
  const auto room = static_cast<std::uint32_t>(table.len() - 1);
  std::uint32_t total = 0;
  bool are_in_order = true;
  for (std::uint32_t passed = 0; passed < groups; passed += tiles::plane_units) {
    const std::uint32_t group = passed + unit_pos();
    const int first = offsets[std::min(group, groups)], end = offsets[std::min(group + 1, groups)];
    const bool fits = 0 <= first && first <= end && end <= static_cast<int>(rows);
    library::require_that(fits || group >= groups,
                          "offsets of {} and then {} do not lie in order within the rows", first,
                          end);
    are_in_order &= plane_all(fits);
    const std::uint32_t len = are_in_order ? end - first : 0;
    const std::uint32_t blocks = divide_up(len, block_rows), grains = divide_up(len, grain);
    const std::uint32_t before = total + plane_exclusive_sum(blocks);
    const std::uint32_t band = divide_up(blocks, std::max(divide_up(blocks, tallest_band), 1U));
    for (std::uint32_t i = 0, done = 0; i < blocks && before + i < room; ++i) {
      const std::uint32_t own =
          std::min(divide_up(grains - done / grain, blocks - i) * grain, len - done);
      const std::uint32_t above = i % band, height = std::min(band, blocks - (i - above));
      table[1 + before + i] = {
          {group, first + done, own}, std::uint16_t(above), std::uint16_t(height)};
      done += own;
    }
    total += plane_sum(blocks);
  }
  if (unit_pos() == 0) table[0] = {{0, 0, total}, 0, 0};
}

}  // namespace

Blocks::Blocks(const Client& client, const Problem& problem, const Choice& choice,
               const Options& options)
    : rows_(problem.rows),
      steps_(divide_up(problem.depth, choice.blueprint.depth)),
      steps_per_split_(divide_up(steps_, choice.splits)),
      splits_(divide_up(steps_, steps_per_split_)),
      block_rows_(choice.blueprint.rows),
      block_features_(choice.blueprint.features()),
      band_(block_rows_ > 128 ? 8 : 16),
      has_table_(problem.has_offsets) {
  const std::uint32_t cluster = choice.blueprint.cluster;
  const std::size_t down = divide_up(problem.rows, block_rows_) +
                           (has_table_ ? std::min(problem.matrices, problem.rows) - 1 : 0);
  const std::size_t across = divide_up(problem.features, block_features_ * cluster);
  const std::size_t layers = splits_ * (has_table_ ? 1 : problem.matrices);
  const std::size_t len = library::element_count({layers, down, across});
  require(len <= max_extent, "a product has up to {} blocks, and this has {}", max_extent, len);
  down_ = down;
  across_ = across;
  layers_ = layers;
  has_layers_ = layers != 1;
  cubes_ = cluster * std::min<std::size_t>(len, client.properties().multiprocessors *
                                                    choice.blueprint.resident / cluster);
  if (!options.offsets) return;
  const auto table = client.empty<Entry>(1 + down);
  library::launch_checked_if<cut_groups>(options.checked, client, CubeCount{1},
                                         CubeDim{tiles::plane_units}, *options.offsets, rows_,
                                         table, block_rows_, choice.blueprint.grain());
  table_ = table;
}

}  // namespace cube::products::detail
