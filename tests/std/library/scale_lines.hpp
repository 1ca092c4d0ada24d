#pragma once

#include <cube/client.hpp>
#include <cube/std/erased.hpp>

namespace test {

/// Launches a kernel that only the library holds. It writes `factor` times each line of `input`.
void scale_lines(const cube::Client& client, const cube::View<cube::Line<float>>& input,
                 const cube::ErasedTensor<float, cube::WriteOnly>& output, float factor);

}  // namespace test
