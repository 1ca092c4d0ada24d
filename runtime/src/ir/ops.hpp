// What the rows of `cube/detail/ops.def` say of each op.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "cube/twin/op.hpp"

namespace cube::detail::ir {

enum class Effect : std::uint8_t {
  Leaf,
  Pure,
  /// Pure, but not worth running on a path that does not need it.
  Costly,
  Reads,
  Writes,
  Reports,
  Declares,
  Assigns,
  Controls,
  /// Every unit of the plane, of the group of four planes, or of the cube runs it together.
  PlaneWide,
  GroupWide,
  CubeWide,
};

struct OpInfo {
  enum Flag : std::uint16_t {
    None = 0,
    Compares = 1 << 0,
    /// A function of <cmath>.
    Math = 1 << 1,
    /// Its last bits differ between devices.
    Approximates = 1 << 2,
    /// Pure, and passes its operands on without computing. It has no evaluator.
    Moves = 1 << 3,
    Atomic = 1 << 4,
    /// Its first access is to a `Barrier`.
    OnBarrier = 1 << 5,
    /// The indices of its accesses count bytes, not items.
    CountsBytes = 1 << 6,
    /// It changes the items of its first access.
    Stores = 1 << 7,
    /// It stands only in the kernel's own body, and a call anywhere near it is slow.
    Inline = 1 << 8,
    /// Only the units of the plane that its last operand has bits for run it together.
    Masked = 1 << 9,
  };

  Op op;
  std::string_view name;
  std::string_view signature;
  Effect effect;
  unsigned flags;
};

inline constexpr auto op_table = [] {
  using enum OpInfo::Flag;
  return std::to_array<OpInfo>({
#define CUBE_OP(name, signature, effect, flags) {Op::name, #name, signature, Effect::effect, flags},
#include "cube/detail/ops.def"
  });
}();

constexpr std::span<const OpInfo> all_ops() { return op_table; }
constexpr const OpInfo& info(Op op) { return op_table[static_cast<std::size_t>(op)]; }
constexpr std::string_view name_of(Op op) { return info(op).name; }

constexpr bool has_flag(Op op, OpInfo::Flag flag) { return (info(op).flags & flag) != 0; }
constexpr bool is_comparison(Op op) { return has_flag(op, OpInfo::Compares); }
constexpr bool is_math(Op op) { return has_flag(op, OpInfo::Math); }
constexpr bool is_approximation(Op op) { return has_flag(op, OpInfo::Approximates); }
constexpr bool is_atomic(Op op) { return has_flag(op, OpInfo::Atomic); }
constexpr bool counts_bytes(Op op) { return has_flag(op, OpInfo::CountsBytes); }

constexpr bool is_pure(Op op) {
  return info(op).effect == Effect::Pure || info(op).effect == Effect::Costly;
}

/// Whether several units run it together.
constexpr bool is_collective(Op op) {
  const Effect effect = info(op).effect;
  return effect == Effect::PlaneWide || effect == Effect::GroupWide || effect == Effect::CubeWide;
}

/// For the assertions by which a new row stops the build wherever it needs a meaning.
consteval bool holds_for_every_op(auto predicate) {
  return std::ranges::all_of(op_table, predicate, &OpInfo::op);
}

}  // namespace cube::detail::ir
