// Runs part of a test on a machine of its choosing.
#pragma once

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cube/cube.hpp>
#include <functional>

#include "stand_in/machine.hpp"
#include "support/folder.hpp"

namespace test {

inline std::string stand_in_path(const std::string& library) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../tests/stand_in" /
         library;
}

/// Makes it what its bare name loads from now on, as if it were installed.
inline void* install(const std::string& library) {
  void* handle = dlopen(stand_in_path(library).c_str(), RTLD_NOW);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return handle;
}

template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(install("libcuda.so.1"), name));
}

/// As the driver has left it so far.
inline stand_in::Machine& machine() {
  return *driver_function<stand_in::Machine*()>("stand_in_machine")();
}

/// The runtime loads the driver and NVRTC once, so this runs `body` in a process of its own. It has
/// an empty cache. Gives the process's standard error.
inline std::string on_machine(const stand_in::Machine& described,
                              const std::function<void()>& body) {
  const TemporaryFolder folder;
  const std::filesystem::path errors = folder.path() / "errors";
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    std::freopen(errors.c_str(), "w", stderr);
    for (const char* name : {"CUBE_DEVICE", "CUBE_LOG", "CUBE_PRECOMPILE"}) unsetenv(name);
    setenv("CUBE_CACHE_DIR", folder.path().c_str(), 1);
    try {
      machine() = described;
      body();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << contents_of(errors);
  return contents_of(errors);
}

/// A stand-in NVRTC of that major version, whatever else is installed.
inline void use_nvrtc(int major) {
  setenv("CUBE_NVRTC", stand_in_path("libnvrtc.so." + std::to_string(major)).c_str(), 1);
}

[[cube::kernel]] inline void add_one(cube::Array<int>& items) { items[cube::unit_pos()] += 1; }

inline void launch_one(const cube::Client& client) {
  cube::launch<add_one>(client, 1, 4, client.zeros<int>(4));
  client.sync();
}

inline auto throws(const std::string& text) {
  return testing::ThrowsMessage<cube::Error>(testing::HasSubstr(text));
}

}  // namespace test
