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
    throw ArgumentError(fmt::format("attention has no plan with {} groups, a step of {}, {} stages and {} splits",
                            wishes.groups, wishes.step, wishes.stages, wishes.splits));
  }
  return wishes.engine.value_or(tiles::best_engine(device));
}

Blueprint outline(const Problem& problem, Engine engine, std::uint32_t groups, std::uint32_t step,
                  std::uint32_t padding) {
  tiles::Crew crew{engine, groups};
  // A plane looks at 32 blocks of the mask at a time.
  crew.loaders = std::max(crew.loaders, tiles::plane_units);
  crew.takes_turns = true;
  return {crew, step, 2,
          round_up(problem.key_size, padding), round_up(problem.value_size, padding),
          round_up(problem.key_size, 16), round_up(problem.value_size, 16)};
}

std::size_t tile_bytes(const Blueprint& b, std::uint32_t block_columns) {
  return (std::size_t{b.block()} * block_columns + std::size_t{b.stages} * b.step * (b.key_columns + b.value_columns)) *
             number_bytes + spare_bytes;
}

/// Gives up stages, then the length of a step and then groups, and lastly follows the wishes.
template <class Bytes>
void fit(Blueprint& b, const Plan& wishes, const DeviceProperties& device, const Bytes& bytes) {
  if (wishes.groups != 0) b.crew.groups = wishes.groups;
  while (bytes() > device.max_shared_bytes) {
    if (b.stages > 2) {
      --b.stages;
    } else if (b.step > 32) {
      b.step = round_up(b.step - 32, 32);
    } else if (b.crew.groups > 1 && wishes.groups == 0) {
      --b.crew.groups;
    } else {
      b.step = 16;
      break;
    }
  }
  if (wishes.step != 0) b.step = wishes.step;
  if (wishes.stages != 0) b.stages = wishes.stages;
  b.variant = wishes.variant;
}

/// The fewest splits that keep the multiprocessors nearly as busy as any number would.
std::uint32_t splits_for(std::size_t blocks, std::uint32_t steps, const DeviceProperties& device) {
  // What starting a block and combining its splits cost, in steps.
  constexpr std::size_t start = 1, combining = 2;
  const auto cost = [&](std::uint32_t splits) {
    const std::size_t waves = divide_up(blocks * splits, device.multiprocessors);
    return waves * (divide_up(steps, splits) + start) + (splits == 1 ? 0 : combining);
  };
  std::uint32_t best = 1;
  if (blocks >= std::size_t{4} * device.multiprocessors) return best;
  for (std::uint32_t splits = 2; splits <= std::min({steps, max_splits, device.multiprocessors}); ++splits) {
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

}  // namespace

ForwardPlan plan_forward(const Problem& problem, bool converts, const Plan& wishes,
                         const DeviceProperties& device) {
  const Engine engine = engine_for(wishes, device);
  const std::uint32_t queries = usual_length(problem, problem.queries);
  const std::uint32_t packed_heads = queries < 2 * group_rows ? problem.heads_per_key() : 1;
  const std::uint32_t rows = queries * packed_heads;
  const bool has_room_for_two = engine != Engine::Mma || problem.value_size <= 128;
  ForwardBlueprint b{outline(problem, engine, rows > group_rows && has_room_for_two ? 2 : 1,
                             forward_step(engine, problem.value_size), 32),
                     packed_heads};
  const bool is_hopper = engine == Engine::Wgmma;
  const auto bytes = [&] {
    const bool has_outbox = is_hopper && packed_heads == 1;
    return tile_bytes(b, b.block_stages * b.key_columns) + (has_outbox ? 2 * b.crew.groups * box_bytes : 0);
  };
  fit(b, wishes, device, bytes);
  b.holds_block = engine == Engine::Plain || (b.variant & 1) != 0;
  if (!b.holds_block && (b.block_stages = 2, bytes() > device.max_shared_bytes)) b.block_stages = 1;
  if (b.variant & 2) b.crew.takes_turns = false;
  if (b.variant & 32) b.crew.loader_registers = 24;
  if (b.crew.groups == 3) b.crew.loader_registers = 32;
  // One plane cannot start many small copies fast enough.
  if (is_hopper && (converts || std::gcd(problem.page_size, b.step) < 64)) {
    b.crew.loaders = 128;
    b.crew.loader_registers = converts ? 88 : 56;
  }

  const std::size_t blocks = std::size_t{problem.batch} * (problem.queries.heads / packed_heads) * divide_up(rows, b.block());
  const std::uint32_t steps = divide_up(usual_length(problem, problem.keys), b.step);
  return {b, wishes.splits != 0 ? wishes.splits : splits_for(blocks, steps, device)};
}

std::vector<Pass> plan_backward(const Problem& problem, bool is_repeatable, const Plan& wishes,
                                const DeviceProperties& device) {
  const Engine engine = engine_for(wishes, device);
  const std::uint32_t size = std::max(problem.key_size, problem.value_size);
  const auto pass = [&](Pass p) {
    const std::uint32_t outboxes = p.for_keys + p.for_values + (p.for_queries ? 2 : 0);
    fit(p, wishes, device, [&] {
      return tile_bytes(p, p.key_columns + p.value_columns) + (engine == Engine::Wgmma ? outboxes * p.crew.groups * box_bytes : 0);
    });
    if (p.variant & 2) p.crew.takes_turns = false;
    return p;
  };

  // One pass does five products where two do seven. Each group takes 64 by 64 of the queries' sums.
  const bool keeps_shape = (wishes.groups | wishes.step | wishes.stages) == 0;
  if (engine == Engine::Wgmma && size <= 128 && !is_repeatable && keeps_shape) {
    Pass fused{outline(problem, engine, 2, size <= 64 ? 128 : 64, 64), true, true, true, true};
    fused.key_columns = size <= 64 ? 64 : 128;
    fused.variant = wishes.variant;
    if (fused.variant & 2) fused.crew.takes_turns = false;
    if (!(fused.variant & 8)) fused.crew.loader_registers = 24;
    return {fused};
  }

  // A unit's registers hold the sums of two gradients only for heads of up to 128.
  const bool is_hopper = engine == Engine::Wgmma;
  const Blueprint base = outline(problem, engine, is_hopper ? 2 : 1, is_hopper ? 64 : 32, 32);
  Pass for_queries{base, false, true};
  if (is_hopper && size <= 128) for_queries.step = 128;
  if (size <= 128 || engine == Engine::Plain) return {pass(for_queries), pass({base, true, false, true, true})};
  return {pass(for_queries), pass({base, true, false, true}), pass({base, true, false, false, true})};
}

}  // namespace cube::attention::detail
