// Hosts other than Debian on x86.
#include "workspace.hpp"

namespace {

using test::fails_with;
using test::succeeds_quietly;
using test::succeeds_with;
using testing::AllOf;
using testing::HasSubstr;

using Hosts = test::Workspace;

TEST_F(Hosts, RandomsRealDistributionsRunWhereLongDoubleIsBinary128) {
  write("draw.cpp", R"(
    #include <cmath>
    #include <cube/cube.hpp>
    #include <random>
    static_assert(std::numeric_limits<long double>::digits == 113);

    #ifdef __x86_64__
    // The C library's is for the other format.
    extern "C" long double logl(long double x) noexcept { return std::log(static_cast<double>(x)); }
    #endif

    double draw(unsigned seed) {
      std::minstd_rand engine(seed + 1);
      const double first = std::uniform_real_distribution<double>(0, 8)(engine);
      return std::bernoulli_distribution(0.5)(engine) ? first : -first;
    }
    [[cube::kernel]] void draw_all(cube::Array<double>& out) {
      out[cube::unit_pos()] = draw(cube::unit_pos());
    }
    int main() {
      const auto client = cube::Client::open();
      const auto out = client.empty<double>(64);
      cube::launch<draw_all>(client, 1, 64, out);
      unsigned seed = 0;
      for (const double drawn : client.read(out)) {
        if (drawn != draw(seed++) || drawn == 0) return 1;
      }
    })");
#ifdef __x86_64__
  setenv("AS_ON_ARM", "-mlong-double-128", 1);
#endif
  EXPECT_THAT(run(R"("$CUBECC" $AS_ON_ARM -ffp-contract=off draw.cpp && ./a.out)"),
              succeeds_quietly());
}

/// Runs scripts/setup with only the programs that a test gives it.
class Setup : public test::Workspace {
 protected:
  Setup() {
    setenv("SOURCE", CUBE_SOURCE, 1);
    EXPECT_THAT(run("mkdir bin && for tool in bash cat env sed sort tail; do "
                    "ln -s $(command -v $tool) bin; done"),
                succeeds_quietly());
  }

  void add_program(const std::string& name, const std::string& script) const {
    write("bin/" + name, "#!/bin/sh\n" + script + "\n");
    EXPECT_THAT(run("chmod +x bin/" + name), succeeds_quietly());
  }

  /// With everything installed but libstdc++-14-dev, beside the C part of GCC 14.
  void be_ubuntu() const {
    add_program("sudo", R"(exec "$@")");
    add_program("dpkg-query", R"(case $4 in
      libgcc*) for n in 9 14 13; do echo libgcc-$n-dev install ok installed; done;;
      libstdc++-14-dev) exit 1;;
      *) echo install ok installed;; esac)");
  }

  [[nodiscard]] test::Outcome setup(const std::string& conda = "") const {
    return run("CONDA_PREFIX=" + conda + R"( PATH="$PWD/bin" "$SOURCE/scripts/setup")");
  }
};

TEST_F(Setup, InstallsTheLibraryOfTheGccThatClangWillTake) {
  be_ubuntu();
  add_program("apt-get", R"(echo "apt-get $*")");
  EXPECT_THAT(setup(), succeeds_with(testing::ContainsRegex(R"(install.* libstdc\+\+-14-dev)")));
}

TEST_F(Setup, OffersCondaWhereAptCannotInstall) {
  be_ubuntu();
  add_program("apt-get", "exit 100");
  EXPECT_THAT(setup(), fails_with(AllOf(HasSubstr("Could not install: libstdc++-14-dev"),
                                        HasSubstr("environment.yml"))));
}

TEST_F(Setup, WithNoAptNamesJustWhatIsMissing) {
  for (const char* tool : {"ccache", "cmake"}) add_program(tool, "");
  add_program("clang++", R"(case $(cat) in *fmt*) exit 1;; esac)");
  EXPECT_THAT(setup(), fails_with(AllOf(HasSubstr("Missing: ninja <fmt/format.h>\n"),
                                        HasSubstr("dnf install"))));
}

TEST_F(Setup, NeedsNoRootInACondaEnvironment) {
  for (const char* tool : {"ccache", "clang++", "cmake", "ninja"}) add_program(tool, "");
  add_program("apt-get", "echo called");
  EXPECT_THAT(setup("."), succeeds_quietly());
}

}  // namespace
