#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cctype>
#include <compare>
#include <complex>
#include <cstring>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <variant>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;
using Items = std::array<int, 8>;

Items items_of(u64 bits) {
  Items items{};
  for (int& item : items) item = static_cast<int>((bits = bits * 69069 + 1) >> 16 & 7);
  return items;
}

u64 digest(std::span<const int> items) {
  return std::accumulate(items.begin(), items.end(), u64{0},
                         [](u64 a, int b) { return mix(a, b); });
}

TEST_AGAINST_NATIVE(Algorithm, Searches) {
  const Items a = items_of(x);
  const Items b = items_of(y);
  const auto is_odd = [](int n) { return n % 2 != 0; };
  const auto at = [&](const int* found) { return found - a.data(); };
  const auto [least, most] = std::minmax_element(a.begin(), a.end());
  return mix(at(std::find(a.begin(), a.end(), 3)), at(std::find_if_not(a.begin(), a.end(), is_odd)),
             std::count_if(a.begin(), a.end(), is_odd), std::all_of(a.begin(), a.end(), is_odd),
             at(std::adjacent_find(a.begin(), a.end())), at(least), *most,
             at(std::mismatch(a.begin(), a.end(), b.begin()).first),
             at(std::search(a.begin(), a.end(), b.begin(), b.begin() + 2)),
             at(std::is_sorted_until(a.begin(), a.end())), a == b, a < b,
             std::is_permutation(a.begin(), a.begin() + 3, b.begin()),
             std::max({a[0], a[1], b[2]}));
}

TEST_AGAINST_NATIVE(Algorithm, Rearrangements) {
  Items a = items_of(x);
  Items b{};
  std::rotate(a.begin(), a.begin() + y % 8, a.end());
  std::reverse(a.begin() + 1, a.end());
  std::copy_n(a.begin(), x % 5, b.begin() + y % 3);
  std::copy_backward(a.begin(), a.begin() + y % 6, a.begin() + 7);
  std::fill(b.rbegin(), b.rbegin() + 2, 9);
  std::replace(a.begin(), a.end(), 2, -2);
  std::transform(a.begin(), a.end(), b.begin(), b.begin(), std::plus<>());
  std::next_permutation(b.begin(), b.end());
  std::swap_ranges(a.begin(), a.begin() + 2, b.begin() + 4);
  const int* split = std::partition(b.begin(), b.end(), [](int n) { return n > 4; });
  int* end = std::unique(a.begin(), std::remove(a.begin(), a.end(), 1));
  return mix(digest({a.begin(), end}), digest(b), split - b.data());
}

TEST_AGAINST_NATIVE(Algorithm, HeapsAndSortedRanges) {
  Items a = items_of(x);
  Items b = items_of(y);
  std::make_heap(a.begin(), a.end());
  std::sort_heap(a.begin(), a.end());
  std::partial_sort(b.begin(), b.begin() + 4, b.end());
  std::array<int, 12> merged{};
  std::merge(a.begin(), a.end(), b.begin(), b.begin() + 4, merged.begin());
  int* common = std::set_intersection(a.begin(), a.end(), merged.begin(), merged.end(), b.begin());
  const auto [first, last] = std::equal_range(a.begin(), a.end(), 4);
  return mix(digest(merged), common - b.data(), last - first,
             std::binary_search(a.begin(), a.end(), 2));
}

struct Entry {
  int key, value;
};

TEST_AGAINST_NATIVE(Algorithm, RangesWithProjections) {
  const Items a = items_of(x);
  std::array<Entry, 8> entries{};
  std::ranges::transform(a, entries.begin(),
                         [&](int n) { return Entry{n, static_cast<int>(y++ % 9)}; });
  std::ranges::reverse(entries);
  return mix(std::ranges::max(entries, {}, &Entry::key).value, std::ranges::count(a, 5),
             std::ranges::find(entries, 3, &Entry::value) - entries.begin(),
             std::ranges::any_of(a, [](int n) { return n == 7; }));
}

TEST_AGAINST_NATIVE(Numeric, SumsScansAndNumberTheory) {
  const Items a = items_of(x);
  Items b{};
  Items c{};
  std::iota(b.begin(), b.end(), static_cast<int>(y % 10));
  std::partial_sum(a.begin(), a.end(), c.begin());
  std::exclusive_scan(c.begin(), c.end(), c.begin(), 1);
  std::adjacent_difference(a.begin(), a.begin() + 4, b.begin());
  return mix(std::inner_product(a.begin(), a.end(), b.begin(), 0), std::reduce(c.begin(), c.end()),
             std::transform_reduce(a.begin(), a.end(), c.begin(), 0L), std::gcd(x, y),
             std::lcm(x % 1000, y % 1000), std::midpoint(x, y), 2 * std::midpoint(1.0, 1.0 * a[0]));
}

TEST_AGAINST_NATIVE(Span, SubspansAliasTheirArray) {
  Items a = items_of(x);
  const std::span<int> part = std::span(a).subspan(y % 4, 4);
  part.back() = 50;
  for (int& item : part.first<2>()) ++item;
  Items other{};
  other.fill(3);
  if (x % 2 == 0) other.swap(a);
  return mix(digest(a), other.at(y % 8), std::get<7>(a), part.size_bytes(),
             std::as_bytes(part)[y % 16], std::to_array({1, 2})[x % 2]);
}

TEST_AGAINST_NATIVE(Tuple, TiesConcatenatesAndApplies) {
  char letter = 'a';
  std::tuple<u64&, char&> tied = std::tie(y, letter);
  tied = std::pair(y + 1, static_cast<char>(x));
  const auto all = std::tuple_cat(std::tuple(x, 0.5), tied);
  std::tie(x, std::ignore) = std::tuple(std::exchange(y, 4), 0);
  auto&& [first, second] = std::make_from_tuple<std::pair<u64, char>>(tied);
  return mix(std::apply([](auto... parts) { return mix(parts * 2 ...); }, all), x, first, second,
             std::tuple(x % 2, y) < std::tuple(1U, x), std::cmp_less(-1, x),
             std::in_range<short>(x));
}

std::optional<Entry> entry_for(u64 n) {
  if (n % 3 == 0) return std::nullopt;
  return Entry{static_cast<int>(n % 100), 1};
}

TEST_AGAINST_NATIVE(Optional, IsSetResetAndComparedOnTheDevice) {
  std::optional<int> best;
  for (u64 n = x; n != 0; n /= 64) {
    if (const auto entry = entry_for(n); entry && (!best || entry->key > *best)) best = entry->key;
  }
  std::optional<int> other = y % 2 == 0 ? std::optional(5) : std::nullopt;
  if (y % 5 == 0) other.swap(best);
  if (y % 7 == 0) other.emplace(8);
  if (y % 11 == 0) best.reset();
  return mix(best.value_or(-1), best < other, other == 5, other ? other.value() : 0);
}

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

TEST_AGAINST_NATIVE(Variant, IsAssignedAndVisitedOnTheDevice) {
  using Value = std::variant<std::monostate, u64, float, Entry>;
  Value value;
  if (x % 4 == 1) value = y;
  if (x % 4 == 2) value.emplace<float>(static_cast<float>(y % 100));
  if (x % 4 == 3) value = Entry{4, static_cast<int>(y)};
  const Overloaded number{[](std::monostate) { return u64{0}; },
                          [](const Entry& entry) { return mix(entry.key, entry.value); },
                          [](auto plain) { return static_cast<u64>(plain); }};
  const std::variant<int, char> other = y % 2 == 0 ? std::variant<int, char>(1) : 'c';
  const u64* held = std::get_if<u64>(&value);
  return mix(value.index(), std::visit(number, value), held != nullptr ? *held : 1,
             std::visit([&](auto a, auto b) { return number(a) + b; }, value, other),
             std::holds_alternative<float>(value) ? std::get<float>(value) : 2,
             other < std::variant<int, char>('a'));
}

TEST_AGAINST_NATIVE(Variant, MayHoldAPointerOnOnePathAndANumberOnAnother) {
  std::variant<u64, std::string_view, u64*> value = x;
  if (y % 3 == 0) value = "text";
  if (y % 3 == 1) value = &y;
  if (u64** target = std::get_if<u64*>(&value)) **target += 5;
  return mix(y, std::visit(Overloaded{[](std::string_view text) { return text.size() + text[1]; },
                                      [](const u64* pointer) { return *pointer; },
                                      [](u64 number) { return number; }},
                           value));
}

TEST_AGAINST_NATIVE(Variant, KeepsItsPointerWhereAShorterNumberIsNotStored) {
  int target = 7;
  std::variant<int, int*> either = &target;
  if (y % 2 == 0) either = static_cast<int>(x);
  std::variant<char, int*> looped = &target;
  for (u64 i = 0; i < x % 3; ++i) looped = static_cast<char>(i);
  return mix(either.index() == 0 ? std::get<0>(either) : *std::get<1>(either),
             looped.index() == 0 ? std::get<0>(looped) : *std::get<1>(looped));
}

TEST_AGAINST_NATIVE(Random, DistributionsDrawWhatTheHostsDo) {
  std::minstd_rand engine(x);
  const float unit = std::uniform_real_distribution<float>()(engine);
  const bool coin = std::bernoulli_distribution(0.3)(engine);
  return mix(std::bit_cast<std::uint32_t>(unit), coin, std::uniform_int_distribution(1, 6)(engine));
}

TEST_AGAINST_NATIVE(Characters, AreClassedAsInTheCLocale) {
  const int c = static_cast<int>(x % 257) - 1;
  const char* const vowels = "aeiou";
  const char* found = std::strchr(vowels, 'a' + static_cast<int>(y % 8));
  return mix(!std::isdigit(c), !std::islower(c), !std::isupper(c), !std::isalpha(c),
             !std::isalnum(c), !std::isxdigit(c), !std::isblank(c), !std::isspace(c),
             !std::isprint(c), !std::isgraph(c), !std::ispunct(c), !std::iscntrl(c),
             std::tolower(c), std::toupper(c), found != nullptr ? found - vowels : -1);
}

TEST_AGAINST_NATIVE(Characters, AreJoinedAndSearchedAsInC) {
  constexpr const char* letters = "abcabd";
  char text[16] = "...............";
  std::strncpy(text, letters + x % 7, 8);
  std::strncat(text, letters, y % 4);
  std::strcat(text, "d");  // NOLINT(clang-analyzer-security.insecureAPI.strcpy): under test.
  const char* const wanted = letters + y % 7;
  const auto at = [&](const char* found) { return found != nullptr ? found - text : -1; };
  return mix(text[7], strnlen(text, y % 9), at(std::strrchr(text, *wanted)),
             at(std::strstr(text, wanted)), at(std::strpbrk(text, wanted)),
             std::strspn(text, wanted), std::strcspn(text, wanted));
}

TEST_AGAINST_NATIVE(Functional, BindsAndErasesSmallCallables) {
  std::function<u64(u64)> function = [x](u64 n) { return std::bind_front(std::plus<>(), x)(n); };
  if (x % 2 == 0) function = [](u64 n) { return n * 2; };
  std::optional<std::reference_wrapper<u64>> target;
  if (y % 2 == 0) target = x;
  if (target) target->get() += function(y);
  return x;
}

TEST_AGAINST_NATIVE(Algorithm, SortsAShortArray) {
  Items a = items_of(x);
  std::sort(a.begin(), a.end(),
            [&](int left, int right) { return (left + y % 8) % 8 < (right + y % 8) % 8; });
  return digest(a);
}

TEST_AGAINST_NATIVE(Bit, EveryFunction) {
  const auto byte = static_cast<std::uint8_t>(x);
  const auto count = static_cast<int>(y % 200) - 100;
  std::bitset<70> bits(x);
  bits <<= y % 70;
  bits.flip(x % 70);
  return mix(std::popcount(x), std::countl_zero(byte), std::countr_zero(y), std::countl_one(x),
             std::countr_one(byte), std::rotl(byte, count), std::rotr(x, count), std::bit_width(y),
             std::bit_floor(x), std::bit_ceil(y / 2), std::has_single_bit(x), bits.count(),
             static_cast<bool>(bits[5]));
}

TEST_AGAINST_NATIVE(Limits, AndOrderingsAreConstants) {
  using Float = std::numeric_limits<float>;
  const std::weak_ordering order = x % 5 <=> y % 5;
  return mix(std::numeric_limits<short>::lowest() + x, Float::digits,
             Float::max() > static_cast<float>(y), std::is_lt(order), 0 < order,
             std::is_eq(std::compare_three_way()(x, y)), std::is_gt(std::strong_order(x, y)),
             std::is_lt(std::partial_order(1.5, 0.1 * (y % 30))));
}

TEST_AGAINST_NATIVE(StringView, IsSearchedAndCompared) {
  constexpr std::string_view text = "the quick brown fox";
  const std::string_view part = text.substr(x % 15, y % 6);
  return mix(part.size(), part == "quick", part < "fox", text.find(static_cast<char>('a' + y % 26)),
             part.starts_with('b'), text.find(part));
}

template <class Real>
auto complex_results(u64 x, u64 y) {
  using Complex = std::complex<Real>;
  const Complex a(static_cast<Real>(x % 23) / 8 - Real(1.3),
                  static_cast<Real>(x % 17) / 8 - Real(0.9));
  const Complex b(static_cast<Real>(y % 13) / 4 + 1, static_cast<Real>(y % 7) - 3);
  Complex changed = a;
  changed *= b;
  changed -= Real(2);
  using namespace std::complex_literals;
  changed += Complex(0.5i);
  changed /= Real(3);
  return std::array<Complex, 25>{a + b,
                                 a - b,
                                 a * b,
                                 a / b,
                                 -a,
                                 Real(2) / b,
                                 changed,
                                 std::conj(a),
                                 {std::abs(a), std::arg(a)},
                                 {std::norm(b), Real(a == b)},
                                 std::sqrt(a),
                                 std::exp(a),
                                 std::log(b),
                                 std::pow(b, a),
                                 std::pow(a, 3),
                                 std::sin(a),
                                 std::cos(a),
                                 std::tan(a),
                                 std::tanh(a),
                                 std::asin(a),
                                 std::acos(a),
                                 std::atan(a),
                                 std::acosh(a),
                                 std::polar(b.real(), a.imag()),
                                 Complex(std::complex<double>(std::asinh(a)))};
}

template <class Real>
void expect_complex_close_to_native() {
  EXPECT_TRUE(test::same_as_native(
      [](u64 x, u64 y) { return complex_results<Real>(x, y); },
      [](const auto& computed, const auto& expected) {
        return std::ranges::equal(computed, expected, [](auto a, auto b) {
          return std::abs(a - b) <= 16 * std::numeric_limits<Real>::epsilon() * (1 + std::abs(b));
        });
      }));
}

TEST(Complex, ArithmeticAndFunctionsAreCloseToTheHosts) {
  expect_complex_close_to_native<float>();
  expect_complex_close_to_native<double>();
}

[[cube::kernel]] void median_of_row(cube::Array<int>& rows) {
  const cube::SliceMut<int> row = rows.slice_mut(5 * cube::unit_pos(), 5 * cube::unit_pos() + 5);
  std::nth_element(row.begin(), row.begin() + 2, row.end());
  std::fill(row.begin(), row.end(), int{row[2]});
}

TEST(Algorithm, WorksOnGlobalMemory) {
  const auto rows = test::array_of<int>({9, 1, 8, 2, 5, 0, 7, 7, 3, 1});
  test::launch_cube<median_of_row>(2, rows);
  EXPECT_EQ(test::read(rows), (std::vector{5, 5, 5, 5, 5, 3, 3, 3, 3, 3}));
}

TEST_AGAINST_NATIVE(StandardLibrary, DivGivesQuotientAndRemainder) {
  const auto narrow = std::div(static_cast<int>(x % 1000) - 500, 7);
  const auto wide = std::div(static_cast<long>(y), -9L);
  const auto widest = std::div(static_cast<long long>(x), 11LL);
  return mix(narrow.quot, narrow.rem, wide.quot, wide.rem, widest.quot, widest.rem);
}

TEST_AGAINST_NATIVE(StandardLibrary, WideTextIsSearchedAndCompared) {
  const wchar_t letters[]{L'a', static_cast<wchar_t>(x % 3 == 0 ? 0 : L'a' + x % 3), L'c', 0};
  const std::wstring_view text = letters;
  return mix(text.size(), text.find(static_cast<wchar_t>(L'a' + y % 4)), text < L"acc");
}

}  // namespace
