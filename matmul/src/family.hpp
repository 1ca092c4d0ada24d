// What each family of kernels says of itself.
#pragma once

#include <string_view>
#include <vector>

#include "numbers.hpp"

namespace cube::matmul::detail {

/// For fewer numbers than this, a launch costs more than awkward accesses do.
inline constexpr std::size_t worth_copying = std::size_t{1} << 17;

/// One side of an oriented problem.
struct Operand {
  [[nodiscard]] bool lies_along_k() const { return storage.order == MatrixOrder::RowMajor; }
  [[nodiscard]] std::uint32_t span(const Blueprint& blueprint) const {
    return lies_along_k() ? blueprint.block_k() : block_rows;
  }

  bool is_lhs;
  Storage storage;
  std::uint32_t block_rows;
  /// How often each of its numbers is read, and how many it has.
  std::size_t reads, numbers;
};

/// How an operand gets to the kernel.
struct Supply {
  /// Whether it is first copied to aligned memory.
  bool is_copied;
  MatrixOrder order;
};

struct FamilyTraits {
  std::string_view name;
  std::uint32_t team_units;
  /// How many sums a unit holds side by side.
  std::uint32_t run_width;
  bool has_tensor_cores = false, loads_boxes = false, is_for_caches = false;

  bool (*is_on)(const DeviceProperties& device, Scalar element);
  /// Of sums of fp8.
  bool (*loses_bits)(const DeviceProperties& device) = [](const DeviceProperties&) {
    return false;
  };
  /// Empty if there is none.
  std::string_view (*find_flaw)(const Blueprint& blueprint, const Problem& problem);
  Supply (*supply)(const Operand& operand, const Problem& problem, const Blueprint& blueprint);
  /// Those for `cycles_of` to rank.
  void (*add_blueprints)(const Problem& problem, bool promotes,
                         std::vector<Blueprint>& all) = nullptr;
};

extern const FamilyTraits hopper_family, ampere_family, registers_family, host_family;

const FamilyTraits& traits_of(Family family);

/// The host family has a model of its own. The fastest plan is first.
std::vector<Plan> host_plans(const Problem& problem, const DeviceProperties& device);

}  // namespace cube::matmul::detail
