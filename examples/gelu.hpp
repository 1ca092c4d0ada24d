// GELU, on lines: each unit loads and stores up to 16 bytes at once.
#pragma once

#include <cmath>
#include <cube/cube.hpp>
#include <numbers>

namespace example {

/// An ordinary template: it serves numbers on the host as well as lines in a kernel.
template <class T>
T gelu(T x) {
  using std::erf;
  return 0.5F * x * (1.0F + erf(x * (std::numbers::sqrt2_v<float> / 2)));
}

[[cube::kernel]] inline void gelu_lines(const cube::Array<cube::Line<float>>& input,
                                        cube::Array<cube::Line<float>>& output) {
  const std::size_t i = cube::absolute_pos();
  if (i < input.len()) output[i] = gelu(input[i]);
}

inline void launch_gelu(const cube::Client& client, const cube::Array<float>& input,
                        const cube::Array<float>& output) {
  constexpr std::size_t units = 256;
  const std::size_t width = cube::widest_line(input, output);
  const std::size_t lines = input.len() / width;
  cube::launch<gelu_lines>(client, cube::CubeCount{(lines + units - 1) / units},
                           cube::CubeDim{units}, input.as_lines(width), output.as_lines(width));
}

}  // namespace example
