#include "blueprint.hpp"

#include <fmt/format.h>

#include <numeric>

namespace cube::attention::detail {
namespace {

using tiles::Engine;
using tiles::group_rows;

constexpr std::uint32_t number_bytes = 2;
/// A box of an outbox.
constexpr std::uint32_t box_bytes = 8192;
/// For barriers, notes and alignment.
constexpr std::uint32_t spare_bytes = 2048;
constexpr std::uint32_t max_splits = 256;

Engine engine_for(const Plan& wishes, const DeviceProperties& device) {
  if (wishes.groups > 3 || wishes.step % 16 != 0 || wishes.step > 256 || wishes.stages == 1 ||
      wishes.stages > 8 || wishes.splits > max_splits) {
    throw ArgumentError(fmt::format(
        "attention has no plan with {} groups, a step of {}, {} stages and {} splits: it takes up "
        "to 3 groups, a step that is a multiple of 16 up to 256, 2 to 8 stages and up to {} splits",
        wishes.groups, wishes.step, wishes.stages, wishes.splits, max_splits));
  }
  return wishes.engine.value_or(tiles::best_engine(device));
}

Blueprint outline(const Problem& problem, Engine engine, std::uint32_t groups, std::uint32_t step,
                  std::uint32_t padding) {
  tiles::Crew crew{engine, groups};
  // A plane looks at 32 blocks of the mask at a time.
  crew.loaders = std::max(crew.loaders, tiles::plane_units);
  return {.crew = crew,
          .step = step,
          .stages = 2,
          .key_columns = round_up(problem.key_size, padding),
          .value_columns = round_up(problem.value_size, padding),
          .key_depth = round_up(problem.key_size, 16),
          .value_depth = round_up(problem.value_size, 16),
          .has_outbox = engine == Engine::Wgmma};
}

/// `boxes` are those of each group's outboxes.
std::size_t shared_bytes(const Blueprint& b, std::uint32_t block_columns, std::uint32_t boxes) {
  const std::size_t stepped = std::size_t{b.stages} * b.step * (b.key_columns + b.value_columns);
  return (std::size_t{b.block()} * block_columns + stepped) * number_bytes +
         (b.has_outbox ? boxes * b.crew.groups * box_bytes : 0) + spare_bytes;
}

/// Follows the wishes, and gives up what costs least until the rest fits.
template <class Bytes>
void fit(Blueprint& b, const Plan& wishes, const DeviceProperties& device, const Bytes& bytes) {
  if (wishes.groups != 0) b.crew.groups = wishes.groups;
  if (wishes.step != 0) b.step = wishes.step;
  if (wishes.stages != 0) b.stages = wishes.stages;
  while (bytes() > device.max_shared_bytes) {
    if (b.has_outbox && b.step <= 64) {
      b.has_outbox = false;
    } else if (wishes.groups == 0 && b.crew.groups > 1 && (b.step <= 32 || wishes.step != 0)) {
      --b.crew.groups;
    } else if (wishes.step == 0 && b.step > 16) {
      b.step -= 16;
    } else {
      return;
    }
  }
}

/// The fewest splits that keep the multiprocessors nearly as busy as any number would. `combining`
/// them takes as long as so many steps, and starting a block as one.
std::uint32_t splits_for(std::size_t blocks, std::uint32_t steps, std::size_t combining,
                         const DeviceProperties& device) {
  const auto cost = [&](std::uint32_t splits) {
    const std::size_t waves = divide_up(blocks * splits, device.multiprocessors);
    return waves * (divide_up(steps, splits) + 1) + (splits == 1 ? 0 : combining);
  };
  std::uint32_t best = 1;
  if (blocks >= std::size_t{4} * device.multiprocessors) return best;
  for (std::uint32_t splits = 2; splits <= std::min({steps, max_splits, device.multiprocessors});
       ++splits) {
    if (cost(splits) * 100 < cost(best) * 97) best = splits;
  }
  return best;
}

/// Of a side whose lengths only the device knows, this is the mean.
std::uint32_t usual_length(const Problem& problem, const Sequences& side) {
  return side.is_ragged ? divide_up(side.rows, problem.batch) : side.rows;
}

std::uint32_t forward_step(Engine engine, std::uint32_t value_size) {
  if (engine == Engine::Wgmma) return value_size <= 128 ? 128 : value_size <= 192 ? 96 : 64;
  return engine == Engine::Mma && value_size <= 128 ? 64 : 32;
}

/// Small heads take longer over the softmax than over the products, and a third group hides that.
std::uint32_t forward_groups(Engine engine, const Problem& problem, std::uint32_t rows,
                             bool is_light) {
  if (rows <= group_rows || (engine == Engine::Mma && problem.value_size > 128)) return 1;
  const bool is_small = std::max(problem.key_size, problem.value_size) <= 64;
  const bool fills_three = round_up(rows, 3 * group_rows) <= rows + rows / 7;
  return engine == Engine::Wgmma && is_small && is_light && fills_three ? 3 : 2;
}

ForwardPlan plan_few_queries(const Problem& problem, const Plan& wishes,
                             const DeviceProperties& device) {
  // More heads than this would not stay in the registers.
  std::uint32_t packed_heads = 4;
  while (problem.heads_per_key() % packed_heads != 0) --packed_heads;
  ForwardBlueprint b{outline(problem, Engine::Plain, 1, tiles::plane_units, 32), packed_heads};
  b.has_few_queries = true;
  const std::size_t blocks = std::size_t{problem.batch} * (problem.queries.heads / packed_heads) *
                             usual_length(problem, problem.queries);
  const std::uint32_t steps = divide_up(usual_length(problem, problem.keys), b.step);
  return {b, wishes.splits != 0 ? wishes.splits : splits_for(blocks, steps, 16, device)};
}

}  // namespace

ForwardPlan plan_forward(const Problem& problem, bool converts, const Options& options,
                         const DeviceProperties& device) {
  const Plan& wishes = options.plan;
  const Engine engine = engine_for(wishes, device);
  const std::uint32_t queries = usual_length(problem, problem.queries);
  const std::uint32_t packed_heads = queries < 2 * group_rows ? problem.heads_per_key() : 1;
  const std::uint32_t rows = queries * packed_heads;
  if (engine == Engine::Plain && rows <= group_rows / 2 &&
      (wishes.groups | wishes.step | wishes.stages) == 0)
    return plan_few_queries(problem, wishes, device);
  const std::uint32_t step = forward_step(engine, problem.value_size);
  // One plane cannot start many small copies fast enough. The step in which a sequence ends is made
  // of those, and in decoding there is little else.
  const bool decodes = rows <= group_rows && problem.keys.is_on_device();
  const bool needs_loaders =
      engine == Engine::Wgmma && (converts || decodes || std::gcd(problem.page_size, step) < 64);
  const bool is_light = options.mask.is_light() && !needs_loaders;
  ForwardBlueprint b{
      outline(problem, engine, forward_groups(engine, problem, rows, is_light), step, 32),
      packed_heads};
  b.has_outbox &= packed_heads == 1;
  const auto bytes = [&] { return shared_bytes(b, b.block_stages * b.key_columns, 2); };
  fit(b, wishes, device, bytes);

  b.crew.takes_turns = true;
  if (needs_loaders) b.crew.loaders = 128;
  b.crew.loader_registers = b.crew.groups == 3 ? 32 : converts ? 88 : needs_loaders ? 56 : 40;
  const bool has_registers = is_light && options.score.changes_nothing() && b.crew.groups == 2 &&
                             b.key_depth / 4 + b.value_columns / 2 + b.step * 3 / 4 <= 192;
  b.holds_block = engine == Engine::Plain || (engine == Engine::Wgmma && has_registers);
  // What memory is left goes to the next block's queries, and then to more values.
  b.block_stages = b.holds_block ? 1 : 2;
  if (bytes() > device.max_shared_bytes) b.block_stages = 1;
  const std::size_t with_more = bytes() + std::size_t{b.step} * b.value_columns * number_bytes;
  b.value_stages = b.stages + (b.crew.groups > 1 && with_more <= device.max_shared_bytes ? 1 : 0);

  const std::size_t blocks = std::size_t{problem.batch} * (problem.queries.heads / packed_heads) *
                             divide_up(rows, b.block());
  const std::uint32_t steps = divide_up(usual_length(problem, problem.keys), b.step);
  return {b, wishes.splits != 0 ? wishes.splits : splits_for(blocks, steps, 2, device)};
}

std::vector<Pass> plan_backward(const Problem& problem, const Options& options,
                                const DeviceProperties& device) {
  const Plan& wishes = options.plan;
  const Engine engine = engine_for(wishes, device);
  const std::uint32_t size = std::max(problem.key_size, problem.value_size);
  const auto pass = [&](Pass p) {
    const std::uint32_t boxes = p.for_keys + p.for_values + (p.for_queries ? 2 : 0);
    fit(p, wishes, device, [&] { return shared_bytes(p, p.key_columns + p.value_columns, boxes); });
    p.crew.takes_turns = true;
    if (p.crew.groups == 3) p.crew.loader_registers = 32;
    return p;
  };

  // One pass does five products where two do seven. Each group takes 64 by 64 of the queries' sums.
  const bool keeps_shape = (wishes.groups | wishes.step | wishes.stages) == 0;
  if (engine == Engine::Wgmma && size <= 128 && !options.repeatable && keeps_shape) {
    Pass fused{outline(problem, engine, 2, size <= 64 ? 128 : 64, 64), true, true, true, true};
    fused.key_columns = size <= 64 ? 64 : 128;
    fused.crew.loader_registers = 24;
    fused.crew.takes_turns = size <= 64;
    return {fused};
  }

  // A unit's registers hold the sums of two gradients only for heads of up to 128.
  const bool is_hopper = engine == Engine::Wgmma;
  const Blueprint base = outline(problem, engine, is_hopper ? 2 : 1, is_hopper ? 64 : 32, 32);
  Pass for_queries{base, false, true};
  if (is_hopper && size <= 128) for_queries.step = 128;
  if (size <= 128 || engine == Engine::Plain)
    return {pass(for_queries), pass({base, true, false, true, true})};
  return {pass(for_queries), pass({base, true, false, true}),
          pass({base, true, false, false, true})};
}

}  // namespace cube::attention::detail
