#include <cube/random.hpp>

#include "support.hpp"

using Drawn = TensorOf<float, double, cube::f16, cube::bf16, std::int32_t, std::int64_t>;

[[cube::export]] void fill_uniform(const cube::Client& client, const Drawn& out, std::uint64_t seed,
                                   double low, double high) {
  std::visit(
      [&]<class T>(const cube::Tensor<T>& output) {
        if constexpr (std::is_integral_v<T>) {
          const auto is_held = [](double end) {
            return end == std::trunc(end) &&
                   std::abs(end) <= (sizeof(T) == 8 ? 0x1p53 : 0x1p31 - 1);
          };
          if (!is_held(low) || !is_held(high))
            refuse("fill_uniform",
                   "'low' and 'high' must be whole numbers that 'out' holds, up to 2**53");
        }
        if (!(T(low) < T(high))) refuse("fill_uniform", "'low' must be below 'high'");
        cube::fill_random(client, output, cube::Uniform(T(low), T(high)), seed);
      },
      out);
}

[[cube::export]] void fill_normal(const cube::Client& client, const Reals& out, std::uint64_t seed,
                                  double mean, double deviation) {
  if (deviation < 0) refuse("fill_normal", "'deviation' cannot be negative");
  std::visit(
      [&]<class T>(const cube::Tensor<T>& output) {
        cube::fill_random(client, output, cube::Normal(T(mean), T(deviation)), seed);
      },
      out);
}

[[cube::export]] void fill_bernoulli(const cube::Client& client,
                                     const TensorOf<bool, float, cube::f16, cube::bf16>& out,
                                     std::uint64_t seed, double probability) {
  if (!(probability >= 0 && probability <= 1))
    refuse("fill_bernoulli", "'probability' must be from 0 to 1");
  std::visit(
      [&](const auto& output) {
        cube::fill_random(client, output, cube::Bernoulli(probability), seed);
      },
      out);
}
