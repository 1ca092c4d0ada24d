// Which launches share a compiled kernel, in one process and through the disk.
#include <dlfcn.h>

#include <cstring>
#include <limits>

#include "support.hpp"

namespace {

using cube::Array;
using testing::ElementsAre;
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

}  // namespace
