#include <fmt/format.h>

#include "client/device.hpp"
#include "cube/client/error.hpp"
#include "expand/line_width.hpp"

namespace cube::detail {

BufferView BufferView::slice(std::size_t first, std::size_t last, std::size_t lane_size) const {
  if (first > last || last > len) {
    throw Error(
        fmt::format("the slice from {} to {} is out of range for length {}", first, last, len));
  }
  return {allocation, address + first * width * lane_size, last - first, width};
}

BufferView BufferView::with_width(std::size_t new_width, std::size_t lane_size) const {
  if (const auto problem = problem_with_width(new_width)) throw Error(*problem);
  const std::size_t lanes = len * width;
  // Memory that was wrapped may start anywhere, so its offset counts from an aligned address.
  const std::uint64_t start =
      allocation == nullptr ? address : allocation->address() & ~(allocation_alignment - 1);
  const std::size_t offset = (address - start) / lane_size;
  if (lanes % new_width != 0 || offset % new_width != 0) {
    throw Error(
        fmt::format("lines of width {} do not fit {} items at offset {}: both must be "
                    "multiples of the width",
                    new_width, lanes, offset));
  }
  return {allocation, address, lanes / new_width, static_cast<std::uint32_t>(new_width)};
}

}  // namespace cube::detail
