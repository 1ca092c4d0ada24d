#include "client/device.hpp"

#include <fmt/format.h>

namespace cube::detail {

[[gnu::hot]] ThreadState& Device::thread_state() const {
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

}  // namespace cube::detail
