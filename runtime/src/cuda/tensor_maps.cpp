#include "cuda/tensor_maps.hpp"

#include "cuda/driver.hpp"

namespace cube::detail::cuda {
namespace {

// The numbers of cuda.h.
constexpr int no_interleave = 0;
constexpr int promote_128_bytes = 2;
constexpr int fill_with_zeros = 0;

/// Only tf32 is rounded on the way and only floats are added, so the rest count as integers.
int data_type(Scalar element) {
  if (element == Scalar::TF32) return 11;
  if (element == Scalar::F32) return 7;
  return ir::size_of(element) == 8 ? 4 : static_cast<int>(ir::size_of(element) / 2);
}

}  // namespace

EncodedTensorMap encode(const TensorMapParameter& map, std::span<const std::uint64_t> slots) {
  const unsigned rank = map.form.rank;
  // The driver counts the axes from the innermost.
  std::array<std::uint64_t, max_tensor_map_rank> shape{}, strides{};
  std::array<std::uint32_t, max_tensor_map_rank> box{}, steps{};
  for (unsigned i = 0; i < rank; ++i) {
    const unsigned axis = rank - 1 - i;
    shape[i] = slots[map.slots[1 + axis]];
    box[i] = map.form.box(axis);
    steps[i] = 1;
    if (i != 0) strides[i - 1] = slots[map.slots[1 + rank + axis]];
  }
  EncodedTensorMap encoded;
  driver().TensorMapEncodeTiled(&encoded, data_type(map.form.element), rank, slots[map.slots[0]],
                                shape.data(), strides.data(), box.data(), steps.data(),
                                no_interleave, static_cast<int>(map.form.swizzle),
                                promote_128_bytes, fill_with_zeros);
  return encoded;
}

}  // namespace cube::detail::cuda
