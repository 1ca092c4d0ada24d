#pragma once

#include <cfenv>

namespace cube::detail {

/// Makes this thread round as a GPU does, for as long as it exists. The program may have chosen
/// another rounding, or traps; and linking with -ffast-math flushes subnormal numbers to zero.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace cube::detail
