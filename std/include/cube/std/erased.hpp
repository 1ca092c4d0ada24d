// Lines to read or write, with neither their width nor their storage in the type.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/std/view.hpp"

namespace cube {

/// The modes of an `ErasedTensor`.
struct ReadOnly {};
struct WriteOnly {};
struct ReadWrite {};

namespace detail {

template <class B>
concept HasLines = requires(const B& backing) {
  { backing.vector_size() } -> std::convertible_to<std::uint32_t>;
  { backing.lines() } -> std::convertible_to<std::size_t>;
};

template <class IO>
concept Reads = std::same_as<IO, ReadOnly> || std::same_as<IO, ReadWrite>;
template <class IO>
concept Writes = std::same_as<IO, WriteOnly> || std::same_as<IO, ReadWrite>;

}  // namespace detail

/// A backing that has `lines()` lines of width `vector_size()`, and gives the one at an index.
template <class B, class E>
concept ReadsLines = detail::HasLines<B> && requires(const B& backing, std::size_t index) {
  { backing.read_line(index) } -> std::same_as<Line<E>>;
};

/// The same for one that takes them.
template <class B, class E>
concept WritesLines =
    detail::HasLines<B> && requires(const B& backing, std::size_t index, const Line<E>& line) {
      backing.write_line(index, line);
    };

namespace detail {

template <class E, class IO, class B>
class LinesBacking final : public Backing<Line<E>> {
 public:
  explicit LinesBacking(const B& lines) : lines_(lines), width_(lines.vector_size()) {}

  [[nodiscard]] Line<E> read(const Site& site) const override {
    if constexpr (Reads<IO>) {
      return fitting(lines_.read_line(site.at[0]));
    } else {
      return Backing<Line<E>>::read(site);
    }
  }

  void write(const Site& site, const Line<E>& line) const override {
    if constexpr (Writes<IO>) {
      lines_.write_line(site.at[0], fitting(line));
    } else {
      Backing<Line<E>>::write(site, line);
    }
  }

 private:
  [[nodiscard]] Line<E> fitting(const Line<E>& line) const {
    require_comptime(line.width() == width_,
                     "a line of width {} does not fit an erased tensor of width {}", line.width(),
                     width_);
    return line;
  }

  B lines_;
  [[cube::comptime]] std::size_t width_;
};

}  // namespace detail

/// Lines of `E` in memory or in a computation, so that one compiled kernel serves any source or
/// sink. `IO` is `ReadOnly`, `WriteOnly` or `ReadWrite`. Indices count lines.
template <Number E, class IO>
class ErasedTensor {
  static constexpr bool reads = detail::Reads<IO>;
  static constexpr bool writes = detail::Writes<IO>;
  static_assert(reads || writes, "the mode must be ReadOnly, WriteOnly or ReadWrite");

 public:
  /// Keeps a copy of `backing`.
  template <class B>
    requires(!std::same_as<B, ErasedTensor> && (!reads || ReadsLines<B, E>) &&
             (!writes || WritesLines<B, E>))
  ErasedTensor(const B& backing)
      : view_(detail::Writable{}, View<Line<E>>(detail::LinesBacking<E, IO, B>(backing),
                                                backing.lines(), backing.vector_size())) {}

  /// Comptime in a kernel.
  [[nodiscard]] std::uint32_t vector_size() const { return view_.vector_size(); }
  [[nodiscard]] std::size_t lines() const { return view_.shape(); }

  // These check against `lines()`, as the view's `read` and `write` do against its shape.
  [[nodiscard]] Line<E> read_line(std::size_t index) const
    requires reads
  {
    return view_.read(index);
  }
  [[nodiscard]] Line<E> read_checked(std::size_t index) const
    requires reads
  {
    return view_.read_checked(index);
  }
  [[nodiscard]] Line<E> read_masked(std::size_t index, const Line<E>& mask) const
    requires reads
  {
    return view_.read_masked(index, mask);
  }
  void write_line(std::size_t index, const Line<E>& line) const
    requires writes
  {
    view_.write(index, line);
  }
  void write_checked(std::size_t index, const Line<E>& line) const
    requires writes
  {
    view_.write_checked(index, line);
  }

  /// The views that this tensor backs. They have no linear slice and no tensor map.
  [[nodiscard]] View<Line<E>> view() const
    requires reads
  {
    return view_.as_read();
  }
  template <Layout L>
    requires reads
  [[nodiscard]] View<Line<E>, CoordsOf<L>> view(const L& layout) const {
    return view_.view(layout);
  }
  [[nodiscard]] ViewMut<Line<E>> view_mut() const
    requires writes
  {
    return view_;
  }
  template <Layout L>
    requires writes
  [[nodiscard]] ViewMut<Line<E>, CoordsOf<L>> view_mut(const L& layout) const {
    return view_.view_mut(layout);
  }

 private:
  ViewMut<Line<E>> view_;
};

/// Lets a view of lines back a `ReadOnly` erased tensor.
template <Number E>
class ErasedView {
 public:
  explicit ErasedView(const View<Line<E>>& view) : view_(view) {}

  [[nodiscard]] std::uint32_t vector_size() const { return view_.vector_size(); }
  [[nodiscard]] std::size_t lines() const { return view_.shape(); }
  [[nodiscard]] Line<E> read_line(std::size_t index) const { return view_.read(index); }

 private:
  View<Line<E>> view_;
};

/// Lets a writable view of lines back an erased tensor of any mode.
template <Number E>
class ErasedViewMut {
 public:
  explicit ErasedViewMut(const ViewMut<Line<E>>& view) : view_(view) {}

  [[nodiscard]] std::uint32_t vector_size() const { return view_.vector_size(); }
  [[nodiscard]] std::size_t lines() const { return view_.shape(); }
  [[nodiscard]] Line<E> read_line(std::size_t index) const { return view_.read(index); }
  void write_line(std::size_t index, const Line<E>& line) const { view_.write(index, line); }

 private:
  ViewMut<Line<E>> view_;
};

template <class E>
ErasedView(Slice<Line<E>>) -> ErasedView<E>;
template <class E>
ErasedView(ViewMut<Line<E>>) -> ErasedView<E>;
template <class E>
ErasedViewMut(Slice<Line<E>>) -> ErasedViewMut<E>;

}  // namespace cube
