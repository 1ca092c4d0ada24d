// The IR: typed values, and statements in nested regions.
//
// A region runs from first instruction to last. An operand is an instruction that stands earlier
// in the text and has run by then, though perhaps in a region that has since ended. Only a
// `Variable` changes, and an instruction reads it at the moment it runs.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cube/data/scalar.hpp"
#include "inline_vector.hpp"
#include "ir/ops.hpp"
#include "stable_vector.hpp"

namespace cube::detail::ir {

inline constexpr unsigned plane_units = 32;

std::string_view name_of(Scalar scalar);
constexpr bool is_float(Scalar scalar) { return scalar >= Scalar::E4M3; }
constexpr bool is_narrow(Scalar scalar) { return is_float(scalar) && scalar < Scalar::F32; }
constexpr bool is_half(Scalar scalar) { return scalar == Scalar::F16 || scalar == Scalar::BF16; }
constexpr bool is_signed(Scalar scalar) { return scalar >= Scalar::I8 && scalar <= Scalar::I64; }
constexpr bool is_unsigned(Scalar scalar) { return scalar >= Scalar::U8 && scalar <= Scalar::U64; }
constexpr bool is_integer(Scalar scalar) { return is_signed(scalar) || is_unsigned(scalar); }
constexpr unsigned size_of(Scalar scalar) {
  constexpr std::array<std::uint8_t, 16> sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 2, 2, 4, 4, 8};
  return sizes[static_cast<std::size_t>(scalar)];
}
constexpr Scalar unsigned_of(std::size_t bytes) { return integer_scalar(bytes, false); }

/// A number is held in 64 bits, of which those outside this mask are zero.
constexpr std::uint64_t mask_of(Scalar scalar) {
  return scalar == Scalar::Bool ? 1 : ~std::uint64_t{0} >> (64 - 8 * size_of(scalar));
}

constexpr std::int64_t sign_extend(std::uint64_t bits, Scalar scalar) {
  const unsigned spare = is_signed(scalar) ? 64 - 8 * size_of(scalar) : 0;
  return static_cast<std::int64_t>(bits << spare) >> spare;
}

/// One number, or a vector of them. Arithmetic is on single lanes, or on pairs of halves.
struct Type {
  Scalar scalar = Scalar::Bool;
  /// Zero for an instruction without a result.
  std::uint16_t lanes = 1;

  [[nodiscard]] constexpr unsigned size() const { return size_of(scalar) * lanes; }
  bool operator==(const Type&) const = default;
};
inline constexpr Type no_type{Scalar::Bool, 0};

std::string name_of(Type type);

/// Indexes `Kernel::instructions`.
using Id = std::uint32_t;
/// Few ops have more operands than this holds in place.
using Ids = InlineVector<Id, 4>;
using Region = InlineVector<Id, 2>;
/// Indexes `Kernel::strings`; zero is the empty string.
using StringId = std::uint32_t;

/// The label that every kernel ends at.
inline constexpr std::uint64_t kernel_label = 0;

/// The immediate of an `If` whose condition seldom holds.
inline constexpr std::uint64_t seldom = 1;

struct Location {
  StringId file = 0;
  std::uint32_t line = 0;

  bool operator==(const Location&) const = default;
};

struct Instruction {
  Op op = Op::Constant;
  Type type = no_type;
  Ids operands = {};
  std::uint64_t immediate = 0;
  /// The name of a value, the message of a check, or the format of a print.
  StringId text = 0;
  Location location = {};
  Region body = {};
  Region otherwise = {};
  /// The most that a leaf can be, with its bits read as unsigned. It is not stored.
  std::uint64_t bound = ~std::uint64_t{0};
};

inline bool is_seldom(const Instruction& branch) {
  return branch.op == Op::If && branch.immediate == seldom;
}

/// `Cluster` is one shared memory in every cube of the cluster, each `cube_window` bytes on.
/// `Anywhere` is all of the others, and its indices are addresses.
enum class Space : std::uint8_t { Global, Shared, Cluster, Local, Constant, Anywhere };
constexpr bool is_shared(Space space) { return space == Space::Shared || space == Space::Cluster; }
inline constexpr std::uint64_t cube_window = 1U << 24;
/// The most bytes that one instruction loads or stores.
inline constexpr std::uint32_t widest_access = 16;
/// Of the cube's shared memory as a whole.
inline constexpr std::uint32_t shared_alignment = 1024;

std::string_view name_of(Space space);

struct Memory {
  Space space = Space::Global;
  /// What it is declared as. It may be accessed as any type.
  Type item = {Scalar::U8};
  /// Unknown, and zero, for global memory.
  std::uint64_t size = 0;
  std::uint32_t alignment = 1;
  /// The launch slot of a global address, or the offset into the cube's shared memory.
  std::uint64_t position = 0;
  /// The bytes of constant memory.
  std::string data = {};
  /// Of global memory: whatever the kernel does to its bytes, it does through this memory.
  bool is_exclusive = false;
};

struct Kernel {
  std::string name;
  std::array<std::uint32_t, 3> cube_dim{1, 1, 1};
  std::array<std::uint32_t, 3> cluster_dim{1, 1, 1};
  /// How many cubes must fit on one multiprocessor. Zero leaves that to the compiler.
  std::uint32_t resident_cubes = 0;
  std::uint64_t shared_bytes = 0;
  /// A region stays put while instructions are added.
  StableVector<Instruction> instructions;
  std::vector<Memory> memories;
  std::vector<std::string> strings{""};
  Region body;
  /// Each is a `Function`. They come after the body in the text.
  Region functions = {};

  Instruction& operator[](Id id) { return instructions[id]; }
  const Instruction& operator[](Id id) const { return instructions[id]; }
  [[nodiscard]] std::uint32_t units() const { return cube_dim[0] * cube_dim[1] * cube_dim[2]; }
  [[nodiscard]] std::uint32_t cluster_cubes() const {
    return cluster_dim[0] * cluster_dim[1] * cluster_dim[2];
  }
  [[nodiscard]] const Memory& memory(Id id) const { return memories[(*this)[id].immediate]; }
  /// As `file:line`.
  [[nodiscard]] std::string describe(Location location) const;
};

/// Calls `visit` with each instruction of `region` and of the regions within, in text order.
template <class Visit>
void walk(const Kernel& kernel, const Region& region, const Visit& visit) {
  for (const Id id : region) {
    visit(id);
    const Instruction& owner = kernel[id];
    if (!owner.body.empty()) walk(kernel, owner.body, visit);
    if (!owner.otherwise.empty()) walk(kernel, owner.otherwise, visit);
  }
}

/// The `Argument`s of a function.
std::span<const Id> arguments_of(const Kernel& kernel, const Instruction& function);

/// What a function returns.
inline const Ids& results_of(const Kernel& kernel, const Instruction& function) {
  return kernel[function.body.back()].operands;
}

/// The leaves that a region uses, in order.
std::vector<Id> leaves_in(const Kernel& kernel, const Region& region);

/// How deep calls nest if the kernel does not say: on every device, and where there is room.
inline constexpr std::uint32_t least_call_limit = 64, usual_call_limit = 1024;
inline constexpr std::uint32_t most_call_limit = 65'536;

}  // namespace cube::detail::ir
