// A square filter over an image, whose edge pixels stand for those beyond them.
#include "portable.hpp"

namespace bench::convolution {
namespace {

struct Convolve {
  DEVICE void operator()(float* out, const float* image, const float* weights, int width,
                         int height, int radius) const {
    const int x = global_x();
    const int y = global_y();
    if (x >= width || y >= height) return;
    float sum = 0;
    for (int dy = -radius; dy <= radius; ++dy) {
      const int row = std::min(std::max(y + dy, 0), height - 1);
      for (int dx = -radius; dx <= radius; ++dx) {
        const int column = std::min(std::max(x + dx, 0), width - 1);
        sum +=
            image[row * width + column] * weights[(dy + radius) * (2 * radius + 1) + dx + radius];
      }
    }
    out[y * width + x] = sum;
  }
};

Problem make_problem(Scale scale) {
  constexpr int radius = 4;
  const int width = scale.of(3840, 1, 2);
  const int height = scale.of(2160, 1, 2);
  Random random;
  return {
      {(width + 31) / 32, (height + 7) / 8},
      {32, 8},
      {output<float>(width * height), input(random.fractions<float>(width * height)),
       input(random.fractions<float>((2 * radius + 1) * (2 * radius + 1))), width, height, radius},
      {1e-5}};
}

const bool added = add_workload<Convolve>("convolution", make_problem);

}  // namespace
}  // namespace bench::convolution
