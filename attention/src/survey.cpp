// Finds which blocks a mask keeps, by asking it about every position.
#include <fmt/format.h>

#include <bit>

#include "cube/tiles.hpp"
#include "scoring.hpp"

namespace cube::attention {
namespace detail {
namespace {

constexpr std::uint32_t least_side = 64;
/// Cells grow with the keys, so that the table is linear in the length.
constexpr std::uint32_t max_columns = 2048;
constexpr std::uint32_t surveying_planes = 4;

/// What each square cell of positions has.
struct Table {
  static constexpr std::uint32_t kept = 1, dropped = 2;

  [[nodiscard]] std::uint8_t& at(std::uint32_t head, std::uint32_t row,
                                 std::uint32_t column) const {
    library::require_index(head, heads);
    library::require_index(row, rows);
    library::require_index(column, columns);
    return cells[(std::size_t{head} * rows + row) * columns + column];
  }

  [[nodiscard]] std::uint32_t first_row(std::uint32_t batch) const {
    if (is_ragged) return ragged.first_of(batch);
    return is_by_batch ? batch * rows_per_batch : 0;
  }

  Coverage operator()(const Block& block) const {
    const std::uint32_t side = ragged.block_rows;
    const std::uint32_t top = first_row(block.first.batch);
    std::uint32_t found = 0;
    for (int head = is_by_head ? block.first.head : 0; head <= (is_by_head ? block.last.head : 0);
         ++head) {
      for (std::uint32_t row = block.first.query / side; row <= block.last.query / side; ++row) {
        for (std::uint32_t column = block.first.key / side; column <= block.last.key / side;
             ++column)
          found |= at(head, top + row, column);
      }
    }
    return found == kept ? Coverage::All : found == dropped ? Coverage::None : Coverage::Some;
  }

  SliceMut<std::uint8_t> cells;
  std::uint32_t heads, rows, columns, rows_per_batch;
  /// Its blocks are the rows of cells.
  tiles::RaggedBlocks ragged;
  [[cube::comptime]] bool is_ragged, is_by_batch, is_by_head;
};

/// A unit takes a patch of positions, which share what the mask reads for a query or for a key.
constexpr int patch_queries = 8, patch_keys = 8;

std::uint32_t look_at_patch(const Mask& mask, const Position& last, int top, int left,
                            bool may_overrun) {
  // Positions that surely follow one another share their checks too.
  const auto within = [&](int index, int most) {
    return may_overrun ? std::min(index, most) : index;
  };
  int count = 0;
  for (const int row : unroll(patch_queries)) {
    for (const int column : unroll(patch_keys)) {
      count += mask({last.batch, last.head, within(top + row, last.query),
                     within(left + column, last.key), last.past});
    }
  }
  return (plane_any(count != 0) ? Table::kept : 0) |
         (plane_any(count != patch_queries * patch_keys) ? Table::dropped : 0);
}

/// A plane stops once it has seen both answers.
std::uint32_t look_at(const Mask& mask, const Block& cell, bool may_overrun) {
  if (const Coverage known = mask.covers(cell); known != Coverage::Some)
    return known == Coverage::All ? Table::kept : Table::dropped;
  constexpr int across = least_side / patch_keys, down = tiles::plane_units / across;
  const auto unit = static_cast<int>(unit_pos_plane());
  std::uint32_t found = 0;
  for (int left = cell.first.key; left <= cell.last.key; left += least_side) {
#pragma nounroll
    for (int top = cell.first.query;
         top <= cell.last.query && found != (Table::kept | Table::dropped);
         top += down * patch_queries) {
      found |= look_at_patch(mask, cell.last, top + unit / across * patch_queries,
                             left + unit % across * patch_keys, may_overrun);
    }
  }
  return found;
}

/// Cubes go down the rows of cells along x, and share each row along y. A plane takes a cell.
[[cube::kernel]] void survey_cells(const Table& table, const Mask& mask, const Sequences& queries,
                                   const Sequences& keys, [[cube::comptime]] bool may_overrun,
                                   Array<std::uint32_t>& counter) {
  overlap_launches();
  if (absolute_pos() < counter.len()) counter[absolute_pos()] = 0;
  const std::uint32_t side = table.ragged.block_rows;
  const std::uint32_t head = cube_pos_x() / table.rows, row = cube_pos_x() % table.rows;
  const auto [batch, index] =
      table.is_ragged
          ? table.ragged.at(row)
          : tiles::RaggedBlocks::Block{row / table.rows_per_batch, row % table.rows_per_batch};
  const std::uint32_t query_len = queries.of(batch).len, key_len = keys.of(batch).len;
  if (index >= divide_up(query_len, side)) return;
  const auto position = [&](std::uint32_t query, std::uint32_t key) {
    return Position{int(batch), int(head), int(std::min(query, query_len - 1)),
                    int(std::min(key, key_len - 1)), int(key_len - query_len)};
  };
  for (std::uint32_t column = cube_pos_y() * surveying_planes + plane_pos();
       column < divide_up(key_len, side); column += cube_count_y() * surveying_planes) {
    const std::uint32_t found =
        look_at(mask,
                {position(index * side, column * side),
                 position(index * side + side - 1, column * side + side - 1)},
                may_overrun);
    if (unit_pos_plane() == 0) table.at(head, row, column) = static_cast<std::uint8_t>(found);
  }
}

}  // namespace

Extents Extents::with(const Extents& other) const {
  const auto agreed = [](const char* name, std::uint32_t own, std::uint32_t others) {
    if (own == others || own == 0 || others == 0) return std::max(own, others);
    throw ArgumentError(
        fmt::format("a mask that was surveyed for {} {} cannot serve {}", own, name, others));
  };
  return {agreed("sequences", batch, other.batch), agreed("heads", heads, other.heads),
          agreed("queries", queries, other.queries), agreed("keys", keys, other.keys)};
}

struct Surveyor {
  template <class AnyMask>
  static auto& extents_of(AnyMask& mask) {
    return mask.extents_;
  }
};

Mask survey(const Client& client, const Problem& problem, const Mask& mask, bool checked,
            Counter* counter) {
  const Sequences &queries = problem.queries, &keys = problem.keys;
  const Extents extents =
      Surveyor::extents_of(mask).with({problem.batch, queries.heads, queries.rows, keys.rows});
  if (mask.knows_blocks() || problem.batch == 0 || queries.heads == 0 || queries.rows == 0 ||
      keys.rows == 0)
    return mask;
  const std::uint32_t side = std::max(least_side, std::bit_ceil(divide_up(keys.rows, max_columns)));
  Table table{.columns = divide_up(keys.rows, side),
              .rows_per_batch = divide_up(queries.rows, side),
              .ragged = {queries.offsets, side},
              .is_ragged = queries.is_ragged,
              .is_by_batch = mask.reach() != Reach::Nothing || keys.is_on_device(),
              .is_by_head = mask.reach() == Reach::Head};
  table.heads = table.is_by_head ? queries.heads : 1;
  table.rows = table.is_ragged ? table.ragged.len(queries.rows)
                               : table.rows_per_batch * (table.is_by_batch ? problem.batch : 1);
  const std::size_t all_rows = std::size_t{table.heads} * table.rows;
  table.cells = client.empty<std::uint8_t>(all_rows * table.columns).as_slice_mut();
  const std::size_t sharers = std::min<std::size_t>(
      divide_up(table.columns, surveying_planes),
      divide_up(std::size_t{32} * client.properties().multiprocessors, all_rows));
  library::launch_checked_if<survey_cells>(
      checked, client, CubeCount{all_rows, sharers}, CubeDim{surveying_planes * tiles::plane_units},
      table, mask, queries, keys, may_overrun(queries, least_side) || may_overrun(keys, least_side),
      counter != nullptr ? counter->emplace(client.empty<std::uint32_t>(1))
                         : Array<std::uint32_t>());
  Mask known([mask](const Position& at) { return mask(at); }, table);
  Surveyor::extents_of(known) = Surveyor::extents_of(mask).with(
      {table.is_by_batch || table.is_ragged ? extents.batch : 0,
       table.is_by_head ? extents.heads : 0, extents.queries, extents.keys});
  return known.with_reach(mask.reach());
}

}  // namespace detail

Mask surveyed(const library::Caller& client, const Dims& q_shape, const Dims& k_shape,
              const Options& options) {
  return detail::survey(client, {q_shape, k_shape, k_shape, options}, options.mask,
                        options.checked);
}

}  // namespace cube::attention
