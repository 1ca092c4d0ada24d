// Which launches share a compiled kernel, in one process and through the disk.
#include <dlfcn.h>

#include <cstring>
#include <future>
#include <limits>

#include "client/disk_cache.hpp"
#include "client/slow_notice.hpp"
#include "cuda/nvrtc.hpp"
#include "support.hpp"

namespace {

namespace fs = std::filesystem;
using cube::Array;
using cube::detail::DiskCache;
using test::count_of;
using test::throws;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

int expansions = 0;

struct Settings {
  char tag = 0;
  double scale = 1;
  std::vector<int> steps;

  [[nodiscard]] int summary() const {
    ++expansions;
    return tag + static_cast<int>(steps.size());
  }
};

[[cube::kernel]] void store_summary(Array<cube::Line<int>>& out,
                                    [[cube::comptime]] const Settings& settings) {
  [[cube::comptime]] const int summary = settings.summary();
  out[0] += summary;
}

class Identity : public testing::Test {
 protected:
  /// Whether the launch had to expand its kernel.
  template <class Launch>
  static bool is_new(const Launch& launch) {
    const int before = expansions;
    launch();
    return expansions != before;
  }
  bool is_new_with(const Settings& settings, std::size_t width = 1, std::size_t len = 4) {
    const auto lines = client.zeros<int>(len).as_lines(width);
    return is_new([&] { cube::launch<store_summary>(client, 1, 1, lines, settings); });
  }

  test::Setting only_this_device{"CUBE_PRECOMPILE", ""};
  cube::Client client = test::fresh_client();
};

TEST_F(Identity, AnyDifferenceInWhatIsComptimeCompilesAgain) {
  EXPECT_TRUE(is_new_with({1, 0.0, {1, 2}}));
  EXPECT_TRUE(is_new_with({2, 0.0, {1, 2}}));
  EXPECT_TRUE(is_new_with({1, -0.0, {1, 2}}));
  EXPECT_TRUE(is_new_with({1, 0.0, {1, 3}}));
  EXPECT_TRUE(is_new_with({1, 0.0, {1, 2, 0}}));
  EXPECT_TRUE(is_new_with({1, 0.0, std::vector(1000, 1)}));
  EXPECT_FALSE(is_new_with({1, 0.0, std::vector(1000, 1)}));
  EXPECT_FALSE(is_new_with({1, 0.0, {1, 2}}));
}

TEST_F(Identity, AChangeOfWidthCheckingOrDeviceCompilesAgain) {
  EXPECT_TRUE(is_new_with({}));
  EXPECT_TRUE(is_new_with({}, 2));
  const auto lines = client.zeros<int>(4).as_lines(1);
  EXPECT_TRUE(is_new([&] { cube::launch_unchecked<store_summary>(client, 1, 1, lines, {}); }));
  client = client.new_stream();
  EXPECT_FALSE(is_new_with({}));
  client = test::fresh_client();
  EXPECT_TRUE(is_new_with({}));
}

TEST_F(Identity, EqualValuesCompileOnceWhateverTheirAddressOrPadding) {
  std::array<Settings, 2> twins;
  for (std::size_t i = 0; i < twins.size(); ++i) {
    std::memset(&twins[i].tag + 1, static_cast<int>(i), alignof(double) - 1);
    twins[i].scale = std::numeric_limits<double>::quiet_NaN();
    twins[i].steps.reserve(10 * i);
    twins[i].steps = {4, 5};
  }
  EXPECT_TRUE(is_new_with(twins[0]));
  EXPECT_FALSE(is_new_with(twins[1]));
  for (std::size_t len = 1; len <= 1000; ++len) ASSERT_FALSE(is_new_with(twins[0], 1, len));
}

template <class Function>
[[cube::kernel]] void store_result(Array<int>& out, Function function) {
  out[0] = function();
}

TEST_F(Identity, TwoLambdasOnOneLineRunTheirOwnCode) {
  const auto result_of = [&](auto function) {
    const auto out = client.zeros<int>(1);
    cube::launch<store_result<decltype(function)>>(client, 1, 1, out, function);
    return client.read(out)[0];
  };
  const std::array results{result_of([] { return 1; }), result_of([] { return 2; })};
  EXPECT_THAT(results, ElementsAre(1, 2));
}

// `test::add`, which the other files launch, has this name and signature too.
[[cube::kernel]] void add(Array<int>& items, int amount) {
  if (cube::unit_pos() == 0) items[0] += 100 * amount;
}

TEST_F(Identity, TwoKernelsOfOneNameRunTheirOwnCode) {
  const auto out = client.zeros<int>(1);
  test::launch_add(client, out, 1);
  cube::launch<add>(client, 1, 32, out, 1);
  EXPECT_THAT(client.read(out), ElementsAre(101));
}

class Library {
 public:
  explicit Library(int edition)
      : handle_(dlopen(test::built("../lib/libcube_test_edition" + std::to_string(edition) + ".so")
                           .c_str(),
                       RTLD_NOW),
                dlclose) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }

  [[nodiscard]] int edition_on(const cube::Client& client) const {
    using Store = void(const cube::Client&, const Array<int>&);
    const auto out = client.zeros<int>(1);
    reinterpret_cast<Store*>(dlsym(handle_.get(), "store_edition"))(client, out);
    return client.read(out)[0];
  }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

TEST_F(Identity, TwoSharedLibrariesRunTheirOwnCode) {
  const Library first(1);
  const Library second(2);
  EXPECT_EQ(first.edition_on(client), 1);
  EXPECT_EQ(second.edition_on(client), 2);
}

TEST_F(Identity, AnEditedHelperGivesTheNewResultWithTheOldCaches) {
  SKIP_WITHOUT_NVRTC();
  const test::TemporaryFolder cache;
  const test::Setting folder("CUBE_CACHE_DIR", cache.path());
  const test::Setting cubins("CUBE_PRECOMPILE", test::on_gpu() ? "" : "sm_80");
  // If the first were really unloaded, the second would be likely to take its place.
  EXPECT_EQ(Library(1).edition_on(client), 1);
  EXPECT_EQ(Library(2).edition_on(client), 2);
  EXPECT_THAT(cache.files(".cubin"), SizeIs(2));
}

class Disk : public testing::Test {
 protected:
  static std::string name(int number) {
    return DiskCache::name_for(std::to_string(number), "cubin");
  }

  test::TemporaryFolder root;
  DiskCache cache{root.path(), 10'000};
};

TEST_F(Disk, AnEntryHasTheDocumentedFormat) {
  cache.store(name(1), {13'000, "abc"});
  const std::string bytes = test::contents_of(root.path() / "v1" / name(1));
  EXPECT_EQ(bytes.substr(0, 24), std::string("CUBECACH\1\0\0\0\xc8\x32\0\0\3\0\0\0\0\0\0\0", 24));
  EXPECT_EQ(bytes.substr(32), "abc");
  EXPECT_EQ(cache.load(name(1))->content, "abc");
  EXPECT_EQ(cache.load(name(1))->producer, 13'000);
  EXPECT_FALSE(cache.load(name(2)));
}

TEST_F(Disk, EveryTruncationAndEveryChangedByteIsFoundOut) {
  cache.store(name(1), {7, "some content"});
  const std::string whole = test::contents_of(cache.folder() / name(1));
  const auto is_accepted = [&](int number, const std::string& bytes) {
    std::ofstream(cache.folder() / name(number)) << bytes;
    return cache.load(name(number)).has_value();
  };
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string altered = whole;
    altered[at] ^= 1;
    EXPECT_FALSE(is_accepted(1, altered)) << at;
    EXPECT_FALSE(is_accepted(1, whole.substr(0, at))) << at;
  }
  EXPECT_FALSE(is_accepted(1, whole + '\0'));
  EXPECT_FALSE(is_accepted(2, whole));
  EXPECT_TRUE(is_accepted(1, whole));
}

TEST_F(Disk, StaysWithinItsBoundAndEvictsWhatWasUsedLongestAgo) {
  cache.store(name(0), {0, std::string(1000, 'x')});
  std::ofstream(cache.folder() / "notes.txt") << "not the cache's";
  fs::last_write_time(cache.folder() / "notes.txt",
                      {std::chrono::file_clock::now() - std::chrono::days(9)});
  for (int i = 1; i < 40; ++i) {
    cache.store(name(i), {0, std::string(1000, 'x')});
    fs::last_write_time(cache.folder() / name(i),
                        std::chrono::file_clock::now() - std::chrono::minutes(99 - i));
    ASSERT_TRUE(cache.load(name(0)));
    ASSERT_LE(root.files(".cubin").size() * 1032, 10'000);
  }
  EXPECT_FALSE(cache.load(name(1)));
  EXPECT_TRUE(cache.load(name(38)));
  EXPECT_THAT(root.files(".txt"), SizeIs(1));
  cache.store(name(40), {0, std::string(10'000, 'x')});
  EXPECT_FALSE(cache.load(name(40)));
  EXPECT_TRUE(cache.load(name(0)));
}

TEST_F(Disk, LeavesOtherFilesWholeThoughTheirNamesAreLikeItsOwn) {
  const std::string digits(32, 'a');
  const std::array<std::string, 4> names{digits + ".mp4", digits + ".cubin.bak", "a.cubin", "size"};
  const std::string content(20'000, '7');
  fs::create_directories(cache.folder());
  for (const std::string& other : names) std::ofstream(cache.folder() / other) << content;
  for (int i = 0; i < 20; ++i) cache.store(name(i), {0, std::string(1000, 'x')});
  for (const std::string& other : names)
    EXPECT_TRUE(test::contents_of(cache.folder() / other) == content) << other;
  EXPECT_THAT(root.files(".cubin"), SizeIs(testing::Le(10)));
}

TEST_F(Disk, TheEnvironmentChoosesTheFolder) {
  const auto folder = [](const char* named, const char* xdg) {
    const test::Setting first("CUBE_CACHE_DIR", named), second("XDG_CACHE_HOME", xdg),
        third("HOME", "/h");
    return DiskCache::from_environment().folder();
  };
  EXPECT_EQ(folder("/named", "/xdg"), "/named/v1");
  EXPECT_EQ(folder("", "/xdg"), "/xdg/cube/v1");
  EXPECT_EQ(folder("", "relative"), "/h/.cache/cube/v1");
  const test::Setting bound("CUBE_CACHE_MAX_MB", "1G");
  EXPECT_THAT(DiskCache::from_environment, throws("CUBE_CACHE_MAX_MB is '1G'"));
}

/// Runs programs/program.cpp with a cache of its own. On the CPU it precompiles, to have cubins.
class Process : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_NVRTC(); }

  /// Its output, and then its exit status. `settings` is the start of an `env` command.
  [[nodiscard]] std::string run(const std::string& settings = "",
                                const std::string& mode = "") const {
    const std::string command = "env CUBE_LOG=1 CUBE_DEVICE=" + test::device_name() +
                                " CUBE_CACHE_DIR='" + cache.path().string() +
                                "' CUBE_PRECOMPILE=" + (test::on_gpu() ? "" : "sm_90a") + " env " +
                                settings + " '" + test::built("cube_test_program").string() + "' " +
                                mode + " 2>&1; echo status $?";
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
  const std::string target =
      cube::detail::cuda::architecture_name(test::client().properties().architecture);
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
    EXPECT_EQ(count_of("will not be kept", output), 1) << output;
  }
  EXPECT_THAT(cache.files(".tmp"), IsEmpty());
}

TEST_F(Process, WithNoGpuAndNoNvrtcItSaysSoAndRunsOnTheCpu) {
  EXPECT_THAT(run("CUBE_LOG=0 CUBE_DEVICE= CUBE_PRECOMPILE= CUDA_VISIBLE_DEVICES= " + no_nvrtc),
              testing::MatchesRegex("cube: using the CPU device: [^\n]*\nresult 42\nstatus 0\n"));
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

TEST_F(Process, AFaultOnTheGpuNamesTheKernel) {
  SKIP_WITHOUT_GPU();
  for (const char* mode : {"wild", "wild-graph"}) {
    EXPECT_THAT(run("CUBE_LOG=0", mode), AllOf(HasSubstr("illegal memory access"),
                                               HasSubstr("'apply'"), HasSubstr("status 1\n")));
  }
}

TEST(Nvrtc, SourceThatItRejectsIsSaved) {
  SKIP_WITHOUT_NVRTC();
  const test::TemporaryFolder folder;
  const test::Setting temporary("TMPDIR", folder.path());
  const cube::detail::cuda::Source source{.text = "int x = no_such_name;\n", .entry = "broken"};
  const std::string message =
      test::error_from([&] { cube::detail::cuda::compile(source, "sm_80"); });
  const fs::path saved = folder.files(".cu").at(0);
  EXPECT_THAT(message,
              AllOf(HasSubstr("'broken' for sm_80"), HasSubstr("no_such_name"), HasSubstr(saved)));
  EXPECT_EQ(test::contents_of(saved), source.text);
}

TEST(SlowNotice, SpeaksOnlyIfTheWaitIsLong) {
  testing::internal::CaptureStderr();
  {
    const cube::detail::SlowNotice quick("quick", std::chrono::hours(1));
  }
  {
    const cube::detail::SlowNotice slow("slow", std::chrono::milliseconds(1));
    // Standard error is a file for now, so its offset tells when the line has come.
    while (lseek(STDERR_FILENO, 0, SEEK_CUR) == 0) std::this_thread::yield();
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "cube: slow\n");
}

}  // namespace
