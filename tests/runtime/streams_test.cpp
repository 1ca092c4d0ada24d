// Streams and events.
#include <thread>

#include "support.hpp"

namespace {

using cube::Client;
using test::client;
using test::launch_add;
using test::stall;
using test::throws;
using testing::Each;

TEST(Streams, AnEventOrdersOneAfterAnother) {
  const Client other = client().new_stream();
  const auto items = test::zeros<int>(100);
  const auto copy = test::zeros<int>(100);
  other.copy(copy, items);
  other.sync();
  stall(client());
  launch_add(client(), items, 5);
  other.wait(client().record());
  other.copy(copy, items);
  EXPECT_THAT(other.read(copy), Each(5));
}

TEST(Streams, OneDoesNotWaitForAnother) {
  SKIP_WITHOUT_GPU();
  const Client other = client().new_stream();
  const auto items = test::zeros<int>(100);
  launch_add(client(), items, 1);
  client().sync();
  for (int i = 0; i < 4; ++i) stall(client());
  const cube::Event stall_over = client().record();
  // A transfer, because compute-sanitizer runs kernels one at a time.
  other.write(items, std::vector(100, 2));
  EXPECT_THAT(other.read(items), Each(2));
  EXPECT_FALSE(stall_over.is_done());
  client().sync();
}

TEST(Streams, AnArrayThatIsDroppedLastsForEveryStreamThatUsesIt) {
  const Client home = test::fresh_client();
  const Client other = home.new_stream();
  const auto result = other.empty<int>(1000);
  {
    const auto dropped = home.create(std::vector(1000, 3));
    stall(other);
    other.copy(result, dropped);
  }
  const auto successor = home.zeros<int>(1000);
  EXPECT_THAT(other.read(result), Each(3));
  home.trim_memory();
  EXPECT_EQ(home.memory_usage().used_bytes, 2000 * sizeof(int));
}

TEST(Streams, ANewArrayIsNotUsedWhileItsMemoryIsStillAnOldOnes) {
  const Client home = test::fresh_client();
  const Client other = home.new_stream();
  const auto result = home.empty<int>(1000);
  {
    const auto old = home.create(std::vector(1000, 3));
    stall(home);
    home.copy(result, old);
  }
  other.clear(home.empty<int>(1000));
  EXPECT_THAT(home.read(result), Each(3));
}

TEST(Streams, AFailureGoesToTheStreamThatLaunchedIt) {
  const Client other = client().new_stream();
  const auto items = test::zeros<int>(2);
  cube::launch<test::store_at>(other, 1, 1, items, 9);
  other.record().sync();
  cube::launch<test::store_at>(client(), 1, 1, items, 0);
  EXPECT_NO_THROW(client().sync());
  EXPECT_THAT([&] { other.sync(); }, throws("index 9"));
  EXPECT_NO_THROW(other.sync());
}

TEST(Streams, AFailureThatNoSyncFollowsIsPrinted) {
  testing::internal::CaptureStderr();
  cube::launch<test::store_at>(client().new_stream(), 1, 1, test::zeros<int>(2), 9);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("index 9"));
}

TEST(Streams, ACopyMayComeFromAnotherGpu) {
  SKIP_WITHOUT_GPU();
  // With one GPU, this is the same one under a second client.
  const Client far = Client::open("cuda:" + std::to_string(Client::gpu_count() - 1));
  const auto items = client().empty<int>(100);
  {
    const auto source = far.zeros<int>(100);
    stall(far);
    launch_add(far, source, 8);
    client().wait(far.record());
    client().copy(items, source);
  }
  EXPECT_THAT(test::read(items), Each(8));
}

TEST(Streams, EachThreadMayHaveOneAndShareAnArray) {
  const cube::Client root = test::fresh_client();
  const auto ones = root.create(std::vector(64, 1));
  std::array<int, 4> results{};
  {
    std::vector<std::jthread> threads;
    for (int& result : results) {
      threads.emplace_back([&] {
        const cube::Client stream = root.new_stream();
        for (int round = 0; round < 50; ++round) {
          const auto items = stream.empty<int>(64);
          stream.copy(items, ones);
          launch_add(stream, items, round);
          result += stream.read(items)[63];
        }
      });
    }
  }
  EXPECT_THAT(results, Each(50 * 51 / 2));
}

TEST(Events, TimeTheWorkBetweenThem) {
  stall(client());
  const cube::Event start = client().record();
  const double inner = client().time([] { stall(client()); });
  const double outer = client().record().seconds_since(start);
  EXPECT_GT(inner, 0);
  EXPECT_GE(outer, inner);
  EXPECT_THAT([&] { (void)test::fresh_client().record().seconds_since(start); },
              throws("different clients"));
}

}  // namespace
