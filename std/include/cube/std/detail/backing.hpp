// The half of a view that holds or computes the items. It knows nothing of the layouts.
#pragma once

#include <cstddef>
#include <type_traits>

#include "cube/data/array.hpp"
#include "cube/data/box.hpp"
#include "cube/gpu/tensor_map.hpp"
#include "cube/std/detail/locator.hpp"

namespace cube::detail {

/// What a backing cannot do is an error at expansion.
template <class E>
class Backing {
 public:
  [[nodiscard]] virtual E read(const Site& /*site*/) const {
    require_comptime(false, "this view can only be written");
    return {};
  }

  virtual void write(const Site& /*site*/, const E& /*value*/) const {
    require_comptime(false, "this view can only be read");
  }

  [[nodiscard]] virtual Slice<E> memory() const {
    require_comptime(false, "only a view of memory has a linear slice");
    return {};
  }

  /// Its `TensorMap`. The type is left out, since not every `E` can have one.
  [[nodiscard]] virtual const void* tensor_map() const {
    require_comptime(false, "only a view of a tensor map can load and store boxes");
    return nullptr;
  }

 protected:
  ~Backing() = default;
};

template <class E>
class MemoryBacking final : public Backing<E> {
 public:
  explicit MemoryBacking(const Slice<E>& items) : items_(Writable{}, items) {}

  // The innermost locator has made whatever check is due.
  [[nodiscard]] E read(const Site& site) const override {
    drop_checks();
    return items_[site.at[0]];
  }
  void write(const Site& site, const E& value) const override {
    drop_checks();
    items_[site.at[0]] = value;
  }
  [[nodiscard]] Slice<E> memory() const override { return items_; }

 private:
  SliceMut<E> items_;
};

template <Number E>
class TensorMapBacking final : public Backing<E> {
 public:
  explicit TensorMapBacking(const TensorMap<E>& map) : map_(map) {}

  [[nodiscard]] E read(const Site& /*site*/) const override {
    require_comptime(false, "a view of a tensor map is read with tensor_map_load");
    return {};
  }
  void write(const Site& /*site*/, const E& /*value*/) const override {
    require_comptime(false, "a view of a tensor map is written with tensor_map_store");
  }
  [[nodiscard]] const void* tensor_map() const override { return &map_; }

 private:
  TensorMap<E> map_;
};

template <class C, class E>
C shape_of_map(const TensorMap<E>& map) {
  Site shape;
  for (const std::uint32_t axis : unroll(map.rank())) shape.at[axis] = map.shape(axis);
  return coords_from<C>(shape.at, map.rank());
}

template <class Items, class E>
concept WritableMemoryOf =
    std::is_base_of_v<Array<E>, Items> || std::is_base_of_v<SliceMut<E>, Items>;

/// As memory does, this takes a line of width 1 for that number in every lane.
template <class E>
E with_width(const E& item, std::size_t width) {
  if constexpr (is_line<E>) {
    if (item.width() == 1) return E::filled(width, item[0]);
    require_comptime(item.width() == width, "a line of width {} does not fit a view of width {}",
                     item.width(), width);
  }
  return item;
}

template <class E, class From, class Function>
class MappedReads final : public Backing<E> {
 public:
  MappedReads(const Box<Backing<From>>& source, const Function& function, std::size_t width)
      : source_(source), function_(function), width_(width) {}

  [[nodiscard]] E read(const Site& site) const override {
    return with_width<E>(function_(source_->read(site)), width_);
  }

 private:
  Box<Backing<From>> source_;
  Function function_;
  [[cube::comptime]] std::size_t width_;
};

template <class E, class To, class Function>
class MappedWrites final : public Backing<E> {
 public:
  MappedWrites(const Box<Backing<To>>& target, const Function& function, std::size_t width)
      : target_(target), function_(function), width_(width) {}

  void write(const Site& site, const E& value) const override {
    target_->write(site, function_(with_width(value, width_)));
  }

 private:
  Box<Backing<To>> target_;
  Function function_;
  [[cube::comptime]] std::size_t width_;
};

template <class E, class C, class Function>
class ComputedReads final : public Backing<E> {
 public:
  ComputedReads(const Function& function, std::size_t rank, std::size_t width)
      : function_(function), rank_(rank), width_(width) {}

  [[nodiscard]] E read(const Site& site) const override {
    return with_width<E>(function_(coords_from<C>(site.at, rank_)), width_);
  }

 private:
  Function function_;
  [[cube::comptime]] std::size_t rank_;
  [[cube::comptime]] std::size_t width_;
};

template <class E, class C, class Function>
class ComputedWrites final : public Backing<E> {
 public:
  ComputedWrites(const Function& function, std::size_t rank, std::size_t width)
      : function_(function), rank_(rank), width_(width) {}

  void write(const Site& site, const E& value) const override {
    function_(coords_from<C>(site.at, rank_), with_width(value, width_));
  }

 private:
  Function function_;
  [[cube::comptime]] std::size_t rank_;
  [[cube::comptime]] std::size_t width_;
};

}  // namespace cube::detail
