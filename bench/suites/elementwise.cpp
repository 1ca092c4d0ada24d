#include "bench.hpp"
#include "data.hpp"
#include "gelu.hpp"

namespace bench {
namespace {

void gelu(Bench& bench) {
  const cube::Client& client = bench.client();
  constexpr std::size_t len = (std::size_t{1} << 30) / sizeof(float);
  const auto input = random_array<float>(client, len, 1, 4);
  const GuardedOutput<float> output(client, len);
  const Work ours = [&] { example::launch_gelu(client, input, output.items()); };
  const Work check = [&] {
    ours();
    const std::vector<float> values = client.read(input);
    output.require([&](std::size_t i) { return example::gelu(values[i]); }, 2e-6);
  };
  bench.run({"elementwise/gelu", "device copy", ours,
             [&] { device_copy(client, output.items(), input); }, check});
}

const Suite elementwise_suite("elementwise", gelu);

}  // namespace
}  // namespace bench
