#pragma once

#include <array>
#include <span>
#include <vector>

#include "ir/forms.hpp"

namespace cube::detail::cuda {

/// A parameter that is built at each launch.
struct TensorMapParameter {
  ir::TensorMapForm form;
  /// The launch slots of the address, of the shape, and of the strides.
  std::vector<std::uint64_t> slots;
};

/// The driver's `CUtensorMap`.
struct alignas(64) EncodedTensorMap {
  std::array<std::byte, 128> opaque;
};

EncodedTensorMap encode(const TensorMapParameter& map, std::span<const std::uint64_t> slots);

}  // namespace cube::detail::cuda
