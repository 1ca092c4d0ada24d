#include "gelu.hpp"

#include <cstdio>
#include <vector>

int main() {
  const cube::Client client = cube::Client::open();
  const std::vector<float> values{-3, -2, -1, -0.5F, 0, 0.5F, 1, 2};
  const cube::Array<float> output = client.empty<float>(values.size());
  example::launch_gelu(client, client.create(values), output);
  const std::vector<float> results = client.read(output);

  std::printf("GELU on %s\n", client.name().c_str());
  bool right = true;
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::printf("  gelu(%4.1f) = %9.6f\n", values[i], results[i]);
    right &= std::abs(results[i] - example::gelu(values[i])) < 1e-6F;
  }
  return right ? 0 : 1;
}
