// Other people's headers, as Debian ships them.
#define XXH_INLINE_ALL
#include <Random123/philox.h>
#include <Random123/threefry.h>
#include <xxhash.h>

#include <chrono>
#include <glm/glm.hpp>
#include <glm/gtc/quaternion.hpp>
#include <pcg_random.hpp>
#include <random>
#include <ranges>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

TEST_AGAINST_NATIVE(Libraries, Glm) {
  // Small whole numbers, so that it does not matter which products fuse.
  const glm::vec4 point(x % 9, y % 5, -2, 1);
  glm::mat4 transform = glm::mat4_cast(glm::quat(0, 0, 1, 0)) + glm::outerProduct(point, point);
  transform[static_cast<int>(x % 4)][static_cast<int>(y % 4)] += 3;
  const glm::ivec4 moved(glm::mix(transform * point, point, glm::lessThan(point, glm::vec4(2))));
  return mix(moved.x, moved.y, moved.b, moved[3],
             static_cast<int>(glm::determinant(glm::mat3(transform))),
             glm::bitCount(static_cast<unsigned>(x)), glm::packUnorm4x8(point));
}

TEST_AGAINST_NATIVE(Libraries, Random123) {
  const auto philox = r123::Philox2x64()({{x, 1}}, {{y}});
  const auto threefry = r123::Threefry2x32()({{static_cast<std::uint32_t>(x), 2}}, {{3, 4}});
  return mix(philox[0], philox[1], threefry[0], threefry[1]);
}

TEST_AGAINST_NATIVE(Libraries, Pcg) {
  pcg32 narrow(x, y);
  pcg64 wide(x);
  narrow.advance(y % 1000);
  const u64 bounded = narrow(1000);
  return mix(bounded, narrow(), wide());
}

TEST_AGAINST_NATIVE(Libraries, Xxhash) {
  const u64 words[6] = {x, y, x + y, x * y, ~x, ~y};
  return mix(XXH32(words, x % 49, 7), XXH64(words, y % 49, x), XXH3_64bits(words, 40));
}

TEST_AGAINST_NATIVE(Libraries, StandardRandomChronoAndViews) {
  std::minstd_rand engine(x);
  const int die = std::uniform_int_distribution(1, 6)(engine);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(y % 40'000))};
  u64 sum = 0;
  const auto is_odd = [](u64 n) { return n % 2 != 0; };
  for (const u64 n :
       std::views::iota(0UL, x % 12) | std::views::filter(is_odd) | std::views::take(4)) {
    sum += n;
  }
  return mix(die, static_cast<int>(date.year()), static_cast<unsigned>(date.day()), sum);
}

}  // namespace
