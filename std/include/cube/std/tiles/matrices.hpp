// The tensors that tiles are loaded from and stored to. They are made on the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/gpu/tensor_map.hpp"
#include "cube/std/tiles/shared_tile.hpp"
#include "cube/std/view.hpp"

namespace cube::tiles {

/// The tiles that a tensor is cut into.
struct Tiling {
  std::uint32_t rows = group_rows;
  /// With 0, all of the tensor's, padded with zeros to a multiple of 32.
  std::uint32_t columns = 0;
  /// How many rows of a tile at a time are sure to follow one another in the tensor. With 0, all.
  std::uint32_t run = 0;
};

/// Where the rows of a tensor are. Each is named by its coordinates along all axes but the last.
class RowIndex {
 public:
  static constexpr std::size_t absent = ~std::size_t{0};

  /// Throws `Error` unless the tensor has 2 to 5 axes, and its rows are made of whole lines.
  RowIndex(const Dims& shape, const Dims& strides, std::uint64_t address, std::size_t element_bytes,
           std::uint32_t line_width);

  /// Whether the constructor would take the lines.
  static bool has_lines(const Dims& shape, const Dims& strides, std::uint64_t address,
                        std::size_t element_bytes, std::uint32_t line_width);

  /// In numbers. It is `absent` for a row outside the tensor.
  [[nodiscard]] std::size_t offset(const BoxPosition& row) const {
    library::require_comptime(row.rank() + 1 == shape_.size(),
                              "a row of this tensor has {} coordinates, not {}", shape_.size() - 1,
                              row.rank());
    std::size_t sum = 0;
    bool is_inside = true;
    for (const std::uint32_t axis : unroll(row.rank())) {
      const auto coordinate = static_cast<std::uint32_t>(row.data()[axis]);
      is_inside &= coordinate < static_cast<std::uint32_t>(shape_[axis]);
      sum += coordinate * strides_[axis];
    }
    return is_inside ? sum : absent;
  }

  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] const Dims& strides() const { return strides_; }
  [[nodiscard]] std::uint32_t columns() const {
    return static_cast<std::uint32_t>(shape_[shape_.size() - 1]);
  }

  /// The box of a tensor map that takes part of one matrix.
  [[nodiscard]] Dims box(std::uint32_t rows, std::uint32_t columns) const;

 private:
  Dims shape_, strides_;
};

/// The place of the row `rows` after `first`.
inline BoxPosition rows_after(const BoxPosition& first, std::uint32_t rows) {
  BoxPosition position;
  for (const std::uint32_t axis : unroll(first.rank())) {
    position.push_back(first.data()[axis] +
                       (axis + 1 == first.rank() ? static_cast<int>(rows) : 0));
  }
  return position;
}

/// What `Source` and `Target` have in common.
template <Number T>
class Matrices {
 public:
  /// The numbers in 16 bytes.
  static constexpr std::uint32_t line_width = library::line_bytes / sizeof(T);

  /// Whether the tensor's last axis is contiguous, and it and all strides are whole lines.
  template <Number Stored>
  static bool suits(const Tensor<Stored>& tensor) {
    return RowIndex::has_lines(tensor.shape(), tensor.strides(), tensor.device_address(),
                               sizeof(Stored), line_width);
  }

  [[nodiscard]] const RowIndex& index() const { return index_; }
  [[nodiscard]] const TileLayout& layout() const { return layout_; }
  [[nodiscard]] bool is_mapped() const { return map_.rank() != 0; }
  [[nodiscard]] const TensorMap<T>& map() const { return map_; }

 protected:
  template <Number Stored>
  Matrices(Engine engine, const Tensor<Stored>& tensor, const Tiling& tiling)
      : index_(tensor.shape(), tensor.strides(), tensor.device_address(), sizeof(Stored),
               line_width),
        layout_(TileLayout::of<T>(
            engine, tiling.rows,
            tiling.columns != 0 ? tiling.columns : library::round_up(index_.columns(), 32))) {
    const std::uint32_t run = tiling.run != 0 ? tiling.run : tiling.rows;
    library::require_that(tiling.rows % run == 0, "runs of {} rows do not divide a tile of {}", run,
                          tiling.rows);
    if constexpr (std::is_same_v<Stored, T>) {
      if (engine != Engine::Wgmma || run % 8 != 0 || tensor.element_count() == 0) return;
      map_ = {Tensor<T>(tensor, index_.shape(), index_.strides()),
              index_.box(run, layout_.box_columns),
              TileLayout::mode_for(layout_.box_columns * sizeof(T))};
    }
  }

 private:
  RowIndex index_;
  [[cube::comptime]] TileLayout layout_;
  TensorMap<T> map_;
};

/// A tensor for a `Pipeline` to load tiles of `T` from. Numbers of another type are converted.
template <Number T>
class Source : public Matrices<T> {
 public:
  template <Number Stored>
  Source(Engine engine, const Tensor<Stored>& tensor, const Tiling& tiling = {})
      : Matrices<T>(engine, tensor, tiling),
        view_(converted(
            library::whole_lines(tensor, engine == Engine::Plain ? 1 : this->line_width))),
        is_direct_(std::is_same_v<Stored, T> && engine != Engine::Plain) {
    const std::uint32_t width = view_.vector_size();
    if (view_.shape() == 0) {
      view_ = computed_view(Coords1d{1}, [](Coords1d /*index*/) { return Line<T>(T{}); }, width);
    }
    if constexpr (std::is_same_v<Stored, T>) lines_ = library::whole_lines(tensor, width);
  }

  /// The tensor's memory, which has at least one line.
  [[nodiscard]] const View<Line<T>>& view() const { return view_; }
  /// Whether `copy_async` can move its `lines`.
  [[nodiscard]] bool is_direct() const { return is_direct_; }
  [[nodiscard]] const Slice<Line<T>>& lines() const { return lines_; }

 private:
  template <class Stored>
  static View<Line<T>> converted(const Array<Line<Stored>>& lines) {
    auto view = View<Line<Stored>>(lines).unchecked();
    if constexpr (std::is_same_v<Stored, T>) {
      return view;
    } else {
      return view.map([](const Line<Stored>& line) { return Line<T>(line); });
    }
  }

  View<Line<T>> view_;
  Slice<Line<T>> lines_;
  [[cube::comptime]] bool is_direct_;
};

template <class T>
Source(Engine, Tensor<T>, Tiling = {}) -> Source<T>;

/// A tensor for a `Writer` to store tiles of 64 rows to.
template <Number T>
class Target : public Matrices<T> {
 public:
  Target(Engine engine, const Tensor<T>& tensor, const Tiling& tiling = {})
      : Matrices<T>(engine, tensor, tiling),
        lines_(library::whole_lines(tensor, engine == Engine::Plain ? 1 : 2).as_slice_mut()) {}

  [[nodiscard]] const SliceMut<Line<T>>& lines() const { return lines_; }

 private:
  SliceMut<Line<T>> lines_;
};

}  // namespace cube::tiles
