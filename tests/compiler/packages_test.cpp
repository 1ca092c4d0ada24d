// A separate project builds against Cube in each of the ways that the manual offers.
#include "workspace.hpp"

namespace {

using test::fails_with;
using test::succeeds_quietly;
using test::succeeds_with;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;

class Packages : public test::Workspace {
 protected:
  Packages() {
    setenv("SOURCE", CUBE_SOURCE, 1);
    setenv("BUILD", CUBE_PREFIX, 1);
    setenv("CMAKE", CUBE_CMAKE, 1);
    EXPECT_THAT(run(R"(cp -r "$SOURCE/tests/compiler/consumer" .)"), succeeds_quietly());
  }

  /// Installs into one folder, and moves the tree to `moved`.
  void install() const {
    ASSERT_THAT(run(R"("$CMAKE" --install "$BUILD" --prefix first >/dev/null && mv first moved)"),
                succeeds_quietly());
  }

  [[nodiscard]] test::Outcome build_and_run(const std::string& options) const {
    return run(R"("$CMAKE" -S consumer -B build -G Ninja )" + options +
               R"( && "$CMAKE" --build build --target consumer && build/consumer)");
  }

  static testing::Matcher<test::Outcome> prints_squares() {
    return succeeds_with(EndsWith("4;9;16;"));
  }

  const std::string clang_major_ = std::to_string(__clang_major__);
  const std::string with_clang_ = R"(-DCMAKE_CXX_COMPILER="$CLANG" )";
  const std::string from_moved_ = R"(-DCMAKE_PREFIX_PATH="$PWD/moved" )";
};

TEST_F(Packages, AMovedTreeIsFoundAndANewPluginRebuildsItsUsers) {
  install();
  EXPECT_THAT(build_and_run(with_clang_ + from_moved_), prints_squares());
  EXPECT_THAT(run("ninja -C build -n"), succeeds_with(HasSubstr("no work to do")));
  EXPECT_THAT(run("touch moved/lib/libcube_plugin.so && ninja -C build -n"),
              succeeds_with(HasSubstr("kernels.cpp.o")));
}

// The source and the build are still in place here, so a path into them would go unnoticed above.
TEST_F(Packages, TheInstalledBuildFilesHoldNoAbsolutePath) {
  install();
  const std::string find_absolute_paths = R"(grep -rIP '(?<![\w}>.])(-[IL])?/\w' moved/lib)";
  EXPECT_THAT(run("! " + find_absolute_paths), succeeds_quietly());

  write("moved/lib/leaks", "-I/cube/include\nset(plugin \"/cube\")\n");
  EXPECT_THAT(run(find_absolute_paths + " | wc -l"), succeeds_with("2\n"));
}

TEST_F(Packages, AnInterfaceLibraryPassesThePluginOn) {
  install();
  EXPECT_THAT(build_and_run(with_clang_ + from_moved_ + "-DWAY=interface"), prints_squares());
}

TEST_F(Packages, TheDebAndTheArchiveSayWhatTheyNeed) {
  SKIP_WITHOUT_PROGRAM("dpkg");
  ASSERT_THAT(
      run(R"("$(dirname "$CMAKE")/cpack" --config "$BUILD/CPackConfig.cmake" -B "$PWD/out" >/dev/null &&
                     dpkg -x out/*.deb deb && mkdir tar && tar -xf out/*.tar.gz -C tar --strip-components=1)"),
      succeeds_quietly());
  EXPECT_THAT(run("dpkg -f out/*.deb Depends"), succeeds_with(HasSubstr("clang-" + clang_major_)));
  EXPECT_THAT(read("tar/share/doc/cube/REQUIREMENTS"), HasSubstr("clang-" + clang_major_));
  EXPECT_THAT(build_and_run(with_clang_ + R"(-DCMAKE_PREFIX_PATH="$PWD/deb/usr")"),
              prints_squares());
  EXPECT_THAT(run("diff -r deb/usr tar"), succeeds_quietly());
}

TEST_F(Packages, FetchContentBuildsCubeFromAGitUrl) {
  SKIP_WITHOUT_PROGRAM("git");
  ASSERT_THAT(
      run(R"(git init -q -b main cube && tar -C "$SOURCE" -c --exclude='./build*' --exclude='./.*' . | tar -C cube -x &&
                     git -C cube add . && git -C cube -c user.name=test -c user.email=test@example.invalid commit -qm all)"),
      succeeds_quietly());
  EXPECT_THAT(build_and_run(with_clang_ + R"(-DWAY=fetch -DURL="file://$PWD/cube")"),
              prints_squares());
}

TEST_F(Packages, TheToolchainFileMakesCubeccTheCompiler) {
  install();
  EXPECT_THAT(build_and_run(
                  R"(-DWAY=toolchain --toolchain "$PWD/moved/lib/cmake/Cube/CubeToolchain.cmake")"),
              prints_squares());
}

TEST_F(Packages, AMakefileNeedsOnlyPkgConfigAndMayLinkWithGcc) {
  for (const char* program : {"make", "pkg-config", "g++"}) SKIP_WITHOUT_PROGRAM(program);
  install();
  EXPECT_THAT(
      run("cd consumer && PKG_CONFIG_PATH=../moved/lib/pkgconfig make CXX=g++ && ./consumer"),
      prints_squares());
}

TEST_F(Packages, AGccProjectIsToldTheFixAndCanUseCubecc) {
  SKIP_WITHOUT_PROGRAM("g++");
  install();
  EXPECT_THAT(build_and_run(from_moved_ + "-DCMAKE_CXX_COMPILER=g++"),
              fails_with(AllOf(HasSubstr("-DCMAKE_CXX_COMPILER=clang++-" + clang_major_),
                               HasSubstr("cube_target_sources"))));
  EXPECT_THAT(build_and_run("-DWAY=other_compiler -DCMAKE_BUILD_TYPE=Release"), prints_squares());
  EXPECT_THAT(run("ninja -C build -t commands | grep cubecc"),
              succeeds_with(AllOf(HasSubstr("-std=c++23 -DNDEBUG"), HasSubstr("-DGREETING=a b"))));
}

TEST_F(Packages, TheSelfCheckRunsAKernelAndNamesWhatIsMissing) {
  install();
  EXPECT_THAT(run("moved/bin/cubecc --self-check"),
              succeeds_with(AllOf(HasSubstr("clang version " + clang_major_), HasSubstr("Driver:"),
                                  HasSubstr("NVRTC:"), HasSubstr("cpu (CPU): a kernel runs"))));
  EXPECT_THAT(run("rm moved/lib/libcube_plugin.so && moved/bin/cubecc --self-check"),
              fails_with(HasSubstr("libcube_plugin.so is missing")));
}

}  // namespace
