#include <fmt/format.h>

#include <utility>
#include <vector>

#include "cube/data/line.hpp"
#include "expand/access.hpp"
#include "expand/cells.hpp"
#include "expand/limits.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {

Value line_width(Scope& scope, Value line) {
  if (line.kind == ValueKind::Conflict) refuse_conflict(scope);
  return comptime_value(scope, "width", lit(unsigned{type_of(scope, line).lanes}));
}

Value line_filled(Scope& scope, Value width, Value value) {
  const std::uint64_t lanes = require_known(scope, width, "the width of a line");
  if (lanes == 0 || lanes > limits::line_width) {
    twin::refuse(scope, fmt::format("the width of a line must be from 1 to {}, and is {}",
                                    limits::line_width, lanes));
  }
  return broadcast(scope, value, static_cast<unsigned>(lanes));
}

Value line_bit_cast(Scope& scope, Value line, Scalar to) {
  const ir::Type from = type_of(scope, line);
  const unsigned size = ir::size_of(to);
  if (from.size() % size != 0 || from.size() / size > limits::line_width) {
    twin::refuse(scope,
                 fmt::format("the {} bytes of this line do not make from 1 to {} whole lanes of {}",
                             from.size(), limits::line_width, ir::name_of(to)));
  }
  std::vector<Cell> cells(from.size());
  const unsigned lane_size = ir::size_of(from.scalar);
  for (unsigned i = 0; i < from.lanes; ++i) {
    split(lane_of(scope, line, i), std::span(cells).subspan(std::size_t{i} * lane_size, lane_size));
  }
  return line_of(scope, from.size() / size, [&](unsigned i) {
    return assemble(scope, std::span(cells).subspan(std::size_t{i} * size, size), to);
  });
}

Value line_lane_place(Scope& scope, Value place, const TypeInfo& type, Value lane) {
  return transform(scope, place, [&](Place& line) {
    if (scope.roots[line.root].kind != Root::Kind::Buffer) {
      line.has_lane = true;
      line.lane = lane;
      return;
    }
    // In memory, a line is an array of its lanes.
    const Value exists = check_bounds(scope, line, type.size * line.width);
    line.valid = both(scope, line.valid, exists);
    rebase(scope, line, known_index(std::exchange(line.width, 1)), type.size);
    step(scope, line, lane);
  });
}

}  // namespace cube::detail
