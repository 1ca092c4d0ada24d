#include "cpu/interpreter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/unit.hpp"
#include "cube/error.hpp"
#include "ir/print_format.hpp"

namespace cube::detail::cpu {
namespace {

using Code = Step::Code;

/// What memory holds before it is written: a NaN in every float format.
constexpr std::uint64_t unwritten = ~std::uint64_t{0};

std::size_t words_for(std::uint64_t bytes) { return (bytes + 7) / 8; }

class Interpreter {
 public:
  Interpreter(const ir::Kernel& kernel, const Program& program, const Grid& cubes,
              std::span<const std::uint64_t> slots)
      : kernel_(kernel), program_(program), cubes_(cubes), shared_(words_for(kernel.shared_bytes)) {
    units_.reserve(kernel.units());
    for (std::uint32_t i = 0; i < kernel.units(); ++i) {
      units_.push_back({&program, std::vector<std::uint64_t>(program.register_count)});
      set_leaves(units_.back(), i, slots);
    }
  }

  void run() {
    for (cube_[2] = 0; cube_[2] < cubes_[2]; ++cube_[2]) {
      for (cube_[1] = 0; cube_[1] < cubes_[1]; ++cube_[1]) {
        for (cube_[0] = 0; cube_[0] < cubes_[0]; ++cube_[0]) run_cube();
      }
    }
    if (failure_)
      throw Error(describe_failure(kernel_, failure_->check, failure_->first, failure_->second));
  }

 private:
  struct Failure {
    ir::Id check;
    std::uint64_t first, second;
  };

  void set_leaves(Unit& unit, std::uint32_t number, std::span<const std::uint64_t> slots) {
    const auto [width, height, depth] = kernel_.cube_dim;
    const Grid position{number % width, number / width % height, number / width / height};
    std::size_t local_words = 0;
    for (const ir::Memory& memory : kernel_.memories) {
      if (memory.space == ir::Space::Local) local_words += words_for(memory.size);
    }
    unit.local_memory.assign(local_words, unwritten);
    std::uint64_t* next_local = unit.local_memory.data();

    const auto address_of = [&](const ir::Memory& memory) -> std::uint64_t {
      switch (memory.space) {
        case ir::Space::Global: return slots[memory.position];
        case ir::Space::Shared:
          return std::bit_cast<std::uintptr_t>(shared_.data()) + memory.position;
        case ir::Space::Constant: return std::bit_cast<std::uintptr_t>(memory.data.data());
        case ir::Space::Local: break;
      }
      return std::bit_cast<std::uintptr_t>(
          std::exchange(next_local, next_local + words_for(memory.size)));
    };
    for (const ir::Id id : program_.leaves) {
      const ir::Instruction& leaf = kernel_[id];
      std::uint64_t& value = unit.registers[program_.registers[id]];
      switch (leaf.op) {
        case Op::Parameter: value = slots[leaf.immediate] & ir::mask_of(leaf.type.scalar); break;
        case Op::Memory: value = address_of(kernel_.memory(id)); break;
        case Op::UnitPos: value = position[leaf.immediate]; break;
        case Op::CubeCount: value = cubes_[leaf.immediate]; break;
        default: value = leaf.immediate;
      }
    }
  }

  void run_cube() {
    std::ranges::fill(shared_, unwritten);
    for (const ir::Id id : program_.leaves) {
      if (kernel_[id].op != Op::CubePos) continue;
      for (Unit& unit : units_)
        unit.registers[program_.registers[id]] = cube_[kernel_[id].immediate];
    }
    for (Unit& unit : units_) unit.position = 0;
    while (true) {
      for (std::size_t first = 0; first < units_.size(); first += ir::plane_units) {
        run_plane(std::span(units_).subspan(
            first, std::min<std::size_t>(ir::plane_units, units_.size() - first)));
      }
      require_together(units_, "cube");
      if (units_[0].step().code == Code::End) return;
      for (Unit& unit : units_) ++unit.position;
    }
  }

  /// Runs until every unit has ended or waits for the cube.
  void run_plane(std::span<Unit> plane) {
    const auto waits_for_plane = [](const Unit& unit) {
      return unit.step().code == Code::Wait &&
             ir::info(unit.instruction().op).effect == ir::Effect::PlaneWide;
    };
    while (true) {
      for (Unit& unit : plane) run_unit(unit);
      if (std::ranges::none_of(plane, waits_for_plane)) return;
      require_together(plane, "plane");
      run_plane_op(kernel_, plane);
      for (Unit& unit : plane) ++unit.position;
    }
  }

  void require_together(std::span<const Unit> group, std::string_view name) const {
    const auto waiting =
        std::ranges::find(group, Code::Wait, [](const Unit& unit) { return unit.step().code; });
    if (waiting == group.end()) return;
    const auto other = std::ranges::find_if(
        group, [&](const Unit& unit) { return unit.position != waiting->position; });
    if (other == group.end()) return;
    const std::string elsewhere =
        other->step().code == Code::End
            ? "has ended"
            : fmt::format("waits at {}", kernel_.describe(other->instruction().location));
    throw Error(fmt::format(
        "{}: every unit of the {} must get here, but unit {} waits here and unit "
        "{} {}, in cube ({}) of kernel '{}'",
        kernel_.describe(waiting->instruction().location), name, &*waiting - units_.data(),
        &*other - units_.data(), elsewhere, fmt::join(cube_, ", "), kernel_.name));
  }

  void run_unit(Unit& unit) {
    std::uint64_t* registers = unit.registers.data();
    for (std::uint32_t next = unit.position;;) {
      const Step& step = program_.steps[next++];
      const auto [a, b, c] = step.sources;
      switch (step.code) {
        case Code::Evaluate:
          registers[step.target] = step.evaluate(registers[a], registers[b], registers[c]);
          break;
        case Code::Move: registers[step.target] = registers[a]; break;
        case Code::Jump: next = step.target; break;
        case Code::JumpUnless: next = registers[a] != 0 ? next : step.target; break;
        case Code::Effect:
          unit.position = next - 1;
          run_effect(unit, *step.instruction);
          break;
        case Code::Wait:
        case Code::End: unit.position = next - 1; return;
      }
    }
  }

  void run_effect(Unit& unit, const ir::Instruction& instruction) {
    switch (instruction.op) {
      case Op::Check: check(unit); break;
      case Op::Print: print(unit); break;
      case Op::Store: store(unit, unit.operand(3), kernel_[instruction.operands[3]].type); break;
      case Op::Load: load(unit, instruction.type); break;
      default: {
        load(unit, instruction.type);
        const Scalar scalar = instruction.type.scalar;
        const std::uint64_t sum =
            ir::evaluator(Op::Add, scalar, scalar)(*unit.result(), *unit.operand(3), 0);
        store(unit, &sum, instruction.type);
      }
    }
  }

  static void load(Unit& unit, ir::Type type) {
    for (std::size_t i = 0; i < type.lanes; ++i) {
      unit.result()[i] =
          unit.is_allowed()
              ? read_number(unit.address(type.size()) + i * ir::size_of(type.scalar), type.scalar)
              : 0;
    }
  }

  static void store(const Unit& unit, const std::uint64_t* lanes, ir::Type type) {
    for (std::size_t i = 0; i < type.lanes && unit.is_allowed(); ++i) {
      write_number(unit.address(type.size()) + i * ir::size_of(type.scalar), type.scalar, lanes[i]);
    }
  }

  /// Keeps the check that stands first in the kernel, as a GPU does.
  void check(const Unit& unit) {
    if (*unit.operand(0) != 0 || (failure_ && failure_->check <= unit.step().id)) return;
    failure_ = {unit.step().id, *unit.operand(1), *unit.operand(2)};
  }

  void print(const Unit& unit) const {
    std::string text;
    std::size_t next = 0;
    for (const ir::PrintPiece& piece :
         ir::split_print_format(kernel_.strings[unit.instruction().text])) {
      const std::optional<Scalar> scalar = ir::scalar_of(piece);
      if (!scalar) {
        text += piece.text;
        continue;
      }
      const std::string format = "%" + piece.text + piece.length + piece.conversion;
      const std::uint64_t bits = *unit.operand(next++);
      if (*scalar == Scalar::F64) {
        text += ir::format_c(format, std::bit_cast<double>(bits));
      } else {
        text += ir::size_of(*scalar) == 8 ? ir::format_c(format, bits)
                                          : ir::format_c(format, static_cast<std::uint32_t>(bits));
      }
    }
    fmt::print("{}", text);
  }

  const ir::Kernel& kernel_;
  const Program& program_;
  Grid cubes_;
  Grid cube_{};
  std::vector<std::uint64_t> shared_;
  std::vector<Unit> units_;
  std::optional<Failure> failure_;
};

}  // namespace

void interpret(const ir::Kernel& kernel, const Program& program, const Grid& cubes,
               std::span<const std::uint64_t> slots) {
  Interpreter(kernel, program, cubes, slots).run();
}

}  // namespace cube::detail::cpu
