#pragma once

#include <cstdint>

namespace cube::detail {

/// Reads an unsigned LEB128 number. `next` gives each byte.
template <class Next>
std::uint64_t read_leb128(Next next) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(next());
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return number;
}

}  // namespace cube::detail
