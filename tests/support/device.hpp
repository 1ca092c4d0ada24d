// The device that the tests run on, and short ways to use it.
#pragma once

#include <gmock/gmock.h>

#include <cube/cube.hpp>
#include <source_location>
#include <string>
#include <vector>

namespace test {

/// The device that `CUBE_DEVICE` names, or the first GPU with `--gpu`, or else the CPU.
const cube::Client& client();

inline bool on_gpu() { return client().native_stream() != nullptr; }
inline bool on_host() { return client().properties().is_host(); }
/// Whether the device interprets, and checks every step.
inline bool on_checker() { return !on_gpu() && !on_host(); }

template <class T>
cube::Array<T> array_of(const std::vector<T>& items) {
  return client().create(items);
}

template <class T>
cube::Array<T> zeros(std::size_t len) {
  return array_of(std::vector<T>(len));
}

/// `first`, `first + 1` and so on.
template <class T>
std::vector<T> iota(std::size_t len, int first = 0) {
  std::vector<T> items(len);
  for (T& item : items) item = T(first++);
  return items;
}

template <class T = int>
cube::Array<T> counting(std::size_t len, int first = 0) {
  return array_of(iota<T>(len, first));
}

template <class T>
auto read(const cube::Slice<T>& items) {
  return client().read(items);
}

/// Launches one cube of `units` units.
template <auto Kernel, class... Arguments>
void launch_cube(std::size_t units, const Arguments&... arguments) {
  cube::launch<Kernel>(client(), cube::CubeCount{1}, cube::CubeDim{units}, arguments...);
}

template <class Function>
[[cube::kernel]] void call_with_position(const Function& function) {
  function(cube::absolute_pos());
}

/// Calls `function(i)` in each of `units` units.
template <class Function>
void for_each_unit(std::size_t units, const Function& function) {
  launch_cube<call_with_position<Function>>(units, function);
}

/// The message of the `cube::Error` that `action`, or the sync after it, throws.
template <class Action>
std::string error_from(const Action& action) {
  try {
    action();
    client().sync();
  } catch (const cube::Error& error) {
    return error.what();
  }
  return "no error";
}

/// Matches a message that starts with this line of the caller's file, and holds `text`.
testing::Matcher<std::string> is_error_at(
    unsigned line, const std::string& text,
    std::source_location caller = std::source_location::current());

}  // namespace test

#define SKIP_WITHOUT(feature)                                     \
  if (!::test::client().properties().has(cube::Feature::feature)) \
  GTEST_SKIP() << "the device lacks " #feature

#define SKIP_WITHOUT_GPU() \
  if (!::test::on_gpu()) GTEST_SKIP() << "this needs a GPU"

#define SKIP_WITHOUT_NVRTC() \
  if (!cube::has_nvrtc()) GTEST_SKIP() << "NVRTC is not installed"
