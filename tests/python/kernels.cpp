// The module that most of the Python tests call.
#include <algorithm>
#include <complex>
#include <cube/cube.hpp>
#include <cube/matmul.hpp>
#include <cube/std.hpp>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

using cube::Array;
using cube::Tensor;

/// Raises each value to a power.
[[cube::kernel]] void power(Array<float>& values, float factor = 1,
                            [[cube::comptime]] int exponent = 2) {
  const std::size_t i = cube::absolute_pos();
  if (i >= values.len()) return;
  const float base = values[i];
  for ([[maybe_unused]] const int step : cube::unroll(exponent - 1)) values[i] *= base;
  values[i] *= factor;
}

[[cube::kernel]] void add(const Array<float>& a, const Array<float>& b, Array<float>& out) {
  const std::size_t i = cube::absolute_pos();
  if (i < out.len()) out[i] = a[i] + b[i];
}

[[cube::kernel]] void count_up(Array<int>& out) {
  out[cube::absolute_pos()] = static_cast<int>(cube::absolute_pos());
}

[[cube::kernel]] void race(Array<int>& out) { out[0] = static_cast<int>(cube::unit_pos()); }

[[cube::kernel]] void copy_matrix(const Tensor<float>& in,
                                  const cube::ViewMut<float, cube::Coords2d>& out) {
  const std::size_t row = cube::absolute_pos_y(), column = cube::absolute_pos_x();
  if (row < in.shape(0) && column < in.shape(1))
    out.write({row, column}, in[row * in.stride(0) + column * in.stride(1)]);
}

[[cube::kernel]] void through_pointers(float* out, const float* offset, std::span<const float> in) {
  const std::size_t i = cube::unit_pos();
  out[i] = in[i] + (offset == nullptr ? 0 : *offset);
}

[[cube::kernel]] void line_widths(Array<cube::Line<float>>& lines) {
  lines[cube::unit_pos()] += static_cast<float>(lines.line_width());
}

struct Point {
  float x, y, z;
};
struct Tagged {
  float weight;
  int tag;
};

[[cube::kernel]] void gather_items(const Array<Point>& points, Array<Tagged>& out) {
  const Point point = points[cube::unit_pos()];
  out[cube::unit_pos()].weight += point.x + point.y * point.z;
  out[cube::unit_pos()].tag *= 2;
}

[[cube::export]] Array<std::complex<float>> squares(const cube::Client& client,
                                                    const Array<std::complex<float>>& z) {
  auto out = client.empty<std::complex<float>>(z.len());
  cube::for_each(client, z.len(), [&](std::size_t i) { out[i] = z[i] * z[i]; });
  return out;
}

[[cube::kernel]] void add_number(const Tensor<float>& x, int number,
                                 Array<cube::Line<float>>& out) {
  out[cube::unit_pos()] =
      cube::Line<float>::filled(out.line_width(), x[0] + static_cast<float>(number));
}

enum class Mode : std::int8_t { Add = -1, Multiply = 5 };

struct Limits {
  float low = -100, high = 100;
};
struct Step : Limits {
  Mode mode;
  std::array<float, 2> operands;
  [[cube::comptime]] int repeats = 1;
};

[[cube::kernel]] void apply(Array<float>& values, const Step& step,
                            [[cube::comptime]] const std::vector<int>& offsets,
                            [[cube::comptime]] const std::string& finish,
                            const std::optional<Array<float>>& bias = {}) {
  const std::size_t i = cube::unit_pos();
  float x = values[i];
  for ([[maybe_unused]] const int turn : cube::unroll(step.repeats))
    x = step.mode == Mode::Add ? x + step.operands[i % 2] : x * step.operands[i % 2];
  for (const int offset : offsets) x += static_cast<float>(offset);
  if (bias) x += (*bias)[i];
  if (finish == "negate") x = -x;
  values[i] = std::clamp(x, step.low, step.high);
}

[[cube::kernel]] void add_all(const cube::Sequence<Array<float>>& inputs, Array<float>& out) {
  for (const Array<float>& input : inputs) out[cube::unit_pos()] += input[cube::unit_pos()];
}

[[cube::kernel]] void lookup(Array<int>& out, [[cube::comptime]] const std::map<int, int>& table) {
  out[0] = table.at(1);
}

template <class T, int Times = 1>
[[cube::kernel]] void scale(Array<T>& values, T factor) {
  const std::size_t i = cube::absolute_pos();
  for (int turn = 0; turn < Times && i < values.len(); ++turn) values[i] = T(values[i] * factor);
}
template void scale<std::int16_t>(Array<std::int16_t>&, std::int16_t);
template void scale<cube::bf16>(Array<cube::bf16>&, cube::bf16);
template void scale<cube::e4m3>(Array<cube::e4m3>&, cube::e4m3);

[[cube::export]] Tensor<float> dense_relu(const cube::Client& client, const Tensor<float>& x,
                                          const Tensor<float>& weights, const Array<float>& bias) {
  auto y = client.empty_tensor<float>({x.shape(0), weights.shape(1)});
  cube::matmul::launch(client, x, weights, y, [bias](float sum, cube::matmul::Position at) {
    return std::max(sum + bias[at.column], 0.0F);
  });
  return y;
}

[[cube::export]] std::pair<Tensor<float>, Array<Point>> reshaped(const cube::Client& client,
                                                                 const cube::Dims& shape) {
  const Tensor<float> zeros(client.zeros<float>(64), shape);
  return {cube::transpose(zeros), client.create(std::vector<Point>{{1, 2, 3}, {4, 5, 6}})};
}

[[cube::export]] void reverse(std::span<float> numbers) { std::ranges::reverse(numbers); }

/// It takes a temporary of the same size.
[[cube::export]] Array<float> triple(const cube::Client& client, const Array<float>& x) {
  const auto twice = client.empty<float>(x.len());
  auto result = client.empty<float>(x.len());
  cube::launch<add>(client, x.len() / 256 + 1, 256, x, x, twice);
  cube::launch<add>(client, x.len() / 256 + 1, 256, x, twice, result);
  return result;
}

[[cube::export]] Tensor<float> same(const Tensor<float>& x) { return x; }

[[cube::export]] auto echo(std::int8_t small, std::uint64_t large, bool flag, cube::bf16 narrow,
                           const char* text, const Step& step, std::optional<double> maybe) {
  return std::tuple(small, large, flag, narrow, std::string(text), step, maybe);
}

[[cube::export]] void append(std::vector<int>& list) { list.push_back(1); }

[[cube::export]] void fail(int kind) {
  if (kind == 0) throw std::invalid_argument("not that");
  if (kind == 1) throw cube::Error("nor that");
  throw std::logic_error("caf\xe9");
}

namespace first {
constexpr int answer = 41;
[[cube::export]] int version(int base = answer) { return base + 1; }
}  // namespace first
namespace second {
[[cube::export]] int version() { return 2; }
}  // namespace second
