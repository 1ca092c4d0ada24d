// Whatever an algorithm is given, it sees items of any type in a row.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include "cube/client/launch.hpp"
#include "cube/gpu/copy_async.hpp"
#include "cube/gpu/overlap.hpp"
#include "cube/std/algorithms/plans.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/trusted.hpp"
#include "cube/std/reshape.hpp"

namespace cube::detail {

/// A range over a unit's items. A GPU unrolls it, which keeps them in registers. On the host they
/// are in memory anyway, and LLVM would take seconds over the long code.
class Counting {
 public:
  struct Iterator {
    std::uint32_t operator*() const { return position; }
    void operator++() { ++position; }
    bool operator!=(std::default_sentinel_t /*end*/) const { return position < *end; }

    std::uint32_t position;
    const std::uint32_t* end;
  };

  explicit Counting(std::uint32_t end) : end_(end) {}

  [[nodiscard]] Iterator begin() const {
    if (device_properties().is_host()) return {0, &end_};
    return {0, unrolling(&end_)};
  }
  static std::default_sentinel_t end() { return {}; }

 private:
  std::uint32_t end_;
};

template <class T>
class ItemList {
 public:
  explicit ItemList(const View<T>& view) : view_(Writable{}, view) {}

  explicit ItemList(const Array<T>& memory)
      : view_(ViewMut<T>(memory).unchecked()), address_(memory.device_address()), is_plain_(true) {
    if constexpr (Number<T>) {
      constexpr std::size_t width = line_bytes / sizeof(T);
      if (address_ % line_bytes == 0) lines_ = whole_lines(memory, width);
    }
  }

  /// In row-major order.
  static ItemList of(const Tensor<T>& tensor) {
    if (is_contiguous(tensor))
      return ItemList(Array<T>(tensor.slice_mut_unsafe(0, tensor.element_count())));
    ItemList items(View<T>(tensor).unchecked());
    items.address_ = tensor.device_address();
    return items;
  }

  [[nodiscard]] std::size_t len() const { return view_.shape(); }
  /// Whether they lie side by side in memory.
  [[nodiscard]] bool is_plain() const { return is_plain_; }
  /// Of the first, or 0 for a view.
  [[nodiscard]] std::uint64_t address() const { return address_; }
  template <class Other>
  [[nodiscard]] bool starts_with(const ItemList<Other>& other) const {
    return address_ != 0 && address_ == other.address();
  }

  [[nodiscard]] T read(std::size_t index) const { return view_.read(index); }
  void write(std::size_t index, const T& item) const { view_.write(index, item); }

  /// Copies an item to shared memory, where it is after `wait_copies`. It takes no registers if it
  /// can go by itself.
  void fetch(std::size_t index, const Slice<T>& shared, std::uint32_t place) const {
    if constexpr (Number<T> && sizeof(T) >= 4) {
      if (can_fetch()) {
        drop_checks();
        return copy_async(SliceMut<T>({}, shared)[place], view_.as_linear_slice()[index]);
      }
    }
    poke(shared, place, read(index));
  }
  [[nodiscard]] bool can_fetch() const {
    return Number<T> && sizeof(T) >= 4 && is_plain_ && !device_properties().is_host();
  }

  // A run is `count` items from `run * count` on, which move as one line if they can.

  void read_run(std::size_t run, std::uint32_t count, T* items) const {
    if constexpr (Number<T>) {
      if (count != 1 && count == lines_.line_width()) {
        const Line<T> line = peek(lines_, run);
        for (const std::uint32_t i : unroll(count)) items[i] = line[i];
        return;
      }
    }
    for (const std::uint32_t i : unroll(count)) items[i] = read(run * count + i);
  }

  void write_run(std::size_t run, std::uint32_t count, const T* items) const {
    if constexpr (Number<T>) {
      if (count != 1 && count == lines_.line_width()) {
        auto line = Line<T>::filled(count, T{});
        for (const std::uint32_t i : unroll(count)) line[i] = items[i];
        return poke(lines_, run, line);
      }
    }
    for (const std::uint32_t i : unroll(count)) write(run * count + i, items[i]);
  }

 private:
  ViewMut<T> view_;
  Slice<Line<std::conditional_t<Number<T>, T, int>>> lines_;
  std::uint64_t address_ = 0;
  [[cube::comptime]] bool is_plain_ = false;
};

/// Numbers that are only moved or ranked go as their bits, so that types of a size share kernels.
template <class T>
using BitsOf = std::conditional_t<Number<T>, Bits<sizeof(T)>, T>;

/// From an index that runs fastest along one axis to the row-major one.
struct AxisLast {
  [[nodiscard]] std::size_t shape() const { return axis.count(); }
  [[nodiscard]] std::size_t to_source_pos(std::size_t index) const {
    const std::size_t row = index / axis.len;
    return (row / axis.inner * axis.len + index % axis.len) * axis.inner + row % axis.inner;
  }

  Axis axis;
};

template <class E, class C>
View<E> flattened(const View<E, C>& view, const Dims& shape) {
  return view.view(UnravelledLayout<C>(shape_of(view), shape, view.vector_size()));
}

template <class T>
ItemList<T> items_along(const View<T>& items, const Axis& axis) {
  return ItemList<T>(axis.inner == 1 ? items : items.view(AxisLast{axis}));
}

// The items of an operand that is broadcast to `shape`, with `axis` as the fastest. `As` is their
// type, or their bits.

template <class As, class T>
ItemList<As> items_of(const Tensor<T>& tensor, const Dims& shape, int axis = -1) {
  const Array<As> memory({}, Slice<As>(tensor.__cube_view()));
  const Axes axes = with_last(broadcast({tensor.shape(), tensor.strides()}, shape), axis);
  return ItemList<As>::of({memory, axes.shape, axes.strides});
}

template <class As, class E, class C>
ItemList<As> items_of(const View<E, C>& view, const Dims& shape, int axis = -1) {
  const View<E> flat = flattened(view, shape);
  if constexpr (is_line<E>) {
    const auto lane = [flat](std::size_t i) {
      return std::bit_cast<As>(flat.read(i / flat.vector_size())[i % flat.vector_size()]);
    };
    return items_along(computed_view(element_count(shape), lane), Axis(shape, axis));
  } else if constexpr (std::is_same_v<As, E>) {
    return items_along(flat, Axis(shape, axis));
  } else {
    return items_along(flat.map([](E item) { return std::bit_cast<As>(item); }), Axis(shape, axis));
  }
}

template <class As, class E, class C>
ItemList<As> items_of(const ViewMut<E, C>& view, const Dims& shape, int axis = -1) {
  const ViewMut<E> flat(Writable{}, flattened(view.as_read(), shape));
  if constexpr (std::is_same_v<As, E>) {
    return items_along(flat.as_read(), Axis(shape, axis));
  } else {
    require_comptime(view.vector_size() == 1,
                     "an algorithm writes single items, and its output has lines of width {}",
                     view.vector_size());
    const auto converted = [](As item) { return E(std::bit_cast<Lane<E>>(item)); };
    return items_along(flat.template map_writes<As>(converted).as_read(), Axis(shape, axis));
  }
}

/// Of what the user gave, in its own shape and type.
template <class Input>
ItemList<ElementOf<Input>> items_in(const Input& input) {
  return items_of<ElementOf<Input>>(operand(input), shape_of(operand(input)));
}

/// Throws `Error` unless the output has that shape.
template <class As, class Output>
ItemList<As> output_items(const Output& output, const Dims& shape, int axis = -1) {
  require_output_shape(shape_of(target(output)), shape);
  return items_of<As>(target(output), shape, axis);
}

template <class T>
ItemList<T> nowhere(std::size_t len) {
  return ItemList<T>(computed_sink<T>(len, [](std::size_t, const T&) {}).as_read());
}

template <class T, class Function>
[[cube::kernel]] void generate_items(const ItemList<T>& items, const Function& function) {
  overlap_launches();
  if (absolute_pos() < items.len()) items.write(absolute_pos(), function(absolute_pos()));
}

/// Sets item `i` to `function(i)`.
template <class T, class Function>
void generate(const Client& client, const ItemList<T>& items, const Function& function) {
  constexpr std::size_t units = 256;
  cube::launch<generate_items<T, Function>>(client, divide_up(items.len(), units), units, items,
                                            function);
}

/// Unlike `Client::clear`, this overlaps the launches around it.
template <class T>
void set_to_zero(const Client& client, const ItemList<T>& items) {
  detail::generate(client, items, [](std::size_t) { return T{}; });
}

/// One cube's items. A unit's item `k` is at `index(k)`: the planes share the tile in order, and
/// the units of a plane take runs in turn.
class Tile {
 public:
  /// `first` is a multiple of the tiling's run, and is before `end`.
  Tile(const Tiling& tiling, std::size_t first, std::size_t end)
      : tiling_(tiling),
        first_(first),
        count_(std::min<std::size_t>(end - first, tiling.size())),
        own_run_(plane_pos() * plane_dim() * (tiling.each / tiling.run) + unit_pos_plane()) {}

  [[nodiscard]] std::size_t first() const { return first_; }
  [[nodiscard]] std::uint32_t count() const { return count_; }
  [[nodiscard]] bool is_whole() const { return count_ == tiling_.size(); }
  [[nodiscard]] Counting own() const { return Counting(tiling_.each); }

  [[nodiscard]] std::uint32_t offset(std::uint32_t k) const {
    return own_run_ * tiling_.run + apart(k);
  }
  [[nodiscard]] std::size_t index(std::uint32_t k) const {
    return first_ + own_run_ * tiling_.run + apart(k);
  }
  [[nodiscard]] bool has(std::uint32_t k) const { return offset(k) < count_; }

  /// What lies past the end is a copy of the last item, so that a user's function sees real ones.
  template <class T>
  [[nodiscard]] LocalArray<T> load(const ItemList<T>& items) const {
    return load(items, [](std::uint32_t, const T& last) { return last; });
  }

  /// Or else it is `padding(k, last)`.
  template <class T, class Padding>
  [[nodiscard]] LocalArray<T> load(const ItemList<T>& items, const Padding& padding) const {
    LocalArray<T> held(tiling_.each);
    if (is_whole()) {
      for (const std::uint32_t step : steps())
        items.read_run(run(step), tiling_.run, &held[step * tiling_.run]);
    } else {
      for (const std::uint32_t k : own()) {
        const T item = items.read(first_ + std::min(offset(k), count_ - 1));
        held[k] = has(k) ? item : padding(k, item);
      }
    }
    return held;
  }

  /// A function that gives item `k`. A GPU loads them all now, and the host each when it is asked,
  /// since either way the memory works beside the arithmetic.
  template <class T>
  [[nodiscard]] auto reader(const ItemList<T>& items) const {
    const bool is_lazy = device_properties().is_host();
    return
        [this, &items, is_lazy, held = is_lazy ? LocalArray<T>(1) : load(items)](std::uint32_t k) {
          if (!is_lazy) return held[k];
          return is_whole() ? items.read(index(k))
                            : items.read(first_ + std::min(offset(k), count_ - 1));
        };
  }

  /// Writes `item(k)` for each.
  template <class T, class Item>
  void store(const ItemList<T>& items, const Item& item) const {
    for (const std::uint32_t step : steps()) {
      const std::uint32_t k = step * tiling_.run;
      LocalArray<T> made(tiling_.run);
      for (const std::uint32_t i : unroll(tiling_.run)) made[i] = static_cast<T>(item(k + i));
      if (is_whole()) {
        items.write_run(run(step), tiling_.run, &made[0]);
        continue;
      }
      for (const std::uint32_t i : unroll(tiling_.run)) {
        if (has(k + i)) items.write(index(k + i), made[i]);
      }
    }
  }

 private:
  [[nodiscard]] Counting steps() const { return Counting(tiling_.each / tiling_.run); }
  [[nodiscard]] std::uint32_t apart(std::uint32_t k) const {
    return k / tiling_.run * tiling_.run * plane_dim() + k % tiling_.run;
  }
  [[nodiscard]] std::size_t run(std::uint32_t step) const {
    return first_ / tiling_.run + own_run_ + step * plane_dim();
  }

  Tiling tiling_;
  std::size_t first_;
  std::uint32_t count_, own_run_;
};

}  // namespace cube::detail
