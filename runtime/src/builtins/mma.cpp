#include "cube/gpu/mma.hpp"

#include <fmt/format.h>

#include "builtins/operands.hpp"

namespace cube::detail {
namespace {

constexpr Footprint matrix_row{"a row of a matrix", ir::Space::Shared, 16, 16};

ir::Id share_of(Scope& scope, std::string_view matrix, Value line, unsigned width) {
  const unsigned lanes = type_of(scope, line).lanes;
  if (lanes != 1 && lanes != width) {
    twin::refuse(scope, fmt::format("a unit holds {} lanes of {}, and this line has {}", width,
                                    matrix, lanes));
  }
  return to_ir(scope, broadcast(scope, line, width));
}

/// Checks what a load and a store of matrices have in common, and gives the immediate.
std::uint64_t check_matrices(Scope& scope, Scalar lane, std::uint64_t bytes, Value transposed) {
  require_tensor_cores(scope, "moving matrices");
  if ((bytes != 4 && bytes != 8 && bytes != 16) || ir::size_of(lane) > 4) {
    twin::refuse(scope, "a plane moves 1, 2 or 4 matrices, each as 4 bytes of every unit's line");
  }
  const std::uint64_t transposes = require_known(scope, transposed, "'transposed'");
  if (transposes != 0 && ir::size_of(lane) != 2) {
    twin::refuse(scope, "only matrices of 16-bit numbers can be transposed");
  }
  return transposes;
}

/// The units past the last matrix name no row, so theirs is not checked.
ir::Ids row_operands(Scope& scope, const Place& row, std::uint64_t bytes) {
  const Value names_row =
      less(scope, __expand_unit_pos_plane(scope), known(Scalar::U32, 2 * bytes));
  return byte_operands(scope, row, check_footprint(scope, row, matrix_row, names_row));
}

}  // namespace

Value plane_product(Scope& scope, Value a, Value b, Value c) {
  require_tensor_cores(scope, "mma::execute");
  const unsigned size = ir::size_of(a.scalar);
  if (size == 1 && ir::is_float(a.scalar)) require_feature(scope, Feature::Fp8Mma, "mma on fp8");
  return perform(scope, Op::PlaneMma, {c.scalar, mma::sum_width},
                 {share_of(scope, "A", a, 16 / size), share_of(scope, "B", b, 8 / size),
                  share_of(scope, "the sums", c, mma::sum_width)});
}

Value matrices_load(Scope& scope, Scalar lane, Value row, Value count, Value transposed) {
  const std::uint64_t bytes = 4 * require_known(scope, count, "the number of matrices");
  const std::uint64_t transposes = check_matrices(scope, lane, bytes, transposed);
  const ir::Type type{lane, static_cast<std::uint16_t>(bytes / ir::size_of(lane))};
  return branch_on_place(scope, row, [&](const Place& place) {
    return perform(scope, Op::MatrixLoad, type, row_operands(scope, place, bytes), transposes);
  });
}

void matrices_store(Scope& scope, Value row, Value lanes, Value transposed) {
  require_feature(scope, Feature::StoreMatrices, "mma::store_matrices");
  const std::uint64_t bytes = type_of(scope, lanes).size();
  const std::uint64_t transposes = check_matrices(scope, lanes.scalar, bytes, transposed);
  branch_on_place(scope, row, [&](const Place& place) {
    ir::Ids operands = row_operands(scope, place, bytes);
    operands.push_back(to_ir(scope, lanes));
    return perform(scope, Op::MatrixStore, ir::no_type, std::move(operands), transposes);
  });
}

Value line_part(Scope& scope, Value line, Value first, Value width) {
  const std::uint64_t start = require_known(scope, first, "the first lane");
  const std::uint64_t lanes = require_known(scope, width, "the number of lanes");
  const unsigned whole = type_of(scope, line).lanes;
  if (lanes == 0 || start + lanes > whole) {
    twin::refuse(scope, fmt::format("{} lanes from lane {} on are out of range for width {}", lanes,
                                    start, whole));
  }
  return line_of(scope, static_cast<unsigned>(lanes), [&](unsigned i) {
    return lane_of(scope, line, static_cast<unsigned>(start) + i);
  });
}

}  // namespace cube::detail
