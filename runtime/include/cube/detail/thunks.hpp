// Templates that generated code instantiates to run host code during expansion.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include "cube/detail/type_info.hpp"

namespace cube::detail {

/// A thunk is handed the address of each argument; a reference's is that of its referent.
template <class Parameter>
Parameter&& native_argument(void* address) {
  return static_cast<Parameter&&>(*static_cast<std::remove_reference_t<Parameter>*>(address));
}

template <class Result, class Call>
void store_native_result(void* result, Call call) {
  if constexpr (std::is_void_v<Result>) {
    call();
  } else if constexpr (std::is_reference_v<Result>) {
    auto&& referent = call();
    ::new (result) const volatile void*(__builtin_addressof(referent));
  } else {
    ::new (result) Result(call());
  }
}

template <auto Function, class Result, class... Parameters>
void native_function(void* result, [[maybe_unused]] void* const* arguments) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    store_native_result<Result>(
        result, [&]() -> Result { return Function(native_argument<Parameters>(arguments[I])...); });
  }(std::index_sequence_for<Parameters...>{});
}

template <auto Method, class Result, class Self, class... Parameters>
void native_method(void* result, void* const* arguments) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    store_native_result<Result>(result, [&]() -> Result {
      return (native_argument<Self>(arguments[0]).*
              Method)(native_argument<Parameters>(arguments[I + 1])...);
    });
  }(std::index_sequence_for<Parameters...>{});
}

template <class T, class... Parameters>
void native_constructor(void* result, [[maybe_unused]] void* const* arguments) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    ::new (result) T(native_argument<Parameters>(arguments[I])...);
  }(std::index_sequence_for<Parameters...>{});
}

template <class T>
void native_destructor(void* /*result*/, void* const* arguments) {
  static_cast<T*>(arguments[0])->T::~T();
}

template <class Container>
void visit_range(const void* object, ItemVisitor& visitor) {
  // The named type turns the proxies of vector<bool> into items.
  for (const typename Container::value_type& item : *static_cast<const Container*>(object)) {
    visitor.visit(__builtin_addressof(item), 0);
  }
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
