// What is behind `Array` and its kin, without their item type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "cube/detail/value.hpp"

namespace cube::detail {

class Allocation;

/// On the host: a range of one allocation. An item is `width` lanes of `lane_size` bytes.
struct BufferView {
  std::shared_ptr<const Allocation> allocation;
  std::uint64_t address = 0;
  std::size_t len = 0;
  std::uint32_t width = 1;

  [[nodiscard]] BufferView slice(std::size_t first, std::size_t last, std::size_t lane_size) const;
  [[nodiscard]] BufferView with_width(std::size_t new_width, std::size_t lane_size) const;
};

// In a kernel, a buffer is a pointer to its first item that carries its bounds.
Value buffer_len(Scope& scope, Value buffer);
Value buffer_width(Scope& scope, Value buffer);
Value buffer_item(Scope& scope, Value buffer, Value index);
Value buffer_slice(Scope& scope, Value buffer, Value first, Value last);
Value buffer_with_width(Scope& scope, Value buffer, Value width);
Value shared_buffer(Scope& scope, Value len, Value width, Value alignment, std::size_t lane_size,
                    std::size_t lane_alignment);
void free_shared(Scope& scope, Value buffer);

}  // namespace cube::detail
