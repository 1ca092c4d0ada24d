// Products in double precision, and trials of the library against them.
//
// The numbers are small multiples of a power of two, so every sum is exact in any order.
#pragma once

#include <cube/products.hpp>
#include <functional>
#include <random>
#include <vector>

#include "support/device.hpp"

namespace test {

namespace products = cube::products;
using cube::Dims;
using cube::Tensor;
using cube::tiles::Engine;

/// A row-major tensor on the host.
struct Numbers {
  /// Whole numbers from `least` to `greatest`, times `unit`.
  static Numbers random(const Dims& shape, int least, int greatest, double unit = 1);

  Dims shape;
  std::vector<double> all;
};

enum class Order : std::uint8_t { Compact, Reversed, Gapped };

/// The strides of that order. `Reversed` exchanges the last two axes in memory.
Dims strides_for(const Dims& shape, Order order);
std::vector<std::size_t> offsets_for(const Dims& shape, const Dims& strides);

template <class T>
Tensor<T> upload(const Numbers& numbers, Order order = Order::Compact) {
  const Dims strides = strides_for(numbers.shape, order);
  const std::vector<std::size_t> offsets = offsets_for(numbers.shape, strides);
  std::vector<T> items(offsets.empty() ? 0 : offsets.back() + 1, T(100));
  for (std::size_t i = 0; i < offsets.size(); ++i) items[offsets[i]] = T(float(numbers.all[i]));
  return {array_of(items), numbers.shape, strides};
}

template <class T>
std::vector<double> download(const Tensor<T>& tensor) {
  const std::vector<T> items = client().read(tensor);
  return {items.begin(), items.end()};
}

/// Names the first few that differ by more than `tolerance`.
void expect_near(const std::vector<double>& found, const std::vector<double>& expected,
                 double tolerance = 0);

enum class Element : std::uint8_t { Bf16, F16, Float, E4m3, E5m2, Int8 };
enum class Output : std::uint8_t { Float, Bf16, Int };

struct LinearTrial {
  std::size_t m, n, k;
  Element element = Element::Bf16;
  Output output = Output::Float;
  Order of_x = Order::Compact, of_weights = Order::Compact, of_out = Order::Compact;
  /// With any bits, the weights are packed integers.
  products::Format<cube::bf16>::Shape packing{.bits = 0};
  std::optional<products::Block> x_scales, weight_scales;
  std::vector<int> offsets;
  /// If it is not 0, the `m` rows are gathered from that many.
  std::size_t gathered_from = 0;
  /// Two weights, and two results that depend on the position.
  bool is_pair = false;
  products::Options options;
};

void expect_right(const LinearTrial& trial);

struct ConvolutionTrial {
  /// With the channels last.
  Dims images, filters;
  products::Convolution convolution;
  Element element = Element::Bf16;
  Output output = Output::Float;
  bool has_epilogue = false;
  products::Options options;
};

void expect_right(const ConvolutionTrial& trial);

/// Runs a test by each engine that the device has.
class ByEngine : public testing::TestWithParam<Engine> {
 protected:
  void SetUp() override {
    if (GetParam() == Engine::Wgmma) SKIP_WITHOUT(Wgmma);
    if (GetParam() == Engine::Mma) SKIP_WITHOUT(TensorCores);
  }

  template <class Trial>
  static void by_this_engine(Trial trial) {
    products::Plan& plan = trial.options.plan;
    // A plan that is meant for Hopper may not fit the others.
    if (GetParam() != Engine::Wgmma) plan = {.splits = plan.splits};
    plan.engine = GetParam();
    plan.splits = std::max(plan.splits, 1U);
    expect_right(trial);
  }
};

inline std::string name_of(const testing::TestParamInfo<Engine>& engine) {
  return std::array{"Wgmma", "Mma", "Plain"}[static_cast<int>(engine.param)];
}

#define ON_EACH_ENGINE(suite)                                                                     \
  INSTANTIATE_TEST_SUITE_P(By, suite, testing::Values(Engine::Wgmma, Engine::Mma, Engine::Plain), \
                           test::name_of)

}  // namespace test
