// Runs a function of floats on the device, and shows which ops it becomes.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <sstream>

#include "support/device.hpp"

namespace test {

template <class Function, class T>
[[cube::kernel]] void apply_to_floats(const Function& function, const cube::Array<T>& xs,
                                      const cube::Array<T>& ys, cube::Array<T>& results) {
  const std::size_t i = cube::absolute_pos();
  if (i < results.len()) results[i] = function(xs[i], ys[i]);
}

template <class T, class Function>
std::vector<T> results_of(const Function& function, const std::vector<T>& xs,
                          const std::vector<T>& ys) {
  const auto results = client().empty<T>(xs.size());
  cube::launch<apply_to_floats<Function, T>>(client(), xs.size() / 64 + 1, 64, function,
                                             array_of(xs), array_of(ys), results);
  return read(results);
}

template <class T, class Function>
T result_of(const Function& function, T x, T y) {
  return results_of<T>(function, {x}, {y})[0];
}

/// The names of the ops that give a float, in order and with spaces between.
template <class T = float, class Function>
std::string ops_of(const Function& function) {
  const auto items = client().empty<T>(1);
  std::istringstream words(cube::inspect_unchecked<apply_to_floats<Function, T>>(
                               "sm_90", 1, 1, function, items, items, items)
                               .ir());
  std::string ops;
  for (std::string word, equals, op; words >> word;) {
    if ((word != "f32" && word != "f64") || !(words >> equals >> op) || equals != "=") continue;
    if (op == "Load" || op == "Argument" || op == "Result" || op == "Parameter") continue;
    ops += (ops.empty() ? "" : " ") + op;
  }
  return ops;
}

// A template in a header, so its twin is a script.
#pragma float_control(precise, on, push)
template <class T>
T precisely(T x, T y) {
  const T product = std::sqrt(x) * y;
  return (product + x) / y;
}
#pragma float_control(pop)

/// Its square is 1 + 2^-11 + 2^-24, of which a float's product loses the last term.
inline constexpr float inexact_root = 1 + 0x1p-12F, rounded_square = 1 + 0x1p-11F;
inline constexpr float lost_term = 0x1p-24F;

}  // namespace test
