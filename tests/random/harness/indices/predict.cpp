#include "trial.hpp"

namespace fuzz::indices {

std::optional<Prediction> predict(const Program& program, const Trial& trial) try {
  const std::size_t count = program.items.size();
  Prediction prediction{{},
                        std::vector<u64>(trial.units.cubes * trial.units.per_cube),
                        trial.buffers,
                        std::vector<u64>(count)};
  std::vector<model::Visits> visits(count * buffer_items);
  std::vector<ModelArgument> arguments(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Argument& given = trial.arguments[i];
    arguments[i].number = given.number;
    if (program.items[i] == nullptr) continue;
    arguments[i].run = {&prediction.buffers[given.buffer][given.start * program.items[i]->size],
                        given.len, &visits[given.buffer * buffer_items + given.start],
                        &prediction.needed_lens[i]};
  }

  // The CPU device stops a unit that fails 32,768 checks.
  model::comparisons_left = 2'000;
  model::record = {};
  for (u32 unit = trial.units.first; unit < trial.units.last; ++unit) {
    model::record.unit = unit;
    prediction.results[unit] = program.run_model(unit, arguments.data());
  }
  prediction.record = std::move(model::record);
  return prediction;
} catch (const model::Unfit&) {
  return std::nullopt;
}

}  // namespace fuzz::indices
