#include "workload.hpp"

namespace bench {

Workload& Workload::named(const char* name) { return all()[name]; }

std::map<std::string, Workload>& Workload::all() {
  static std::map<std::string, Workload> workloads;
  return workloads;
}

}  // namespace bench
