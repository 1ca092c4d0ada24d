// Copies to and from the aligned memory that the fastest kernels need.
//
// `cube::copy_into` will not do: these pad with zeros, take views, and overlap their launches.
#include "kernels.hpp"
#include "numbers.hpp"

namespace cube::matmul::detail {
namespace {

constexpr std::uint32_t copying_units = 256;

/// Cuts a batch of matrices into patches, one for each cube.
struct Patches {
  /// Where this cube's patch starts.
  [[nodiscard]] Coords3d origin() const {
    return {cube_pos_x() / across / down, cube_pos_x() / across % down * rows,
            cube_pos_x() % across * columns};
  }

  [[cube::comptime]] std::uint32_t rows;
  [[cube::comptime]] std::uint32_t columns;
  std::uint32_t down, across;
};

/// This unit's lines of a patch with rows of `columns` numbers.
struct PatchLines {
  [[nodiscard]] std::uint32_t turns() const { return numbers / width / copying_units; }
  [[nodiscard]] std::uint32_t row(std::uint32_t turn) const {
    return turn * (copying_units * width / columns) + unit_pos() * width / columns;
  }
  [[nodiscard]] std::uint32_t column() const { return unit_pos() * width % columns; }
  [[nodiscard]] Coords3d position(const Coords3d& origin, std::uint32_t turn) const {
    return {origin[0], origin[1] + row(turn), origin[2] + column()};
  }

  [[cube::comptime]] std::uint32_t numbers;
  [[cube::comptime]] std::uint32_t columns;
  [[cube::comptime]] std::uint32_t width;
};

/// Fills `target`, with zeros for what lies outside `source`. The patches are of the target.
template <class T>
[[cube::kernel]] void copy_matrices(const ViewMut<Line<T>, Coords3d>& target,
                                    const View<Line<T>, Coords3d>& source, const Patches& patches,
                                    [[cube::comptime]] bool transposes) {
  overlap_launches();
  const std::uint32_t numbers = patches.rows * patches.columns;
  const PatchLines writes{numbers, patches.columns, target.vector_size()};
  const PatchLines reads{numbers, transposes ? patches.rows : patches.columns,
                         source.vector_size()};
  const Coords3d to = patches.origin();
  const Coords3d from = transposes ? Coords3d{to[0], to[2], to[1]} : to;

  LocalArray<Line<T>> held(reads.turns());
  for (const std::uint32_t turn : unroll(reads.turns())) {
    held[turn] = source.read_checked(reads.position(from, turn));
  }
  if (!transposes) {
    for (const std::uint32_t turn : unroll(writes.turns())) {
      target.write_checked(writes.position(to, turn), held[turn]);
    }
    return;
  }

  // The padding spreads a column over the banks.
  const std::uint32_t pitch = patches.columns + 4 / sizeof(T);
  SharedMemory<T> patch(patches.rows * pitch);
  for (const std::uint32_t turn : unroll(reads.turns())) {
    for (const std::uint32_t lane : unroll(reads.width)) {
      patch[(reads.column() + lane) * pitch + reads.row(turn)] = held[turn][lane];
    }
  }
  sync_cube();
  for (const std::uint32_t turn : unroll(writes.turns())) {
    auto line = Line<T>::filled(writes.width, T{});
    for (const std::uint32_t lane : unroll(writes.width)) {
      line[lane] = patch[writes.row(turn) * pitch + writes.column() + lane];
    }
    target.write_checked(writes.position(to, turn), line);
  }
}

template <class T>
void copy(const Client& client, const ViewMut<Line<T>, Coords3d>& target,
          const View<Line<T>, Coords3d>& source, bool transposes, bool checked) {
  const auto [batches, rows, columns] = target.shape();
  const std::uint32_t width = source.vector_size();
  const std::uint32_t side = std::max(64U, width);
  Patches patches = transposes ? Patches{side, side} : Patches{std::max(16U, width), copying_units};
  patches.down = divide_up(rows, patches.rows);
  patches.across = divide_up(columns, patches.columns);
  const CubeCount count(batches * patches.down * patches.across);
  launch_checked_if<copy_matrices<T>>(checked, client, count, copying_units, target, source,
                                      patches, transposes);
}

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
  copy(client, matrix_view(copied.items(), to, to.batch_shape(), width),
       input.lines(to.batch_shape()), transposes, checked && from.storage.is_view);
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
    copy<T>(client, matrix_view(items, to.geometry(), batch_shape, width),
            matrix_view(std::get<Array<T>>(from.target()), from.geometry(), batch_shape, width),
            false, false);
  });
}

}  // namespace cube::matmul::detail
