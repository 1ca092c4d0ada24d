// The entries on disk: their format, their damage and their eviction.
#include "client/disk_cache.hpp"

#include "support.hpp"

namespace {

namespace fs = std::filesystem;
using cube::detail::DiskCache;
using test::throws;
using testing::SizeIs;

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

}  // namespace
