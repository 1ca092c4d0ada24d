#include "run.hpp"

#include "kernel.hpp"

namespace cube::products::detail {
namespace {

template <class T>
Gathered<T> gathered_of(const Gather& gather, const Tensor<T>& memory, const Problem& problem,
                        const Blueprint& blueprint) {
  const auto lines = library::whole_lines(memory, tiles::Source<T>::line_width);
  require(lines.len() <= UINT32_MAX, "activations that are gathered may span up to 64 GiB");
  return {gather, lines, static_cast<std::uint32_t>(problem.depth), blueprint.crew};
}

template <class T>
WeightSource<T> source_of(const Client& client, const Operand<T>& weights,
                          const std::optional<Gather>& gather, const Problem& problem,
                          const Blueprint& blueprint) {
  const Engine engine = blueprint.crew.engine;
  const tiles::Tiling tiling{blueprint.tile_features(), blueprint.depth};
  if (const auto& packed = weights.packed)
    return {{engine, no_tensor<T>(), tiling},
            false,
            {PackedSource(*packed, Strips(*packed), blueprint)}};
  const Tensor<T>& values = weights.values;
  if (gather && problem.is_exchanged)
    return {{engine, no_tensor<T>(), tiling},
            false,
            {},
            {gathered_of(*gather, values, problem, blueprint)}};
  const Tensor<T> transposed = turned(values);
  const bool can_transpose = sizeof(T) == 2 || engine == Engine::Plain;
  if (can_transpose && !tiles::Matrices<T>::suits(values) && tiles::Matrices<T>::suits(transposed))
    return {{engine, transposed, {tiling.columns, tiling.rows}}, true, {}};
  return {{engine, in_lines(client, values), tiling}, false, {}};
}

template <class T>
Activations<T> source_of(const Operands<T>& operands, const Problem& problem,
                         const Blueprint& blueprint) {
  const Engine engine = blueprint.crew.engine;
  const tiles::Tiling tiling{blueprint.rows, blueprint.depth};
  if (operands.gather && !problem.is_exchanged) {
    return {.source = {engine, no_tensor<T>(), tiling},
            .gathered = {gathered_of(*operands.gather, operands.activations, problem, blueprint)}};
  }
  Activations<T> activations{{engine, operands.activations, tiling}};
  if (blueprint.widths != 1)
    activations.grains.push({engine, operands.activations, {blueprint.grain(), blueprint.depth}});
  return activations;
}

/// A `copy_async` for each scale of each step slows the products down, which a tensor map does not.
void map_if_possible(Scales& scales, const Problem& problem, const Blueprint& blueprint) {
  const std::size_t pitch = scales.strides[2];
  const bool are_many = scales.is_by_row && scales.is_by_step && problem.matrices == 1;
  const std::uint64_t starts = scales.numbers.device_address() | pitch * sizeof(float);
  const bool are_in_lines = scales.strides[1] == 1 && starts % library::line_bytes == 0;
  if (blueprint.crew.engine != Engine::Wgmma || !are_many || !are_in_lines) return;
  const Tensor<float> by_steps(scales.numbers, {divide_up(problem.depth, scale_block), scales.rows},
                               {pitch, 1});
  scales.map = {by_steps, {1, blueprint.tile_features()}};
}

/// Adds the splits in order, so the result is the same every time.
SumAt sum_of_splits(const Tensor<float>& partials, bool is_exact) {
  const auto adding = [&]<class Sum>(Sum zero) {
    return [partials, zero](std::uint32_t input, std::uint32_t row, std::uint32_t column) {
      library::drop_checks();
      const std::size_t first = input * partials.stride(0) + row * partials.stride(2) + column;
      Sum sum = zero;
#pragma unroll 4
      for (std::uint32_t split = 0; split < partials.shape(1); ++split)
        sum += std::bit_cast<Sum>(partials[first + split * partials.stride(1)]);
      return std::bit_cast<float>(sum);
    };
  };
  return is_exact ? SumAt(adding(0U)) : SumAt(adding(0.0F));
}

/// `partials` is [inputs, splits, rows, columns].
Results layers_of(const Tensor<float>& partials) {
  std::vector<Results::One> layers;
  for (std::size_t input = 0; input < partials.shape(0); ++input) {
    const Array<float> own(
        partials.slice_mut_unsafe(input * partials.stride(0), (input + 1) * partials.stride(0)));
    layers.emplace_back(Tensor<float>(own, std::span(partials.shape().begin() + 1, 3)));
  }
  return Results(layers);
}

template <class T>
Sequence<Scales> scales_of_weights(const Operands<T>& operands) {
  Sequence<Scales> all;
  for (const Operand<T>& weights : operands.weights)
    all.push(weights.scales ? Scales(stacked(*weights.scales), stacked(weights.shape()))
                            : Scales());
  return all;
}

template <class T>
void describe(Problem& problem, const Operands<T>& operands, const Sequence<Scales>& weight_scales,
              const Results& results) {
  problem.element_bytes = sizeof(T);
  problem.inputs = operands.weights.size();
  problem.is_fp8 = is_one_of<T, e4m3, e5m2>;
  problem.gathering_registers = operands.gather ? 1 + operands.gather->axes : 0;
  problem.has_scales = operands.activation_scales.exists;
  problem.scales_each_step = problem.scales_rows_each_step = operands.activation_scales.is_by_step;
  for (const Scales& scales : weight_scales) {
    problem.has_scales |= scales.exists;
    problem.scales_each_step |= scales.is_by_step;
  }
  problem.weight_bytes = 0;
  for (const Operand<T>& weights : operands.weights) {
    if (!weights.packed) continue;
    const Packing packing(weights.packed->coding);
    const std::uint32_t strips =
        packing.strips_of_a_square() + packing.runs_in(Packing::side) * packing.strips_of_a_run();
    problem.is_packed = true;
    problem.weight_bytes = std::max(problem.weight_bytes, 2 * strips);
  }
  problem.result_bytes = 0;
  for (const Results::One& result : results.all())
    problem.result_bytes +=
        std::visit([]<class Out>(const Tensor<Out>&) { return sizeof(Out); }, result);
}

}  // namespace

Scales::Scales(const Tensor<float>& scales, const Dims& shape) : numbers(scales), exists(true) {
  const Dims own = stacked(scales.shape()), all = stacked(shape);
  const auto blocks = [&](std::size_t axis) { return divide_up(all[axis], scale_block); };
  require(scales.rank() == shape.size() && (own[0] == 1 || own[0] == all[0]) &&
              (own[1] == 1 || own[1] == all[1] || own[1] == blocks(1)) &&
              (own[2] == 1 || own[2] == blocks(2)),
          "values of {} cannot have scales of {}: those have the same rank, and a row for all, for "
          "each 128 or for each, "
          "and a column for all or for each 128",
          shape, scales.shape());
  for (std::size_t axis = 0; axis < 3; ++axis)
    strides[axis] = own[axis] == 1 ? 0 : stacked(scales.strides(), 0)[axis];
  rows = all[1];
  is_by_row = own[1] == all[1];
  is_by_step = own[2] > 1;
}

bool check_results(const Request& request, const Dims& shape, std::size_t inputs,
                   bool has_integer_sums, const std::vector<std::uint64_t>& operands) {
  const Epilogue& epilogue = request.epilogue;
  require(epilogue.inputs() == inputs,
          "a pair of weights needs an epilogue of two sums, such as swiglu(), and one matrix needs "
          "an epilogue of one");
  require(epilogue.results() == request.results.all().size(),
          "the epilogue gives {} numbers, and there are {} results", epilogue.results(),
          request.results.all().size());
  std::vector<std::uint64_t> taken = operands;
  bool is_exact = false;
  for (const Results::One& result : request.results.all()) {
    require(shape_of(result) == shape, "this product needs a result of {}, and it is {}", shape,
            shape_of(result));
    is_exact |= std::holds_alternative<Tensor<int>>(result);
    std::visit(
        [&](const auto& tensor) {
          library::require_distinct_elements(tensor.shape(), tensor.strides());
          // Only the plainest overlap is refused, since parts of one tensor interleave without
          // overlapping.
          require(tensor.element_count() == 0 ||
                      std::ranges::count(taken, tensor.device_address()) == 0,
                  "a product cannot write a result over an operand, or over another result");
          taken.push_back(tensor.device_address());
        },
        result);
  }
  require(!is_exact || (has_integer_sums && epilogue.is_none()),
          "a result of int takes the sums of std::int8_t with no scales and no epilogue; others "
          "hold floats");
  return is_exact;
}

template <class T>
double cycles_of(const Client& client, Problem problem, const Operands<T>& operands,
                 const Request& request) {
  describe(problem, operands, scales_of_weights(operands), request.results);
  return choose(problem, request.options, client.properties()).cycles;
}

Results turned(const Results& results) {
  std::vector<Results::One> all = results.all();
  for (Results::One& result : all)
    std::visit([](auto& tensor) { tensor = turned(tensor); }, result);
  return Results(all);
}

template <class T>
void run(const Client& client, Problem problem, const Operands<T>& operands, const Request& request,
         bool is_exact) {
  const Options& options = request.options;
  const Sequence<Scales> weight_scales = scales_of_weights(operands);
  describe(problem, operands, weight_scales, request.results);
  Choice choice = choose(problem, options, client.properties());
  Blueprint& blueprint = choice.blueprint;
  const Blocks blocks(client, problem, choice, options);
  const bool is_split = blocks.splits() != 1;
  if (is_split) blueprint.outboxes = 0;

  const Destination last(request.results, request.epilogue, problem, &blueprint, is_exact);
  const Tensor<float> partials =
      is_split
          ? client.empty_tensor<float>({problem.inputs, blocks.splits(), last.rows, last.columns})
          : Tensor<float>();
  Job<T> job{source_of(operands, problem, blueprint),
             operands.activation_scales,
             {},
             {},
             weight_scales,
             is_split
                 ? Destination(layers_of(partials), Epilogue::none(), problem, &blueprint, is_exact)
                 : last};
  Scales& of_rows = job.activation_scales;
  of_rows.sharing = of_rows.strides[1] == 0 && !of_rows.is_by_row
                        ? blueprint.rows
                        : problem.rows_sharing(blueprint.rows);
  for (Scales& scales : job.weight_scales) map_if_possible(scales, problem, blueprint);
  if (options.gather) job.gathered.push(*options.gather);
  for (const Operand<T>& weights : operands.weights)
    job.weights.push(source_of(client, weights, operands.gather, problem, blueprint));
  library::launch_checked_if<product<T>>(options.checked, client, CubeCount{blocks.cubes()},
                                         CubeDim{blueprint.crew.units()}, job, blocks, blueprint);
  if (is_split) finish_each(client, last, sum_of_splits(partials, is_exact), options.checked);
}

#define CUBE_INSTANTIATE(T)                                                                 \
  template double cycles_of<T>(const Client&, Problem, const Operands<T>&, const Request&); \
  template void run<T>(const Client&, Problem, const Operands<T>&, const Request&, bool);
CUBE_PRODUCTS_EACH_ELEMENT(CUBE_INSTANTIATE)
#undef CUBE_INSTANTIATE

}  // namespace cube::products::detail
