#include "kernels.hpp"

namespace cube::matmul::detail {

template <Element T>
void launch_product(const Client& client, const Job<T>& job) {
  if (job.blueprint.family == Family::Hopper) {
    launch_levels<HopperLevels<T>>(client, job);
  } else if (job.blueprint.family == Family::Ampere) {
    launch_levels<AmpereLevels<T>>(client, job);
  } else if (job.blueprint.family == Family::Host) {
    launch_levels<HostLevels<T>>(client, job);
  } else if constexpr (std::is_same_v<T, float>) {
    launch_levels<RegisterLevels>(client, job);
  }
}

#define CUBE_INSTANTIATE(T) template void launch_product<T>(const Client&, const Job<T>&);
CUBE_MATMUL_EACH_ELEMENT(CUBE_INSTANTIATE)
#undef CUBE_INSTANTIATE

}  // namespace cube::matmul::detail
