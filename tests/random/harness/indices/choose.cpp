// Random arguments would mostly do nothing, or stray at once. So this walks among those that stay
// in range, towards more work, and steps aside from each stop to one that strays.
#include <bit>
#include <random>

#include "trial.hpp"

namespace fuzz::indices {
namespace {

constexpr int stops = 12;
constexpr int steps_to_first_stop = 80;
constexpr int steps_between_stops = 12;
constexpr int tries_to_stray = 12;

/// Each line that makes accesses counts, and a little more if it makes many.
int work_in(const model::Record& record) {
  int work = 0;
  for (const unsigned count : record.accesses) {
    if (count > 0) work += 3 + std::min<int>(std::bit_width(count), 6);
  }
  return work;
}

std::set<unsigned> stray_lines(const model::Record& record) {
  std::set<unsigned> lines;
  for (const model::Stray& stray : record.strays) lines.insert(stray.line);
  return lines;
}

class Walk {
 public:
  explicit Walk(const Program& program) : program_(program), random_(program.seed) {
    for (std::size_t i = 0; i < program.items.size(); ++i) {
      (program.items[i] != nullptr ? arrays_ : numbers_).push_back(i);
    }
  }

  std::vector<Trial> trials() {
    std::vector<Trial> trials;
    for (int step = 0; step < steps_to_first_stop; ++step) take_step();
    for (int stop = 0; stop < stops; ++stop) {
      for (int step = 0; step < steps_between_stops; ++step) take_step();
      if (!here_) continue;
      trials.push_back(*here_);
      if (auto beside = step_aside()) trials.push_back(std::move(*beside));
    }
    return trials;
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  std::size_t any_of(const std::vector<std::size_t>& all) { return all[below(all.size())]; }

  /// Negative, or near a power of two.
  std::int64_t wild_number() {
    if (one_in(3)) return -1 - static_cast<std::int64_t>(below(9));
    constexpr int edges[] = {7, 8, 15, 16, 31, 31, 32, 32, 63};
    const u64 power = u64{1} << (one_in(3) ? below(64) : edges[below(std::size(edges))]);
    const u64 near = power + (one_in(2) ? below(3) - 1 : below(24) - 16);
    return static_cast<std::int64_t>(one_in(8)   ? random_() >> below(48)
                                     : one_in(5) ? 0 - near
                                                 : near);
  }

  /// With small numbers that can be indices, or rising ones that can be the bounds of loops.
  void fill(Trial& trial, std::size_t array) {
    const ItemType& type = *program_.items[array];
    Bytes& bytes = trial.buffers[array];
    bytes.resize(buffer_items * type.size);
    const bool rises = one_in(4);
    const std::size_t spread = 2 + below(10);
    const std::size_t least = below(2);
    for (const Field& field : type.fields) {
      std::size_t number = 1;
      for (std::size_t item = 0; item < buffer_items; ++item) {
        number = rises && item > guard_items ? number + below(4) : least + below(spread);
        field.store(&bytes[item * type.size + field.offset], static_cast<std::int64_t>(number));
      }
    }
  }

  void place(Trial& trial, std::size_t array) {
    Argument& argument = trial.arguments[array];
    argument.start = guard_items + (one_in(2) ? 0 : one_in(2) ? below(4) : below(guard_items));
    argument.is_whole = one_in(4);
    const std::size_t other = any_of(arrays_);
    argument.buffer =
        program_.items[other] == program_.items[array] ? trial.arguments[other].buffer : array;
    if (other == array) argument.buffer = array;
  }

  void choose_units(Trial& trial) {
    const u32 cubes = 1 + below(3);
    const u32 all = cubes * program_.units_per_cube;
    const u32 chosen = below(one_in(2) ? all : std::min(all, 4U));
    trial.units = {cubes, program_.units_per_cube, program_.is_parallel ? 0 : chosen,
                   program_.is_parallel ? all : chosen + 1};
  }

  Trial fresh_trial() {
    Trial trial;
    trial.arguments.resize(program_.items.size());
    trial.buffers.resize(program_.items.size());
    choose_units(trial);
    const std::size_t spread = 1 + below(8);
    for (const std::size_t number : numbers_) trial.arguments[number].number = 1 + below(spread);
    for (const std::size_t array : arrays_) {
      trial.arguments[array] = {.buffer = array, .len = below(2 * spread)};
      fill(trial, array);
    }
    return trial;
  }

  void change_item(Trial& trial) {
    const std::size_t array = any_of(arrays_);
    const Argument& argument = trial.arguments[array];
    const ItemType& type = *program_.items[array];
    const Field& field = type.fields[below(type.fields.size())];
    const std::size_t item = argument.start + below(std::max<std::size_t>(argument.len, 1));
    // A float must fit the integer that it is read as.
    const std::int64_t number = field.is_float || one_in(3) ? below(16)
                                : one_in(2)                 ? trial.arguments[any_of(arrays_)].len
                                                            : wild_number();
    field.store(&trial.buffers[argument.buffer][item * type.size + field.offset], number);
  }

  void change_number(Trial& trial) {
    std::int64_t& number = trial.arguments[any_of(numbers_)].number;
    switch (below(4)) {
      case 0: number = wild_number(); break;
      case 1: number = below(one_in(4) ? 40 : 13); break;
      default: number = static_cast<std::int64_t>(static_cast<u64>(number) + (one_in(3) ? -1 : 1));
    }
  }

  void change_anything(Trial& trial) {
    switch (below(12)) {
      case 0: return choose_units(trial);
      case 1: return fill(trial, trial.arguments[any_of(arrays_)].buffer);
      case 2: return change_item(trial);
      case 3:
      case 4: trial.arguments[any_of(arrays_)].len = below(one_in(4) ? 40 : 13); return;
      case 5:
      case 6: return place(trial, any_of(arrays_));
      default: return change_number(trial);
    }
  }

  /// Makes each array as long as it needs to be. That may change what the program does.
  std::optional<Prediction> fit_lengths(Trial& trial) const {
    for (int round = 0;; ++round) {
      std::optional<Prediction> prediction = predict(program_, trial);
      if (!prediction || round == 2) return prediction;
      bool has_changed = false;
      for (const std::size_t array : arrays_) {
        const u64 needed = prediction->needed_lens[array];
        if (needed == 0 || needed > longest_array) continue;
        has_changed |= std::exchange(trial.arguments[array].len, needed) != needed;
      }
      if (!has_changed) return prediction;
    }
  }

  void take_step() {
    const bool starts_again = !here_ || (score_ < 0 && one_in(2));
    Trial next = starts_again ? fresh_trial() : *here_;
    do {
      change_anything(next);
    } while (one_in(2));
    const std::optional<Prediction> prediction = fit_lengths(next);
    if (!prediction) return;
    const int strays = static_cast<int>(stray_lines(prediction->record).size());
    const int score = strays > 0 ? -strays : work_in(prediction->record);
    // It may lose some work, or it would never leave its first hill.
    const int least = score_ < 0 ? score_ : one_in(4) ? score_ / 2 : score_ - 2;
    if (here_ && (score < least || (score < 0 && score_ >= 0))) return;
    here_ = std::move(next);
    score_ = score;
  }

  /// Only one stray is reported, so the fewer lines stray, the harder it is to miss one unseen.
  std::optional<Trial> step_aside() {
    std::optional<Trial> best;
    std::set<unsigned> best_lines;
    std::size_t least_cost = ~std::size_t{0};
    const int tries = one_in(4) ? 2 : tries_to_stray;
    for (int i = 0; i < tries; ++i) {
      Trial next = *here_;
      std::size_t& len = next.arguments[any_of(arrays_)].len;
      switch (below(8)) {
        case 0: len = 0; break;
        case 1: len = below(len + 1); break;
        case 2: change_item(next); break;
        case 3:
        case 4: len -= len > 0 ? 1 : 0; break;
        default: change_number(next);
      }
      const std::optional<Prediction> prediction = predict(program_, next);
      if (!prediction) continue;
      std::set<unsigned> lines = stray_lines(prediction->record);
      const std::size_t cost = lines.empty() ? 1000 : lines.size() + 2 * tried_lines_.count(lines);
      if (cost >= least_cost) continue;
      best = std::move(next);
      best_lines = std::move(lines);
      least_cost = cost;
    }
    tried_lines_.insert(best_lines);
    return best;
  }

  const Program& program_;
  std::mt19937_64 random_;
  // Positions of parameters.
  std::vector<std::size_t> arrays_;
  std::vector<std::size_t> numbers_;

  std::optional<Trial> here_;
  /// The work of `here_`, or minus the number of its lines that stray.
  int score_ = -1;
  std::multiset<std::set<unsigned>> tried_lines_;
};

}  // namespace

std::vector<Trial> choose_trials(const Program& program) { return Walk(program).trials(); }

}  // namespace fuzz::indices
