#include <fmt/format.h>

#include <bit>

#include "cpu/operations.hpp"
#include "ir/print_format.hpp"

namespace cube::detail::cpu {

void print(const Unit& unit) {
  std::string text;
  std::size_t next = 0;
  for (const ir::PrintPiece& piece :
       ir::split_print_format(launch_of(unit).kernel.strings[unit.instruction().text])) {
    const std::optional<Scalar> scalar = ir::scalar_of(piece);
    if (!scalar) {
      text += piece.text;
      continue;
    }
    const std::string format = "%" + piece.text + piece.length + piece.conversion;
    const std::uint64_t bits = unit.value(next++);
    if (*scalar == Scalar::F64) {
      text += ir::format_c(format, std::bit_cast<double>(bits));
    } else {
      text += ir::size_of(*scalar) == 8 ? ir::format_c(format, bits)
                                        : ir::format_c(format, static_cast<std::uint32_t>(bits));
    }
  }
  fmt::print("{}", text);
}

}  // namespace cube::detail::cpu
