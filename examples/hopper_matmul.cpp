#include "hopper_matmul.hpp"

#include <cstdio>
#include <random>
#include <vector>

namespace {

using cube::bf16;

/// Small whole numbers, so that every sum is exact until it is rounded to bf16.
std::vector<bf16> random_matrix(std::size_t size, std::minstd_rand& random) {
  std::vector<bf16> matrix(size);
  for (bf16& element : matrix) element = bf16(static_cast<int>(random() % 9) - 4);
  return matrix;
}

}  // namespace

int main() {
  constexpr std::size_t m = 256, n = 256, k = 256;
  std::minstd_rand random(1);
  const std::vector<bf16> a = random_matrix(m * k, random);
  const std::vector<bf16> b = random_matrix(k * n, random);

  const auto client = cube::Client::open();
  const cube::Tensor<bf16> c = client.empty_tensor<bf16>({m, n});
  example::hopper::launch_matmul(client, {client.create(a), {m, k}}, {client.create(b), {k, n}}, c);
  const std::vector<bf16> product = client.read(c);

  std::size_t wrong = 0;
  for (std::size_t i = 0; i < m * n; ++i) {
    float sum = 0;
    for (std::size_t j = 0; j < k; ++j) sum += float{a[i / n * k + j]} * float{b[j * n + i % n]};
    wrong += float{product[i]} == float{bf16(sum)} ? 0 : 1;
  }
  std::printf("%zux%zux%zu on %s: %zu wrong elements\n", m, n, k, client.name().c_str(), wrong);
  return wrong == 0 ? 0 : 1;
}
