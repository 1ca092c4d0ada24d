// What the runtime's tests share: kernels, fresh clients and the environment.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "support/device.hpp"
#include "support/folder.hpp"

/// A machine with a GPU may have no LLVM, and the runs on other devices cover these.
#define SKIP_HOST_TEST_ON_GPU() \
  if (::test::on_gpu()) GTEST_SKIP() << "this is for the host device"

namespace test {

[[cube::kernel]] inline void add(cube::Array<int>& items, int amount) {
  const std::size_t i = cube::absolute_pos();
  if (i < items.len()) items[i] += amount;
}

inline void launch_add(const cube::Client& on, const cube::Array<int>& items, int amount) {
  cube::launch<add>(on, (items.len() + 31) / 32, 32, items, amount);
}

[[cube::kernel]] inline void store_at(cube::Array<int>& items, std::ptrdiff_t index) {
  items[index] = -1;
}
inline constexpr unsigned store_at_line = __LINE__ - 2;

[[cube::kernel]] inline void spin(cube::Array<unsigned>& state, unsigned steps) {
  unsigned value = state[0];
  for (unsigned i = 0; i < steps; ++i) value = value * value + i;
  state[0] = value;
}

/// On a GPU, holds the stream up for some tens of milliseconds, which gives a race time to show.
inline void stall(const cube::Client& on) {
  cube::launch<spin>(on, 1, 1, on.zeros<unsigned>(1), on_gpu() ? 20'000'000 : 1000);
}

inline std::string device_name() {
  if (on_gpu()) return "cuda:" + std::to_string(client().gpu_index());
  const char* named = std::getenv("CUBE_DEVICE");
  return named != nullptr && *named != '\0' ? named : "cpu";
}
/// The device of the tests, opened again: it has no kernels and no memory yet.
inline cube::Client fresh_client() { return cube::Client::open(device_name()); }

inline auto throws(const std::string& text) {
  return testing::ThrowsMessage<cube::Error>(testing::HasSubstr(text));
}

/// Sets an environment variable for as long as it exists.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// Such as "../lib/libx.so", from the folder of the running program.
inline std::filesystem::path built(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace test
