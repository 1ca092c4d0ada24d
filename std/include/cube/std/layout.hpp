// What a layout is, and the layouts that work on any coordinates.
#pragma once

#include <type_traits>
#include <utility>

#include "cube/data/box.hpp"
#include "cube/std/coords.hpp"

namespace cube {

/// Maps its own coordinates to those of a source. It needs only these two members:
///
///     C shape() const;
///     S to_source_pos(C pos) const;
///
/// It then accepts the positions inside its shape. To accept others, it adds either or both of:
///
///     bool is_in_bounds(C pos) const;
///     CheckedPos<S> to_source_pos_checked(C pos) const;
///
/// One that counts numbers, and leads to lines, says how wide it takes those to be:
///
///     std::size_t line_width() const;
template <class L>
concept Layout = requires(const L& layout) { layout.to_source_pos(layout.shape()); };

template <Layout L>
using CoordsOf = std::remove_cvref_t<decltype(std::declval<const L&>().shape())>;

template <Layout L>
using SourceCoordsOf = std::remove_cvref_t<decltype(std::declval<const L&>().to_source_pos(
    std::declval<const CoordsOf<L>&>()))>;

/// `pos` means nothing unless `in_bounds` holds.
template <class S>
struct CheckedPos {
  S pos;
  bool in_bounds;
};

/// Gives the layout `Self` its two optional members.
template <class Self, class C, class S>
class LayoutBase {
 public:
  [[nodiscard]] bool is_in_bounds(const C& pos) const {
    return in_bounds(pos, static_cast<const Self&>(*this).shape());
  }
  [[nodiscard]] CheckedPos<S> to_source_pos_checked(const C& pos) const {
    const Self& self = static_cast<const Self&>(*this);
    return {self.to_source_pos(pos), self.is_in_bounds(pos)};
  }

 private:
  LayoutBase() = default;
  friend Self;
};

namespace detail {

template <class L>
concept HasOwnBounds = requires(const L& layout) { layout.is_in_bounds(layout.shape()); };

template <class L>
concept HasCheckedForm =
    requires(const L& layout) { layout.to_source_pos_checked(layout.shape()); };

template <Layout L>
std::size_t line_width_of(const L& layout) {
  if constexpr (requires { layout.line_width(); }) {
    return layout.line_width();
  } else {
    return 1;
  }
}

/// Views ask this first and map only what is accepted, since mapping may divide or read memory.
template <Layout L>
bool accepts(const L& layout, const CoordsOf<L>& pos) {
  if constexpr (HasOwnBounds<L>) {
    return layout.is_in_bounds(pos);
  } else if constexpr (HasCheckedForm<L>) {
    const auto [source_pos, accepted] = layout.to_source_pos_checked(pos);
    return accepted;
  } else {
    return in_bounds(pos, layout.shape());
  }
}

}  // namespace detail

/// Any layout from `C` to `S`. Its type is known again at expansion, so it costs nothing.
template <class C, class S>
class VirtualLayout : public LayoutBase<VirtualLayout<C, S>, C, S> {
 public:
  template <Layout L>
    requires(std::is_same_v<CoordsOf<L>, C> && std::is_convertible_v<SourceCoordsOf<L>, S> &&
             !std::is_same_v<L, VirtualLayout>)
  VirtualLayout(const L& layout) : layout_(Holder<L>(layout)) {}

  [[nodiscard]] C shape() const { return layout_->shape(); }
  [[nodiscard]] S to_source_pos(const C& pos) const { return layout_->to_source_pos(pos); }
  [[nodiscard]] bool is_in_bounds(const C& pos) const { return layout_->is_in_bounds(pos); }

 private:
  struct Interface {
    [[nodiscard]] virtual C shape() const = 0;
    [[nodiscard]] virtual S to_source_pos(const C& pos) const = 0;
    [[nodiscard]] virtual bool is_in_bounds(const C& pos) const = 0;

   protected:
    ~Interface() = default;
  };

  template <class L>
  struct Holder final : Interface {
    explicit Holder(const L& held) : layout(held) {}

    [[nodiscard]] C shape() const override { return layout.shape(); }
    [[nodiscard]] S to_source_pos(const C& pos) const override { return layout.to_source_pos(pos); }
    [[nodiscard]] bool is_in_bounds(const C& pos) const override {
      return detail::accepts(layout, pos);
    }

    L layout;
  };

  Box<Interface> layout_;
};

template <Layout L>
VirtualLayout(L) -> VirtualLayout<CoordsOf<L>, SourceCoordsOf<L>>;

/// `offset + pos`, for the positions inside `shape`.
template <class C>
class SliceLayout : public LayoutBase<SliceLayout<C>, C, C> {
 public:
  SliceLayout(const C& offset, const C& shape) : offset_(offset), shape_(shape) {}

  [[nodiscard]] C shape() const { return shape_; }
  [[nodiscard]] C to_source_pos(const C& pos) const { return offset_ + pos; }

 private:
  C offset_;
  C shape_;
};

/// `inner(outer(pos))`, with the shape of `outer`. Both must accept.
template <Layout Inner, Layout Outer>
class ChainLayout
    : public LayoutBase<ChainLayout<Inner, Outer>, CoordsOf<Outer>, SourceCoordsOf<Inner>> {
 public:
  ChainLayout(const Inner& inner, const Outer& outer) : inner_(inner), outer_(outer) {}

  [[nodiscard]] CoordsOf<Outer> shape() const { return outer_.shape(); }
  [[nodiscard]] SourceCoordsOf<Inner> to_source_pos(const CoordsOf<Outer>& pos) const {
    return inner_.to_source_pos(outer_.to_source_pos(pos));
  }
  [[nodiscard]] bool is_in_bounds(const CoordsOf<Outer>& pos) const {
    return detail::accepts(outer_, pos) && detail::accepts(inner_, outer_.to_source_pos(pos));
  }

 private:
  Inner inner_;
  Outer outer_;
};

/// Splits each tiled axis in two, where it stands: `p` becomes `p / tile, p % tile`.
template <class C>
class TiledLayout : public LayoutBase<TiledLayout<C>, C, CoordsDyn> {
 public:
  /// An axis whose `tile` is 0 stays whole.
  TiledLayout(const C& shape, [[cube::comptime]] const C& tile) : shape_(shape), tile_(tile) {
    for (const std::size_t axis : detail::axes_of(shape, tile)) {
      source_rank_ += detail::along(tile, axis) == 0 ? 1 : 2;
    }
    detail::require_comptime(source_rank_ <= max_rank,
                             "tiling makes {} axes, and coordinates have at most {}", source_rank_,
                             max_rank);
  }

  [[nodiscard]] C shape() const { return shape_; }

  [[nodiscard]] CoordsDyn to_source_pos(const C& pos) const {
    CoordsDyn split = CoordsDyn::zeros(source_rank_);
    std::size_t next = 0;
    for (const std::size_t axis : detail::axes_of(pos, shape_)) {
      const auto coordinate = static_cast<std::size_t>(detail::along(pos, axis));
      const auto tile = static_cast<std::size_t>(detail::along(tile_, axis));
      split[next++] = tile == 0 ? coordinate : coordinate / tile;
      if (tile != 0) split[next++] = coordinate % tile;
    }
    return split;
  }

 private:
  C shape_;
  [[cube::comptime]] C tile_;
  [[cube::comptime]] std::size_t source_rank_ = 0;
};

}  // namespace cube
