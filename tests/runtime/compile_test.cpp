// When kernels are compiled, and what a slow or failed compile says.
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

#include "client/slow_notice.hpp"
#include "cuda/nvrtc.hpp"
#include "support.hpp"

namespace {

namespace fs = std::filesystem;
using cube::Array;
using test::client;
using test::launch_add;
using test::throws;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

std::atomic<int> expansions = 0;

struct Counted {
  int value;
  [[nodiscard]] int get() const {
    ++expansions;
    return value;
  }
};

[[cube::kernel]] void store_counted(Array<int>& out, [[cube::comptime]] Counted counted) {
  [[cube::comptime]] const int value = counted.get();
  out[0] = value;
}

TEST(Threads, EightThatLaunchANewKernelAtOnceCompileItOnce) {
  const test::Setting only_this_device("CUBE_PRECOMPILE", "");
  const cube::Client shared = test::fresh_client();
  expansions = 0;
  std::array<int, 8> results{};
  std::latch start(results.size());
  {
    std::vector<std::jthread> threads;
    for (int& result : results) {
      threads.emplace_back([&] {
        const auto out = shared.zeros<int>(1);
        start.arrive_and_wait();
        cube::launch<store_counted>(shared, 1, 1, out, Counted{42});
        result = shared.read(out)[0];
      });
    }
  }
  EXPECT_THAT(results, Each(42));
  EXPECT_EQ(expansions, 1);
}

TEST(Prepare, CompilesWithoutRunning) {
  const test::Setting only_this_device("CUBE_PRECOMPILE", "");
  const cube::Client own = test::fresh_client();
  const auto out = own.zeros<int>(1);
  const auto launch_all = [&] {
    for (const int value : {1, 2, 3, 2})
      cube::launch<store_counted>(own, 1, 1, out, Counted{value});
  };
  expansions = 0;
  own.prepare(launch_all);
  EXPECT_THAT(own.read(out), ElementsAre(0));
  EXPECT_EQ(expansions, 3);
  launch_all();
  EXPECT_THAT(own.read(out), ElementsAre(2));
  EXPECT_EQ(expansions, 3);
}

TEST(Prepare, TakesEachSizeOfARange) {
  const test::Setting only_this_device("CUBE_PRECOMPILE", "");
  const cube::Client own = test::fresh_client();
  const auto out = own.zeros<int>(1);
  const auto launch_for = [&](std::size_t size) {
    cube::launch<store_counted>(own, 1, 1, out, Counted{static_cast<int>(size / 4)});
  };
  expansions = 0;
  own.prepare(4, 12, launch_for);
  EXPECT_EQ(expansions, 3);
  launch_for(12);
  EXPECT_THAT(own.read(out), ElementsAre(3));
  EXPECT_EQ(expansions, 3);
}

TEST(Prepare, AnErrorEndsItAndLaunchesRunAgain) {
  const auto items = test::zeros<int>(1);
  const auto too_large = [&] { cube::launch<test::add>(client(), 1, 2048, items, 1); };
  EXPECT_THAT([&] { client().prepare(too_large); }, throws("2048"));
  launch_add(client(), items, 1);
  EXPECT_THAT(test::read(items), ElementsAre(1));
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
