#include "matmul/model.hpp"

#include <atomic>
#include <cmath>
#include <cstring>
#include <random>
#include <sstream>
#include <thread>

#include "support/device.hpp"

namespace test {
namespace {

namespace matmul = cube::matmul;
using Sizes = std::vector<std::size_t>;

constexpr std::size_t guard = 64;
/// Beyond this many products, the elements to compare are a sample. All must have been written.
constexpr std::size_t most_products = 4'000'000;

/// Matrices on the host, in memory that is NaN around them.
struct HostMatrices {
  HostMatrices(Sizes batches, std::size_t rows, std::size_t columns, const Placement& placement)
      : shape(std::move(batches)), start(guard + placement.offset) {
    const bool flips = placement.is_transposed;
    const std::size_t pitch =
        (flips ? rows : columns) * std::max<std::size_t>(placement.step, 1) + placement.padding;
    std::size_t len = (flips ? columns : rows) * pitch;
    strides = {flips ? placement.step : pitch, flips ? pitch : placement.step};
    for (std::size_t axis = shape.size(); axis-- > 0; len *= shape[axis]) {
      strides.insert(strides.begin(), len);
    }
    shape.insert(shape.end(), {rows, columns});
    values.assign(start + len + guard, NAN);
  }

  /// Where the matrix for a batch of the result starts.
  [[nodiscard]] std::size_t origin(std::size_t batch, const Sizes& batches) const {
    std::size_t index = start;
    for (std::size_t back = 1; back + 2 <= shape.size(); ++back) {
      const std::size_t axis = shape.size() - 2 - back;
      index += batch % batches[batches.size() - back] % shape[axis] * strides[axis];
      batch /= batches[batches.size() - back];
    }
    return index;
  }
  [[nodiscard]] std::size_t row_stride() const { return strides[strides.size() - 2]; }
  [[nodiscard]] std::size_t column_stride() const { return strides.back(); }

  /// Gives the index of each element, with its batch, row and column.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const Sizes batches(shape.begin(), shape.end() - 2);
    const std::size_t count = cube::detail::element_count(batches);
    const std::size_t rows = shape[shape.size() - 2];
    const std::size_t columns = shape.back();
    const std::size_t step = column_stride();
    for (std::size_t batch = 0; batch < count; ++batch) {
      for (std::size_t row = 0; row < rows; ++row) {
        const std::size_t first = origin(batch, batches) + row * row_stride();
        for (std::size_t j = 0; j < columns; ++j) visit(first + j * step, batch, row, j);
      }
    }
  }

  Sizes shape, strides;
  std::size_t start;
  std::vector<double> values;
};

/// Leaves the elements NaN unless it `fills`. `whole` gets the memory, guards and all.
template <class T>
cube::Tensor<T> upload(const cube::Client& client, HostMatrices& matrices, const Case& trial,
                       bool fills, std::minstd_rand& random, cube::Array<T>& whole) {
  std::vector<std::pair<T, double>> palette;
  for (int i = 0; i < 255; ++i) {
    const T number(trial.has_integers ? i % 5 - 2.0 : std::sin(i));
    palette.emplace_back(number, static_cast<float>(number));
  }
  std::vector<T> memory(matrices.values.size(), T(NAN));
  matrices.for_each([&](std::size_t index, auto...) {
    if (!fills) return;
    const auto& [number, value] = palette[random() % 255];
    memory[index] = number;
    matrices.values[index] = value;
  });
  whole = client.create(memory);
  return {cube::Array<T>(whole.slice_mut(matrices.start, whole.len() - guard)), matrices.shape,
          matrices.strides};
}

struct Host {
  HostMatrices a, b, out;
};

/// `stored` rounds as the result's type does.
std::string compare(const Case& trial, const Host& host, std::vector<float> actual,
                    float (*stored)(double)) {
  const matmul::Options& options = trial.options;
  const bool has_fp8 = trial.types == Types::E4m3ToBf16 || trial.types == Types::E5m2ToE5m2;
  const double error = trial.has_integers ? 0 : options.allow_tf32 || has_fp8 ? 0x1p-9 : 0x1p-19;
  const std::size_t products = cube::detail::element_count(host.out.shape) * trial.k;
  std::minstd_rand random(trial.seed);
  std::ostringstream fault;
  bool has_failed = false;
  host.out.for_each([&](std::size_t index, std::size_t batch, std::size_t row, std::size_t column) {
    const float value = std::exchange(actual[index], NAN);
    if (has_failed || (!std::isnan(value) && random() % (products / most_products + 1) != 0))
      return;
    const double* a =
        &host.a.values[host.a.origin(batch, trial.batches_of_out) + row * host.a.row_stride()];
    const double* b =
        &host.b
             .values[host.b.origin(batch, trial.batches_of_out) + column * host.b.column_stride()];
    const std::size_t a_step = host.a.column_stride();
    const std::size_t b_step = host.b.row_stride();
    double sum = options.beta == 0 ? 0 : options.beta * host.out.values[index];
    double magnitude = std::abs(sum);
    for (std::size_t i = 0; i < trial.k; ++i) {
      const double term = options.alpha * a[i * a_step] * b[i * b_step];
      sum += term;
      magnitude += std::abs(term);
    }
    has_failed =
        !(stored(sum - error * magnitude) <= value && value <= stored(sum + error * magnitude));
    if (has_failed)
      fault << batch << ", " << row << ", " << column << " is " << value << ", not " << sum;
  });
  const auto stray =
      std::ranges::find_if_not(actual, [](float value) { return std::isnan(value); });
  if (stray != actual.end()) fault << " wrote outside the result, at " << stray - actual.begin();
  return fault.str();
}

template <class T, class Out>
std::string run(const cube::Client& client, const Case& trial) {
  Host host{{trial.batches_of_a, trial.m, trial.k, trial.a},
            {trial.batches_of_b, trial.k, trial.n, trial.b},
            {trial.batches_of_out, trial.m, trial.n, trial.out}};
  std::minstd_rand random(trial.seed);
  cube::Array<T> input_memory;
  cube::Array<Out> memory;
  const auto a = upload(client, host.a, trial, true, random, input_memory);
  const auto b = upload(client, host.b, trial, true, random, input_memory);
  const auto out = upload(client, host.out, trial, trial.options.beta != 0, random, memory);

  matmul::Options options = trial.options;
  if (trial.rank != 0) {
    const auto plans = matmul::plans_for(matmul::describe(a, b, out, options), client.properties());
    options.plan = plans[trial.rank % plans.size()];
  }
  std::string fault;
  try {
    matmul::launch(client, a, b, out, options);
    const std::vector<Out> actual = client.read(memory);
    fault = compare(trial, host, {actual.begin(), actual.end()},
                    [](double sum) -> float { return Out(sum); });
  } catch (const cube::Error& error) {
    fault = error.what();
  }
  if (fault.empty()) return "";
  std::ostringstream text;
  text << "types " << static_cast<int>(trial.types) << ", seed " << trial.seed;
  for (const HostMatrices* matrices : {&host.a, &host.b, &host.out}) {
    text << ", " << cube::Dims(matrices->shape).to_string() << " by "
         << cube::Dims(matrices->strides).to_string();
  }
  text << ", " << (options.plan ? options.plan->to_string() : "best plan") << ": " << fault;
  return text.str();
}

}  // namespace

std::string fault_in(const cube::Client& client, const Case& trial) {
  switch (trial.types) {
    case Types::F32: return run<float, float>(client, trial);
    case Types::F16: return run<cube::f16, cube::f16>(client, trial);
    case Types::Bf16: return run<cube::bf16, cube::bf16>(client, trial);
    case Types::Bf16ToF32: return run<cube::bf16, float>(client, trial);
    case Types::E4m3ToBf16: return run<cube::e4m3, cube::bf16>(client, trial);
    case Types::E5m2ToE5m2: return run<cube::e5m2, cube::e5m2>(client, trial);
  }
  return "unknown types";
}

// On a GPU most of the time goes to compiling, which threads share.
void expect_right(const std::vector<Case>& cases) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(on_gpu() ? std::thread::hardware_concurrency() : 1);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const cube::Client stream = client().new_stream();
      for (std::size_t i = next++; i < cases.size(); i = next++) {
        EXPECT_EQ(fault_in(stream, cases[i]), "") << "in case " << i;
      }
    });
  }
}

}  // namespace test
