// Templates that generated code instantiates to run host code during expansion.
#pragma once
// Warnings here would repeat those about the user's own calls.
#pragma GCC system_header

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include "cube/detail/type_info.hpp"

namespace cube::detail {

/// A thunk is handed the address of each argument; a reference's is that of its referent.
template <class Parameter>
Parameter&& native_argument(void* address) {
  return static_cast<Parameter&&>(*reinterpret_cast<std::remove_reference_t<Parameter>*>(address));
}

template <class Result, class Call>
void store_native_result(void* result, Call call) {
  if constexpr (std::is_void_v<Result>) {
    call();
  } else if constexpr (std::is_reference_v<Result>) {
    auto&& referent = call();
    ::new (result) auto(__builtin_addressof(referent));
  } else {
    ::new (result) Result(call());
  }
}

using Thunk = void (*)(void* result, void* const* arguments);

/// Null if the call would not compile: a constructor may be private, say.
template <class Call, class... Parameters>
constexpr Thunk thunk_for() {
  if constexpr (std::is_invocable_v<Call, void*, Parameters...>) {
    return [](void* result, [[maybe_unused]] void* const* arguments) {
      [&]<std::size_t... I>(std::index_sequence<I...>) {
        Call()(result, native_argument<Parameters>(arguments[I])...);
      }(std::index_sequence_for<Parameters...>{});
    };
  } else {
    return nullptr;
  }
}

template <auto Function, class Result>
struct CallFunction {
  template <class... Arguments>
    requires std::is_invocable_v<decltype(Function), Arguments...>
  void operator()(void* result, Arguments&&... arguments) const {
    store_native_result<Result>(
        result, [&]() -> Result { return Function(std::forward<Arguments>(arguments)...); });
  }
};

template <auto Method, class Result>
struct CallMethod {
  template <class Self, class... Arguments>
    requires std::is_invocable_v<decltype(Method), Self, Arguments...>
  void operator()(void* result, Self&& self, Arguments&&... arguments) const {
    store_native_result<Result>(result, [&]() -> Result {
      return (std::forward<Self>(self).*Method)(std::forward<Arguments>(arguments)...);
    });
  }
};

/// Calls a function that takes classes by value, through a `Signature` that takes references to
/// them. The ABI passes both alike, so the twin's own object is the parameter, and is not copied.
template <auto Function, class Result, class Signature>
struct CallInPlace {
  template <class First, class... Rest>
  [[clang::no_sanitize("function", "cfi")]] static Result call(First&& first, Rest&&... rest) {
    const auto function = reinterpret_cast<Signature>(Function);
    if constexpr (std::is_member_function_pointer_v<Signature>) {
      return (first.*function)(std::forward<Rest>(rest)...);
    } else {
      return function(std::forward<First>(first), std::forward<Rest>(rest)...);
    }
  }

  template <class... Arguments>
  void operator()(void* result, Arguments&&... arguments) const {
    store_native_result<Result>(
        result, [&]() -> Result { return call(std::forward<Arguments>(arguments)...); });
  }
};

/// Where the code of a function, or of a method that is not virtual, starts.
template <class Pointer>
const void* code_address(Pointer function) {
  const void* address = nullptr;
  __builtin_memcpy(&address, &function, sizeof(address));
  return address;
}

template <class T>
struct CallConstructor {
  template <class... Arguments>
    requires std::is_constructible_v<T, Arguments...>
  void operator()(void* result, Arguments&&... arguments) const {
    ::new (result) T(std::forward<Arguments>(arguments)...);
  }
};

template <class T>
struct CallDestructor {
  void operator()(void* /*result*/, T& object) const
    requires std::is_destructible_v<T>
  {
    object.T::~T();
  }
};

template <class Container>
void visit_range(const void* object, ItemVisitor& visitor) {
  // The named type turns the proxies of vector<bool> into items.
  for (const typename Container::value_type& item : *static_cast<const Container*>(object)) {
    visitor.visit(__builtin_addressof(item), 0);
  }
}

template <class Container, std::size_t Terminators>
std::span<const std::byte> storage_of(const void* object) {
  const auto& container = *static_cast<const Container*>(object);
  return {reinterpret_cast<const std::byte*>(container.data()),
          (container.capacity() + Terminators) * sizeof(typename Container::value_type)};
}

template <class Span>
std::span<const std::byte> items_of(const void* object) {
  const auto& items = *static_cast<const Span*>(object);
  return {(const std::byte*)items.data(), items.size_bytes()};
}

template <class Optional>
void visit_optional(const void* object, ItemVisitor& visitor) {
  const auto& optional = *static_cast<const Optional*>(object);
  if (optional.has_value()) visitor.visit(__builtin_addressof(*optional), 0);
}

template <class Variant, std::size_t Alternatives>
void visit_variant(const void* object, ItemVisitor& visitor) {
  const auto* variant = static_cast<const Variant*>(object);
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    ((variant->index() == I ? visitor.visit(get_if<I>(variant), I) : void()), ...);
  }(std::make_index_sequence<Alternatives>{});
}

template <class T>
void visit_user_key(const void* object, ItemVisitor& visitor) {
  const auto& key = static_cast<const T*>(object)->cube_key();
  visitor.visit(__builtin_addressof(key), 0);
}

}  // namespace cube::detail
