// What the runtime's tests share: kernels, folders, the environment and other processes.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "support/device.hpp"

#define SKIP_WITHOUT_GPU() \
  if (!test::on_gpu()) GTEST_SKIP() << "this needs a GPU"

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

/// The device of the tests, opened again: it has no kernels and no memory yet.
inline std::string device_name() {
  return on_gpu() ? "cuda:" + std::to_string(client().gpu_index()) : "cpu";
}
inline cube::Client fresh_client() { return cube::Client::open(device_name()); }

inline auto throws(const std::string& text) {
  return testing::ThrowsMessage<cube::Error>(testing::HasSubstr(text));
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "cube test XXXXXX";
    path_ = mkdtemp(name.data());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Those with this extension, at any depth.
  [[nodiscard]] std::vector<std::filesystem::path> files(const std::string& extension) const {
    std::vector<std::filesystem::path> found;
    for (const auto& file : std::filesystem::recursive_directory_iterator(path_)) {
      if (file.path().extension() == extension) found.push_back(file);
    }
    return found;
  }

 private:
  std::filesystem::path path_;
};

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

inline std::string contents_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

inline std::size_t count_of(const std::string& part, const std::string& text) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Such as "../lib/libx.so", from the folder of the running program.
inline std::filesystem::path built(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace test
