#include "client/device.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cube/error.hpp"

namespace cube::detail {

ThreadState& Device::thread_state() const {
  thread_local ThreadState state;
  return state;
}

std::string describe_failure(const ir::Kernel& kernel, ir::Id check, std::uint64_t first,
                             std::uint64_t second) {
  const ir::Instruction& instruction = kernel[check];
  // An index of -1 arrives as a huge unsigned number.
  const std::string problem =
      fmt::format(fmt::runtime(kernel.strings[instruction.text]), static_cast<std::int64_t>(first),
                  static_cast<std::int64_t>(second));
  return fmt::format("{}: {}, in kernel '{}'", kernel.describe(instruction.location), problem,
                     kernel.name);
}

DeviceProperties properties_of(std::string_view architecture) {
  struct Known {
    std::string_view name;
    unsigned number, multiprocessors, shared_kib;
  };
  static constexpr std::array<Known, 5> known{{{"sm_80", 80, 108, 163},
                                               {"sm_86", 86, 84, 99},
                                               {"sm_89", 89, 128, 99},
                                               {"sm_90", 90, 132, 227},
                                               {"sm_90a", 90, 132, 227}}};
  const auto* match = std::ranges::find(known, architecture, &Known::name);
  if (match == known.end()) {
    throw Error(fmt::format(
        "unknown architecture '{}': expected sm_80, sm_86, sm_89, sm_90 or sm_90a", architecture));
  }
  return {.architecture = match->number,
          .multiprocessors = match->multiprocessors,
          .max_cube_units = 1024,
          .max_shared_bytes = std::size_t{match->shared_kib} * 1024};
}

}  // namespace cube::detail
