// Functions of rows, each against a copy that moves as many bytes.
#include <cube/rows.hpp>
#include <sstream>

#include "bench.hpp"
#include "data.hpp"
#include "options.hpp"

namespace bench {
namespace {

using cube::bf16;

template <class T>
class RowContests {
 public:
  RowContests(Bench& bench, std::size_t rows, std::size_t columns)
      : bench_(bench), client_(bench.client()), shape_{rows, columns}, columns_(columns) {}

  void norms() const {
    const auto weight = random_array<T>(client_, columns_, 3),
               bias = random_array<T>(client_, columns_, 4);
    const cube::Tensor<T> residual(random_array<T>(client_, x_.len(), 2), shape_);
    const auto sum = client_.empty_tensor<T>(shape_);
    const std::vector<double> w = last_row(weight), b = last_row(bias), x = last_row(x_);
    std::vector<double> h = last_row(residual);
    std::ranges::transform(h, x, h.begin(), std::plus());
    const auto model = [&](std::vector<double> row, bool centres) {
      const double mean =
          centres ? std::reduce(row.begin(), row.end()) / static_cast<double>(columns_) : 0;
      for (double& v : row) v -= mean;
      const double root = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0) /
                                    static_cast<double>(columns_));
      for (std::size_t i = 0; i < columns_; ++i)
        row[i] = row[i] / root * w[i] + (centres ? b[i] : 0);
      return row;
    };
    run("norm/rms", 1, model(x, false),
        [&] { cube::map_rows_into(client_, out_, cube::RmsNorm(), x_, weight); });
    run("norm/layer", 1, model(x, true),
        [&] { cube::map_rows_into(client_, out_, cube::LayerNorm(), x_, weight, bias); });
    run("norm/rms_residual", 2, model(h, false), [&] {
      cube::map_rows_into(client_, std::tuple(out_, sum), cube::WithResidual{cube::RmsNorm()}, x_,
                          residual, weight);
    });
    run("norm/layer_residual", 2, model(h, true), [&] {
      cube::map_rows_into(client_, std::tuple(out_, sum), cube::WithResidual{cube::LayerNorm()}, x_,
                          residual, weight, bias);
    });
  }

  void softmax(const std::string& name) const {
    std::vector<double> powers = last_row(x_);
    for (double& v : powers) v = std::exp(v);
    const double total = std::reduce(powers.begin(), powers.end());
    for (double& v : powers) v /= total;
    run(name, 1, powers, [&] { cube::softmax_into(client_, out_, x_); });
  }

 private:
  [[nodiscard]] std::vector<double> last_row(const cube::Slice<T>& items) const {
    const std::vector<T> row = client_.read(items.slice(items.len() - columns_, items.len()));
    return {row.begin(), row.end()};
  }

  /// It reads and writes so many `tensors`.
  void run(const std::string& name, std::size_t tensors, const std::vector<double>& expected,
           const Work& ours) const {
    const auto source = client_.zeros<T>(tensors * x_.len()),
               target = client_.empty<T>(source.len());
    const Work compare = [&] {
      ours();
      const std::vector<double> actual = last_row(out_);
      const double tolerance = (sizeof(T) == 2 ? 1e-2 : 1e-4) * std::ranges::max(expected);
      for (std::size_t i = 0; i < columns_; ++i) {
        if (std::abs(actual[i] - expected[i]) <= tolerance) continue;
        throw cube::Error(fmt::format("item {} of the last row is {}, and should be {}", i,
                                      actual[i], expected[i]));
      }
    };
    bench_.run({fmt::format("rows/{}/{}/{}x{}", name, sizeof(T) == 2 ? "bf16" : "f32", shape_[0],
                            columns_),
                "device copy", ours, [&] { device_copy(client_, target, source); }, compare, false,
                positive_option(bench_, "rounds", 7U)});
  }

  Bench& bench_;
  const cube::Client& client_;
  cube::Dims shape_;
  std::size_t columns_;
  cube::Tensor<T> x_{random_array<T>(client_, shape_[0] * columns_, 1, 4), shape_};
  cube::Tensor<T> out_ = client_.empty_tensor<T>(shape_);
};

void row_kernels(Bench& bench) {
  if (const auto shape = bench.option("shape")) {
    std::size_t rows = 0, columns = 0;
    char between = 0;
    if (!(std::istringstream(*shape) >> rows >> between >> columns) || between != 'x' ||
        rows * columns == 0)
      throw cube::Error(fmt::format("--shape takes ROWSxCOLUMNS here, and not '{}'", *shape));
    RowContests<bf16>(bench, rows, columns).norms();
    return RowContests<float>(bench, rows, columns).softmax("softmax");
  }
  RowContests<bf16>(bench, 16'384, 4096).norms();
  RowContests<bf16>(bench, 65'536, 1152).norms();
  RowContests<float>(bench, 8192, 8192).norms();
  bench.print_mean("rows/norm/");
  RowContests<float>(bench, 8, 262'144).softmax("long_softmax");
}

const Suite rows_suite("rows", row_kernels);

}  // namespace
}  // namespace bench
