// The price of an Asian option, by Monte Carlo with Random123.
#if __has_include(<Random123/philox.h>)
#include <Random123/philox.h>

#include <Random123/uniform.hpp>

#include "portable.hpp"

namespace bench::option {
namespace {

struct Payoff {
  DEVICE void operator()(float* payoffs, int steps, float rate, float sigma) const {
    const r123::Philox4x32 philox;
    const r123::Philox4x32::key_type key = {{static_cast<std::uint32_t>(global_x()), 42}};
    const float dt = 1.0F / steps;
    const float drift = (rate - 0.5F * sigma * sigma) * dt;
    const float volatility = sigma * std::sqrt(dt);
    float price = 100;
    float sum = 0;
    for (int step = 0; step < steps; step += 4) {
      const r123::Philox4x32::ctr_type counter = {{static_cast<std::uint32_t>(step), 0, 0, 0}};
      const auto bits = philox(counter, key);
      for (int j = 0; j < 4; j += 2) {
        const float radius = std::sqrt(-2 * std::log(r123::u01<float>(bits[j])));
        const float angle = 6.2831853F * r123::u01<float>(bits[j + 1]);
        price *= std::exp(drift + volatility * radius * std::cos(angle));
        sum += price;
        price *= std::exp(drift + volatility * radius * std::sin(angle));
        sum += price;
      }
    }
    payoffs[global_x()] = std::exp(-rate) * std::fmax(sum / steps - 100, 0.0F);
  }
};

Problem make_problem(Scale scale) {
  const int paths = scale.of(1 << 21);
  return {{paths / 256}, {256}, {output<float>(paths), 256, 0.05F, 0.2F}, {1e-3}};
}

const bool added = add_workload<Payoff>("option", make_problem);

}  // namespace
}  // namespace bench::option
#endif
