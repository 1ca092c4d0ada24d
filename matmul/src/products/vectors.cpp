#include "vectors.hpp"

#include <bit>

#include "cube/gpu/ptx.hpp"

namespace cube::products::detail {
namespace {

/// Each team reads all of `x`, so more rows would cost more than the weights do.
constexpr std::size_t most_rows = 2;
constexpr std::uint32_t planes_of_a_cube = 8;

template <class T>
struct LinedRows {
  explicit LinedRows(const Tensor<T>& matrix)
      : lines(library::whole_lines(matrix, tiles::Matrices<T>::line_width)),
        pitch(matrix.stride(0) / lines.line_width()),
        len(matrix.shape(1) / lines.line_width()) {}

  [[nodiscard]] Slice<Line<T>> row(std::uint32_t i) const {
    library::drop_checks();
    return lines.slice(i * pitch, i * pitch + len);
  }

  Slice<Line<T>> lines;
  std::size_t pitch;
  std::uint32_t len;
};

/// A team of planes takes two rows of weights: one of each of a pair, or else neighbours.
struct Teams {
  [[nodiscard]] constexpr std::uint32_t units() const { return planes * tiles::plane_units; }

  std::uint32_t planes, in_a_cube;
  /// How many lines of a row a unit reads at a time.
  std::uint32_t batch;
  bool has_tail, is_one_batch;
  /// Whether the first batch is read while the launch before still runs.
  bool reads_early;
};

/// Weights pass through once, and should not push the activations out of the caches.
template <class T>
Line<T> read_once(const Line<T>& line) {
  if (!device_properties().has(Feature::InlinePtx)) return line;
  return bit_cast<Line<T>>(
      ptx<std::uint32_t, 4>("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];", &line));
}

/// As the left side of `mma`: four numbers of the first line in the upper half, and of the second
/// in the lower.
template <class T>
Line<T> stacked_parts(const Line<T>& upper, const Line<T>& lower, std::uint32_t first) {
  auto both = Line<T>::filled(8, T{});
  for (const std::uint32_t i : unroll(8U))
    both[i] = (i / 2 % 2 == 0 ? upper : lower)[first + i / 4 * 2 + i % 2];
  return both;
}

/// The unit's part of the product of each row of `x` with each of `two`. On the diagonal of an
/// `mma`, each unit's numbers meet its own, so both sides are taken just as they are read.
template <class T>
Line<float> partial_dots(const LinedRows<T>& x, std::uint32_t rows,
                         const Sequence<Slice<Line<T>>>& two, const Teams& teams) {
  library::drop_checks();
  const auto zeros = Line<T>::filled(x.lines.line_width(), T{});
  Sequence<Line<float>> sums;
  for ([[maybe_unused]] const auto i : unroll(2U)) sums.push(Line<float>::filled(4, 0));
  std::uint32_t passed = 0;
  const auto place = [&](std::uint32_t step) {
    return passed + step * teams.units() + unit_pos() % teams.units();
  };
  const auto exists = [&](std::uint32_t step) { return !teams.has_tail || place(step) < x.len; };
  LocalArray<Line<T>> held(2 * teams.batch);
  const auto read_weights = [&] {
    for (const std::uint32_t i : unroll(2 * teams.batch))
      held[i] = exists(i / 2) ? read_once(two[i % 2][place(i / 2)]) : zeros;
  };
  if (teams.reads_early) read_weights();
  await_previous_launch();
  if (!teams.reads_early) read_weights();
#pragma nounroll
  while (true) {
    for (const std::uint32_t step : unroll(teams.batch)) {
      const auto read = [&](std::uint32_t row) {
        return row < rows && exists(step) ? x.row(row)[place(step)] : zeros;
      };
      const Line<T> upper = read(0), lower = read(1);
      for (const std::uint32_t i : unroll(4U)) {
        sums[i % 2] = mma::execute(stacked_parts(upper, lower, i / 2 * 4),
                                   mma::part(held[2 * step + i % 2], i / 2 * 4, 4), sums[i % 2]);
      }
    }
    passed += teams.batch * teams.units();
    if (teams.is_one_batch || passed >= x.len) break;
    read_weights();
  }
  auto dots = Line<float>::filled(2 * rows, 0);
  for (const std::uint32_t lane : unroll(2 * rows)) {
    const auto at = mma::position_in_sum(lane);
    if (at.row % 8 != at.column) continue;
    for (const std::uint32_t i : unroll(2U)) dots[lane / 2 * 2 + i] = sums[i][lane];
  }
  return dots;
}

/// A cube has whole rows, so no second kernel adds up splits. What is read early goes to registers,
/// since asking only the cache for it is slower than asking for nothing.
template <class T>
[[cube::kernel]] void multiply_vectors(const LinedRows<T>& x, const Sequence<LinedRows<T>>& weights,
                                       const Destination& destination,
                                       [[cube::comptime]] std::uint32_t rows,
                                       [[cube::comptime]] const Teams& teams) {
  // With a third cube the registers would spill, which costs more than that gains.
  launch_bounds(2);
  const bool is_pair = weights.len() == 2;
  const std::uint32_t member = unit_pos() % teams.units();
  const std::uint32_t team = cube_pos_x() * teams.in_a_cube + unit_pos() / teams.units();
  const auto feature = [&](std::uint32_t i) { return is_pair ? team : 2 * team + i; };
  Sequence<Slice<Line<T>>> two;
  for (const std::uint32_t i : unroll(2U))
    two.push(weights[i % weights.len()].row(std::min(feature(i), destination.features - 1)));
  admit_next_launch();

  const Line<float> dots = partial_dots(x, rows, two, teams);
  SharedMemory<float> of_planes(teams.in_a_cube * teams.planes * 2 * rows);
  for (const std::uint32_t i : unroll(2 * rows)) {
    const float dot = plane_sum(dots[i]);
    if (unit_pos_plane() == 0) of_planes[plane_pos() * 2 * rows + i] = dot;
  }
  teams.planes == 1 ? sync_plane() : sync_cube();

  const std::uint32_t row = member / 2, own = member % 2;
  if (row >= rows || (is_pair && own != 0) || feature(own) >= destination.features) return;
  const auto sum = [&](std::uint32_t i) {
    library::drop_checks();
    float total = 0;
    for (const std::uint32_t plane : unroll(teams.planes))
      total += of_planes[((plane_pos() + plane) * rows + row) * 2 + i];
    return total;
  };
  destination.finish(0, row, feature(own), sum(own), is_pair ? sum(1) : 0);
}

Teams teams_for(std::uint32_t lines, std::uint32_t rows, bool reads_early) {
  // The lines of `x` take registers too.
  const std::uint32_t most_lines = 8 / rows;
  const std::uint32_t planes =
      std::min(std::bit_ceil(divide_up(lines, most_lines * tiles::plane_units)), planes_of_a_cube);
  const std::uint32_t units = planes * tiles::plane_units;
  const std::uint32_t batches = divide_up(lines, units * most_lines);
  const std::uint32_t batch = divide_up(lines, units * batches);
  return {planes,     planes_of_a_cube / planes, batch, lines % (batch * units) != 0, batches == 1,
          reads_early};
}

}  // namespace

template <class T>
bool suits_vectors(const Problem& problem, const std::vector<Operand<T>>& weights,
                   const Options& options) {
  const auto is_in_lines = [](const Operand<T>& part) {
    return !part.packed && tiles::Matrices<T>::suits(part.values);
  };
  return problem.rows <= most_rows && !options.batch_invariant && !options.few_kernels &&
         problem.depth >= std::size_t{tiles::plane_units} * tiles::Matrices<T>::line_width &&
         std::ranges::all_of(weights, is_in_lines);
}

template <class T>
void run_as_vectors(const Client& client, const Problem& problem, const Tensor<T>& x,
                    const std::vector<Operand<T>>& weights, const Request& request) {
  const LinedRows<T> activations(in_lines(client, x));
  Sequence<LinedRows<T>> parts;
  for (const Operand<T>& part : weights) parts.push(LinedRows<T>(part.values));
  const Teams teams = teams_for(activations.len, problem.rows, request.options.constant_weights);
  library::launch_checked_if<multiply_vectors<T>>(
      request.options.checked, client,
      CubeCount{divide_up(problem.features * weights.size(), 2 * teams.in_a_cube)},
      CubeDim{teams.in_a_cube * teams.units()}, activations, parts,
      Destination(request.results, request.epilogue, problem, nullptr, false), problem.rows, teams);
}

#define CUBE_INSTANTIATE(T)                                                                       \
  template bool suits_vectors<T>(const Problem&, const std::vector<Operand<T>>&, const Options&); \
  template void run_as_vectors<T>(const Client&, const Problem&, const Tensor<T>&,                \
                                  const std::vector<Operand<T>>&, const Request&);
CUBE_INSTANTIATE(f16)
CUBE_INSTANTIATE(bf16)
#undef CUBE_INSTANTIATE

}  // namespace cube::products::detail
