// Everything that changes while a launch runs: its clusters, their cubes, and their units.
#pragma once

#include <exception>
#include <map>
#include <optional>
#include <span>

#include "client/device.hpp"
#include "client/live_memory.hpp"
#include "cpu/program.hpp"
#include "cpu/shadow.hpp"

namespace cube::detail::cpu {

struct Cube;
struct Cluster;

/// What a register holds.
struct Number {
  std::uint64_t bits = 0;
  /// The bits that nothing has written.
  std::uint64_t unset = 0;
  /// The instruction that those came from.
  ir::Id origin = 0;
  /// If a group's product gave the number: when that was started, on the timeline of products.
  std::uint32_t ready_at = 0;
};

/// A unit's own steps, or one kind of work that it starts and later waits for.
struct Timeline {
  Agent agent;
  /// What is started now gets this time.
  std::uint32_t now = 1;
  Progress progress = {};
  /// The time of each group that is committed and pending.
  std::vector<std::uint32_t> groups = {};

  [[nodiscard]] Stamp stamp() const { return {agent, now}; }
  void commit() { groups.push_back(now++); }
  void wait(std::size_t pending);
};

enum class Work : std::uint8_t { Copies, StoreReads, StoreWrites, Products };

/// Where a unit is in one run of a loop.
struct Iteration {
  std::uint64_t number = 0;
  /// Then how often it goes round depends on when others run, and `number` says nothing.
  bool has_polled = false;
};

/// What a call has set aside of its caller's state.
struct Activation {
  const Routine* callee;
  /// The step of the call.
  std::uint32_t position;
  /// How many bytes of local memory there were.
  std::size_t local_bytes;
  /// What the callee's registers held, in case it is running already.
  std::vector<Number> registers;
  std::vector<Iteration> iterations;
};

/// An object in a unit's local memory.
struct LocalObject {
  std::uint64_t start;
  ir::Id memory;
};

struct Unit {
  enum class State : std::uint8_t {
    Running,
    /// Has arrived at a named barrier, which will move it on.
    Parked,
    /// Has used a value that nothing wrote, and goes no further.
    Stuck,
    Ended,
  };

  const Program* program;
  Cube* cube;
  /// Within its cube.
  std::uint32_t number;
  std::vector<Number> registers = {};
  /// Local memory, and which of its bits nothing has written.
  std::vector<std::byte> local = {}, local_unset = {};

  /// In order of their start.
  std::vector<LocalObject> objects = {};
  std::vector<Activation> calls = {};
  std::uint32_t position = 0;
  /// Of each loop that it is in, from the outermost. Any further ones are stale.
  std::vector<Iteration> iterations = {};
  State state = State::Running;
  /// What it knows of the others.
  SharedClock seen = nullptr;
  Timeline own = {};
  /// By `Work`.
  std::array<std::optional<Timeline>, 4> started = {};
  ir::Id last_product = 0;
  std::uint32_t cluster_arrivals = 0, cluster_waits = 0;
  std::uint32_t failed_checks = 0;
  /// Whether it has waited for the previous launch.
  bool has_awaited = false;

  [[nodiscard]] const Step& step() const { return program->steps[position]; }
  [[nodiscard]] const ir::Instruction& instruction() const { return *step().instruction; }

  /// The lanes of an operand, and of the result, of the instruction that the unit stands at.
  [[nodiscard]] const Number* operand(std::size_t i) const {
    return &registers[program->registers[instruction().operands[i]]];
  }
  [[nodiscard]] Number* result() { return &registers[step().target]; }
  /// An operand that must have a value.
  [[nodiscard]] std::uint64_t value(std::size_t i) const;

  /// Makes room in local memory for the objects of the kernel, or of a call.
  void add_objects(const Routine& routine);
  /// Ends the objects from this byte on.
  void drop_objects(std::size_t first_byte);

  Timeline& timeline(Work work);
  [[nodiscard]] Progress progress_of(Agent agent) const;
  /// Adds all that it has done and seen. What it does from now on is later than that.
  void release(Gathering& gathering);
  void acquire(const SharedClock& clock);
};

struct BarrierState {
  std::uint32_t arrivals = 0;
  /// What the current phase still waits for.
  std::uint32_t missing_arrivals = 0;
  std::int64_t missing_bytes = 0;
  std::uint32_t phase = 0;
  /// Its time is the number of phases that have ended.
  Agent agent = {};
  Gathering arrived = {};
  SharedClock ended = nullptr;
};

struct NamedBarrierState {
  std::uint32_t units = 0, arrived_units = 0;
  Gathering arrived = {};
  std::vector<Unit*> parked = {};
  /// Of each plane's first unit: this time round, and the time before.
  std::vector<Stamp> arrivals = {}, earlier_arrivals = {};
};

/// What fences and atomics have passed on, within one reach: a cube or the device.
struct Handover {
  /// By the fences of a cube's units so far, for its next atomic write to publish.
  Gathering released;
  /// By its atomic reads so far, for its next fence to acquire.
  Gathering observed;
};

struct Cube {
  Cluster* cluster;
  /// Within its cluster.
  std::uint32_t number;
  Grid position = {};
  std::vector<Unit> units = {};
  std::uint32_t living_units = 0;

  std::vector<std::byte> shared = {}, shared_unset = {};
  /// The allocation that last used each 16 bytes, or null if that is not known.
  std::vector<const ir::Memory*> shared_users = {};
  Shadow shadow = {};
  /// By agent: the last access to its shared memory by another cube or by a tensor map.
  std::map<std::uint32_t, Access> visits = {};

  /// By their byte in shared memory.
  std::map<std::uint64_t, BarrierState> barriers = {};
  std::map<std::uint64_t, NamedBarrierState> named_barriers = {};
  Handover in_cube = {}, in_device = {};

  /// For each group, the registers that each of its units has, and the agent of its products.
  std::vector<std::uint32_t> group_registers = {};
  std::vector<Agent> group_agents = {};
  std::int64_t spare_registers = 0;
};

/// What an atomic write leaves for those who read it.
struct Publication {
  Gathering to_device;
  std::map<Grid, SharedClock> to_cube;
};

struct FailedCheck {
  ir::Id check;
  std::uint64_t first, second;
};

struct Launch {
  const ir::Kernel& kernel;
  const Program& program;
  const DeviceProperties& device;
  const LiveMemory& memory;
  Grid cubes;
  std::span<const std::uint64_t> slots;
  /// What the cubes' turns are drawn from. With 0 they run in order.
  std::uint32_t seed;

  Shadow shadow = {};
  /// By the host's address of the item.
  std::unordered_map<const std::byte*, Publication> publications = {};
  std::optional<FailedCheck> failure = {};
  /// The first use of a value that nothing wrote.
  std::exception_ptr unset_use = nullptr;
  /// Counts what could end another unit's polling: changes to memory and to barriers.
  std::uint64_t changes = 0;

  /// Where a cluster's cube stands in the launch.
  [[nodiscard]] Grid position_of(std::uint32_t cluster, std::uint32_t cube) const;
};

struct Cluster {
  Launch* launch;
  /// Within the launch.
  std::uint32_t number = 0;
  std::vector<Cube> cubes = {};
  std::uint32_t agents = 0;
  std::uint32_t living_units = 0;
  /// It gets a turn in one of so many rounds.
  std::uint32_t slowness = 1;
  /// The first turns come in order, and end before any atomic that other cubes see.
  bool is_new = true;

  /// The barrier of `sync_cluster`.
  std::uint32_t phase = 0, missing_units = 0;
  Gathering arrived = {};
  SharedClock ended = nullptr;

  /// The last join or fence of a clock, which the next unit is likely to need too.
  struct Memo {
    SharedClock first, second, result;
  } joined = {}, fenced = {};

  Agent new_agent() { return {number, agents++}; }
};

inline Launch& launch_of(const Unit& unit) { return *unit.cube->cluster->launch; }

/// Makes a cluster's cubes and units.
std::unique_ptr<Cluster> make_cluster(Launch& launch);
/// Puts it in the state in which the launch's cluster `number` starts.
void start_cluster(Cluster& cluster, std::uint32_t number);

}  // namespace cube::detail::cpu
