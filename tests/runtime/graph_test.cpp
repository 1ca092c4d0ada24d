// Capturing work into a graph, and replaying it.
#include "support.hpp"

namespace {

using cube::Client;
using test::client;
using test::launch_add;
using test::stall;
using test::throws;
using testing::Each;

TEST(Graph, RunsOnlyWhenReplayedAndOnAnyStream) {
  const Client own = test::fresh_client();  // So that the kernel is compiled within the capture.
  const auto items = own.zeros<int>(40);
  const cube::Graph graph = own.capture([&] {
    launch_add(own, items, 1);
    launch_add(own, items, 10);
  });
  EXPECT_THAT(own.read(items), Each(0));
  own.replay(graph);
  own.replay(graph);
  EXPECT_THAT(own.read(items), Each(22));
  const Client other = own.new_stream();
  other.replay(graph);
  EXPECT_THAT(other.read(items), Each(33));
  EXPECT_THAT([&] { client().replay(graph); }, throws("another client"));
}

TEST(Graph, KeepsItsArraysUntilItsLastReplayIsOver) {
  const Client own = test::fresh_client();
  const auto result = own.pinned<int>(1000);
  std::optional<cube::Graph> graph;
  {
    auto input = own.create(std::vector(1000, 3));
    graph = own.capture([&] {
      const auto temporary = own.empty<int>(1000);
      own.copy(temporary, std::exchange(input, {}));
      launch_add(own, temporary, 1);
      own.copy(result, temporary);
    });
  }
  const Client other = own.new_stream();
  stall(other);
  other.replay(*graph);
  graph.reset();
  own.clear(own.empty<int>(1000));
  other.sync();
  EXPECT_THAT(std::span(result), Each(4));
  own.trim_memory();
  EXPECT_EQ(own.memory_usage().used_bytes, 0);
}

TEST(Graph, TemporariesShareMemoryWhereTheirLivesDoNotOverlap) {
  const Client own = test::fresh_client();
  constexpr std::size_t len = 1024;
  const auto result = own.zeros<int>(len);
  const cube::Graph graph = own.capture([&] {
    const cube::Temporaries temporaries(own);
    cube::Array<int> last = result;
    for (int i = 0; i < 8; ++i) {
      const auto next = own.empty<int>(len);
      own.copy(next, last);
      launch_add(own, next, 1);
      last = next;
    }
    own.copy(result, last);
  });
  own.replay(graph);
  own.replay(graph);
  EXPECT_THAT(own.read(result), Each(16));
  EXPECT_EQ(own.memory_usage().used_bytes, 3 * len * sizeof(int));
}

TEST(Graph, OtherArraysNeverGetTheMemoryOfTemporaries) {
  cube::Array<int> state;
  const cube::Graph graph = client().capture([&] {
    {
      const cube::Temporaries temporaries(client());
      client().clear(client().empty<int>(4));
    }
    state = client().empty<int>(4);
    launch_add(client(), state, 1);
  });
  client().clear(state);
  client().replay(graph);
  client().replay(graph);
  EXPECT_THAT(test::read(state), Each(2));
}

TEST(Graph, TakesInTheStreamsThatWaitForItsEvents) {
  const Client side = client().new_stream();
  const auto left = test::zeros<int>(2);
  const auto right = test::zeros<int>(2);
  const cube::Graph graph = client().capture([&] {
    side.wait(client().record());
    launch_add(side, right, 2);
    launch_add(client(), left, 1);
    client().wait(side.record());
  });
  EXPECT_THAT(side.read(right), Each(0));
  client().replay(graph);
  EXPECT_THAT(test::read(left), Each(1));
  EXPECT_THAT(test::read(right), Each(2));
}

TEST(Graph, AStreamThatIsNotWaitedForIsAnErrorOnTheCpuAsInCuda) {
  const Client cpu = Client::open("cpu");
  const Client side = cpu.new_stream();
  const Client far = cpu.new_stream();
  const auto items = cpu.zeros<int>(2);
  const auto capture = [&](bool waits_for_far) {
    return cpu.capture([&] {
      far.wait(cpu.record());
      launch_add(far, items, 1);
      side.wait(far.record());
      launch_add(far, items, 10);
      if (waits_for_far) side.wait(far.record());
      cpu.wait(side.record());
    });
  };
  EXPECT_THAT([&] { capture(false); }, throws("before it had waited for a stream"));
  cpu.replay(capture(true));
  EXPECT_THAT(far.read(items), Each(11));
}

TEST(Graph, EachReplayReportsItsFailedChecks) {
  const auto items = test::zeros<int>(2);
  const auto graph = client().capture([&] { test::launch_cube<test::store_at>(1, items, 2); });
  for (int i = 0; i < 2; ++i) {
    client().sync();
    client().replay(graph);
    EXPECT_THAT([] { client().sync(); }, throws("index 2"));
  }
}

TEST(Graph, WaitingInACaptureIsRefusedAndTheStreamRecovers) {
  const auto items = test::zeros<int>(2);
  const auto capturing = [](auto work) { return [work] { (void)client().capture(work); }; };
  EXPECT_THAT(capturing([&] { test::read(items); }), throws("cannot read an array while"));
  EXPECT_THAT(capturing([] { test::array_of<int>({1}); }), throws("cannot create or write"));
  EXPECT_THAT(capturing([] { client().sync(); }), throws("cannot sync while"));
  EXPECT_THAT(capturing(capturing([] {})), throws("another capture"));
  EXPECT_THAT(capturing([] { client().record().sync(); }), throws("recorded in a capture"));
  launch_add(client(), items, 1);
  EXPECT_THAT(test::read(items), Each(1));
}

TEST(Graph, ItsEventsCannotBeWaitedForOnceTheCaptureHasEnded) {
  const Client side = client().new_stream();
  const auto items = test::zeros<int>(2);
  std::optional<cube::Event> inside;
  const cube::Graph graph = client().capture([&] { inside = client().record(); });
  EXPECT_THAT([&] { side.wait(*inside); }, throws("a capture that has ended"));
  launch_add(side, items, 1);
  EXPECT_THAT(side.read(items), Each(1));
}

}  // namespace
