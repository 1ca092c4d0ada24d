// The matrices of a multiplication, whether tensors or views.
#pragma once

#include <concepts>
#include <optional>
#include <variant>

#include "cube/data/narrow_float.hpp"
#include "cube/matmul/geometry.hpp"
#include "cube/std/view.hpp"

namespace cube::matmul {

/// What matrices can hold.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, f16> || std::same_as<T, bf16> ||
                  std::same_as<T, e4m3> || std::same_as<T, e5m2>;

/// (row, column), or (batch, row, column). They count numbers, even in a view of lines.
template <class C>
concept MatrixCoords = std::same_as<C, Coords2d> || std::same_as<C, Coords3d>;

namespace detail {

inline Dims dims_of(const Coords2d& shape) { return {shape[0], shape[1]}; }
inline Dims dims_of(const Coords3d& shape) { return {shape[0], shape[1], shape[2]}; }

inline Coords3d with_batch(const Coords2d& shape) { return {1, shape[0], shape[1]}; }
inline Coords3d with_batch(const Coords3d& shape) { return shape; }

template <MatrixCoords C>
C without_spare_batch(const Coords3d& pos) {
  if constexpr (std::same_as<C, Coords2d>) {
    return {pos[1], pos[2]};
  } else {
    return pos;
  }
}

template <class T>
ViewMut<Line<T>, Coords3d> matrix_view(const Array<T>& items, const Geometry& geometry,
                                       const Dims& batch_shape, std::uint32_t width) {
  return ViewMut<Line<T>>(library::whole_lines(items, width))
      .unchecked()
      .view_mut(MatrixLayout(geometry, batch_shape, width));
}

template <class T>
Geometry geometry_of(const Tensor<T>& tensor) {
  return Geometry::of_tensor(tensor.shape(), tensor.strides(), tensor.device_address(), sizeof(T));
}

}  // namespace detail

/// A or B: a tensor of shape [batches..., rows, columns] with any strides, or a view.
template <Element T>
class Input {
 public:
  using value_type = T;
  /// By (batch, stored row, stored column).
  using Lines = View<Line<T>, Coords3d>;

  Input(const Tensor<T>& tensor) : geometry_(detail::geometry_of(tensor)), items_(tensor) {}
  Input(const Tensor<Line<T>>& tensor) : Input(tensor.as_scalars()) {}

  /// The view holds numbers, or lines that lie along its rows.
  template <class Item, MatrixCoords C>
    requires std::same_as<Lane<Item>, T>
  Input(const View<Item, C>& view)
      : geometry_(detail::Geometry::of_view(detail::dims_of(view.shape()), view.vector_size())),
        view_(computed_view(
            detail::with_batch(view.shape()),
            [view](const Coords3d& pos) -> Line<T> {
              return view.read(detail::without_spare_batch<C>(pos));
            },
            view.vector_size())) {}
  template <class Item, MatrixCoords C>
    requires std::same_as<Lane<Item>, T>
  Input(const ViewMut<Item, C>& view) : Input(view.as_read()) {}

  Input(const detail::Geometry& geometry, const Array<T>& items)
      : geometry_(geometry), items_(items) {}
  Input(const detail::Geometry& geometry, const Lines& view) : geometry_(geometry), view_(view) {}

  /// The same matrices with rows and columns exchanged. Nothing is copied.
  [[nodiscard]] Input transposed() const {
    Input other = *this;
    other.geometry_.transpose();
    return other;
  }

  [[nodiscard]] const detail::Geometry& geometry() const { return geometry_; }
  /// Empty for a view.
  [[nodiscard]] const Array<T>& items() const { return items_; }

  /// The matrices as they are stored, in the widest lines, broadcast to `batch_shape`.
  [[nodiscard]] Lines lines(const Dims& batch_shape) const {
    const std::uint32_t width = geometry_.storage.line_width;
    if (!view_) return detail::matrix_view(items_, geometry_, batch_shape, width);
    const auto read = [view = view_->unchecked(),
                       axes = detail::BatchAxes(geometry_, batch_shape)](const Coords3d& pos) {
      return view.read({axes.offset(pos[0]), pos[1], pos[2]});
    };
    const Coords3d shape{library::element_count(batch_shape), geometry_.stored_rows(),
                         geometry_.stored_columns()};
    return computed_view(shape, read, width);
  }

 private:
  detail::Geometry geometry_;
  Array<T> items_;
  std::optional<Lines> view_;
};

template <class Item, class C>
Input(View<Item, C>) -> Input<Lane<Item>>;
template <class Item, class C>
Input(ViewMut<Item, C>) -> Input<Lane<Item>>;

/// A tensor or a view with its last two axes exchanged, as for weights that are stored n × k.
template <class Matrices>
auto transposed(const Matrices& matrices) {
  return Input(matrices).transposed();
}

/// The result: a tensor with any strides that do not broadcast, or a view to write to.
class Output {
 public:
  /// Takes sums, by (batch, stored row, stored column).
  using Sink = ViewMut<Line<float>, Coords3d>;
  using Target =
      std::variant<Array<float>, Array<f16>, Array<bf16>, Array<e4m3>, Array<e5m2>, Sink>;

  template <Element T>
  Output(const Tensor<T>& tensor)
      : geometry_(detail::geometry_of(tensor)), target_(Array<T>(tensor)) {}
  template <Element T>
  Output(const Tensor<Line<T>>& tensor) : Output(tensor.as_scalars()) {}

  template <class T>
  __attribute__((unavailable("a result holds float, f16, bf16, e4m3 or e5m2"))) Output(
      const Tensor<T>&);

  /// The view takes numbers, or lines that lie along its rows. Each is written once.
  template <class Item, MatrixCoords C>
  Output(const ViewMut<Item, C>& view)
      : geometry_(detail::Geometry::of_view(detail::dims_of(view.shape()), view.vector_size())),
        target_(computed_sink<Line<float>>(
            detail::with_batch(view.shape()),
            [view](const Coords3d& pos, const Line<float>& sums) {
              if constexpr (library::is_line<Item>) {
                view.write(detail::without_spare_batch<C>(pos), Item(sums));
              } else {
                view.write(detail::without_spare_batch<C>(pos), static_cast<Item>(sums[0]));
              }
            },
            view.vector_size())) {}

  [[nodiscard]] const detail::Geometry& geometry() const { return geometry_; }
  [[nodiscard]] const Target& target() const { return target_; }

 private:
  detail::Geometry geometry_;
  Target target_;
};

}  // namespace cube::matmul
