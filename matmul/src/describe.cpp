// Checks that the shapes of a multiplication agree, and says what it is.
#include <fmt/format.h>

#include "kernels.hpp"
#include "numbers.hpp"

namespace cube::matmul::detail {
namespace {

using library::broadcasts_to;
using library::element_count;

void require_agreement(const Geometry& a, const Geometry& b, const Geometry& out) {
  const auto refuse = [&](std::string_view problem) {
    throw Error(fmt::format("cannot multiply {} by {} into {}: {}", a.logical_shape().to_string(),
                            b.logical_shape().to_string(), out.logical_shape().to_string(),
                            problem));
  };
  if (a.columns() != b.rows()) refuse("the first must have as many columns as the second has rows");
  if (out.rows() != a.rows() || out.columns() != b.columns()) {
    refuse("the result must have the rows of the first and the columns of the second");
  }
  const Dims batch_shape = out.batch_shape();
  if (!broadcasts_to(a.batch_shape(), batch_shape) ||
      !broadcasts_to(b.batch_shape(), batch_shape)) {
    refuse("the batch axes must broadcast to those of the result");
  }
  if (std::max({a.rows(), a.columns(), b.columns(), element_count(batch_shape)}) > max_extent) {
    refuse(fmt::format("m, n, k and the number of batches may each be up to {}", max_extent));
  }
  if (!out.storage.is_view) library::require_distinct_elements(out.shape, out.strides);
}

}  // namespace

Problem describe(Scalar element, std::uint32_t element_bytes, const Geometry& a, const Geometry& b,
                 const Output& out, const Options& options) {
  const Geometry& result = out.geometry();
  require_agreement(a, b, result);
  Geometry rhs = b;
  rhs.transpose();
  Problem problem{.element = element == Scalar::F32 && options.allow_tf32 ? Scalar::TF32 : element,
                  .element_bytes = element_bytes,
                  .result_bytes = element_bytes_of(out),
                  .batches = element_count(result.batch_shape()),
                  .m = result.stored_rows(),
                  .n = result.stored_columns(),
                  .k = a.columns(),
                  .lhs = a.storage,
                  .rhs = rhs.storage,
                  .out = result.storage,
                  .fast_accumulation = options.fast_accumulation};
  if (!result.is_row_major()) std::swap(problem.lhs, problem.rhs);
  problem.out.order = MatrixOrder::RowMajor;
  return problem;
}

}  // namespace cube::matmul::detail
