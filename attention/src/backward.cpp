// Queues the backward pass, with what comes before and after its kernels.
#include "backward_kernel.hpp"
#include "cube/std/reducers.hpp"
#include "operands.hpp"

namespace cube::attention::detail {
namespace {

constexpr std::uint32_t preparing_units = 256;

/// Takes the dot product of each result with its gradient, less that of its log-sum-exp, and clears
/// the query's sums.
template <class T>
[[cube::kernel]] void prepare(const tiles::Source<T>& out, const tiles::Source<T>& gradient,
                              const Sequences& queries, const Statistics& of_log_sum_exp,
                              Array<float>& overlaps, Array<Line<float>>& query_sums,
                              std::uint32_t sum_lines, [[cube::comptime]] std::uint32_t members) {
  overlap_launches();
  library::Team<float> team(members, 1);
  const std::size_t index = std::size_t{cube_pos_x()} * (preparing_units / members) + team.index();
  const auto outer = static_cast<std::uint32_t>(index / queries.rows);
  const BoxPosition place{outer / queries.heads, outer % queries.heads,
                          index - std::size_t{outer} * queries.rows};
  const std::uint32_t width = out.view().vector_size();
  float dot = 0;
  if (index < overlaps.len()) {
    const std::size_t left = out.index().offset(place) / width,
                      right = gradient.index().offset(place) / width;
    for (std::uint32_t line = team.member(); line * width < out.index().columns();
         line += members) {
      const auto products = Line<float>(out.view().read(left + line)) *
                            Line<float>(gradient.view().read(right + line));
      for (const std::uint32_t lane : unroll(width)) dot += products[lane];
    }
    for (std::uint32_t line = team.member(); line < sum_lines; line += members)
      query_sums[index * sum_lines + line] = 0.0F;
  }
  dot = team.all_reduce(dot, Sum<float>{});
  if (index >= overlaps.len() || team.member() != 0) return;
  const std::int32_t* at = place.data();
  overlaps[index] = of_log_sum_exp.exists ? dot - of_log_sum_exp.read(at[0], at[1], at[2]) : dot;
}

/// A cube takes a head. A sink has a weight like any key's, and a value of zero.
[[cube::kernel]] void differentiate_sinks(const Slice<float>& sinks, const Statistics& log_sum_exp,
                                          const Statistics& overlaps, std::uint32_t batch,
                                          const Sequences& queries, Array<float>& gradients) {
  const std::uint32_t head = cube_pos_x();
  float sum = 0;
  for (std::uint32_t i = 0; i < batch && sinks[head] != -infinity; ++i) {
    const Span span = queries.of(i);
    for (std::uint32_t row = span.first + unit_pos(); row < span.first + span.len;
         row += cube_dim()) {
      sum -= std::exp(sinks[head] - log_sum_exp.read(span.matrix, head, row)) *
             overlaps.read(span.matrix, head, row);
    }
  }
  sum = library::Team<float>(cube_dim(), 1).all_reduce(sum, Sum<float>{});
  if (unit_pos() == 0) gradients[head] = sum;
}

void require_differentiable(const Options& options,
                            const std::optional<Array<float>>& sink_gradients) {
  if (!options.log_sum_exp)
    throw ArgumentError("attention's backward pass needs the log_sum_exp of the forward pass");
  if (options.page_table || options.key_scale != 1 || options.value_scale != 1)
    throw ArgumentError(
        "attention's backward pass takes no pages, and no scale for keys or values");
  if (!options.score.has_derivative())
    throw ArgumentError(
        "attention's backward pass needs the score's derivative: Score(function, derivative)");
  if (sink_gradients && (!options.sinks || options.sinks->len() != sink_gradients->len()))
    throw ArgumentError("the gradient of the sinks must have one number for each sink");
}

}  // namespace

template <class T>
void backward(const Client& client, const Tensor<T>& q, const Tensor<T>& k, const Tensor<T>& v,
              const Tensor<T>& out, const Tensor<T>& out_gradient, const Gradients<T>& gradients,
              const Options& options) {
  require_differentiable(options, gradients.sinks);
  const Problem problem(q.shape(), k.shape(), v.shape(), options);
  const Sequences &queries = problem.queries, &keys = problem.keys;
  require_result_shape("a result", out.shape(), q.shape(), v.shape());
  require_result_shape("a gradient for the result", out_gradient.shape(), q.shape(), v.shape());
  require_statistics_shape(options.log_sum_exp->shape(), q.shape());
  Statistics of_log_sum_exp;
  if (const auto& given = options.log_sum_exp_gradient) {
    require_statistics_shape(given->shape(), q.shape());
    of_log_sum_exp = Statistics(by_heads(*given, queries));
  }
  require_shape("a gradient for q", gradients.q.shape(), q.shape());
  require_shape("a gradient for k", gradients.k.shape(), k.shape());
  require_shape("a gradient for v", gradients.v.shape(), v.shape());
  for (const Tensor<T>& gradient : {gradients.q, gradients.k, gradients.v})
    require_apart(gradient, {q.device_address(), k.device_address(), v.device_address(),
                             out_gradient.device_address()});
  require_apart(gradients.q, {gradients.k.device_address(), gradients.v.device_address()});
  require_apart(gradients.k, {gradients.v.device_address()});

  const Temporaries temporaries(client);
  const std::vector<Pass> passes = plan_backward(problem, options, client.properties());
  const Scoring scoring(survey(client, problem, options.mask, options.checked), options.score,
                        problem.scale);
  const tiles::Engine engine = passes.front().crew.engine;
  const bool adds_queries = passes.size() == 1;
  const Tensor<T> of_queries[] = {in_lines(client, q, queries),
                                  in_lines(client, out_gradient, queries)};
  const Tensor<T> of_keys[] = {in_lines(client, k, keys), in_lines(client, v, keys)};
  const Result<T> for_q(client, gradients.q, queries), for_k(client, gradients.k, keys),
      for_v(client, gradients.v, keys);

  const Dims& shape = for_q.used.shape();
  const auto overlaps = client.empty_tensor<float>({shape[0], shape[1], shape[2]});
  const auto query_sums = adds_queries ? client.empty_tensor<float>(shape) : no_tensor<float>();
  const std::uint32_t members =
      engine == tiles::Engine::Plain ? tiles::plane_units : std::bit_ceil(problem.value_size / 8);
  launch_unchecked<prepare<T>>(
      client, divide_up(overlaps.len(), preparing_units / members), preparing_units,
      {engine == tiles::Engine::Plain ? engine : tiles::Engine::Mma,
       in_lines(client, out, queries)},
      {engine == tiles::Engine::Plain ? engine : tiles::Engine::Mma, of_queries[1]}, queries,
      of_log_sum_exp, overlaps, query_sums.as_lines(4), adds_queries ? problem.key_size / 4 : 0,
      members);

  const Statistics log_sum_exp(by_heads(*options.log_sum_exp, queries));
  for (const Pass& pass : passes) {
    const auto side = [&](bool is_keys, std::uint32_t rows) {
      const auto& [first, second] = is_keys ? of_keys : of_queries;
      return Side<T>{{engine, first, {rows, pass.key_columns}},
                     {engine, second, {rows, pass.value_columns}},
                     is_keys ? keys : queries,
                     may_overrun(is_keys ? keys : queries, rows)};
    };
    const Tensor<T> first = !pass.keeps_keys ? for_q.used
                            : pass.for_keys  ? for_k.used
                                             : no_tensor<T>();
    const std::uint32_t run = pass.has_outbox ? 0 : 1;
    const BackwardJob<T> job{.own = side(pass.keeps_keys, pass.block()),
                             .other = side(!pass.keeps_keys, pass.step),
                             .first = {engine, first, {.columns = pass.key_columns, .run = run}},
                             .second = {engine,
                                        pass.for_values ? for_v.used : no_tensor<T>(),
                                        {.columns = pass.value_columns, .run = run}},
                             .query_sums = {engine, query_sums, {.columns = pass.key_columns}},
                             .log_sum_exp = log_sum_exp,
                             .overlaps = Statistics(overlaps),
                             .scoring = scoring,
                             .heads_per_key = library::Divisor(problem.heads_per_key())};
    const bool are_uneven =
        !options.mask.keeps_all() || queries.is_on_device() || keys.is_on_device();
    const Blocks blocks(
        client, problem.batch, job.own.sequences,
        {.rows = pass.block(), .are_uneven = are_uneven, .last_is_longest = !pass.keeps_keys});
    library::launch_checked_if<differentiate<T>>(options.checked, client,
                                                 CubeCount{blocks.cubes(client.properties())},
                                                 CubeDim{pass.crew.units()}, job, blocks, pass);
  }

  if (adds_queries)
    map_into(
        client, for_q.used, [scale = problem.scale](float sum) { return sum * scale; }, query_sums);
  for (const Result<T>* result : {&for_q, &for_k, &for_v}) result->finish(client);
  if (gradients.sinks && options.sinks) {
    launch_unchecked<differentiate_sinks>(client, queries.heads, preparing_units, *options.sinks,
                                          log_sum_exp, Statistics(overlaps), problem.batch, queries,
                                          *gradients.sinks);
  }
}

#define CUBE_INSTANTIATE(T)                                                                      \
  template void backward<T>(const Client&, const Tensor<T>&, const Tensor<T>&, const Tensor<T>&, \
                            const Tensor<T>&, const Tensor<T>&, const Gradients<T>&,             \
                            const Options&);
CUBE_INSTANTIATE(f16)
CUBE_INSTANTIATE(bf16)
#undef CUBE_INSTANTIATE

}  // namespace cube::attention::detail
