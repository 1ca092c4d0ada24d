// The program that `cubecc --self-check` builds and runs.
#include <cstdio>
#include <cube/cube.hpp>
#include <cube/detail/versions.hpp>
#include <string>
#include <vector>

namespace {

[[cube::kernel]] void count_up(cube::Array<unsigned>& items) {
  items[cube::unit_pos()] += cube::unit_pos();
}

void print_version(const char* part, std::uint32_t (*version)()) {
  try {
    std::printf("%s: CUDA %s\n", part, cube::detail::cuda::version_name(version()).c_str());
  } catch (const cube::Error& error) {
    std::printf("%s: %s\n", part, error.what());
  }
}

bool runs_a_kernel(const std::string& device) {
  try {
    const cube::Client client = cube::Client::open(device);
    const auto items = client.create(std::vector<unsigned>{10, 10, 10});
    cube::launch<count_up>(client, 1, 3, items);
    const bool right = client.read(items) == std::vector<unsigned>{10, 11, 12};
    std::printf("%s (%s): a kernel %s\n", device.c_str(), client.name().c_str(),
                right ? "runs" : "gives a wrong result");
    return right;
  } catch (const cube::Error& error) {
    std::printf("%s: %s\n", device.c_str(), error.what());
    return false;
  }
}

}  // namespace

int main() {
  print_version("Driver", cube::detail::cuda::driver_version);
  print_version("NVRTC", cube::detail::cuda::nvrtc_version);
  bool all_work = runs_a_kernel("cpu");
  all_work &= runs_a_kernel("host");
  const unsigned gpus = cube::Client::gpu_count();
  for (unsigned i = 0; i < gpus; ++i) all_work &= runs_a_kernel("cuda:" + std::to_string(i));
  if (gpus == 0) std::puts("No GPU was found, so kernels will run on the CPU device.");
  return all_work ? 0 : 1;
}
