#include "ir/print_format.hpp"

#include <algorithm>

namespace cube::detail::ir {

std::vector<PrintPiece> split_print_format(std::string_view format) {
  const auto take = [&](std::size_t count) {
    const std::string taken(format.substr(0, count));
    format.remove_prefix(taken.size());
    return taken;
  };
  std::vector<PrintPiece> pieces;
  while (!format.empty()) {
    if (format.front() != '%') {
      pieces.push_back({take(format.find('%'))});
      continue;
    }
    take(1);
    PrintPiece piece{take(format.find_first_not_of("-+ #0123456789.*")),
                     take(format.find_first_not_of("hljzt"))};
    piece.conversion = format.empty() ? '%' : take(1).front();
    pieces.push_back(piece.conversion == '%' ? PrintPiece{"%"} : piece);
  }
  return pieces;
}

std::optional<Scalar> scalar_of(const PrintPiece& piece) {
  const auto is_one_of = [&](std::string_view letters) {
    return letters.find(piece.conversion) != std::string_view::npos;
  };
  if (is_one_of("aAeEfFgG")) return Scalar::F64;
  if (is_one_of("p")) return Scalar::U64;
  if (!is_one_of("cdiouxX")) return std::nullopt;
  std::size_t size = piece.length.empty() ? 4 : 8;
  if (piece.length.starts_with('h')) size = piece.length == "h" ? 2 : 1;
  return integer_scalar(size, is_one_of("cdi"));
}

}  // namespace cube::detail::ir
