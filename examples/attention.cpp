#include "attention.hpp"

#include <cstdio>
#include <random>
#include <vector>

using cube::bf16;
using example::attention::head_size;

namespace {

constexpr std::size_t length = 200;

/// One row of the causal result, in double precision.
std::vector<double> expected_row(const std::vector<bf16>& q, const std::vector<bf16>& k,
                                 const std::vector<bf16>& v, std::size_t query) {
  std::vector<double> row(head_size);
  double total = 0;
  for (std::size_t key = 0; key <= query; ++key) {
    double score = 0;
    for (unsigned i = 0; i < head_size; ++i)
      score += q[query * head_size + i] * k[key * head_size + i];
    const double weight = std::exp(score / std::sqrt(head_size));
    total += weight;
    for (unsigned i = 0; i < head_size; ++i) row[i] += weight * v[key * head_size + i];
  }
  for (double& number : row) number /= total;
  return row;
}

}  // namespace

int main() try {
  const auto client = cube::Client::open();
  std::mt19937 random(1);
  std::vector<bf16> q(length * head_size), k = q, v = q;
  for (std::vector<bf16>* numbers : {&q, &k, &v}) {
    for (bf16& number : *numbers) number = bf16(std::normal_distribution<float>()(random));
  }
  const auto tensor = [&](const std::vector<bf16>& numbers) {
    return cube::Tensor<bf16>(client.create(numbers), {1, length, head_size});
  };
  const auto out = client.empty_tensor<bf16>({1, length, head_size});
  example::attention::launch(client, tensor(q), tensor(k), tensor(v), out, true);

  const std::vector<bf16> found = client.read(out);
  std::size_t wrong = 0;
  for (std::size_t query = 0; query < length; ++query) {
    const std::vector<double> row = expected_row(q, k, v, query);
    for (unsigned i = 0; i < head_size; ++i)
      wrong += std::abs(found[query * head_size + i] - row[i]) < 0.02 ? 0 : 1;
  }
  std::printf("Attention on %s: %zu of %zu numbers are wrong.\n", client.name().c_str(), wrong,
              found.size());
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
