// A matrix-vector product becomes a convolution, through a layout. docs/views.md explains it.
#include <cstdio>
#include <cube/std.hpp>
#include <vector>

namespace {

/// Row `p` holds the 3×3 neighbourhood of an image's pixel `p`.
struct Patches {
  std::ptrdiff_t height, width;

  [[nodiscard]] cube::Coords2d shape() const { return {height * width, 9}; }

  [[nodiscard]] cube::Coords2i to_source_pos(cube::Coords2d pos) const {
    const auto [pixel, tap] = cube::Coords2i{pos[0], pos[1]};
    return {pixel / width + tap / 3 - 1, pixel % width + tap % 3 - 1};
  }
};

[[cube::kernel]] void multiply(const cube::View<float, cube::Coords2d>& matrix,
                               const cube::View<float>& vector,
                               const cube::ViewMut<float>& product) {
  const std::size_t row = cube::absolute_pos();
  float sum = 0;
  for (std::size_t k = 0; k < vector.shape(); ++k) {
    sum += matrix.read_checked({row, k}) * vector.read(k);
  }
  product.write_checked(row, sum);
}

}  // namespace

int main() {
  const auto client = cube::Client::open();
  const cube::Tensor<float> image(client.create(std::vector<float>{1, 2, 3, 4, 5, 6}), {2, 3});
  const auto laplacian = client.create(std::vector<float>{0, 1, 0, 1, -4, 1, 0, 1, 0});
  const auto edges = client.empty_tensor<float>({2, 3});

  const cube::View<float, cube::Coords2i> pixels = image;
  cube::launch<multiply>(client, 1, 32, pixels.view(Patches{2, 3}), laplacian, edges);

  const std::vector<float> result = client.read(edges);
  for (const float value : result) std::printf("%g ", value);
  std::printf("\n");
  return result == std::vector<float>{2, 1, -4, -10, -8, -16} ? 0 : 1;
}
