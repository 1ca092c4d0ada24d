#include "cpu/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cpu/operations.hpp"

namespace cube::detail::cpu {
namespace {

using Kind = Access::Kind;

constexpr std::size_t max_waits_shown = 12;

template <class Fault = Error>
[[noreturn]] void fail(const Cube& cube, ir::Location location, std::string_view problem,
                       std::string_view details = "") {
  const ir::Kernel& kernel = cube.cluster->launch->kernel;
  throw Fault(fmt::format("{}: {}, in cube ({}) of kernel '{}'{}", kernel.describe(location),
                          problem, fmt::join(cube.position, ", "), kernel.name, details));
}

/// The unit that made an access, with its cube unless that is `here`.
std::string describe_maker(const Cube& here, const Access& access) {
  const Launch& launch = *here.cluster->launch;
  const std::uint32_t units = launch.kernel.units();
  const Grid cube = launch.position_of(access.stamp.agent.cluster, access.unit / units);
  if (cube == here.position) return fmt::format("unit {}", access.unit % units);
  return fmt::format("unit {} of cube ({})", access.unit % units, fmt::join(cube, ", "));
}

/// Empty if the op is done when it returns.
std::string_view asynchronous_name(Op op) {
  switch (op) {
    case Op::CopyAsync: return "copy_async";
    case Op::TensorLoad: return "tensor map load";
    case Op::TensorStore:
    case Op::TensorAdd: return "tensor map store";
    case Op::GroupMma: return "wgmma";
    default: return "";
  }
}

std::string_view verb_for(Kind kind) {
  switch (kind) {
    case Kind::Read: return "reads";
    case Kind::AtomicRead: return "atomically reads";
    case Kind::AtomicWrite: return "atomically changes";
    default: return "writes";
  }
}

std::string_view team_name(const Unit& unit) {
  const ir::Effect effect = ir::info(unit.instruction().op).effect;
  if (effect == ir::Effect::CubeWide) return "cube";
  return effect == ir::Effect::PlaneWide ? "plane" : "group";
}

/// Reports a team some of whose units have ended, or wait at another such place.
void report_if_split(const Unit& unit) {
  if (unit.state != Unit::State::Running || unit.step().code != Step::Code::Meet) return;
  const std::span<Unit> team = team_of(unit);
  const auto other = std::ranges::find_if(team, [&](const Unit& mate) {
    const bool meets_elsewhere = mate.step().code == Step::Code::Meet &&
                                 mate.position != unit.position &&
                                 team_of(mate).size() >= team.size();
    return mate.state == Unit::State::Ended || meets_elsewhere;
  });
  if (other == team.end()) return;
  fail(*unit.cube, unit.instruction().location,
       fmt::format(
           "every unit of the {} must get here, but unit {} waits here and unit {} {}",
           team_name(unit), unit.number, other->number,
           other->state == Unit::State::Ended
               ? "has ended"
               : "waits at " + launch_of(unit).kernel.describe(other->instruction().location)));
}

std::string describe_barrier_wait(const Unit& unit) {
  const std::uint64_t byte = unit.operand(1)->bits;
  const BarrierState& barrier = unit.cube->barriers.at(unit.operand(0)->bits + byte);
  const std::string bytes =
      barrier.missing_bytes < 0
          ? fmt::format("has had {} bytes more than it expects", -barrier.missing_bytes)
          : fmt::format("{} bytes", barrier.missing_bytes);
  return fmt::format("phase {} of barrier {} in {}, which lacks {} of {} arrivals and {}",
                     barrier.phase, byte / 8,
                     describe_memory(launch_of(unit).kernel, unit.instruction().operands[0]),
                     barrier.missing_arrivals, barrier.arrivals, bytes);
}

/// What a unit that has not ended waits for.
std::string describe_wait(const Unit& unit) {
  if (unit.state == Unit::State::Parked) {
    const NamedBarrierState& barrier = unit.cube->named_barriers.at(unit.operand(0)->bits);
    return fmt::format("named barrier {}, which {} of {} units have reached", unit.operand(0)->bits,
                       barrier.arrived_units, barrier.units);
  }
  const Op op = unit.instruction().op;
  if (op == Op::BarrierWait) return describe_barrier_wait(unit);
  if (op == Op::ClusterWait) {
    return fmt::format("{} more units of the cluster", unit.cube->cluster->missing_units);
  }
  if (const Unit* late = ir::has_flag(op, ir::OpInfo::Masked) ? missing_member(unit) : nullptr)
    return fmt::format("unit {} of its PlanePart to get there", late->number);
  if (unit.step().code != Step::Code::Meet) return "a change that nothing will make";
  const std::span<Unit> team = team_of(unit);
  const auto late =
      std::ranges::find_if(team, [&](const Unit& mate) { return mate.position != unit.position; });
  if (late != team.end()) return fmt::format("unit {} to get there", late->number);
  if (op != Op::GrowRegisters) return "a change that nothing will make";
  return fmt::format("{} registers each, with {} to spare", unit.instruction().immediate,
                     unit.cube->spare_registers);
}

}  // namespace

std::string describe_memory(const ir::Kernel& kernel, ir::Id memory) {
  const ir::Space space = kernel.memory(memory).space;
  const std::string& name = kernel.strings[kernel[memory].text];
  if (space == ir::Space::Anywhere) return "memory, through a pointer";
  return fmt::format("{} memory{}", ir::is_shared(space) ? "shared" : ir::name_of(space),
                     name.empty() ? "" : fmt::format(" '{}'", name));
}

void report(const Unit& unit, std::string_view problem) {
  fail(*unit.cube, unit.instruction().location, fmt::format("unit {} {}", unit.number, problem));
}

void report_unset(const Unit& unit, const Number& number, std::string_view use) {
  const ir::Kernel& kernel = launch_of(unit).kernel;
  const ir::Instruction& origin = kernel[number.origin];
  std::string source = "a unit that the plane lacks";
  if (ir::info(origin.op).signature.starts_with("m"))
    source = describe_memory(kernel, origin.operands[0]);
  if (origin.op == Op::Variable) {
    const std::string& name = kernel.strings[origin.text];
    source = name.empty() ? "a variable" : fmt::format("the variable '{}'", name);
  }
  fail<UnsetValueError>(
      *unit.cube, unit.instruction().location,
      fmt::format("a value that nothing wrote {} in unit {}; it comes from {} at {}", use,
                  unit.number, source, kernel.describe(origin.location)));
}

void report_race(const Unit& unit, Kind kind, ir::Id memory, std::uint64_t byte,
                 const Access& other) {
  const ir::Kernel& kernel = launch_of(unit).kernel;
  const std::string_view own_work = asynchronous_name(unit.instruction().op);
  const std::string access = fmt::format(
      "{}unit {} {} byte {} of {}", own_work.empty() ? "" : fmt::format("the {} of ", own_work),
      unit.number, verb_for(kind), byte, describe_memory(kernel, memory));
  const std::string maker = describe_maker(*unit.cube, other);
  const std::string place = kernel.describe(kernel[other.instruction].location);
  const std::string_view work = asynchronous_name(kernel[other.instruction].op);
  std::string problem;
  if (unit.progress_of(other.stamp.agent).done >= other.stamp.time) {
    problem = fmt::format("{}, which {} writes at {}, with no fence_async in between", access,
                          maker, place);
  } else if (!work.empty()) {
    problem = fmt::format("{} before the wait for the {} that {} started at {}", access, work,
                          maker, place);
  } else {
    problem = fmt::format("race: {}, which {} {} at {}, with nothing to order the two", access,
                          maker, verb_for(other.kind), place);
  }
  fail<RaceError>(*unit.cube, unit.instruction().location, problem);
}

void report_different_iterations(const Unit& unit, const Unit& other, std::uint32_t loop) {
  const Step* end = &unit.step();
  while (end->code != Step::Code::Repeat || end->loops != loop + 1) ++end;
  fail(*unit.cube, unit.instruction().location,
       fmt::format(
           "every unit of the {} must get here in the same iteration of the loop at {}, but "
           "unit {} is in iteration {} and unit {} in iteration {}",
           team_name(unit), launch_of(unit).kernel.describe(end->instruction->location),
           unit.number, unit.iterations[loop].number, other.number, other.iterations[loop].number));
}

void report_early_end(const Cube& cube, const Access& visit) {
  const ir::Instruction& instruction = cube.cluster->launch->kernel[visit.instruction];
  const std::string_view work = asynchronous_name(instruction.op);
  fail(cube, instruction.location,
       fmt::format("the cube can end before this {} of {} is done with its shared memory",
                   work.empty() ? "access" : work, describe_maker(cube, visit)));
}

void report_deadlock(const Cluster& cluster, std::uint64_t unstarted) {
  const ir::Kernel& kernel = cluster.launch->kernel;
  const Unit* first = nullptr;
  std::vector<std::string> waits;
  for (const Cube& cube : cluster.cubes) {
    for (const Unit& unit : cube.units) report_if_split(unit);
    for (auto unit = cube.units.begin(); unit != cube.units.end();) {
      const auto next = std::find_if(unit, cube.units.end(), [&](const Unit& other) {
        return other.position != unit->position || other.state != unit->state;
      });
      if (unit->state != Unit::State::Ended) {
        if (first == nullptr) first = &*unit;
        const std::string where =
            cluster.cubes.size() == 1
                ? ""
                : fmt::format(" of cube ({})", fmt::join(cube.position, ", "));
        const std::string who =
            next == unit + 1
                ? fmt::format("unit {}{} waits", unit->number, where)
                : fmt::format("units {} to {}{} wait", unit->number, (next - 1)->number, where);
        waits.push_back(fmt::format("\n  {} at {} for {}", who,
                                    kernel.describe(unit->instruction().location),
                                    describe_wait(*unit)));
      }
      unit = next;
    }
  }
  if (waits.size() > max_waits_shown) {
    waits.resize(max_waits_shown);
    waits.emplace_back("\n  ...");
  }
  if (unstarted != 0) {
    waits.push_back(fmt::format("\n  the GPU has no room for {} more of the cubes until some end",
                                unstarted * kernel.cluster_cubes()));
  }
  if (first == nullptr) throw InternalError("a cluster that has ended was taken for deadlocked");
  fail(*first->cube, first->instruction().location, "deadlock",
       fmt::format("{}", fmt::join(waits, "")));
}

}  // namespace cube::detail::cpu
