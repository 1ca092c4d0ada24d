#pragma once

#include <optional>

#include "ir/builder.hpp"
#include "ir/passes.hpp"
#include "optimize/survey.hpp"

namespace cube::detail::optimize {

/// A kernel on its way through the passes. Between two of them it has no dead code.
class Draft {
 public:
  /// Says whether it has changed the code.
  using Pass = bool(Draft&);

  explicit Draft(ir::Kernel& drafted) : kernel(drafted), builder(drafted) {}

  /// Of the code as the pass found it, so a pass asks before it changes any.
  const Survey& survey() { return survey_ ? *survey_ : survey_.emplace(kernel); }

  void run(Pass& pass) {
    if (!pass(*this)) return;
    ir::remove_dead_code(kernel);
    survey_.reset();
  }

  ir::Kernel& kernel;
  ir::Builder builder;

 private:
  std::optional<Survey> survey_;
};

}  // namespace cube::detail::optimize
