#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// GCC's atomic built-ins, which `std::atomic_ref` and `std::atomic` are written in.
class Atomics : Job {
 public:
  using Job::Job;

  Code atomic(const AtomicExpr* operation);
};

}  // namespace cube::plugin
