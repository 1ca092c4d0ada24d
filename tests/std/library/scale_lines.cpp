#include "scale_lines.hpp"

#include <cube/launch.hpp>

namespace {

[[cube::kernel]] void scale(const cube::View<cube::Line<float>>& input,
                            const cube::ErasedTensor<float, cube::WriteOnly>& output,
                            float factor) {
  const std::size_t i = cube::absolute_pos();
  output.write_checked(i, factor * input.read_checked(i));
}

}  // namespace

void test::scale_lines(const cube::Client& client, const cube::View<cube::Line<float>>& input,
                       const cube::ErasedTensor<float, cube::WriteOnly>& output, float factor) {
  cube::launch<scale>(client, output.lines() / 32 + 1, 32, input, output, factor);
}
