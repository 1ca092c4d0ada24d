// Queues the forward pass, and combines its splits.
#include <numeric>

#include "cube/std/reducers.hpp"
#include "few_queries_kernel.hpp"
#include "forward_kernel.hpp"
#include "operands.hpp"

namespace cube::attention::detail {
namespace {

constexpr std::uint32_t combining_units = 128, combined_width = 4;

/// A cube takes a row. Its planes share the splits, and its units the columns.
template <class T>
[[cube::kernel]] void combine_splits(const Slice<Line<float>>& parts, const Statistics& part_sums,
                                     std::uint32_t splits, const Sequences& queries,
                                     const tiles::Target<T>& out, const Statistics& log_sum_exp) {
  overlap_launches();
  admit_next_launch();
  const std::uint32_t row = cube_pos_x() % queries.rows;
  const std::uint32_t head = cube_pos_x() / queries.rows % queries.heads;
  const std::uint32_t matrix = cube_pos_x() / queries.rows / queries.heads;
  if (queries.is_ragged &&
      (int(row) < queries.offsets[0] || int(row) >= queries.offsets[queries.offsets.len() - 1]))
    return;
  const auto log_sum = [&](std::uint32_t split) {
    return part_sums.numbers[std::size_t{split} * cube_count_x() + cube_pos_x()];
  };

  const std::uint32_t lines = out.index().columns() / combined_width;
  const std::uint32_t per_row = std::bit_ceil(out.layout().columns / combined_width);
  library::Team<float> team(combining_units / per_row, per_row);
  const std::uint32_t line = std::min(team.index(), lines - 1);
  float top = -infinity;
  for (std::uint32_t split = unit_pos_plane(); split < splits; split += plane_dim())
    top = std::fmax(top, log_sum(split));
  top = plane_max(top);

  float total = 0;
  auto sums = Line<float>::filled(combined_width, 0);
#pragma unroll 4
  for (std::uint32_t split = team.member(); split < splits; split += combining_units / per_row) {
    const float weight = fast::exp(log_sum(split) - (top == -infinity ? 0 : top));
    total += weight;
    sums = fma(parts[(std::size_t{split} * cube_count_x() + cube_pos_x()) * lines + line], weight,
               sums);
  }
  total = team.all_reduce(total, Sum<float>{});
  for (const std::uint32_t lane : unroll(combined_width))
    sums[lane] = team.all_reduce(sums[lane], Sum<float>{});
  if (team.member() != 0 || team.index() >= lines) return;

  const std::size_t first = out.index().offset({matrix, head, row}) + line * combined_width;
  for (const std::uint32_t lane : unroll(combined_width))
    out.lines().as_scalars()[first + lane] = static_cast<T>(total == 0 ? 0 : sums[lane] / total);
  if (log_sum_exp.exists && line == 0) log_sum_exp.at(matrix, head, row) = top + std::log(total);
}

Pages pages_of(const Options& options, const Problem& problem, std::size_t count) {
  if (!options.page_table) return {};
  const Tensor<int>& table = *options.page_table;
  return {table,
          {table.stride(0), table.stride(1)},
          static_cast<std::uint32_t>(count),
          problem.page_size};
}

}  // namespace

template <class T, class Cached>
void forward(const Client& client, const Tensor<T>& q, const Tensor<Cached>& k,
             const Tensor<Cached>& v, const Tensor<T>& out, const Options& options) {
  const Problem problem(q.shape(), k.shape(), v.shape(), options);
  const Sequences &queries = problem.queries, &keys = problem.keys;
  require_result_shape("a result", out.shape(), q.shape(), v.shape());
  Statistics log_sum_exp;
  if (const auto& given = options.log_sum_exp) {
    require_statistics_shape(given->shape(), q.shape());
    library::require_distinct_elements(given->shape(), given->strides());
    log_sum_exp = Statistics(by_heads(*given, queries));
  }
  if (out.element_count() == 0 || problem.batch == 0) return;
  require_apart(out, {k.device_address(), v.device_address()});

  const Temporaries temporaries(client);
  const auto [blueprint, splits] =
      plan_forward(problem, !std::is_same_v<T, Cached>, options, client.properties());
  const tiles::Engine engine = blueprint.crew.engine;
  const Result<T> result(client, out, queries);
  const auto matrices = static_cast<std::uint32_t>(result.used.shape(0));
  Tensor<float> parts = no_tensor<float>();
  Statistics part_sums;
  if (splits != 1) {
    const std::size_t layers = std::size_t{splits} * matrices;
    parts = client.empty_tensor<float>({layers, queries.heads, queries.rows, problem.value_size});
    part_sums = Statistics(client.empty_tensor<float>({layers, queries.heads, queries.rows}));
  }

  const std::uint32_t own_run = blueprint.packed_heads == 1 ? 0 : 1;
  const std::uint32_t key_run = std::gcd(problem.page_size, blueprint.step);
  const tiles::Tiling results{tiles::group_rows, blueprint.value_columns,
                              blueprint.has_outbox ? 0U : 1U};
  Counter counter;
  const ForwardJob<T> job{
      .q = {engine,
            in_lines(client, q, queries),
            {blueprint.block(), blueprint.key_columns, own_run}},
      .k = {engine, in_lines(client, k, keys), {blueprint.step, blueprint.key_columns, key_run}},
      .v = {engine, in_lines(client, v, keys), {blueprint.step, blueprint.value_columns, key_run}},
      .out = {engine, splits == 1 ? result.used : no_tensor<T>(), results},
      .parts = {engine, parts, results},
      .log_sum_exp = splits == 1 ? log_sum_exp : part_sums,
      .queries = queries,
      .keys = keys,
      .pages = pages_of(options, problem, k.shape(0)),
      .scoring = {survey(client, problem, options.mask, options.checked, &counter), options.score,
                  problem.scale},
      .sinks = options.sinks.value_or(Array<float>()),
      .value_scale = options.value_scale,
      .sharers = library::Divisor(problem.heads_per_key() / blueprint.packed_heads),
      .splits = splits,
      .matrices = matrices,
      .is_split = splits != 1,
      .has_sinks = options.sinks.has_value(),
      .keys_may_overrun = may_overrun(keys, blueprint.step),
      .rows_are_queries = blueprint.packed_heads == 1 && !may_overrun(queries, blueprint.block())};
  const bool are_uneven =
      !options.mask.keeps_all() || queries.is_on_device() || keys.is_on_device();
  const Blocks blocks(client, problem.batch, queries,
                      {blueprint.block_rows(), blueprint.packed_heads, splits, are_uneven, true},
                      counter);
  const CubeCount cubes{blocks.cubes(client.properties())};
  if (blueprint.has_few_queries) {
    library::launch_checked_if<attend_few<T>>(options.checked, client, cubes,
                                              CubeDim{tiles::plane_units}, job, blocks, blueprint);
  } else {
    library::launch_checked_if<attend<T>>(options.checked, client, cubes,
                                          CubeDim{blueprint.crew.units()}, job, blocks, blueprint);
  }
  if (splits != 1) {
    launch_unchecked<combine_splits<T>>(
        client, std::size_t{matrices} * queries.heads * queries.rows, combining_units,
        parts.as_lines(combined_width), part_sums, splits, queries,
        {tiles::Engine::Plain, result.used}, log_sum_exp);
  }
  result.finish(client);
}

#define CUBE_INSTANTIATE(T, Cached)                                                        \
  template void forward<T, Cached>(const Client&, const Tensor<T>&, const Tensor<Cached>&, \
                                   const Tensor<Cached>&, const Tensor<T>&, const Options&);
CUBE_INSTANTIATE(f16, f16)
CUBE_INSTANTIATE(f16, e4m3)
CUBE_INSTANTIATE(f16, e5m2)
CUBE_INSTANTIATE(bf16, bf16)
CUBE_INSTANTIATE(bf16, e4m3)
CUBE_INSTANTIATE(bf16, e5m2)
#undef CUBE_INSTANTIATE

}  // namespace cube::attention::detail
