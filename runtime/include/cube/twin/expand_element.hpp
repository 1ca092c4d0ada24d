// The handles that twins take and return.
#pragma once

#include <optional>
#include <type_traits>

#include "cube/detail/buffer.hpp"
#include "cube/detail/generated.hpp"

namespace cube {

template <Number T>
class Line;
template <class T>
class Slice;
template <class T>
class SliceMut;
template <class T>
class Array;
template <class T>
class Tensor;

namespace detail {

ExpandElement mutable_copy(Scope& scope, ExpandElement value, const TypeInfo& type);
void set_debug_name(Scope& scope, ExpandElement value, const TypeInfo& type, std::string_view name);
ExpandElement first_items_as_line(Scope& scope, ExpandElement buffer, const TypeInfo& item,
                                  ExpandElement width);
ExpandElement line_width(Scope& scope, ExpandElement line);
ExpandElement line_filled(Scope& scope, ExpandElement width, ExpandElement value);

template <class T>
concept Container = std::is_base_of_v<Slice<typename T::value_type>, T>;

/// Whether kernel code could write the items through the same handle.
template <class T>
concept WritableContainer =
    Container<std::remove_cvref_t<T>> &&
    requires(std::conditional_t<std::is_reference_v<T>, T, const T&> items) {
      items.as_slice_mut();
    };

/// Defined with `expand`.
template <class Call, class... Leading>
struct BoundTwin;

/// Defined with `Tensor`.
template <class T>
struct TensorTwins;

}  // namespace detail

/// A handle to a `T` during expansion: to the value itself for a number, pointer, line or
/// container, and to the object for a reference or any other class.
template <class T>
class ExpandElementTyped : public ExpandElement {
  using Object = std::remove_cvref_t<T>;
  using Size = ExpandElementTyped<std::size_t>;

 public:
  constexpr ExpandElementTyped() = default;
  constexpr ExpandElementTyped(ExpandElement element) : ExpandElement(element) {
    // A call that is sure to fail gives no value, but what follows it is expanded all the same.
    if constexpr (Number<T>) {
      if (kind == detail::ValueKind::Unset) scalar = scalar_of<T>();
    }
  }

  template <Number From>
    requires Number<T>
  constexpr ExpandElementTyped(From number) : ExpandElement(detail::lit(static_cast<T>(number))) {}

  /// A constant, converted as C++ converts. It takes no instruction.
  template <Number From>
  static constexpr ExpandElementTyped from_lit(From number) {
    return number;
  }

  /// The number, if it is known at expansion.
  [[nodiscard]] auto constant() const
    requires Number<T>
  {
    using Raw = detail::Bits<sizeof(T)>;
    if (kind != detail::ValueKind::Known) return std::optional<T>();
    return std::optional<T>(__builtin_bit_cast(T, static_cast<Raw>(bits)));
  }

  /// What a reference refers to now, or else the handle itself.
  ExpandElementTyped<Object> read(Scope& scope) const {
    if constexpr (std::is_reference_v<T>) {
      return detail::load(scope, *this, detail::type_of<Object>());
    } else {
      return ExpandElement(*this);
    }
  }

  /// Assigns through a reference.
  void write(Scope& scope, ExpandElement value) const
    requires std::is_reference_v<T>
  {
    detail::store(scope, *this, detail::type_of<Object>(), value);
  }

  /// A fresh variable with the same numbers and lines. Containers in it still share their items.
  auto into_mut(Scope& scope) const {
    return ExpandElementTyped<Object&>(
        detail::mutable_copy(scope, read(scope), detail::type_of<Object>()));
  }

  /// Another handle to the same values. It takes no instruction.
  [[nodiscard]] ExpandElementTyped clone_unchecked() const { return *this; }

  /// Names the values in the IR and the CUDA; those of a struct, after its fields.
  void set_debug_name(Scope& scope, std::string_view name) const {
    detail::set_debug_name(scope, read(scope), detail::type_of<Object>(), name);
  }

  /// The width of a line, or of the lines in a container. That of a number is 1.
  std::uint32_t vectorization_factor(Scope& scope) const {
    if constexpr (detail::Container<Object>) {
      return static_cast<std::uint32_t>(detail::buffer_width(scope, items(scope)).bits);
    } else {
      return static_cast<std::uint32_t>(detail::line_width(scope, read(scope)).bits);
    }
  }

  /// A number in each of `width` lanes, or a container's memory as lines of that width.
  auto vectorize(Scope& scope, Size width) const {
    if constexpr (Number<Object>) {
      return ExpandElementTyped<Line<Object>>(detail::line_filled(scope, width, read(scope)));
    } else {
      using Lines = decltype(std::declval<Object>().as_lines(1));
      const ExpandElement lines = detail::buffer_with_width(scope, items(scope), width);
      if constexpr (detail::Opaque<Object>) {
        return ExpandElementTyped<Lines>(lines);
      } else {
        const ExpandElement object = into_mut(scope);
        detail::store(scope, object, detail::type::pointer, lines);
        return ExpandElementTyped<Lines>(object);
      }
    }
  }

  // The rest are for arrays, slices, shared memory and tensors.

  /// In items, which for a container of lines are lines.
  Size len(Scope& scope) const { return detail::buffer_len(scope, items(scope)); }

  /// The first `width` numbers, as a line.
  auto to_vectorized(Scope& scope, Size width) const {
    using Item = typename Object::value_type;
    return ExpandElementTyped<Line<Item>>(
        detail::first_items_as_line(scope, items(scope), detail::type_of<Item>(), width));
  }

  auto as_slice(Scope& scope) const {
    return ExpandElementTyped<Slice<typename Object::value_type>>(items(scope));
  }
  auto slice(Scope& scope, Size first, Size last) const {
    return decltype(as_slice(scope))(detail::buffer_slice(scope, items(scope), first, last));
  }
  auto as_slice_mut(Scope& scope) const
    requires detail::WritableContainer<T>
  {
    return as_slice_mut_unsafe(scope);
  }
  auto slice_mut(Scope& scope, Size first, Size last) const
    requires detail::WritableContainer<T>
  {
    return slice_mut_unsafe(scope, first, last);
  }

  /// These two gain write access from a const handle.
  auto as_slice_mut_unsafe(Scope& scope) const {
    return ExpandElementTyped<SliceMut<typename Object::value_type>>(items(scope));
  }
  auto slice_mut_unsafe(Scope& scope, Size first, Size last) const {
    return slice(scope, first, last).as_slice_mut_unsafe(scope);
  }

  /// A tensor's, in numbers. `axis` may be a device value.
  Size shape(Scope& scope, Size axis) const {
    return detail::TensorTwins<Object>::shape(scope, *this, axis);
  }
  Size stride(Scope& scope, Size axis) const {
    return detail::TensorTwins<Object>::stride(scope, *this, axis);
  }
  Size rank(Scope& scope) const { return detail::TensorTwins<Object>::rank(scope, *this); }

  /// An untyped slice, as in CubeCL.
  ExpandElement slice_base(Scope& scope, Size first, Size last) const {
    return slice(scope, first, last);
  }

  // CubeCL's spellings of those. On any other class, they are the twins of its own methods.
#define CUBE_DETAIL_SPELLING(name)                                                         \
  template <class... Handles>                                                              \
  auto __expand_##name##_method(Scope& scope, Handles... handles) const {                  \
    if constexpr (detail::Container<Object> || detail::Opaque<Object> || Number<Object>) { \
      return name(scope, handles...);                                                      \
    } else {                                                                               \
      const auto call = [](auto& self, auto&... rest) -> decltype(auto) {                  \
        return self.name(rest...);                                                         \
      };                                                                                   \
      return __cube_method(call)(scope, handles...);                                       \
    }                                                                                      \
  }
  CUBE_DETAIL_SPELLING(len)
  CUBE_DETAIL_SPELLING(shape)
  CUBE_DETAIL_SPELLING(stride)
  CUBE_DETAIL_SPELLING(rank)
  CUBE_DETAIL_SPELLING(slice)
  CUBE_DETAIL_SPELLING(slice_mut)
  CUBE_DETAIL_SPELLING(slice_mut_unsafe)
  CUBE_DETAIL_SPELLING(as_slice)
  CUBE_DETAIL_SPELLING(as_slice_mut)
  CUBE_DETAIL_SPELLING(as_slice_mut_unsafe)
  CUBE_DETAIL_SPELLING(to_vectorized)
  CUBE_DETAIL_SPELLING(vectorize)
  CUBE_DETAIL_SPELLING(vectorization_factor)
#undef CUBE_DETAIL_SPELLING

  // The plugin turns `.__expand_f_method` and `::__expand_f` into these, with a lambda that calls
  // `f`.
  template <class Call>
  auto __cube_method(Call /*call*/) const {
    return detail::BoundTwin<Call, ExpandElementTyped>{{*this}};
  }
  template <class Make>
  static auto __cube_function(Make make) {
    return detail::BoundTwin<decltype(make(std::type_identity<Object>()))>{};
  }
  using __cube_twins = ExpandElementTyped;

 private:
  ExpandElement items(Scope& scope) const {
    static_assert(detail::Container<Object>, "this needs an array, a slice or a tensor");
    // A tensor is an object that starts with its array.
    const bool is_place = std::is_reference_v<T> || !detail::Opaque<Object>;
    return is_place ? detail::load(scope, *this, detail::type::pointer) : ExpandElement(*this);
  }
};

namespace detail {

/// How a hand-written twin sees a parameter or result of type `T`.
template <class T>
using Expanded =
    ExpandElementTyped<std::conditional_t<std::is_lvalue_reference_v<T> &&
                                              !std::is_const_v<std::remove_reference_t<T>>,
                                          T, std::remove_cvref_t<T>>>;

template <class T>
concept OneCell = Number<T> || std::is_pointer_v<T> || Opaque<T>;

/// A generated twin takes numbers and pointers as values, and everything else in a place.
template <class Parameter>
ExpandElement as_argument(Scope& scope, Expanded<Parameter> handle) {
  using T = std::remove_cvref_t<Parameter>;
  if constexpr (std::is_same_v<Expanded<Parameter>, ExpandElementTyped<T>> && OneCell<T> &&
                !std::is_scalar_v<Parameter>) {
    return temporary(scope, type_of<T>(), handle);
  } else {
    return handle;
  }
}

template <auto Function, class Signature = decltype(Function)>
struct Expander;

template <auto Function, class Result, class... Parameters, bool Noexcept>
struct Expander<Function, Result (*)(Parameters...) noexcept(Noexcept)> {
  [[gnu::visibility("hidden")]] ExpandElementTyped<Result> operator()(
      Scope& scope, Expanded<Parameters>... handles) const {
    require_plugin();
    const ErasedTwin twin = generated(TwinTag<Function>{});
    if constexpr (std::is_class_v<Result> || std::is_union_v<Result>) {
      const TypeInfo& type = type_of<std::remove_cv_t<Result>>();
      const Elements arguments{temporary(scope, type), as_argument<Parameters>(scope, handles)...};
      twin(scope, arguments.begin());
      return load(scope, *arguments.begin(), type);
    } else {
      return twin(scope, Elements{as_argument<Parameters>(scope, handles)...}.begin());
    }
  }
};

}  // namespace detail

/// `expand<f>(scope, handles...)` expands a call to the ordinary function `f` from within a
/// hand-written twin. A class that is passed by value is moved from.
template <auto Function>
inline constexpr detail::Expander<Function> expand{};

namespace detail {

/// The parameter through which a handle, or a number, reaches an ordinary function.
template <class T>
std::conditional_t<std::is_reference_v<T> || std::is_scalar_v<T>, T,
                   std::conditional_t<OneCell<T>, const T&, T&>>
parameter_for(ExpandElementTyped<T> handle);
template <Number T>
T parameter_for(T number);

template <class T>
concept HandleOrNumber = requires(T argument) { detail::parameter_for(argument); };

template <class Call, class... Parameters>
decltype(auto) call_with(Parameters... arguments) {
  return Call()(arguments...);
}

template <class Call, class... Leading>
struct BoundTwin : Leading... {
  template <class... Handles>
  [[gnu::visibility("hidden")]] auto operator()(Scope& scope, Handles... handles) const {
    static_assert((HandleOrNumber<Handles> && ...),
                  "after the scope, a twin takes numbers and handles of type ExpandElementTyped");
    return expand<call_with<Call, decltype(detail::parameter_for(std::declval<Leading>()))...,
                            decltype(detail::parameter_for(handles))...>>(
        scope, static_cast<const Leading&>(*this)..., handles...);
  }
};

}  // namespace detail

}  // namespace cube
