// What takes a whole process to show: sharing a cache, dying, and having no GPU or NVRTC.
#include <elf.h>

#include <cstdio>
#include <future>

#include "client/disk_cache.hpp"
#include "cuda/nvrtc.hpp"
#include "support.hpp"

namespace {

namespace fs = std::filesystem;
using cube::detail::DiskCache;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

std::size_t occurrences(const std::string& part, const std::string& text) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Runs programs/program.cpp with a cache of its own. On the CPU it precompiles, to have cubins.
/// The host device has none, so only the tests that name it use it.
class Process : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_NVRTC(); }

  /// Its output, and then its exit status. `settings` is the start of an `env` command.
  [[nodiscard]] std::string run(const std::string& settings = "",
                                const std::string& mode = "") const {
    const std::string device = test::on_host() ? "cpu" : test::device_name();
    const std::string command =
        "env CUBE_LOG=1 CUBE_DEVICE=" + device + " CUBE_CACHE_DIR='" + cache.path().string() +
        "' CUBE_PRECOMPILE=" + (test::on_gpu() ? "" : "sm_90a") + " env " + settings + " '" +
        test::built("cube_test_program").string() + "' " + mode + " 2>&1; echo status $?";
    // NOLINTNEXTLINE(bugprone-command-processor): the shell is what sets the environment.
    const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "r"), pclose);
    std::string output;
    for (int next = 0; (next = std::fgetc(pipe.get())) != EOF;) output += static_cast<char>(next);
    return output;
  }

  static testing::Matcher<std::string> works() {
    return AllOf(HasSubstr("result 42\n"), HasSubstr("status 0"));
  }
  static testing::Matcher<std::string> hits() { return AllOf(works(), HasSubstr(" the cache ")); }
  static testing::Matcher<std::string> compiles() {
    return AllOf(works(), Not(HasSubstr(" the cache ")));
  }

  const std::string no_nvrtc = "CUBE_NVRTC=/nonexistent/libnvrtc.so";
  test::TemporaryFolder cache;
};

TEST_F(Process, SixteenShareAnEmptyCacheAndTheNextCompilesNothing) {
  std::array<std::future<std::string>, 16> outputs;
  for (auto& output : outputs) output = std::async(std::launch::async, [&] { return run(); });
  for (auto& output : outputs) EXPECT_THAT(output.get(), works());
  EXPECT_THAT(cache.files(".cubin"), SizeIs(1));
  EXPECT_THAT(cache.files(".tmp"), IsEmpty());
  EXPECT_THAT(run(), hits());
}

TEST_F(Process, ADamagedEntryIsReplaced) {
  ASSERT_THAT(run(), compiles());
  fs::resize_file(cache.files(".cubin").at(0), 500);
  EXPECT_THAT(run(), AllOf(compiles(), HasSubstr("damaged")));
  EXPECT_THAT(run(), hits());
}

TEST_F(Process, AWriterThatIsKilledLeavesNoEntry) {
  EXPECT_THAT(run("", "die-writing"), Not(HasSubstr("status 0")));
  EXPECT_THAT(cache.files(".tmp"), SizeIs(1));
  EXPECT_THAT(cache.files(".cubin"), IsEmpty());
  EXPECT_THAT(run(), compiles());
}

TEST_F(Process, AnotherNvrtcsEntryIsUsedOnlyWhereThereIsNoNvrtc) {
  ASSERT_THAT(run(), compiles());
  const DiskCache entries(cache.path(), 1 << 20);
  const std::string name = cache.files(".cubin").at(0).filename();
  entries.store(name, {11'080, entries.load(name)->content});
  EXPECT_THAT(run(no_nvrtc), hits());
  EXPECT_THAT(run(), compiles());
  EXPECT_EQ(entries.load(name)->producer, cube::detail::cuda::nvrtc_version());
}

TEST_F(Process, ACacheThatIsFilledWithNoGpuRunsWithNoNvrtc) {
  EXPECT_THAT(run(no_nvrtc), HasSubstr("cannot compile 'apply_kernel' for sm_"));
  const std::string target = cube::detail::cuda::architecture_name(
      test::on_host() ? 90 : test::client().properties().architecture);
  const std::string other = target == "sm_80" ? "sm_90" : "sm_80";
  ASSERT_THAT(run("CUBE_DEVICE=cpu CUBE_PRECOMPILE=" + target + "," + other), compiles());
  EXPECT_THAT(cache.files(".cubin"), SizeIs(2));
  EXPECT_THAT(run(no_nvrtc), hits());
}

TEST_F(Process, WithNowhereToWriteItRunsAndWarnsOnce) {
  // A file in the place of the home folder is unwritable even for root.
  const std::string by_default = "-u CUBE_CACHE_DIR -u XDG_CACHE_HOME ";
  for (const std::string& output :
       {run("-u HOME " + by_default, "two-kernels"),
        run(by_default + "HOME=/dev/null", "two-kernels"), run("", "full-disk")}) {
    EXPECT_THAT(output, works());
    EXPECT_EQ(occurrences("will not be kept", output), 1) << output;
  }
  EXPECT_THAT(cache.files(".tmp"), IsEmpty());
}

TEST_F(Process, WithNoGpuAndNoNvrtcItSaysSoAndRunsOnTheCpu) {
  EXPECT_THAT(
      run("CUBE_LOG=0 CUBE_DEVICE= CUBE_PRECOMPILE= CUDA_VISIBLE_DEVICES= " + no_nvrtc),
      testing::MatchesRegex("cube: using the CPU device: [^\n]*host[^\n]*\nresult 42\nstatus 0\n"));
}

TEST_F(Process, OnlyTheHostDeviceNeedsLlvmAndItsAbsenceIsAnError) {
  const std::string no_llvm = " CUBE_LLVM_LIBRARY=/nonexistent/libLLVM.so";
  EXPECT_THAT(run("CUBE_DEVICE=host" + no_llvm), HasSubstr("error: cannot load '/nonexistent"));
  EXPECT_THAT(run("CUBE_DEVICE=host CUBE_LLVM_LIBRARY=libm.so.6"),
              HasSubstr("error: LLVM is too old, or its library is the wrong one"));
  EXPECT_THAT(run("CUBE_DEVICE=cpu" + no_llvm), works());
  EXPECT_THAT(run("LD_TRACE_LOADED_OBJECTS=1"),
              AllOf(HasSubstr("libc.so"), Not(HasSubstr("LLVM"))));
}

TEST_F(Process, TheHostDeviceFindsItsKernelsInTheCacheByProcessor) {
  SKIP_HOST_TEST_ON_GPU();
  const std::string settings = "CUBE_PRECOMPILE= CUBE_DEVICE=host";
  EXPECT_THAT(run(settings), compiles());
  EXPECT_THAT(run(settings), hits());
  EXPECT_THAT(run(settings + " CUBE_PRECOMPILE=host:neon,host:sse2"), works());
  std::map<std::string, int> machines;
  for (const fs::path& object : cache.files(".o")) {
    const std::string bytes = test::contents_of(object);
    machines[object.stem().extension()] = static_cast<unsigned char>(
        bytes.at(bytes.find("\177ELF") + offsetof(Elf64_Ehdr, e_machine)));
  }
  EXPECT_THAT(machines, testing::IsSupersetOf({testing::Pair(".neon", EM_AARCH64),
                                               testing::Pair(".sse2", EM_X86_64)}));
}

TEST_F(Process, AnArrayMayOutliveMainWithLaunchesStillQueued) {
  EXPECT_EQ(run("CUBE_LOG=0"), "result 42\nstatus 0\n");
}

TEST_F(Process, TheLogEndsWithEachKernelsProfile) {
  const std::string registers = test::on_gpu() ? "[1-9][0-9]*" : "0";
  EXPECT_THAT(
      run(),
      ContainsRegex("calls +total ms +mean us +compile ms +registers +shared B +local B  kernel\n"
                    "cube: +3 +[0-9.]+ +[0-9.]+ +[0-9.]+ +" +
                    registers + " +0 +0  apply\n"));
}

TEST_F(Process, TheLogGivesAPrecompiledKernelsRegistersEvenFromTheCache) {
  for (const std::string& settings : {std::string(), no_nvrtc}) {
    EXPECT_THAT(run("CUBE_DEVICE=cpu CUBE_PRECOMPILE=sm_80,sm_89 " + settings),
                AllOf(ContainsRegex("for sm_80, with [1-9][0-9]* registers and 0 bytes of spills"),
                      ContainsRegex("precompiled for sm_89 +[0-9.]+ +[1-9][0-9]* +0 +0  apply\n")));
  }
}

TEST_F(Process, AFaultOnTheGpuNamesTheKernel) {
  SKIP_WITHOUT_GPU();
  for (const char* mode : {"wild", "wild-graph"}) {
    EXPECT_THAT(run("CUBE_LOG=0", mode), AllOf(HasSubstr("illegal memory access"),
                                               HasSubstr("'apply'"), HasSubstr("status 1\n")));
  }
}

}  // namespace
