// Matrix products, against OpenBLAS or the speed of memory.
#include <fmt/format.h>

#include <cube/matmul.hpp>

#include "contests.hpp"
#include "data.hpp"

namespace bench::host {
namespace {

class OpenBlas {
 public:
  explicit OpenBlas(const Contests& contests) : library_(load(contests.client.properties())) {
    library_.find<void(int)>("openblas_set_num_threads")(static_cast<int>(contests.threads()));
  }

  [[nodiscard]] std::string name() const {
    return fmt::format("OpenBLAS for {}", library_.find<const char*()>("openblas_get_corename")());
  }

  /// Of square, row-major matrices.
  void multiply(int side, const float* a, const float* b, float* out) const {
    constexpr int row_major = 101, as_it_is = 111;
    library_.find<void(int, int, int, int, int, int, float, const float*, int, const float*, int,
                       float, float*, int)>("cblas_sgemm")(
        row_major, as_it_is, as_it_is, side, side, side, 1, a, side, b, side, 0, out, side);
  }

 private:
  /// On a processor that is newer than it, it would fall back to its slowest kernel.
  static Library load(const cube::DeviceProperties& device) {
    if (device.vector_bytes >= 32)
      setenv("OPENBLAS_CORETYPE", device.vector_bytes == 64 ? "SkylakeX" : "Haswell", 1);
    return {"libopenblas.so.0", "libopenblas0"};
  }

  Library library_;
};

void square_product(const Contests& contests) {
  constexpr std::size_t side = 2048;
  const cube::Client& client = contests.client;
  const OpenBlas blas(contests);
  const cube::Tensor<float> a(random_array<float>(client, side * side, 1), {side, side});
  const cube::Tensor<float> b(random_array<float>(client, side * side, 2), {side, side});
  const auto out = client.empty_tensor<float>({side, side});
  const auto theirs = client.empty<float>(side * side);
  const Work peer = [&] { blas.multiply(side, pointer_to(a), pointer_to(b), pointer_to(theirs)); };
  contests.run(
      "matmul/f32/2048x2048x2048", blas.name(), [&] { cube::matmul::launch(client, a, b, out); },
      peer,
      [&] {
        peer();
        require_close(client.read(out), 1e-3, [&](std::size_t i) { return pointer_to(theirs)[i]; });
      });
}

/// The matrix lies along k, as a model's weights do, or else across it.
void matrix_by_vector(const Contests& contests, bool lies_along_k) {
  constexpr std::size_t n = 14'336, k = 8192;
  const cube::Client& client = contests.client;
  const cube::Dims strides = lies_along_k ? cube::Dims{k, 1} : cube::Dims{1, n};
  const cube::Tensor<cube::bf16> matrix(random_array<cube::bf16>(client, n * k, 1), {n, k},
                                        strides);
  const cube::Tensor<cube::bf16> vector(random_array<cube::bf16>(client, k, 2), {k, 1});
  const auto out = client.empty_tensor<float>({n, 1});
  const auto expected = [&](std::size_t row) {
    double sum = 0;
    for (std::size_t i = 0; i < k; ++i)
      sum += double{pointer_to(matrix)[row * strides[0] + i * strides[1]]} * pointer_to(vector)[i];
    return sum;
  };
  contests.run_against_copy(
      fmt::format("matmul/bf16/{}x1x{}/{}", n, k, lies_along_k ? "nn" : "tn"),
      n * k * sizeof(cube::bf16), [&] { cube::matmul::launch(client, matrix, vector, out); },
      [&] { require_close(client.read(out), 1e-3, expected); });
}

}  // namespace

void products(const Contests& contests) {
  square_product(contests);
  matrix_by_vector(contests, true);
  matrix_by_vector(contests, false);
}

}  // namespace bench::host
