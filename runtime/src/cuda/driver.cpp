#include "cuda/driver.hpp"

#include <fmt/format.h>

namespace cube::detail::cuda {

const Driver& driver() {
  static const Driver instance;
  return instance;
}

void throw_driver_error(int status, const char* function) {
  const char* cause = nullptr;
  driver().GetErrorString.unchecked(status, &cause);
  throw Error(fmt::format("{} failed: {} (CUDA error {})", function,
                          cause == nullptr ? "unknown error" : cause, status));
}

}  // namespace cube::detail::cuda
