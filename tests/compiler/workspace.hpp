// A folder in which a test runs the compiler as a user would.
#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <fstream>
#include <string>

#include "support/folder.hpp"

namespace test {

struct Outcome {
  int status;
  /// Standard output and standard error.
  std::string text;

  friend void PrintTo(const Outcome& outcome, std::ostream* out) {
    *out << "status " << outcome.status << ":\n" << outcome.text;
  }
};

MATCHER(succeeds_quietly, "") { return arg.status == 0 && arg.text.empty(); }
MATCHER_P(succeeds_with, text, "") { return arg.status == 0 && testing::Value(arg.text, text); }
MATCHER_P(fails_with, text, "") { return arg.status == 1 && testing::Value(arg.text, text); }

/// Commands may use `$CUBECC`, `$CLANG`, and `$PLUGIN` and `$HEADERS`, which are options.
class Workspace : public testing::Test {
 protected:
  Workspace() {
    setenv("FOLDER", folder_.path().c_str(), 1);
    setenv("CUBECC", CUBE_PREFIX "/bin/cubecc", 1);
    setenv("CLANG", CUBE_CLANG, 1);
    setenv("PLUGIN", "-fplugin=" CUBE_PREFIX "/lib/libcube_plugin.so", 1);
    setenv("HEADERS", "-I" CUBE_PREFIX "/include", 1);
    setenv("CUBE_DEVICE", "cpu", 1);
  }

  void write(const std::string& name, const std::string& text) const {
    std::ofstream(folder_.path() / name, std::ios::binary) << text;
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    return contents_of(folder_.path() / name);
  }

  [[nodiscard]] Outcome run(const std::string& command) const {
    const std::string line = "cd \"$FOLDER\" && { " + command + "\n} >output 2>&1";
    const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
    return {WEXITSTATUS(status), read("output")};
  }

  [[nodiscard]] bool has(const std::string& program) const {
    return run("command -v " + program).status == 0;
  }

 private:
  TemporaryFolder folder_;
};

}  // namespace test

#define SKIP_WITHOUT_PROGRAM(program) \
  if (!has(program)) GTEST_SKIP() << (program) << " is not installed"
