// The everyday kernels, each against a copy that moves as many bytes.
#include <cube/random.hpp>
#include <cube/std.hpp>

#include "bench.hpp"
#include "data.hpp"

namespace bench {
namespace {

using cube::Coords2d;
using Lines = cube::Line<float>;

constexpr std::size_t side = 16'384;
constexpr std::size_t len = side * side;

struct Rows {
  std::uint32_t rows, pitch;

  [[nodiscard]] Coords2d shape() const { return {rows, pitch}; }
  [[nodiscard]] std::size_t to_source_pos(Coords2d pos) const { return pos[0] * pitch + pos[1]; }
};

struct Flattened {
  std::uint32_t rows, columns;

  [[nodiscard]] std::size_t shape() const { return std::size_t{rows} * columns; }
  [[nodiscard]] Coords2d to_source_pos(std::size_t i) const { return {i / columns, i % columns}; }
};

[[cube::kernel]] void copy_erased(const cube::ErasedTensor<float, cube::ReadOnly>& source,
                                  const cube::ErasedTensor<float, cube::WriteOnly>& target) {
  const std::size_t i = cube::absolute_pos();
  if (i < target.lines()) target.write_line(i, source.read_line(i));
}

[[cube::kernel]] void copy_by_hand(const cube::Array<Lines>& source, cube::Array<Lines>& target,
                                   Coords2d corner, std::uint32_t pitch, std::uint32_t columns) {
  const std::size_t i = cube::absolute_pos();
  if (i >= target.len()) return;
  target[i] = source[(corner[0] + i / columns) * pitch + corner[1] + i % columns];
}

class Contests {
 public:
  explicit Contests(Bench& bench)
      : bench_(bench),
        client_(bench.client()),
        input_(random_array<float>(client_, len, 1, 4), {side, side}),
        values_(client_.read(input_)),
        scratch_(client_.empty<float>(len)) {}

  /// The inside of the matrix, through three views and an erased tensor on each side.
  void erased_copy() const {
    constexpr std::uint32_t width = 4;
    constexpr std::uint32_t pitch = side / width;
    constexpr std::uint32_t rows = side - 2;
    constexpr std::uint32_t columns = pitch - 16;
    const Coords2d corner{1, 8};
    const GuardedOutput<float> output(client_, std::size_t{rows} * columns * width);
    const auto from = cube::Array<float>(input_).as_lines(width);
    const auto to = output.items().as_lines(width);
    const cube::ErasedTensor<float, cube::ReadOnly> source =
        cube::ErasedView(cube::View(from, Rows{side, pitch})
                             .slice(corner, {rows, columns})
                             .view(Flattened{rows, columns}));
    const cube::ErasedTensor<float, cube::WriteOnly> target = cube::ErasedViewMut(to);
    const std::size_t cubes = (to.len() + 255) / 256;
    const Work ours = [&] { cube::launch<copy_erased>(client_, cubes, 256, source, target); };
    const Work by_hand = [&] {
      cube::launch<copy_by_hand>(client_, cubes, 256, from, to, corner, pitch, columns);
    };
    const auto expected = [&](std::size_t i) {
      return at(corner[0] + i / width / columns, corner[1] * width + i % (columns * width));
    };
    bench_.run({"std/erased_copy", "indexing by hand", ours, by_hand, [&] {
                  ours();
                  output.require(expected, 0);
                }});
  }

  void map() const {
    const auto function = [](float x) { return std::max(2 * x + 1, 0.0F); };
    run(
        "map", input_.shape(), 0,
        [&](const auto& output) { cube::map_into(client_, output, function, input_); },
        [&](std::size_t i) { return function(values_[i]); });
  }

  void sums() const {
    std::vector<double> rows(side);
    std::vector<double> columns(side);
    for (std::size_t i = 0; i < len; ++i) {
      rows[i / side] += values_[i];
      columns[i % side] += values_[i];
    }
    const auto summing = [&](std::optional<int> axis) {
      return [this, axis](const cube::Tensor<float>& output) {
        cube::reduce_into(client_, output, cube::Sum<float>{}, input_, axis);
      };
    };
    const double total = std::accumulate(rows.begin(), rows.end(), 0.0);
    run("sum_all", {}, 0.1, summing({}), [&](std::size_t) { return total; });
    run("sum_rows", {side}, 1e-3, summing(1), [&](std::size_t i) { return rows[i]; });
    run("sum_columns", {side}, 1e-3, summing(0), [&](std::size_t i) { return columns[i]; });
  }

  void softmax() const {
    std::vector<double> totals(side);
    for (std::size_t i = 0; i < len; ++i) totals[i / side] += std::exp(values_[i]);
    run(
        "softmax", input_.shape(), 1e-9,
        [&](const auto& output) { cube::softmax_into(client_, output, input_); },
        [&](std::size_t i) { return std::exp(values_[i]) / totals[i / side]; });
  }

  void transpose() const {
    run(
        "transpose", input_.shape(), 0,
        [&](const auto& output) { cube::copy_into(client_, output, cube::transpose(input_)); },
        [&](std::size_t i) { return at(i % side, i / side); });
    const auto function = [](float x) { return std::max(2 * x + 1, 0.0F); };
    run(
        "map_transposed", input_.shape(), 0,
        [&](const auto& output) {
          cube::map_into(client_, output, function, cube::transpose(input_));
        },
        [&](std::size_t i) { return function(at(i % side, i / side)); });
  }

  template <class Distribution>
  void random(const std::string& name, const Distribution& distribution) const {
    const Work ours = [&] { cube::fill_random(client_, scratch_, distribution, 1); };
    bench_.run({"std/" + name, "a fill", ours, [&] { cube::fill(client_, scratch_, 0.5F); },
                [&] {
                  ours();
                  cube::Random native(1, len / 4 - 1);
                  if (client_.read(scratch_.slice(len - 4, len))[0] !=
                      Distribution(distribution)(native))
                    throw cube::Error("it draws other numbers than native code");
                }});
  }

 private:
  [[nodiscard]] float at(std::size_t row, std::size_t column) const {
    return values_[row * side + column];
  }

  template <class Compute, class Expected>
  void run(const std::string& name, const cube::Dims& shape, double tolerance,
           const Compute& compute, const Expected& expected) const {
    const std::size_t written = std::accumulate(shape.begin(), shape.end(), 1UL, std::multiplies());
    const GuardedOutput<float> output(client_, written);
    const cube::Tensor<float> tensor(output.items(), shape);
    const Work ours = [&] { compute(tensor); };
    const auto copied = input_.slice(0, (len + written) / 2);
    bench_.run({"std/" + name, "device copy", ours, [&] { device_copy(client_, scratch_, copied); },
                [&] {
                  ours();
                  output.require(expected, tolerance);
                }});
  }

  Bench& bench_;
  const cube::Client& client_;
  cube::Tensor<float> input_;
  std::vector<float> values_;
  cube::Array<float> scratch_;
};

void everyday_kernels(Bench& bench) {
  const Contests contests(bench);
  contests.erased_copy();
  contests.map();
  contests.sums();
  contests.softmax();
  contests.transpose();
  contests.random("random", cube::Uniform());
  contests.random("normal", cube::Normal());
}

const Suite std_suite("std", everyday_kernels);

}  // namespace
}  // namespace bench
