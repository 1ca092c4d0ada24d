#include "tiled_matmul.hpp"

#include <cstdio>
#include <random>
#include <vector>

namespace {

/// Small whole numbers, so that every sum is exact.
std::vector<cube::f16> random_matrix(std::size_t size, std::minstd_rand& random) {
  std::vector<cube::f16> matrix(size);
  for (cube::f16& element : matrix) element = cube::f16(static_cast<int>(random() % 9) - 4);
  return matrix;
}

}  // namespace

int main() {
  constexpr std::size_t m = 128, n = 256, k = 96;
  std::minstd_rand random(1);
  const std::vector<cube::f16> a = random_matrix(m * k, random);
  const std::vector<cube::f16> b = random_matrix(k * n, random);

  const cube::Client client = cube::Client::open();
  const cube::Array<float> c = client.empty<float>(m * n);
  example::tiled::launch_matmul(client, client.create(a), client.create(b), c, m, n, k);
  const std::vector<float> product = client.read(c);

  std::size_t wrong = 0;
  for (std::size_t i = 0; i < m * n; ++i) {
    float sum = 0;
    for (std::size_t j = 0; j < k; ++j) sum += float{a[i / n * k + j]} * float{b[j * n + i % n]};
    wrong += product[i] == sum ? 0 : 1;
  }
  std::printf("%zux%zux%zu on %s: %zu wrong elements\n", m, n, k, client.name().c_str(), wrong);
  return wrong == 0 ? 0 : 1;
}
