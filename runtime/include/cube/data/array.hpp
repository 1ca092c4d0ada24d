// Handles to device memory: one type on the host and in kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "cube/data/line.hpp"
#include "cube/detail/buffer.hpp"

namespace cube {

namespace detail {

/// What moves between the host and a device as its bytes. `std::pair` and Eigen's matrices are not
/// trivially copyable, but only because they spell out what the compiler would do.
template <class T>
concept Item = std::is_trivially_copyable_v<T> ||
               (std::is_trivially_destructible_v<T> && !std::is_polymorphic_v<T>);

}  // namespace detail

/// Read access to a run of items on the device. Copies share the items, and keep them alive.
///
/// Items can be reached only in a kernel; the rest works on both sides.
template <class T>
class Slice {
  static_assert(detail::Item<T>,
                "items on the device must be trivially copyable, or else have a trivial destructor "
                "and no virtual function");

 public:
  using value_type = T;

  Slice() = default;
  explicit Slice(detail::BufferView view) : view_(std::move(view)) {}

  /// In items, which for a slice of lines are lines.
  [[nodiscard]] std::size_t len() const { return view_.len; }

  /// The width of the lines, or 1. Comptime in a kernel.
  [[nodiscard]] std::uint32_t line_width() const { return view_.width; }

  const T& operator[](std::size_t /*index*/) const { detail::device_only("indexing an Array"); }
  [[nodiscard]] const T* begin() const { return __builtin_addressof((*this)[0]); }
  [[nodiscard]] const T* end() const { return __builtin_addressof((*this)[len()]); }

  /// The items from `first` up to `last`.
  [[nodiscard]] Slice slice(std::size_t first, std::size_t last) const {
    return Slice(view_.slice(first, last, sizeof(T)));
  }
  [[nodiscard]] Slice as_slice() const { return *this; }

  /// The same memory as lines. `width` is a power of two that divides the length and the offset.
  [[nodiscard]] auto as_lines(std::size_t width) const { return regroup<Line<Lane<T>>>(width); }
  [[nodiscard]] auto as_scalars() const { return regroup<Lane<T>>(1); }

  /// For other libraries. On a GPU it is a CUDA device pointer.
  [[nodiscard]] std::uint64_t device_address() const { return view_.address; }

  [[nodiscard]] const detail::BufferView& __cube_view() const { return view_; }
  static constexpr detail::TypeInfo __cube_type() {
    if constexpr (Number<Lane<T>>) {
      return detail::opaque_type<Slice>("Array", detail::TypeKind::Buffer, scalar_of<Lane<T>>(),
                                        sizeof(T));
    } else {
      return detail::opaque_type<Slice>("Array", detail::TypeKind::Buffer, Scalar::U8, sizeof(T));
    }
  }
  using Size = ExpandElementTyped<std::size_t>;
  static Size __expand_len_method(Scope& scope, ExpandElementTyped<Slice> self) {
    return detail::buffer_len(scope, self);
  }
  static ExpandElementTyped<std::uint32_t> __expand_line_width_method(
      Scope& scope, ExpandElementTyped<Slice> self) {
    return detail::buffer_width(scope, self);
  }
  static ExpandElementTyped<const T&> __expand_index_method(Scope& scope,
                                                            ExpandElementTyped<Slice> self,
                                                            Size index) {
    return detail::buffer_item(scope, self, index);
  }
  static ExpandElementTyped<Slice> __expand_slice_method(Scope& scope,
                                                         ExpandElementTyped<Slice> self, Size first,
                                                         Size last) {
    return detail::buffer_slice(scope, self, first, last);
  }
  template <class Item>
  static ExpandElementTyped<Slice<Item>> __expand_regroup_method(Scope& scope,
                                                                 ExpandElementTyped<Slice> self,
                                                                 Size width) {
    return detail::buffer_with_width(scope, self, width);
  }

 private:
  template <class Item>
  [[nodiscard]] Slice<Item> regroup(std::size_t width) const {
    return Slice<Item>(view_.with_width(width, sizeof(T)));
  }

  detail::BufferView view_;
};

namespace detail {

/// Marks the constructors that gain write access.
struct Writable {};

}  // namespace detail

/// Read and write access to a run of items. As with `std::span`, its own const does not matter.
template <class T>
class SliceMut : public Slice<T> {
 public:
  SliceMut() = default;
  SliceMut(detail::Writable /*tag*/, const Slice<T>& items) : Slice<T>(items) {}

  T& operator[](std::size_t index) const { return const_cast<T&>(Slice<T>::operator[](index)); }
  [[nodiscard]] T* begin() const { return const_cast<T*>(Slice<T>::begin()); }
  [[nodiscard]] T* end() const { return const_cast<T*>(Slice<T>::end()); }

  [[nodiscard]] SliceMut slice_mut(std::size_t first, std::size_t last) const {
    return {{}, this->slice(first, last)};
  }
  [[nodiscard]] SliceMut as_slice_mut() const { return *this; }
  [[nodiscard]] auto as_lines(std::size_t width) const {
    return SliceMut<Line<Lane<T>>>({}, Slice<T>::as_lines(width));
  }
  [[nodiscard]] auto as_scalars() const { return SliceMut<Lane<T>>({}, Slice<T>::as_scalars()); }
};

/// Items in the device's global memory. A kernel writes them through an `Array` that is not const.
template <class T>
class Array : public Slice<T> {
 public:
  Array() = default;
  Array(detail::Writable /*tag*/, const Slice<T>& items) : Slice<T>(items) {}

  /// Shares the items.
  explicit Array(const SliceMut<T>& items) : Slice<T>(items) {}

  using Slice<T>::operator[];
  using Slice<T>::begin;
  using Slice<T>::end;
  T& operator[](std::size_t index) { return const_cast<T&>(Slice<T>::operator[](index)); }
  [[nodiscard]] T* begin() { return const_cast<T*>(Slice<T>::begin()); }
  [[nodiscard]] T* end() { return const_cast<T*>(Slice<T>::end()); }

  [[nodiscard]] SliceMut<T> slice_mut(std::size_t first, std::size_t last) {
    return slice_mut_unsafe(first, last);
  }
  [[nodiscard]] SliceMut<T> as_slice_mut() { return as_slice_mut_unsafe(); }

  /// As `slice_mut` and `as_slice_mut`, gaining write access from a const handle.
  [[nodiscard]] SliceMut<T> slice_mut_unsafe(std::size_t first, std::size_t last) const {
    return {{}, this->slice(first, last)};
  }
  [[nodiscard]] SliceMut<T> as_slice_mut_unsafe() const { return {{}, *this}; }

  [[nodiscard]] auto as_lines(std::size_t width) const {
    return Array<Line<Lane<T>>>({}, Slice<T>::as_lines(width));
  }
  [[nodiscard]] auto as_scalars() const { return Array<Lane<T>>({}, Slice<T>::as_scalars()); }
};

/// A power of two up to 1024, which memory starts at a multiple of.
enum class AlignedTo : std::uint32_t {};

/// Items that the units of one cube share. They start with no value, and last as long as the cube.
template <class T>
class SharedMemory : public Array<T> {
 public:
  /// Each argument is comptime. Only lines have a `width`.
  explicit SharedMemory(std::size_t len, AlignedTo alignment = AlignedTo{1})
      : SharedMemory(len, 1, alignment, {}) {}
  SharedMemory(std::size_t len, std::size_t width, AlignedTo alignment = AlignedTo{1})
    requires detail::is_line<T>
      : SharedMemory(len, width, alignment, {}) {}

  /// Lets later allocations reuse the memory, after a barrier. Any further use of it is an error.
  void free() const { detail::device_only("SharedMemory::free"); }

  static void __expand_free_method(Scope& scope, ExpandElementTyped<SharedMemory> self) {
    detail::free_shared(scope, self);
  }
  static ExpandElementTyped<SharedMemory> __expand_new(Scope& scope, ExpandElement len,
                                                       ExpandElement width, ExpandElement alignment,
                                                       ExpandElement /*tag*/) {
    return detail::shared_buffer(scope, len, width, alignment, sizeof(T), alignof(T));
  }

 private:
  SharedMemory(std::size_t /*len*/, std::size_t /*width*/, AlignedTo /*alignment*/,
               detail::Writable /*tag*/) {
    detail::device_only("SharedMemory");
  }
};

/// Items of one unit's own, which stay in registers unless a device value indexes them.
///
/// Its slices are aliases, and it cannot be copied. A line in it has the width that was stored.
template <class T>
class LocalArray : public Array<T> {
 public:
  /// `len` is comptime. The items start with no value.
  explicit LocalArray(std::size_t /*len*/) { detail::device_only("LocalArray"); }
  LocalArray(LocalArray&&) noexcept = default;
  LocalArray& operator=(LocalArray&&) noexcept = default;

  static ExpandElementTyped<LocalArray> __expand_new(Scope& scope,
                                                     ExpandElementTyped<std::size_t> len) {
    return detail::lasting_array(scope, detail::type_of<T>(), len);
  }
};

}  // namespace cube
