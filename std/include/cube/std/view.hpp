// Items at coordinates, wherever they are kept or however they are computed.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/std/detail/backing.hpp"
#include "cube/std/memory_layouts.hpp"

namespace cube {

template <class E, class C>
class ViewMut;

/// Read access to items of type `E` at coordinates `C`. Neither the backing nor the layouts show
/// in the type, and neither costs anything on the device. Copies alias.
///
/// A view is built on the host or in a kernel. Its items can be reached only in a kernel.
template <class E, class C = Coords1d>
class View {
 public:
  using value_type = E;
  using coords_type = C;

  /// The items of an array, a slice or shared memory, in order.
  View(const Slice<E>& items)
    requires std::is_same_v<C, Coords1d>
      : View(detail::MemoryBacking<E>(items), items.len(), items.line_width()) {}

  /// A tensor's lines in row-major order.
  View(const Tensor<E>& tensor)
    requires std::is_same_v<C, Coords1d>
      : View(tensor, LinearLayout(tensor)) {}

  /// A tensor by its own axes, which count numbers.
  View(const Tensor<E>& tensor)
    requires detail::has_axes<C>
      : View(tensor, FixedDimLayout<C>(tensor)) {}

  /// A tensor map by its own axes. It is reached only by whole boxes.
  template <std::same_as<E> T>
  View(const TensorMap<T>& map)
      : View(detail::TensorMapBacking<T>(map), detail::shape_of_map<C>(map), 1) {}
  template <std::same_as<E> T, Layout L>
  View(const TensorMap<T>& map, const L& layout) : View(View<E, SourceCoordsOf<L>>(map), layout) {}

  /// `layout` leads to an index into `items`. A tensor's own shape plays no part.
  template <Layout L>
  View(const Slice<E>& items, const L& layout) : View(View<E>(items), layout) {}

  /// The same as `source.view(layout)`.
  template <class S, Layout L>
  View(const View<E, S>& source, const L& layout)
      : backing_(source.backing_),
        locator_(detail::LayoutLocator<L, S>(source.locator_, source.unchecked_, layout)),
        vector_size_(source.vector_size_),
        layout_width_(detail::line_width_of(layout)) {
    static_assert(std::is_same_v<CoordsOf<L>, C>, "the layout has other coordinates than the view");
    static_assert(std::is_convertible_v<SourceCoordsOf<L>, S>,
                  "the layout's to_source_pos must give the coordinates of what lies under it");
    detail::require_comptime(layout_width_ == 1 || layout_width_ == vector_size_,
                             "a layout for lines of width {} does not fit items of width {}",
                             layout_width_, vector_size_);
  }

  /// Over a `library::Backing`, whose items have the width `vector_size`.
  View(const Box<detail::Backing<E>>& backing, const C& shape, std::uint32_t vector_size)
      : backing_(backing), locator_(detail::BackingLocator<C>(shape)), vector_size_(vector_size) {}

  [[nodiscard]] C shape() const { return locator_->shape(); }

  /// The width of the lines, or 1. Comptime in a kernel.
  [[nodiscard]] std::uint32_t vector_size() const { return vector_size_; }

  /// Whether every level accepts `pos`.
  [[nodiscard]] bool is_in_bounds(const C& pos) const {
    detail::Site site;
    return unchecked_ || locator_->locate(pos, detail::Rejection::Masked, site);
  }

  /// A position out of bounds is a failed check, as an index out of range is.
  [[nodiscard]] E read(const C& pos) const {
    if (!detail::checks_are_on()) return read_unchecked(pos);
    return read_or(pos, detail::Rejection::Reported, E{});
  }

  /// Makes no check on a GPU, even in a checked launch.
  [[nodiscard]] E read_unchecked(const C& pos) const {
    detail::drop_checks();
    detail::Site site;
    locator_->locate(pos, detail::Rejection::Ignored, site);
    return backing_->read(site);
  }

  /// Out of bounds, these touch no memory, and give zero or `mask`.
  [[nodiscard]] E read_checked(const C& pos) const {
    return read_or(pos, detail::Rejection::Masked, E{});
  }
  [[nodiscard]] E read_masked(const C& pos, const E& mask) const {
    return read_or(pos, detail::Rejection::Masked, mask);
  }

  /// The view whose position `q` is this one's `layout.to_source_pos(q)`.
  template <Layout L>
  [[nodiscard]] View<E, CoordsOf<L>> view(const L& layout) const {
    return {*this, layout};
  }

  /// The box of `size` at `pos`, clamped to the shape. It cannot start within a line.
  [[nodiscard]] View slice(const C& pos, const C& size) const {
    const C whole = shape();
    const C start = detail::least(pos, whole);
    C extents = detail::least(size, whole - start);
    if constexpr (std::is_signed_v<detail::Coordinate<C>>) extents = detail::greatest(extents, C{});
    if (detail::has_axes<C> && layout_width_ != 1) {
      const auto column =
          static_cast<std::size_t>(detail::along(start, detail::rank_of(start) - 1));
      detail::require_that(column % layout_width_ == 0,
                           "a slice of lines of width {} cannot start at column {}", layout_width_,
                           column);
    }
    View part(*this, SliceLayout<C>(start, extents));
    part.layout_width_ = layout_width_;
    return part;
  }
  [[nodiscard]] View slice_unchecked(const C& pos, const C& size) const {
    return slice(pos, size).unchecked();
  }

  /// The same view, taking every position to be in bounds. Layouts put over it still check.
  [[nodiscard]] View unchecked() const {
    View trusting = *this;
    trusting.unchecked_ = true;
    return trusting;
  }

  /// The memory from the first position to the last, gaps included.
  [[nodiscard]] Slice<E> as_linear_slice() const {
    const Slice<E> memory = backing_->memory();
    C last = shape();
    const C first = detail::zeros_of_rank<C>(detail::rank_of(last));
    if (!in_bounds(first, last)) return memory.slice(0, 0);
    for (const std::size_t axis : unroll(detail::rank_of(last))) --detail::along(last, axis);
    detail::Site start;
    detail::Site end;
    locator_->locate(first, detail::Rejection::Ignored, start);
    locator_->locate(last, detail::Rejection::Ignored, end);
    const bool ascends = start.at[0] <= end.at[0];
    return memory.slice(ascends ? start.at[0] : end.at[0], (ascends ? end.at[0] : start.at[0]) + 1);
  }

  /// Starts to copy the box whose corner is at `pos`, as `TensorMap::load` does. Only the corner
  /// goes through the layouts, so a slice moves the box and does not clip it.
  template <detail::WritableNumbers<E> Shared>
  void tensor_map_load(Barrier& barrier, Shared&& shared, const C& pos) const {
    const auto& map = *static_cast<const TensorMap<E>*>(backing_->tensor_map());
    map.load(barrier, shared, corner(pos, map.rank()));
  }

  /// The view that reads as `function(item)`. Lines must keep their width.
  template <class Function>
  [[nodiscard]] auto map(const Function& function) const {
    using Result = std::remove_cvref_t<std::invoke_result_t<const Function&, E>>;
    const detail::MappedReads<Result, E, Function> backing(backing_, function, vector_size_);
    return View<Result, C>(backing, *this);
  }

 private:
  template <class, class>
  friend class View;
  template <class, class>
  friend class ViewMut;

  /// The layouts of `other`, over a new backing.
  template <class Other>
  View(const Box<detail::Backing<E>>& backing, const View<Other, C>& other)
      : backing_(backing),
        locator_(other.locator_),
        vector_size_(other.vector_size_),
        layout_width_(other.layout_width_),
        unchecked_(other.unchecked_) {
    detail::require_comptime(detail::is_line<E> || vector_size_ == 1,
                             "a view of lines of width {} maps only to another of lines",
                             vector_size_);
  }

  [[nodiscard]] E read_or(const C& pos, detail::Rejection rejection, const E& mask) const {
    if (unchecked_) return read_unchecked(pos);
    detail::Site site;
    if (locator_->locate(pos, rejection, site)) return backing_->read(site);
    return detail::with_width(mask, vector_size_);
  }

  void write(const C& pos, detail::Rejection rejection, const E& value) const {
    if (unchecked_) rejection = detail::Rejection::Ignored;
    if (rejection == detail::Rejection::Ignored) detail::drop_checks();
    detail::Site site;
    if (locator_->locate(pos, rejection, site)) backing_->write(site, value);
  }

  [[nodiscard]] BoxPosition corner(const C& pos, std::uint32_t rank) const {
    detail::Site site;
    locator_->locate(pos, detail::Rejection::Ignored, site);
    BoxPosition position;
    for (const std::uint32_t axis : unroll(rank)) {
      const auto coordinate = static_cast<std::int32_t>(site.at[axis]);
      detail::require_that(static_cast<std::size_t>(coordinate) == site.at[axis],
                           "the coordinate {} of a box does not fit in 32 bits", site.at[axis]);
      position.push_back(coordinate);
    }
    return position;
  }

  Box<detail::Backing<E>> backing_;
  Box<detail::Locator<C>> locator_;
  [[cube::comptime]] std::uint32_t vector_size_;
  /// Above 1, the outermost layout counts numbers and not lines.
  [[cube::comptime]] std::uint32_t layout_width_ = 1;
  [[cube::comptime]] bool unchecked_ = false;
};

/// A `View` that can be written too. As with `std::span`, its own const does not matter.
template <class E, class C = Coords1d>
class ViewMut {
 public:
  using value_type = E;
  using coords_type = C;

  template <detail::WritableMemoryOf<E> Items>
    requires std::is_constructible_v<View<E, C>, const Items&>
  ViewMut(const Items& items) : view_(items) {}

  template <detail::WritableMemoryOf<E> Items, Layout L>
  ViewMut(const Items& items, const L& layout) : view_(items, layout) {}

  template <std::same_as<E> T>
  ViewMut(const TensorMap<T>& map) : view_(map) {}
  template <std::same_as<E> T, Layout L>
  ViewMut(const TensorMap<T>& map, const L& layout) : view_(map, layout) {}

  template <class S, Layout L>
  ViewMut(const ViewMut<E, S>& source, const L& layout) : view_(source.view_, layout) {}

  ViewMut(const Box<detail::Backing<E>>& backing, const C& shape, std::uint32_t vector_size)
      : view_(backing, shape, vector_size) {}

  ViewMut(detail::Writable /*tag*/, const View<E, C>& view) : view_(view) {}

  [[nodiscard]] View<E, C> as_read() const { return view_; }
  operator View<E, C>() const { return view_; }

  [[nodiscard]] C shape() const { return view_.shape(); }
  [[nodiscard]] std::uint32_t vector_size() const { return view_.vector_size(); }
  [[nodiscard]] bool is_in_bounds(const C& pos) const { return view_.is_in_bounds(pos); }

  [[nodiscard]] E read(const C& pos) const { return view_.read(pos); }
  [[nodiscard]] E read_unchecked(const C& pos) const { return view_.read_unchecked(pos); }
  [[nodiscard]] E read_checked(const C& pos) const { return view_.read_checked(pos); }
  [[nodiscard]] E read_masked(const C& pos, const E& mask) const {
    return view_.read_masked(pos, mask);
  }

  /// A position out of bounds is a failed check, as an index out of range is.
  void write(const C& pos, const E& value) const {
    using enum detail::Rejection;
    view_.write(pos, detail::checks_are_on() ? Reported : Ignored, value);
  }
  /// Makes no check on a GPU, even in a checked launch.
  void write_unchecked(const C& pos, const E& value) const {
    view_.write(pos, detail::Rejection::Ignored, value);
  }
  /// Does nothing out of bounds.
  void write_checked(const C& pos, const E& value) const {
    view_.write(pos, detail::Rejection::Masked, value);
  }

  template <Layout L>
  [[nodiscard]] View<E, CoordsOf<L>> view(const L& layout) const {
    return {view_, layout};
  }
  template <Layout L>
  [[nodiscard]] ViewMut<E, CoordsOf<L>> view_mut(const L& layout) const {
    return {*this, layout};
  }

  [[nodiscard]] View<E, C> slice(const C& pos, const C& size) const {
    return view_.slice(pos, size);
  }
  [[nodiscard]] View<E, C> slice_unchecked(const C& pos, const C& size) const {
    return view_.slice_unchecked(pos, size);
  }
  [[nodiscard]] ViewMut slice_mut(const C& pos, const C& size) const {
    return {detail::Writable{}, view_.slice(pos, size)};
  }
  [[nodiscard]] ViewMut slice_mut_unchecked(const C& pos, const C& size) const {
    return {detail::Writable{}, view_.slice_unchecked(pos, size)};
  }
  [[nodiscard]] ViewMut unchecked() const { return {detail::Writable{}, view_.unchecked()}; }

  [[nodiscard]] Slice<E> as_linear_slice() const { return view_.as_linear_slice(); }
  [[nodiscard]] SliceMut<E> as_linear_slice_mut() const { return {{}, view_.as_linear_slice()}; }

  template <detail::WritableNumbers<E> Shared>
  void tensor_map_load(Barrier& barrier, Shared&& shared, const C& pos) const {
    view_.tensor_map_load(barrier, shared, pos);
  }

  /// Starts to copy to the box whose corner is at `pos`, as `TensorMap::store` does.
  template <class Item>
    requires std::same_as<Lane<Item>, E>
  void tensor_map_store(const Slice<Item>& shared, const C& pos) const {
    const auto& map = *static_cast<const TensorMap<E>*>(view_.backing_->tensor_map());
    map.store(shared, view_.corner(pos, map.rank()));
  }

  /// The view to which `From` is written, and which stores `function(value)`. It cannot be read.
  template <class From = E, class Function>
  [[nodiscard]] ViewMut<From, C> map_writes(const Function& function) const {
    const detail::MappedWrites<From, E, Function> backing(view_.backing_, function, vector_size());
    return {detail::Writable{}, View<From, C>(backing, view_)};
  }

 private:
  template <class, class>
  friend class ViewMut;

  View<E, C> view_;
};

template <class E>
View(Slice<E>) -> View<E>;
template <class E>
View(Tensor<E>) -> View<E>;
template <class E, Layout L>
View(Slice<E>, L) -> View<E, CoordsOf<L>>;
template <class E, Layout L>
View(TensorMap<E>, L) -> View<E, CoordsOf<L>>;
template <class E, class S, Layout L>
View(View<E, S>, L) -> View<E, CoordsOf<L>>;

template <class E>
ViewMut(Slice<E>) -> ViewMut<E>;
template <class E, Layout L>
ViewMut(Slice<E>, L) -> ViewMut<E, CoordsOf<L>>;
template <class E, Layout L>
ViewMut(TensorMap<E>, L) -> ViewMut<E, CoordsOf<L>>;
template <class E, class S, Layout L>
ViewMut(ViewMut<E, S>, L) -> ViewMut<E, CoordsOf<L>>;

/// The view that reads as `function(pos)`. If that gives lines, `width` is theirs.
template <class C, class Function>
auto computed_view(const C& shape, const Function& function,
                   [[cube::comptime]] std::uint32_t width = 1) {
  using E = std::remove_cvref_t<std::invoke_result_t<const Function&, const C&>>;
  detail::require_comptime(detail::is_line<E> || width == 1,
                           "a view of width {} needs a function that gives lines", width);
  const detail::ComputedReads<E, C, Function> backing(function, detail::rank_of(shape), width);
  return View<E, C>(backing, shape, width);
}

/// The view that calls `function(pos, value)` for each write. It cannot be read.
template <class E, class C, class Function>
ViewMut<E, C> computed_sink(const C& shape, const Function& function,
                            [[cube::comptime]] std::uint32_t width = 1) {
  detail::require_comptime(detail::is_line<E> || width == 1,
                           "a view of width {} needs items that are lines", width);
  const detail::ComputedWrites<E, C, Function> backing(function, detail::rank_of(shape), width);
  return {detail::Writable{}, View<E, C>(backing, shape, width)};
}

}  // namespace cube
