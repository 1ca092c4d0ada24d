// The handles that twins take and return.
#pragma once

#include <optional>
#include <type_traits>

#include "cube/detail/generated.hpp"

namespace cube {

/// A handle to a `T` during expansion: to the value itself for a number, pointer, line or
/// container, and to the object for a reference or any other class.
template <class T>
class ExpandElementTyped : public ExpandElement {
 public:
  constexpr ExpandElementTyped() = default;
  constexpr ExpandElementTyped(ExpandElement element) : ExpandElement(element) {}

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

  /// What a reference refers to now.
  auto read(Scope& scope) const
    requires std::is_reference_v<T>
  {
    using Referent = std::remove_cvref_t<T>;
    return ExpandElementTyped<Referent>(detail::load(scope, *this, detail::type_of<Referent>()));
  }

  /// Assigns through a reference.
  void write(Scope& scope, ExpandElement value) const
    requires std::is_reference_v<T>
  {
    detail::store(scope, *this, detail::type_of<std::remove_cvref_t<T>>(), value);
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

}  // namespace cube
