// Decides who runs next. Faults are found from what orders accesses, not from the order that they
// happen to run in, so one schedule is enough for the paths that it takes. Those depend on it only
// where cubes share atomics, and such cubes run side by side, at speeds drawn from a seed.
#include "cpu/interpreter.hpp"

#include <algorithm>
#include <bit>
#include <random>
#include <utility>

#include "cpu/report.hpp"
#include "cpu/step.hpp"
#include "cube/client/error.hpp"
#include "ir/default_float_mode.hpp"

namespace cube::detail::cpu {
namespace {

/// Rounds of polling with nothing changed, after which units may be waiting for a later cube.
constexpr std::uint64_t patience = 8;
/// The same for units that write as they poll, such as to count their tries.
constexpr std::uint64_t busy_patience = 64;
/// The clusters that run side by side, and how many rounds each may take for one turn.
constexpr std::uint64_t side_by_side = 8;
constexpr std::array<std::uint32_t, 4> slownesses{1, 2, 6, 24};

bool has_global_atomics(const ir::Kernel& kernel) {
  return std::ranges::any_of(kernel.instructions, [&](const ir::Instruction& instruction) {
    if (!ir::is_atomic(instruction.op)) return false;
    const ir::Space space = kernel.memory(instruction.operands[0]).space;
    return space == ir::Space::Global || space == ir::Space::Anywhere;
  });
}

class Scheduler {
 public:
  explicit Scheduler(Launch& launch)
      : launch_(launch),
        clusters_(std::uint64_t{launch.cubes[0]} * launch.cubes[1] * launch.cubes[2] /
                  launch.kernel.cluster_cubes()),
        random_(launch.seed) {
    if (clusters_ == 1 || !has_global_atomics(launch.kernel)) launch.seed = 0;
    const ir::Kernel& kernel = launch.kernel;
    const DeviceProperties& device = launch.device;
    const auto cubes = std::min<std::uint64_t>(
        {device.max_resident_cubes, device.max_resident_units / kernel.units(),
         device.max_shared_bytes / std::max<std::uint64_t>(kernel.shared_bytes, 1)});
    most_running_ = device.multiprocessors * cubes / kernel.cluster_cubes();
  }

  void run() {
    while (!running_.empty() || admit_more()) {
      while (launch_.seed != 0 && running_.size() < side_by_side && admit(1)) continue;
      const std::uint64_t changes = launch_.changes;
      has_polled_ = false;
      for (const auto& cluster : running_) {
        if (sits_out(*cluster) || run_round(*cluster)) continue;
        if (launch_.unset_use) return;
        report_deadlock(*cluster);
      }
      retire();
      if (launch_.changes != changes) idle_rounds_ = 0;
      if (!has_polled_) continue;
      const bool is_idle = launch_.changes == changes && ++idle_rounds_ % patience == 0;
      if (!is_idle && ++polling_rounds_ % busy_patience != 0) continue;
      if (launch_.unset_use) return;
      if (!admit_more() && is_idle && is_going_in_circles()) {
        report_deadlock(*running_.front(), clusters_ - started_);
      }
    }
  }

 private:
  /// Doubles the clusters that are running, as far as a GPU would have room for them.
  bool admit_more() { return admit(std::max<std::uint64_t>(running_.size(), 1)); }

  bool admit(std::uint64_t wanted) {
    const std::uint64_t count =
        std::min({wanted, most_running_ - running_.size(), clusters_ - started_});
    for (std::uint64_t i = 0; i < count; ++i) {
      running_.push_back(spare_ == nullptr ? make_cluster(launch_) : std::move(spare_));
      start_cluster(*running_.back(), static_cast<std::uint32_t>(started_++));
      if (launch_.seed != 0) running_.back()->slowness = slownesses[random_() % slownesses.size()];
      idle_rounds_ = 0;
    }
    return count != 0;
  }

  /// Once the others only poll, none does, so that a standstill is a real one.
  bool sits_out(const Cluster& cluster) {
    return !cluster.is_new && cluster.slowness != 1 && idle_rounds_ < 2 &&
           random_() % cluster.slowness != 0;
  }

  void retire() {
    for (std::unique_ptr<Cluster>& cluster : running_) {
      if (cluster->living_units == 0) spare_ = std::move(cluster);
    }
    if (std::erase(running_, nullptr) != 0) polling_rounds_ = 0;
  }

  /// Gives each plane a turn, and says whether any unit moved.
  bool run_round(Cluster& cluster) {
    bool has_moved = false;
    for (Cube& cube : cluster.cubes) {
      const std::span<Unit> units = cube.units;
      for (std::size_t first = 0; first < units.size(); first += ir::plane_units) {
        has_moved |= run_plane(
            units.subspan(first, std::min<std::size_t>(ir::plane_units, units.size() - first)));
      }
    }
    cluster.is_new = false;
    return has_moved;
  }

  bool run_plane(std::span<Unit> plane) {
    bool has_moved = false;
    bool polls = false;
    while (true) {
      for (Unit& unit : plane) {
        if (unit.state != Unit::State::Running) continue;
        const Outcome outcome = run_or_get_stuck(unit);
        has_moved |= outcome != Outcome::Blocked;
        polls |= outcome == Outcome::Polled;
      }
      has_polled_ |= polls;
      if (!has_met(plane[0]) || run_team(team_of(plane[0])) == Outcome::Blocked) return has_moved;
      has_moved = true;
      if (polls) return true;
    }
  }

  /// The others carry on, since one may yet write the value, and that race is the better report.
  Outcome run_or_get_stuck(Unit& unit) {
    try {
      return run_unit(unit);
    } catch (const UnsetValueError&) {
      if (!launch_.unset_use) launch_.unset_use = std::current_exception();
      unit.state = Unit::State::Stuck;
      return Outcome::Done;
    }
  }

  static bool has_met(const Unit& unit) {
    if (unit.step().code != Step::Code::Meet) return false;
    const std::span<Unit> team = team_of(unit);
    // The last units are the last to get there.
    return std::all_of(team.rbegin(), team.rend(), [&](const Unit& mate) {
      return mate.position == unit.position && mate.state == Unit::State::Running;
    });
  }

  /// Whether the units are in a state that they have been in before, with memory unchanged.
  bool is_going_in_circles() {
    std::uint64_t hash = 0;
    const auto mix = [&](std::uint64_t word) {
      hash = (std::rotl(hash, 23) ^ word) * 0x9e37'79b9'7f4a'7c15;
    };
    for (const auto& cluster : running_) {
      for (const Cube& cube : cluster->cubes) {
        for (const Unit& unit : cube.units) {
          mix(unit.position);
          for (const Number& number : unit.registers) mix(number.bits);
          for (const std::byte byte : unit.local) mix(static_cast<std::uint64_t>(byte));
        }
      }
    }
    const bool repeats = idle_rounds_ != patience && hash == landmark_;
    if (std::has_single_bit(idle_rounds_)) landmark_ = hash;
    return repeats;
  }

  Launch& launch_;
  std::uint64_t clusters_;
  std::mt19937 random_;
  std::uint64_t most_running_;
  std::uint64_t started_ = 0;
  std::vector<std::unique_ptr<Cluster>> running_;
  /// One that has ended, so that the next need not be built anew.
  std::unique_ptr<Cluster> spare_;
  bool has_polled_ = false;
  std::uint64_t idle_rounds_ = 0;
  std::uint64_t polling_rounds_ = 0;
  std::uint64_t landmark_ = 0;
};

}  // namespace

void interpret(const ir::Kernel& kernel, const Program& program, const DeviceProperties& device,
               const LiveMemory& memory, const Grid& cubes, std::span<const std::uint64_t> slots,
               std::uint32_t seed) {
  const DefaultFloatMode float_mode;
  Launch launch{kernel, program, device, memory, cubes, slots, seed};
  try {
    Scheduler(launch).run();
  } catch (const RaceError&) {
    // What a failed check has skipped is the likely cause of any later fault.
    if (!launch.failure) throw;
  } catch (const Error&) {
    if (!launch.failure && !launch.unset_use) throw;
  }
  if (const auto& failure = launch.failure) {
    throw Error(describe_failure(kernel, failure->check, failure->first, failure->second));
  }
  if (launch.unset_use) std::rethrow_exception(launch.unset_use);
}

}  // namespace cube::detail::cpu
