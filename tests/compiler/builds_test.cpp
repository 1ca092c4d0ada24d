// The ways in which people compile.
#include "workspace.hpp"

namespace {

using test::fails_with;
using test::succeeds_quietly;
using test::succeeds_with;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string program = R"(#include <cube/cube.hpp>

struct Offset {
  int by;
  int add(int x) const { return x + by; }
};

[[cube::kernel]] static void shift(cube::Array<int>& items, Offset offset,
                                   [[cube::comptime]] int times) {
  for (const int i : cube::unroll(times)) items[0] = offset.add(items[0] + i);
}

int main() {
  const cube::Client client = cube::Client::open();
  const auto items = client.create(std::vector<int>{1});
  cube::launch<shift>(client, 1, 1, items, Offset{10}, 2);
  return client.read(items)[0] == 22 ? 0 : 3;
}
)";

class Builds : public test::Workspace {
 protected:
  Builds() { write("k.cpp", program); }
};

TEST_F(Builds, PlainClangNeedsOnlyThePluginAndTheHeadersAndHasNoWarning) {
  EXPECT_THAT(
      run(R"("$CLANG" -std=c++20 "$PLUGIN" "$HEADERS" -c k.cpp -MD -g -O2 -fvisibility=hidden \
                       -Wall -Wextra -Wpedantic -Wshadow -Wextra-semi -Wconversion -Werror &&
                     "$CUBECC" k.o && ./a.out)"),
      succeeds_quietly());
  EXPECT_THAT(read("k.d"), AllOf(HasSubstr("cube.hpp"), HasSubstr("libcube_plugin.so"),
                                 Not(HasSubstr("twins"))));
}

TEST_F(Builds, WithoutThePluginTheErrorNamesTheFix) {
  EXPECT_THAT(run(R"("$CLANG" -std=c++20 "$HEADERS" -c k.cpp)"),
              fails_with(HasSubstr("compile it with cubecc")));
  SKIP_WITHOUT_PROGRAM("g++");
  EXPECT_THAT(run(R"(g++ -std=c++20 "$HEADERS" -c k.cpp)"),
              fails_with(HasSubstr("compile it with cubecc")));
}

TEST_F(Builds, AnOlderStandardIsToldWhichToUse) {
  EXPECT_THAT(run(R"("$CLANG" -std=c++17 "$PLUGIN" "$HEADERS" -c k.cpp)"),
              fails_with(HasSubstr("Cube needs C++20")));
}

TEST_F(Builds, AnotherClangIsToldBothVersions) {
  const std::string own = std::to_string(__clang_major__);
  const std::string other = own == "22" ? "19" : "22";
  SKIP_WITHOUT_PROGRAM("clang++-" + other);
  EXPECT_THAT(run("clang++-" + other + R"( -std=c++20 "$PLUGIN" "$HEADERS" -c k.cpp)"),
              fails_with(HasSubstr("built for clang " + own + ", and this is clang " + other)));
}

TEST_F(Builds, ASyntaxErrorGetsClangsUsualMessagesAndNoMore) {
  for (const char* mistake :
       {"void f() {", "struct Open {}", "int x = y;", "int a[] = {1}", "#if 1"}) {
    write("bad.cpp", program + mistake);
    const std::string command = R"("$CLANG" -std=c++20 "$HEADERS" -fsyntax-only bad.cpp)";
    const std::string usual = run(command).text;
    EXPECT_THAT(usual, HasSubstr("error"));
    EXPECT_THAT(run(command + R"( "$PLUGIN")"), fails_with(usual));
  }
}

TEST_F(Builds, CFilesAreLeftAlone) {
  write("plain.c", "int main(void) { int class = 0; return class; }\n");
  EXPECT_THAT(run(R"("$CLANG" -x c "$PLUGIN" -Wall -Wpedantic plain.c && ./a.out &&
                     "$CUBECC" -x c -c plain.c)"),
              succeeds_quietly());
}

TEST_F(Builds, PreprocessedTextAndStandardInput) {
  EXPECT_THAT(run(R"("$CUBECC" -E k.cpp | "$CUBECC" -x c++-cpp-output - && ./a.out)"),
              succeeds_quietly());
}

TEST_F(Builds, SourceCoverageAndMappedPathsAndALoneHeader) {
  write("lone.hpp", "#include <cstddef>\n");
  EXPECT_THAT(run(R"("$CUBECC" -fprofile-instr-generate -fcoverage-mapping -c k.cpp &&
                     ! nm -Cu k.o | grep generated &&
                     "$CUBECC" "-ffile-prefix-map=$PWD=." -c "$PWD/k.cpp" && ! grep -F "$PWD" k.o &&
                     "$CUBECC" lone.hpp)"),
              succeeds_quietly());
}

TEST_F(Builds, ResponseFilesLtoAndALaterStandard) {
  write("options", "-std=c++23 -O1 -flto -fuse-ld=lld -fno-rtti\nk.cpp -o 'the program'");
  SKIP_WITHOUT_PROGRAM("ld.lld-" + std::to_string(__clang_major__));
  EXPECT_THAT(run(R"("$CUBECC" @options && './the program')"), succeeds_quietly());
}

TEST_F(Builds, APrecompiledHeaderMayHoldKernelsAndLaunches) {
  std::string header = program;
  header.replace(header.find("int main"), 8, "inline int start");
  write("all.hpp", header);
  write("main.cpp", "int main() { return start(); }");
  EXPECT_THAT(run(R"("$CUBECC" -x c++-header all.hpp -fpch-instantiate-templates -o all.pch &&
                     "$CUBECC" -include-pch all.pch main.cpp && ./a.out)"),
              succeeds_quietly());
}

TEST_F(Builds, AHeaderPrecompiledWithoutThePluginIsNamedAsTheCause) {
  const std::size_t main = program.find("int main");
  write("all.hpp", program.substr(0, main));
  write("main.cpp", program.substr(main));
  EXPECT_THAT(run(R"("$CLANG" -std=c++20 "$HEADERS" -x c++-header all.hpp -o all.pch &&
                     "$CLANG" -std=c++20 "$HEADERS" "$PLUGIN" -include-pch all.pch -c main.cpp)"),
              fails_with(HasSubstr("precompiled without the plugin")));
}

TEST_F(Builds, AModuleMayHoldKernelsAndSoMayItsImporter) {
  write("counting.cppm", R"(module;
    #include <cube/cube.hpp>
    export module counting;
    export int doubled(int x) { return 2 * x; }
    [[cube::kernel]] void bump(cube::Array<int>& items) { ++items[0]; }
    export int bumped(int x) {
      const auto client = cube::Client::open();
      const auto items = client.create(std::vector{x});
      cube::launch<bump>(client, 1, 1, items);
      return client.read(items)[0];
    })");
  write("plain.cpp", "import counting;\nint five() { return bumped(4); }");
  write("main.cpp", R"(#include <cube/cube.hpp>
    import counting;
    int five();
    [[cube::kernel]] void twice(cube::Array<int>& items) { items[0] = doubled(items[0]); }
    int main() {
      const auto client = cube::Client::open();
      const auto items = client.create(std::vector{five()});
      cube::launch<twice>(client, 1, 1, items);
      return bumped(client.read(items)[0]) == 11 ? 0 : 3;
    })");
  EXPECT_THAT(run(R"("$CUBECC" -c counting.cppm -fmodule-output=counting.pcm &&
                     "$CUBECC" -fprebuilt-module-path=. plain.cpp main.cpp counting.o && ./a.out)"),
              succeeds_quietly());
}

TEST_F(Builds, LoopsMayHaveOpenMpsSimdPragmas) {
  write("simd.cpp", R"(#include <cube/cube.hpp>
    #pragma omp declare simd
    int square(int x) { return x * x; }
    [[cube::kernel]] void add_up(cube::Array<int>& items) {
      int sum = 0;
      #pragma omp simd reduction(+ : sum)
      for (int i = 0; i < items[0]; ++i) sum += square(items[i]);
      items[0] = sum;
    }
    int main() {
      const auto client = cube::Client::open();
      const auto items = client.create(std::vector{3, 4, 5, 6});
      cube::launch<add_up>(client, 1, 1, items);
      return client.read(items)[0] == 50 ? 0 : 3;
    })");
  EXPECT_THAT(run(R"("$CUBECC" -fopenmp-simd simd.cpp && ./a.out)"), succeeds_quietly());
}

TEST_F(Builds, ALibraryFailsAlikeHoweverItIsIncluded) {
  write("library.hpp", R"(#include <stdexcept>
    inline int halved(int x) {
      if (x % 2 != 0) throw std::domain_error(std::to_string(x) + " is odd");
      return x / 2;
    })");
  write("use.cpp", R"(#include <cstdio>
    #include <cube/cube.hpp>
    #include <library.hpp>
    [[cube::kernel]] void halve(cube::Array<int>& items) { items[0] = halved(items[0]); }
    int main() try {
      const auto client = cube::Client::open();
      for (const auto items = client.create(std::vector{12});;) {
        cube::launch_unchecked<halve>(client, 1, 1, items);
        std::printf("%d ", client.read(items)[0]);
      }
    } catch (const cube::Error& error) {
      std::puts(error.what());
    })");
  for (const std::string option : {"-I", "-isystem"}) {
    EXPECT_THAT(run(R"("$CUBECC" use.cpp )" + option + " . && ./a.out"),
                succeeds_with(AllOf(testing::StartsWith("6 3 "), HasSubstr("std::domain_error"))));
  }
}

TEST_F(Builds, TheSameBuildGivesTheSameObjectAndCcacheKeepsIt) {
  SKIP_WITHOUT_PROGRAM("ccache");
  EXPECT_THAT(run(R"(export CCACHE_DIR="$PWD/ccache"
                     build() { "$@" "$CLANG" -std=c++20 "$PLUGIN" "$HEADERS" -g -c k.cpp; }
                     build && mv k.o first.o && build ccache && cmp k.o first.o && rm k.o &&
                     build ccache && cmp k.o first.o && ccache --print-stats)"),
              succeeds_with(testing::ContainsRegex("(direct|preprocessed)_cache_hit\t1")));
}

TEST_F(Builds, AFileAsWindowsSavesItGivesTheSameTwins) {
  std::string saved = "\xef\xbb\xbf";
  for (const char letter : program) saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  const std::string clean = run(R"("$CUBECC" --emit-twins "$PWD/k.cpp")").text;
  write("k.cpp", saved + "// no newline follows");
  EXPECT_THAT(run(R"("$CUBECC" --emit-twins "$PWD/k.cpp")"), succeeds_with(clean));
  EXPECT_THAT(clean,
              AllOf(HasSubstr("void __expand_shift("), HasSubstr("struct OffsetExpand"),
                    HasSubstr("ExpandElementTyped<int&> by"), HasSubstr("__expand_add_method")));
}

TEST_F(Builds, ToolsThatLoadNoPluginAreQuiet) {
  const std::string flags = R"( -std=c++20 "$PLUGIN" "$HEADERS" -Wall -Wextra -Werror)";
  SKIP_WITHOUT_PROGRAM("clang-tidy-22");
  EXPECT_THAT(run("clang-tidy-22 --quiet --checks=bugprone-use-after-move k.cpp --" + flags),
              succeeds_quietly());
}

TEST_F(Builds, TheScanForModulesPasses) {
  const std::string scanner = "clang-scan-deps-" + std::to_string(__clang_major__);
  SKIP_WITHOUT_PROGRAM(scanner);
  EXPECT_THAT(run(scanner +
                  R"( -format=p1689 -- "$CLANG" -std=c++20 "$PLUGIN" "$HEADERS" -c k.cpp -o k.o)"),
              succeeds_with(HasSubstr("\"primary-output\": \"k.o\"")));
}

TEST_F(Builds, SignedArithmeticWrapsWhenAskedTo) {
  write("wrap.cpp", R"(#include <cstdio>
    #include <cube/cube.hpp>
    [[cube::kernel]] void grow(cube::Array<int>& out, int x) { out[0] = x + 1 > x; }
    int main() { std::puts(cube::inspect<grow>("sm_80", 1, 1, cube::Array<int>(), 0).ir().c_str()); })");
  EXPECT_THAT(run(R"("$CUBECC" -fwrapv wrap.cpp && ./a.out)"),
              succeeds_with(HasSubstr("u32 = Add")));
}

using Cubecc = Builds;

TEST_F(Cubecc, AnswersQuestionsWithoutCompiling) {
  EXPECT_THAT(run(R"("$CUBECC" --help)"), succeeds_with(HasSubstr("--emit-twins")));
  EXPECT_THAT(run(R"("$CUBECC" --version)"),
              succeeds_with(testing::ContainsRegex("cubecc [0-9.]+\n.*clang")));
  EXPECT_THAT(run(R"("$CUBECC" -dumpversion)"),
              succeeds_with(testing::StartsWith(std::to_string(__clang_major__))));
  EXPECT_THAT(run(R"("$CUBECC")"), fails_with(HasSubstr("no input files")));
}

TEST_F(Cubecc, ADryRunPrintsACommandThatAShellCanRun) {
  write("it's $here.cpp", "int main() { return WORD[1] == ' ' ? 0 : 3; }");
  EXPECT_THAT(run(R"("$CUBECC" --dry-run '-DWORD="a b"' it*.cpp >command && test ! -e a.out &&
                     sh command && ./a.out)"),
              succeeds_quietly());
}

}  // namespace
