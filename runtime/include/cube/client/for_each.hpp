// A function, called once for each index.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <type_traits>
#include <utility>

#include "cube/client/launch.hpp"
#include "cube/detail/caller.hpp"
#include "cube/detail/checks.hpp"
#include "cube/detail/index_box.hpp"

namespace cube {
namespace detail {

template <class... Types>
struct TypeList {};

/// What is not an integer gets a `std::size_t` to convert.
template <class Parameter, class Bare = std::remove_cvref_t<Parameter>>
using IndexFor = std::conditional_t<std::is_integral_v<Bare>, Bare, std::size_t>;

template <class Result, class Class, class... Parameters>
TypeList<IndexFor<Parameters>...> indices_taken_by(Result (Class::*)(Parameters...));
template <class Result, class Class, class... Parameters>
TypeList<IndexFor<Parameters>...> indices_taken_by(Result (Class::*)(Parameters...) const);
template <class Result, class... Parameters>
TypeList<IndexFor<Parameters>...> indices_taken_by(Result (*)(Parameters...));

template <class Function, class... Arguments>
using IndicesOfTemplate = decltype(indices_taken_by(&Function::template operator()<Arguments...>));

/// The types of a function's indices, with `std::size_t` for `auto`. Empty if that cannot be told.
template <class Function, class Size, class... Sizes>
auto declared_indices() {
  if constexpr (requires { indices_taken_by(&Function::operator()); }) {
    return decltype(indices_taken_by(&Function::operator())){};
  } else if constexpr (requires { typename IndicesOfTemplate<Function, Size, Sizes...>; }) {
    return IndicesOfTemplate<Function, Size, Sizes...>{};
  } else if constexpr (sizeof...(Sizes) != 0) {
    return declared_indices<Function, Sizes...>();
  } else {
    return TypeList<>{};
  }
}

template <class Function, class... Indices>
[[cube::kernel]] void for_each_item(const IndexBox<sizeof...(Indices)>& box, Function function) {
  keep_referents();
  box.visit_own([&](auto... index) { function(static_cast<Indices>(index)...); });
}

template <bool Checked, class Function, class... Indices>
void launch_boxes(const Client& client, const IndexCount* extents, const Function& function,
                  TypeList<Indices...> /*indices*/) {
  constexpr std::size_t rank = sizeof...(Indices);
  const std::array<std::size_t, rank> most{std::numeric_limits<Indices>::max()...};
  split_into_boxes({extents, rank}, most, client.properties(), [&](const BoxLaunch& part) {
    Launcher<for_each_item<Function, Indices...>, Checked>{}(client, part.count, part.dim,
                                                             IndexBox<rank>(part), function);
  });
}

template <bool Checked, class Function, std::size_t... Axes>
void for_each_along(const Client& client, const IndexCount* extents, const Function& function,
                    std::index_sequence<Axes...> /*axes*/) {
  if constexpr (!std::is_class_v<Function>) {
    static_assert(std::is_class_v<Function>,
                  "a function cannot go to a kernel by its name or address; call it from a lambda");
  } else if constexpr (!std::is_invocable_v<Function&, decltype(Axes)...>) {
    static_assert(sizeof(Function) == 0, "for_each calls its function with one index per extent");
  } else {
    const auto launch_with = [&]<class... Declared>(TypeList<Declared...> declared) {
      if constexpr (sizeof...(Declared) == sizeof...(Axes)) {
        launch_boxes<Checked>(client, extents, function, declared);
      } else {
        launch_boxes<Checked>(client, extents, function, TypeList<decltype(Axes)...>{});
      }
    };
    launch_with(declared_indices<Function, decltype(Axes)...>());
  }
}

}  // namespace detail

/// Queues `function(i)` for each `i` from 0 up to `count`, in no order. It is checked as `launch`
/// is, and each call has its own copy of the function and of what that captures.
template <class Function>
void for_each(const detail::Caller& client, detail::IndexCount count, const Function& function) {
  detail::for_each_along<true>(client, &count, function, std::make_index_sequence<1>());
}

/// The same in two or three dimensions, as in `{rows, columns}`. The last index is the fastest.
template <std::size_t Rank, class Function>
  requires(Rank == 2 || Rank == 3)
void for_each(const detail::Caller& client, const detail::IndexCount (&extents)[Rank],
              const Function& function) {
  detail::for_each_along<true>(client, extents, function, std::make_index_sequence<Rank>());
}

/// As `for_each`, but a GPU makes no checks.
template <class Function>
void for_each_unchecked(const detail::Caller& client, detail::IndexCount count,
                        const Function& function) {
  detail::for_each_along<false>(client, &count, function, std::make_index_sequence<1>());
}

template <std::size_t Rank, class Function>
  requires(Rank == 2 || Rank == 3)
void for_each_unchecked(const detail::Caller& client, const detail::IndexCount (&extents)[Rank],
                        const Function& function) {
  detail::for_each_along<false>(client, extents, function, std::make_index_sequence<Rank>());
}

}  // namespace cube
