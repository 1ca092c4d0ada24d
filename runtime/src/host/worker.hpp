// What compiled code and the runtime agree on.
#pragma once

#include <array>
#include <cstdint>

#include "ir/ir.hpp"

namespace cube::detail::host {

inline constexpr unsigned max_cube_units = 1024;
/// About what the second level of one core's cache holds.
inline constexpr std::size_t max_shared_bytes = std::size_t{1} << 20;

/// One thread's state during a launch. The shared memory of its cube follows it.
struct alignas(ir::shared_alignment) Worker {
  /// Of the checks that have failed, the one that ranks first.
  struct Failure {
    std::uint64_t rank = ~std::uint64_t{0};
    std::uint64_t first = 0, second = 0;
  };
  struct NamedBarrier {
    std::uint32_t arrived, phase;
  };

  Failure failure;
  /// What a loop that polls calls now and then, with `launch`.
  void (*keeps_waiting)(void*);
  void* launch;
  std::array<std::uint32_t, 3> cube_count;
  /// Whether a gang has ended its turn other than at the cube's barrier, in this round and the
  /// last.
  bool is_busy, was_busy;
  std::array<NamedBarrier, 16> named_barriers;
  /// Where each gang keeps its values between turns. The code allocates them, and the launch frees.
  std::array<void*, max_cube_units> frames;
};

/// Runs the cubes from `first_x` up to `end_x` of one row of the grid.
using Entry = void (*)(const std::uint64_t* slots, Worker* worker, std::uint32_t first_x,
                       std::uint32_t end_x, std::uint32_t y, std::uint32_t z);

}  // namespace cube::detail::host
