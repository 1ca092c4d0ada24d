// Where one scan or sort ends and the next begins.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>

#include "cube/data/box.hpp"
#include "cube/std/algorithms/merge.hpp"
#include "cube/std/detail/passable.hpp"

namespace cube {
namespace detail {

struct Course;

/// The first index of a span at which `is_before` is false. It is true of all that come earlier.
template <class IsBefore>
std::size_t first_not(Span<std::size_t> span, const IsBefore& is_before) {
  while (span.first < span.end) {
    const std::size_t middle = span.first + (span.end - span.first) / 2;
    span = is_before(middle) ? Span{middle + 1, span.end} : Span{span.first, middle};
  }
  return span.first;
}

/// One that leaves all the items together.
class Cutter {
 public:
  /// What makes the other calls quicker for the items of this span.
  using Hint = Span<std::size_t>;

  [[nodiscard]] virtual bool cuts() const { return false; }
  /// All the units of a launch call it, with the number of the items.
  virtual void check(std::size_t /*len*/) const {}
  [[nodiscard]] virtual Hint hint(Span<std::size_t> /*items*/) const { return {}; }
  [[nodiscard]] virtual Span<std::size_t> around(std::size_t /*index*/, Hint /*hint*/) const {
    return {};
  }
  [[nodiscard]] virtual bool starts(std::size_t index, Hint hint) const {
    return cuts() && around(index, hint).first == index;
  }

 protected:
  ~Cutter() = default;
};

struct NoCuts final : Cutter {};

struct CutEvery final : Cutter {
  explicit CutEvery(std::size_t len, std::size_t all) : len(len), narrow(is_narrow(2 * all)) {}

  [[nodiscard]] bool cuts() const override { return true; }
  [[nodiscard]] Span<std::size_t> around(std::size_t index, Hint /*hint*/) const override {
    const std::size_t row =
        narrow ? len.divide(static_cast<std::uint32_t>(index)) : len.divide(index);
    return {row * len.value(), (row + 1) * len.value()};
  }

  Divisor len;
  [[cube::comptime]] bool narrow;
};

template <class Offset>
struct CutAt final : Cutter {
  explicit CutAt(const ItemList<Offset>& offsets) : offsets(offsets) {}

  [[nodiscard]] bool cuts() const override { return true; }
  void check(std::size_t len) const override {
    for (std::size_t i = absolute_pos(); i < offsets.len(); i += cube_count() * cube_dim()) {
      require_that(at(i) <= len && (i == 0 || at(i - 1) <= at(i)),
                   "offset {} is below the one before it, or outside the {} items", i, len);
    }
  }
  [[nodiscard]] Hint hint(Span<std::size_t> items) const override {
    const std::size_t first = next_after(items.first, {0, offsets.len()});
    return {first, next_after(items.end, {first, offsets.len()})};
  }
  [[nodiscard]] Span<std::size_t> around(std::size_t index, Hint hint) const override {
    const std::size_t next = next_after(index, hint);
    return {next == 0 ? 0 : at(next - 1), next == offsets.len() ? ~std::size_t{0} : at(next)};
  }

  [[nodiscard]] std::size_t at(std::size_t i) const {
    return static_cast<std::size_t>(offsets.read(i));
  }
  [[nodiscard]] std::size_t next_after(std::size_t index, Hint among) const {
    return first_not(among, [&](std::size_t i) { return at(i) <= index; });
  }

  ItemList<Offset> offsets;
};

template <class Starts>
struct CutWhere final : Cutter {
  explicit CutWhere(const Starts& is_start) : is_start(is_start) {}

  [[nodiscard]] bool cuts() const override { return true; }
  [[nodiscard]] bool starts(std::size_t index, Hint /*hint*/) const override {
    return is_start(index);
  }

  Starts is_start;
};

/// The segments of a tile, by offsets into it.
class TileCuts {
 public:
  TileCuts(const Cutter& cutter, std::size_t first, std::uint32_t count)
      : cutter_(cutter), first_(first), count_(count), hint_(cutter.hint({first, first + count})) {}

  [[nodiscard]] bool exist() const { return cutter_.cuts(); }
  [[nodiscard]] bool starts(std::uint32_t offset) const {
    return exist() && offset < count_ && cutter_.starts(first_ + offset, hint_);
  }
  [[nodiscard]] Span<std::uint32_t> around(std::uint32_t offset) const {
    const auto [first, end] = cutter_.around(first_ + offset, hint_);
    return {within(first), within(end)};
  }

 private:
  [[nodiscard]] std::uint32_t within(std::size_t index) const {
    return std::min<std::size_t>(std::max(index, first_) - first_, count_);
  }

  const Cutter& cutter_;
  std::size_t first_;
  std::uint32_t count_;
  Cutter::Hint hint_;
};

}  // namespace detail

/// What a scan or a sort runs along: an axis, or the segments of the items in row-major order.
class Along {
 public:
  /// A negative axis counts from the end.
  Along(int axis = -1) : axis_(axis) {}

  /// A segment starts at each of these, which do not fall. So does one at 0.
  template <KernelInput Offsets>
    requires std::integral<detail::ElementOf<Offsets>>
  static Along offsets(const Offsets& offsets) {
    const auto items = detail::items_in(offsets);
    return {detail::CutAt(items), std::nullopt, items.address()};
  }

  /// For scans: a segment starts at each item whose flag is not zero.
  template <KernelInput Flags>
  static Along flags(const Flags& flags) {
    const auto items = detail::items_in(flags);
    const auto is_set = [items](std::size_t i) {
      return items.read(i) != detail::ElementOf<Flags>{};
    };
    return {detail::CutWhere(is_set), detail::shape_of(detail::operand(flags)), items.address()};
  }

  /// For scans: each run of equal keys is a segment.
  template <KernelInput Keys, class Equal = std::equal_to<>>
  static Along keys(const Keys& keys, const Equal& equal = {}) {
    static_assert(detail::is_passable<Equal>());
    const auto items = detail::items_in(keys);
    const auto differs = [items, equal](std::size_t i) {
      return i == 0 || !equal(items.read(i - 1), items.read(i));
    };
    return {detail::CutWhere(differs), detail::shape_of(detail::operand(keys)), items.address()};
  }

 private:
  friend struct detail::Course;

  Along(const Box<detail::Cutter>& cutter, const std::optional<Dims>& marks, std::uint64_t address)
      : cutter_(cutter), marks_(marks), address_(address) {}

  int axis_ = -1;
  std::optional<Box<detail::Cutter>> cutter_;
  /// The shape of the flags or the keys.
  std::optional<Dims> marks_;
  std::uint64_t address_ = 0;
};

/// An `Along` for one shape.
struct detail::Course {
  Course(const Along& along, const Dims& shape)
      : axis(along.axis_),
        len(element_count(shape)),
        row(along.cutter_ ? len : Axis(shape, axis).len),
        given(along.cutter_),
        has_marks(along.marks_.has_value()),
        address(along.address_) {
    if (along.marks_) require_same_shape("flags or keys", *along.marks_, "items", shape);
  }

  template <class T>
  void require_apart_from(const ItemList<T>& output) const {
    require_that(address == 0 || address != output.address(),
                 "results cannot go over the offsets, flags or keys of their segments");
  }

  [[nodiscard]] bool is_cut() const { return given || row != len; }
  /// For a kernel that keeps rows apart by itself if they are longer than `most`.
  [[nodiscard]] Box<Cutter> cutter(std::size_t most = ~std::size_t{0}) const {
    if (given) return *given;
    return is_cut() && row <= most ? Box<Cutter>(CutEvery(row, len)) : Box<Cutter>(NoCuts());
  }

  int axis;
  std::size_t len, row;
  std::optional<Box<Cutter>> given;
  bool has_marks;
  std::uint64_t address;
};

}  // namespace cube
