#include "cuda/driver.hpp"

#include <fmt/format.h>

#include "cube/detail/versions.hpp"

namespace cube::detail::cuda {

const Driver& driver() {
  static const Driver instance;
  return instance;
}

std::uint32_t driver_version() {
  int version = 0;
  driver().DriverGetVersion(&version);
  return static_cast<std::uint32_t>(version);
}

std::string version_name(std::uint32_t version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

void throw_driver_error(int status, const char* function) {
  const char* cause = nullptr;
  driver().GetErrorString.unchecked(status, &cause);
  throw Error(fmt::format("{} failed: {} (CUDA error {})", function,
                          cause == nullptr ? "unknown error" : cause, status));
}

}  // namespace cube::detail::cuda
