// Copies to and from the aligned memory that the fastest kernels need.
#include "cube/std/library/copy_matrices.hpp"
#include "kernels.hpp"
#include "numbers.hpp"

namespace cube::matmul::detail {
namespace {

/// The shape's last axis is padded to whole lines, and the pitch further where that helps.
template <class T>
Input<T> allocate_aligned(const Client& client, const Dims& shape, MatrixOrder order) {
  const std::size_t rows = shape[shape.size() - 2];
  const std::size_t columns = round_up(shape[shape.size() - 1], line_bytes / sizeof(T));
  const std::size_t pitch =
      columns * sizeof(T) < row_bytes ? columns : round_up(columns, row_bytes / sizeof(T));
  const Tensor<T> memory = client.empty_tensor<T>(with_matrix(shape, rows, pitch));
  Geometry geometry =
      geometry_of(Tensor<T>(memory, with_matrix(shape, rows, columns), memory.strides()));
  geometry.storage.order = order;
  return {geometry, memory};
}

/// Batch axes that broadcast through a stride of 0 need only one copy.
Dims distinct_shape(const Geometry& geometry) {
  std::vector<std::size_t> shape(geometry.shape.begin(), geometry.shape.end());
  for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) {
    if (geometry.strides[axis] == 0) shape[axis] = 1;
  }
  return shape;
}

}  // namespace

template <Element T>
Input<T> aligned_copy(const Client& client, const Input<T>& input, MatrixOrder order,
                      bool checked) {
  const Geometry& from = input.geometry();
  const bool transposes = order != from.storage.order;
  Dims shape = distinct_shape(from);
  if (transposes) shape = with_matrix(shape, from.stored_columns(), from.stored_rows());
  const Input<T> copied = allocate_aligned<T>(client, shape, order);

  const Geometry& to = copied.geometry();
  const std::uint32_t width = transposes ? to.storage.line_width : from.storage.line_width;
  library::copy_matrices(client, matrix_view(copied.items(), to, to.batch_shape(), width),
                         input.lines(to.batch_shape()),
                         {transposes, checked && from.storage.is_view, true});
  return copied;
}

#define CUBE_INSTANTIATE(T) \
  template Input<T> aligned_copy<T>(const Client&, const Input<T>&, MatrixOrder, bool);
CUBE_MATMUL_EACH_ELEMENT(CUBE_INSTANTIATE)
#undef CUBE_INSTANTIATE

Output aligned_like(const Client& client, const Output& out) {
  return with_items(out, [&]<class T>(const Array<T>& /*items*/) {
    const Input<T> memory =
        allocate_aligned<T>(client, out.geometry().shape, MatrixOrder::RowMajor);
    return Output(Tensor<T>(memory.items(), memory.geometry().shape, memory.geometry().strides));
  });
}

void copy_back(const Client& client, const Output& from, const Output& to) {
  with_items(to, [&]<class T>(const Array<T>& items) {
    const Dims batch_shape = to.geometry().batch_shape();
    const std::uint32_t width = to.geometry().storage.line_width;
    library::copy_matrices<T, T>(
        client, matrix_view(items, to.geometry(), batch_shape, width),
        matrix_view(std::get<Array<T>>(from.target()), from.geometry(), batch_shape, width),
        {.overlaps = true});
  });
}

}  // namespace cube::matmul::detail
