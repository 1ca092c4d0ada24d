#include "cpu/state.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/memory.hpp"
#include "cpu/report.hpp"
#include "cube/detail/forms.hpp"

namespace cube::detail::cpu {
namespace {

constexpr std::uint32_t multiprocessor_registers = 65'536;
constexpr std::uint32_t max_unit_registers = 256;
constexpr std::uint64_t local_alignment = 16;
/// What memory holds before it is written: a NaN in every float format.
constexpr std::byte unwritten{0xff};

void set_leaves(Unit& unit, const Launch& launch) {
  const auto [width, height, depth] = launch.kernel.cube_dim;
  const Grid position{unit.number % width, unit.number / width % height,
                      unit.number / width / height};
  const auto start_of = [&](ir::Id id) -> std::uint64_t {
    const ir::Memory& memory = launch.kernel.memory(id);
    if (memory.space == ir::Space::Global) return launch.slots[memory.position];
    if (memory.space == ir::Space::Constant)
      return std::bit_cast<std::uintptr_t>(launch.program.constants.at(id).get());
    return memory.position;
  };
  unit.registers.resize(launch.program.register_count);
  unit.iterations.resize(launch.program.loop_depth);
  for (const ir::Id id : launch.program.leaves) {
    const ir::Instruction& leaf = launch.kernel[id];
    std::uint64_t& value = unit.registers[launch.program.registers[id]].bits;
    switch (leaf.op) {
      case Op::Parameter:
        value = launch.slots[leaf.immediate] & ir::mask_of(leaf.type.scalar);
        break;
      case Op::Memory: value = start_of(id); break;
      case Op::UnitPos: value = position[leaf.immediate]; break;
      case Op::CubeCount: value = launch.cubes[leaf.immediate]; break;
      case Op::CallLimit:
        value = leaf.immediate != 0 ? leaf.immediate : ir::usual_call_limit;
        break;
      default: value = leaf.immediate;
    }
  }
  unit.add_objects(launch.program.main);
}

void start_unit(Unit& unit) {
  if (!unit.calls.empty()) unit.drop_objects(unit.calls.front().local_bytes);
  unit.calls.clear();
  std::ranges::fill(unit.local_unset, unwritten);
  unit.position = 0;
  unit.state = Unit::State::Running;
  unit.seen = nullptr;
  unit.own = {unit.cube->cluster->new_agent()};
  unit.started = {};
  unit.cluster_arrivals = unit.cluster_waits = unit.failed_checks = 0;
}

void start_cube(Cube& cube) {
  const Launch& launch = *cube.cluster->launch;
  const ir::Kernel& kernel = launch.kernel;
  cube.position = launch.position_of(cube.cluster->number, cube.number);
  cube.living_units = kernel.units();
  cube.shared.assign(kernel.shared_bytes, unwritten);
  cube.shared_unset.assign(kernel.shared_bytes, unwritten);
  cube.shared_users.assign(kernel.shared_bytes / chunk_bytes + 1, nullptr);
  cube.shadow.clear();
  cube.visits.clear();
  cube.barriers.clear();
  cube.named_barriers.clear();
  cube.in_cube = cube.in_device = {};

  for (Unit& unit : cube.units) start_unit(unit);
  for (const ir::Id id : launch.program.leaves) {
    if (kernel[id].op != Op::CubePos) continue;
    const std::uint64_t position = cube.position[kernel[id].immediate];
    for (Unit& unit : cube.units) unit.registers[launch.program.registers[id]].bits = position;
  }

  const std::uint32_t registers =
      multiprocessor_registers / kernel.units() / std::max(kernel.resident_cubes, 1U) / 8 * 8;
  cube.group_registers.assign(kernel.units() / wgmma::group_units,
                              std::min(registers, max_unit_registers));
  cube.group_agents.resize(cube.group_registers.size());
  for (Agent& agent : cube.group_agents) agent = cube.cluster->new_agent();
  cube.spare_registers = 0;
}

}  // namespace

void Timeline::wait(std::size_t pending) {
  if (groups.size() <= pending) return;
  const auto first_pending = groups.end() - static_cast<std::ptrdiff_t>(pending);
  progress.done = *(first_pending - 1);
  groups.erase(groups.begin(), first_pending);
}

std::uint64_t Unit::value(std::size_t i) const {
  const Number& held = *operand(i);
  if (held.unset != 0) report_unset(*this, held, "is used");
  return held.bits;
}

void Unit::add_objects(const Routine& routine) {
  std::uint64_t end = local.size();
  for (const ir::Id id : routine.locals) {
    const ir::Memory& memory = *program->memories[id];
    const std::uint64_t alignment = std::max<std::uint64_t>(memory.alignment, local_alignment);
    // With a gap, so that a pointer which leaves one object is not at once in the next.
    const std::uint64_t start = (end / alignment + 1) * alignment;
    registers[program->registers[id]].bits = start;
    objects.push_back({start, id});
    end = start + memory.size;
  }
  local.resize(end, unwritten);
  local_unset.resize(end, unwritten);
}

void Unit::drop_objects(std::size_t first_byte) {
  while (!objects.empty() && objects.back().start > first_byte) objects.pop_back();
  local.resize(first_byte);
  local_unset.resize(first_byte);
}

Timeline& Unit::timeline(Work work) {
  std::optional<Timeline>& line = started[static_cast<std::size_t>(work)];
  if (!line) {
    line = {work == Work::Products ? cube->group_agents[number / wgmma::group_units]
                                   : cube->cluster->new_agent()};
  }
  return *line;
}

Progress Unit::progress_of(Agent agent) const {
  Progress progress = seen == nullptr ? Progress{} : seen->of(agent);
  if (agent == own.agent) progress.raise({own.now, own.progress.fenced});
  for (const std::optional<Timeline>& line : started) {
    if (line && line->agent == agent) progress.raise(line->progress);
  }
  return progress;
}

void Unit::release(Gathering& gathering) {
  gathering.add(seen);
  gathering.add(own.agent, {own.now++, own.progress.fenced});
  for (const std::optional<Timeline>& line : started) {
    if (line) gathering.add(line->agent, line->progress);
  }
}

void Unit::acquire(const SharedClock& clock) {
  if (clock == nullptr || clock == seen) return;
  Cluster::Memo& memo = cube->cluster->joined;
  if (seen != memo.first || clock != memo.second) {
    Clock joined = *clock;
    if (seen != nullptr) joined.join(*seen);
    memo = {seen, clock, std::make_shared<const Clock>(std::move(joined))};
  }
  seen = memo.result;
}

Grid Launch::position_of(std::uint32_t cluster, std::uint32_t cube) const {
  Grid position{};
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    const std::uint32_t side = kernel.cluster_dim[axis];
    const std::uint32_t clusters = cubes[axis] / side;
    position[axis] = cluster % clusters * side + cube % side;
    cluster /= clusters;
    cube /= side;
  }
  return position;
}

std::unique_ptr<Cluster> make_cluster(Launch& launch) {
  auto cluster = std::make_unique<Cluster>(Cluster{&launch});
  cluster->cubes.reserve(launch.kernel.cluster_cubes());
  for (std::uint32_t i = 0; i < launch.kernel.cluster_cubes(); ++i) {
    Cube& cube = cluster->cubes.emplace_back(Cube{cluster.get(), i});
    cube.units.reserve(launch.kernel.units());
    for (std::uint32_t number = 0; number < launch.kernel.units(); ++number) {
      set_leaves(cube.units.emplace_back(Unit{&launch.program, &cube, number}), launch);
    }
  }
  return cluster;
}

void start_cluster(Cluster& cluster, std::uint32_t number) {
  const ir::Kernel& kernel = cluster.launch->kernel;
  cluster.number = number;
  cluster.is_new = true;
  cluster.agents = cluster.phase = 0;
  cluster.living_units = cluster.missing_units = kernel.units() * kernel.cluster_cubes();
  cluster.arrived = {};
  for (Cube& cube : cluster.cubes) start_cube(cube);
}

}  // namespace cube::detail::cpu
