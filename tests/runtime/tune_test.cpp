#include <atomic>
#include <cube/tune.hpp>
#include <thread>

#include "client/disk_cache.hpp"
#include "support.hpp"

namespace {

using cube::Array;
using cube::Candidate;
using test::launch_add;
using test::throws;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Tune : public testing::Test {
 protected:
  /// Adds 1 to `items`, and dawdles first if it is `slow`.
  Candidate adder(const std::string& name, bool slow = false) {
    return {name, [this, slow] {
              ++calls;
              if (slow)
                cube::launch<test::spin>(client, 1, 1, client.zeros<unsigned>(1), 1'000'000);
              launch_add(client, items, 1);
            }};
  }
  static Candidate misfit(const std::string& name, const std::string& reason) {
    return {name, [reason] { throw cube::Error(reason); }};
  }
  /// Whether tuning with these timed anything.
  bool times(const std::string& key, const std::vector<Candidate>& candidates) {
    calls = 0;
    cube::tune(client, key, candidates);
    return calls > 1;
  }
  void restart() {
    client = test::fresh_client();
    items = client.zeros<int>(8);
  }

  test::TemporaryFolder cache;
  test::Setting folder{"CUBE_CACHE_DIR", cache.path()};
  test::Setting only_this_device{"CUBE_PRECOMPILE", ""};
  cube::Client client = test::fresh_client();
  Array<int> items = client.zeros<int>(8);
  std::atomic<int> calls = 0;
};

TEST_F(Tune, TheFastestRunsAndWorkInPlaceIsDoneOnce) {
  const std::vector candidates{misfit("unfit", "no"), adder("slow", true), adder("fast")};
  EXPECT_EQ(cube::tune(client, "add", candidates), 2);
  EXPECT_THAT(client.read(items), Each(1));
  calls = 0;
  EXPECT_EQ(cube::tune(client, "add", candidates), 2);
  EXPECT_THAT(client.read(items), Each(2));
  EXPECT_EQ(calls, 1);
}

TEST_F(Tune, TimingUndoesLaunchesTransfersAndOverlappingSlices) {
  items = client.create(std::vector{1, 2, 3, 4, 5, 6, 7, 8});
  const auto host = client.pinned<int>(2);
  host[0] = host[1] = 9;
  const Candidate busy{"busy", [&] {
                         launch_add(client, Array<int>(items.slice_mut(0, 3)), 10);
                         launch_add(client, Array<int>(items.slice_mut(2, 5)), 10);
                         client.clear(items.slice_mut(5, 6));
                         client.write(items.slice_mut(6, 7), std::vector{0});
                         client.copy(items.slice_mut(7, 8), items.slice(0, 1));
                         client.copy(host, items.slice(0, 2));
                       }};
  const auto results = cube::time_candidates(client, std::vector{busy, misfit("unfit", "odd k")});
  EXPECT_GT(results[0].seconds, 0);
  EXPECT_EQ(results[0].problem, "");
  EXPECT_EQ(results[1].problem, "odd k");
  EXPECT_THAT(client.read(items), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT(std::span(host), Each(9));
  EXPECT_THAT(cache.files(".tune"), IsEmpty());
}

TEST_F(Tune, PrecompilingTakesEveryCandidateAndHidesNoFailure) {
  SKIP_WITHOUT_NVRTC();
  const std::vector candidates{adder("slow", true), adder("fast")};
  cube::tune(client, "add", candidates);
  const std::size_t before = cache.files(".cubin").size();
  restart();
  const test::Setting target("CUBE_PRECOMPILE", "sm_86");
  cube::tune(client, "add", candidates);
  EXPECT_THAT(cache.files(".cubin"), SizeIs(before + 2));

  restart();
  const test::Setting no_target("CUBE_PRECOMPILE", "sm_1");
  EXPECT_THAT([&] { cube::tune(client, "add", candidates); }, throws("sm_1"));
}

[[cube::kernel]] void double_rows(cube::Tensor<cube::Line<int>>& rows) {
  const std::size_t width = rows.line_width();
  for (std::size_t i = 0; i < rows.shape(1) / width; ++i) {
    rows[cube::unit_pos() * rows.stride(0) / width + i] *= 2;
  }
}

TEST_F(Tune, AWinnerThatDoesNotFitALaterCallGivesWayToTheNext) {
  const auto double_all = [&](std::size_t k, std::size_t pitch) {
    const auto items = client.create(std::vector(2 * pitch, 1));
    const cube::Tensor<int> rows(items, {2, k}, {pitch, 1});
    const auto with_width = [&](std::size_t width) {
      if (width == 1) adder("", true).run();
      cube::launch<double_rows>(client, 1, 2, rows.as_lines(width));
    };
    const std::size_t chosen = cube::tune(client, "rows",
                                          std::vector<Candidate>{{"narrow", [&] { with_width(1); }},
                                                                 {"wide", [&] { with_width(4); }}});
    const std::vector<int> result = client.read(items);
    for (std::size_t i = 0; i < result.size(); ++i) {
      EXPECT_EQ(result[i], i % pitch < k ? 2 : 1) << i;
    }
    return chosen;
  };
  EXPECT_EQ(double_all(64, 128), 1);
  EXPECT_EQ(double_all(48, 130), 0);
}

TEST_F(Tune, IfNoneFitsTheErrorHasEachOnesReason) {
  const Candidate huge{"huge", [&] { cube::launch<test::add>(client, 1, 4096, items, 1); }};
  const Candidate stray{"stray", [&] {
                          launch_add(client, items, 1);
                          cube::launch<test::store_at>(client, 1, 1, items, 8);
                        }};
  const std::vector candidates{misfit("picky", "k is odd"), huge, stray};
  EXPECT_THAT(test::error_from([&] { cube::tune(client, "job", candidates); }),
              AllOf(HasSubstr("'job'"), HasSubstr("picky: k is odd"),
                    HasSubstr("huge: kernel 'add' asks for a cube of 4096"), HasSubstr("index 8")));
  EXPECT_THAT(client.read(items), Each(0));
  EXPECT_THAT([&] { cube::tune(client, "job", {}); }, throws("none was given"));

  cube::tune(client, "tuned", std::vector{adder("a"), misfit("b", "never")});
  EXPECT_THAT(
      [&] {
        cube::tune(client, "tuned", std::vector{misfit("a", "not now"), misfit("b", "never")});
      },
      throws("a: not now\n  b: never"));
}

TEST_F(Tune, AnEarlierFailureIsNotBlamedOnACandidate) {
  cube::launch<test::store_at>(client, 1, 1, items, 77);
  EXPECT_THAT([&] { cube::tune(client, "add", std::vector{adder("a")}); }, throws("index 77"));
  EXPECT_EQ(calls, 0);
}

TEST_F(Tune, ResultsLastOnDiskUnderTheKeyAndTheNames) {
  EXPECT_TRUE(times("add", {adder("a", true), adder("b")}));
  restart();
  EXPECT_FALSE(times("add", {adder("a"), adder("b")}));
  EXPECT_EQ(cube::tune(client, "add", std::vector{adder("a"), adder("b")}), 1);
  EXPECT_TRUE(times("other", {adder("a"), adder("b")}));
  EXPECT_TRUE(times("add", {adder("b"), adder("a")}));
  EXPECT_TRUE(times("add", {adder("ab"), adder("")}));
}

TEST_F(Tune, AResultThatCannotBeTrustedIsMeasuredAgain) {
  const std::vector candidates{misfit("unfit", "no"), adder("a")};
  ASSERT_TRUE(times("add", candidates));
  const cube::detail::DiskCache entries(cache.path(), 1 << 20);
  const std::string name = cache.files(".tune").at(0).filename();
  EXPECT_EQ(entries.load(name)->producer, 1);
  EXPECT_THAT(entries.load(name)->content, testing::MatchesRegex("1 [0-9]+\n"));
  for (const cube::detail::DiskCache::Entry& entry :
       {cube::detail::DiskCache::Entry{2, "1 5\n"}, {1, "2 5\n"}, {1, "words"}}) {
    entries.store(name, entry);
    restart();
    EXPECT_TRUE(times("add", candidates)) << entry.content;
  }
}

TEST_F(Tune, InACaptureANewKeyGetsTheFirstThatFits) {
  const std::vector candidates{misfit("unfit", "no"), adder("a"), adder("b")};
  client.replay(client.capture([&] { EXPECT_EQ(cube::tune(client, "add", candidates), 1); }));
  client.prepare([&] { cube::tune(client, "add", candidates); });
  EXPECT_THAT(client.read(items), Each(1));
  EXPECT_THAT(cache.files(".tune"), IsEmpty());
}

TEST_F(Tune, ACandidateMayTuneItsOwnParts) {
  const std::vector inner{adder("a"), adder("b")};
  const Candidate nested{"nested", [&] { cube::tune(client, "inner", inner); }};
  cube::tune(client, "outer", std::vector{nested, adder("plain")});
  EXPECT_THAT(client.read(items), Each(1));
  EXPECT_THAT(cache.files(".tune"), SizeIs(2));
}

TEST_F(Tune, ThreadsThatShareAKeyTuneItOnce) {
  std::array<int, 4> results{};
  std::atomic<int> timers = 0;
  {
    std::vector<std::jthread> threads;
    for (int& result : results) {
      threads.emplace_back([&] {
        const cube::Client stream = client.new_stream();
        const auto own = stream.zeros<int>(1);
        int runs = 0;
        const auto add = [&] {
          ++runs;
          launch_add(stream, own, 1);
        };
        cube::tune(stream, "add", std::vector<Candidate>{{"a", add}, {"b", add}});
        timers += runs > 1 ? 1 : 0;
        result = stream.read(own)[0];
      });
    }
  }
  EXPECT_THAT(results, Each(1));
  EXPECT_EQ(timers, 1);
}

}  // namespace
