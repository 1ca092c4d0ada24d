// Boost, as Debian ships it. `scripts/boost-math` tries all the special functions.
#include <boost/crc.hpp>
#include <boost/function.hpp>
#include <boost/intrusive/list.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/ellint_1.hpp>
#include <boost/multiprecision/cpp_int.hpp>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

TEST_AGAINST_NATIVE(Boost, CrcAndMultiprecision) {
  boost::crc_32_type crc;
  crc.process_bytes(&x, sizeof x);
  const boost::multiprecision::uint256_t wide =
      (boost::multiprecision::uint256_t(x) << 120) / (y | 1);
  return mix(crc.checksum(), static_cast<u64>(wide >> 50 & ~u64{0}));
}

double special(u64 x, u64 y) {
  return boost::math::digamma(static_cast<double>(x % 89 + 1) / 10) +
         boost::math::ellint_1(static_cast<double>(y % 997) / 999);
}

constexpr unsigned pole_line = __LINE__ + 2;
[[cube::kernel]] void at_pole(cube::Array<double>& items) {
  items[0] = boost::math::digamma(items[0]);
}

TEST(Boost, MathUnderItsDefaultPolicy) {
  EXPECT_TRUE(test::same_as_native([](u64 x, u64 y) { return special(x, y); },
                                   [](double a, double b) { return std::abs(a - b) < 1e-14; }));
  EXPECT_THAT(test::error_from([] { test::launch_cube<at_pole>(1, test::zeros<double>(1)); }),
              test::is_error_at(pole_line, "'throw_exception' was called"));
}

struct Linked {
  u64 value;
  boost::intrusive::list_member_hook<> hook;
};

TEST_AGAINST_NATIVE(Boost, AListFindsItsItemsFromTheirHooks) {
  namespace intrusive = boost::intrusive;
  Linked first{x, {}};
  Linked second{y, {}};
  intrusive::list<Linked,
                  intrusive::member_hook<Linked, intrusive::list_member_hook<>, &Linked::hook>>
      list;
  list.push_back(first);
  if (x % 2 != 0) list.push_front(second);
  return mix(list.front().value, list.back().value);
}

u64 doubled(u64 x) { return 2 * x; }

TEST_AGAINST_NATIVE(Boost, AFunctionMayCaptureWhatIsComptime) {
  [[cube::comptime]] u64 step = 3;
  boost::function<u64(u64)> function = doubled;
  if (x % 2 != 0) function = [step](u64 value) { return value + step; };
  return function(y);
}

}  // namespace
