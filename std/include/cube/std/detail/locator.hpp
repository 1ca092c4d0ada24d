// The half of a view that finds where a position leads. It knows nothing of the items, so that a
// layout's twins are generated once for all of them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/data/box.hpp"
#include "cube/std/detail/index_math.hpp"
#include "cube/std/layout.hpp"

namespace cube::detail {

/// Coordinates of a backing, which knows how many it has. Memory has one.
struct Site {
  std::size_t at[max_rank];
};

/// What happens to a position that a level rejects.
enum class Rejection : std::uint8_t { Ignored, Masked, Reported };

template <class C>
class Locator {
 public:
  [[nodiscard]] virtual C shape() const = 0;
  /// Whether every level accepts `pos`. If so, `site` is set.
  virtual bool locate(const C& pos, Rejection rejection, Site& site) const = 0;

 protected:
  ~Locator() = default;
};

template <class C>
void report_rejection(const C& pos, const C& shape) {
  if constexpr (has_axes<C> || std::is_integral_v<C>) {
    for (const std::size_t axis : unroll(rank_of(pos))) {
      if (in_bounds(along(pos, axis), along(shape, axis))) continue;
      require_index(along(pos, axis), along(shape, axis));
      return;
    }
  }
  require_that(false, "a layout of this view rejects the position");
}

/// The innermost level: the backing's own shape.
template <class C>
class BackingLocator final : public Locator<C> {
 public:
  explicit BackingLocator(const C& shape) : shape_(shape) {
    std::size_t all_bits = 0;
    for (const std::size_t axis : unroll(rank_of(shape))) all_bits |= along(shape, axis);
    narrow_ = is_narrow(all_bits);
  }

  [[nodiscard]] C shape() const override {
    C shape = shape_;
    for (const std::size_t axis : unroll(rank_of(shape))) {
      along(shape, axis) = narrowed(along(shape, axis), narrow_);
    }
    return shape;
  }

  bool locate(const C& pos, Rejection rejection, Site& site) const override {
    const C extents = shape();
    for (const std::size_t axis : axes_of(pos, extents)) {
      site.at[axis] = along(pos, axis);
      if (rejection == Rejection::Reported) require_index(along(pos, axis), along(extents, axis));
    }
    return rejection == Rejection::Ignored || in_bounds(pos, extents);
  }

 private:
  C shape_;
  [[cube::comptime]] bool narrow_;
};

template <class L, class S>
class LayoutLocator final : public Locator<CoordsOf<L>> {
 public:
  using C = CoordsOf<L>;

  LayoutLocator(const Box<Locator<S>>& source, bool source_is_unchecked, const L& layout)
      : source_(source), source_is_unchecked_(source_is_unchecked), layout_(layout) {}

  [[nodiscard]] C shape() const override { return layout_.shape(); }

  bool locate(const C& pos, Rejection rejection, Site& site) const override {
    if (rejection != Rejection::Ignored && !accepts(layout_, pos)) {
      if (rejection == Rejection::Reported) report_rejection(pos, layout_.shape());
      return false;
    }
    const S source_pos = layout_.to_source_pos(pos);
    if (!source_is_unchecked_) return source_->locate(source_pos, rejection, site);
    drop_checks();
    return source_->locate(source_pos, Rejection::Ignored, site);
  }

 private:
  Box<Locator<S>> source_;
  [[cube::comptime]] bool source_is_unchecked_;
  L layout_;
};

}  // namespace cube::detail
