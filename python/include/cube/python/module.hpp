// What the entries of a Python module are made of. It is included ahead of the user's source.
#pragma once

#include <optional>

#include "cube/cube.hpp"
#include "cube/python/converters.hpp"

namespace cube::detail::python {

template <class Converter>
auto take(Call& call, std::size_t index) {
  return Converter::read(call, call.argument(index));
}

template <class Converter, class Default>
auto take(Call& call, std::size_t index, Default fallback) {
  return call.argument(index).object == nullptr ? fallback() : take<Converter>(call, index);
}

/// Stands for a `Client` parameter until the other arguments have settled the device.
struct LaterClient {};

template <auto Kernel, class... Values>
Object launch_kernel(Call& call, const Values&... values) {
  call.run([&] {
    const auto& [count, dim, checked] = call.geometry();
    launch(call.client().__cube_queue(), kernel_info<Kernel>(), count, dim, checked,
           {static_cast<const void*>(__builtin_addressof(values))...});
  });
  return call.make_none();
}

template <class Parameter, class Value>
decltype(auto) pass(const Call& call, Value& value) {
  if constexpr (std::is_same_v<Value, LaterClient>) {
    return call.client();
  } else {
    return static_cast<Parameter&&>(value);
  }
}

template <class Converter, class Result, class... Parameters, class... Values>
Object call_function(Call& call, Result (*function)(Parameters...), Values... values) {
  if constexpr (std::is_void_v<Result>) {
    call.run([&] { function(pass<Parameters>(call, values)...); });
    return call.make_none();
  } else {
    std::optional<std::remove_cvref_t<Result>> result;
    call.run([&] { result.emplace(function(pass<Parameters>(call, values)...)); });
    return Converter::make(call, *result);
  }
}

}  // namespace cube::detail::python
