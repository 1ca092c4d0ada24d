#pragma once

#include <bit>
#include <cstring>
#include <span>

#include "cpu/program.hpp"

namespace cube::detail::cpu {

/// The state of one unit of the cube that is running.
struct Unit {
  const Program* program;
  std::vector<std::uint64_t> registers;
  std::vector<std::uint64_t> local_memory = {};
  std::uint32_t position = 0;

  [[nodiscard]] const Step& step() const { return program->steps[position]; }
  [[nodiscard]] const ir::Instruction& instruction() const { return *step().instruction; }

  /// The lanes of an operand, and of the result, of the instruction that the unit stands at.
  [[nodiscard]] const std::uint64_t* operand(std::size_t i) const {
    return &registers[program->registers[instruction().operands[i]]];
  }
  [[nodiscard]] std::uint64_t* result() { return &registers[step().target]; }

  /// For an access, whose operands start with a memory, an index and a guard.
  [[nodiscard]] bool is_allowed() const { return *operand(2) != 0; }
  [[nodiscard]] std::byte* address(std::size_t item_size) const {
    return std::bit_cast<std::byte*>(*operand(0) + *operand(1) * item_size);
  }
};

inline std::uint64_t read_number(const std::byte* address, Scalar scalar) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, address, ir::size_of(scalar));
  return bits & ir::mask_of(scalar);
}

inline void write_number(std::byte* address, Scalar scalar, std::uint64_t bits) {
  std::memcpy(address, &bits, ir::size_of(scalar));
}

/// Runs the instruction that all the units of a plane stand at.
void run_plane_op(const ir::Kernel& kernel, std::span<Unit> plane);

}  // namespace cube::detail::cpu
