// Compiled with -ffast-math, so infinities and NaNs are written and compared as bits.
#include <complex>
#include <cstring>
#include <cube/matmul.hpp>
#include <cube/std.hpp>

#include "fast_math/support.hpp"

namespace {

using cube::bf16, cube::e4m3, cube::f16;
using test::client;
using testing::ElementsAre;
using Bits = std::uint32_t;

constexpr Bits infinity = 0x7f80'0000, minus_infinity = 0xff80'0000, not_a_number = 0x7fc0'0000;
constexpr Bits one = 0x3f80'0000, half = 0x3f00'0000, subnormal = 0x0000'0400;

MATCHER(IsNanBits, "") { return (arg & 0x7fff'ffff) > infinity; }

cube::Array<float> floats_of(const std::vector<Bits>& bits) {
  std::vector<float> floats(bits.size());
  std::memcpy(floats.data(), bits.data(), bits.size() * sizeof(Bits));
  return test::array_of(floats);
}

std::vector<Bits> bits_of(const cube::Slice<float>& items) {
  const std::vector<float> floats = test::read(items);
  std::vector<Bits> bits(floats.size());
  std::memcpy(bits.data(), floats.data(), bits.size() * sizeof(Bits));
  return bits;
}

template <class T>
auto bits_of(T narrow) -> decltype(T::format, Bits{}) {
  return std::bit_cast<std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>>(narrow);
}

template <class T>
T narrow_of(Bits bits) {
  return std::bit_cast<T>(std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>(bits));
}

TEST(LibraryUnderFastMath, ExtremesKeepInfinitiesAndNans) {
  const auto with_nan = floats_of({one, not_a_number, infinity});
  EXPECT_THAT(bits_of(cube::max(client(), with_nan)), ElementsAre(IsNanBits()));
  EXPECT_THAT(bits_of(cube::min(client(), with_nan)), ElementsAre(IsNanBits()));
  EXPECT_THAT(test::read(cube::argmax(client(), with_nan)), ElementsAre(1));
  EXPECT_THAT(bits_of(cube::max(client(), floats_of({minus_infinity, minus_infinity}))),
              ElementsAre(minus_infinity));
  EXPECT_THAT(bits_of(cube::min(client(), floats_of({}))), ElementsAre(infinity));
}

TEST(LibraryUnderFastMath, AMeanDividesPrecisely) {
  EXPECT_THAT(bits_of(cube::mean(client(), floats_of({3 * subnormal, 0, 0}))),
              ElementsAre(subnormal));
  // 41 times the nearest float to its reciprocal is below 1.
  EXPECT_THAT(bits_of(cube::mean(client(), floats_of(std::vector(41, one)))), ElementsAre(one));
}

TEST(LibraryUnderFastMath, SoftmaxKeepsMasksAndSubnormalResults) {
  EXPECT_THAT(bits_of(cube::softmax(client(), floats_of({one, minus_infinity, one}))),
              ElementsAre(half, 0, half));
  // e^-100 is 26.5 times the least float.
  EXPECT_THAT(bits_of(cube::softmax(client(), test::array_of<float>({0, -100}))),
              ElementsAre(one, testing::AllOf(testing::Ge(25U), testing::Le(28U))));
}

TEST(LibraryUnderFastMath, AProductKeepsInfinitiesBesideAFastEpilogue) {
  const cube::Tensor<float> a(floats_of({minus_infinity, one, subnormal, 0}), {2, 2});
  const cube::Tensor<float> b(floats_of({one, one}), {2, 1});
  const auto out = client().empty_tensor<float>({2, 1});
  cube::matmul::launch(client(), a, b, out, [](float sum) {
    cube::fast_math();
    return sum / 2;
  });
  EXPECT_THAT(bits_of(out), ElementsAre(minus_infinity, subnormal / 2));
}

TEST(LibraryUnderFastMath, NarrowFloatsOnTheHostKeepTheirEdges) {
  using Limits = std::numeric_limits<f16>;
  const auto endless = narrow_of<f16>(0x7c00);
  EXPECT_EQ(bits_of(Limits::denorm_min() * f16(3)), 3);
  EXPECT_EQ(bits_of(Limits::max() + Limits::max()), 0x7c00);
  EXPECT_GT(bits_of(endless - endless) & 0x7fff, 0x7c00);
  EXPECT_EQ(std::bit_cast<Bits>(float(narrow_of<f16>(1))), 0x3380'0000);
  EXPECT_EQ(std::bit_cast<Bits>(float(narrow_of<e4m3>(0x80))), 0x8000'0000);
  EXPECT_EQ(bits_of(narrow_of<bf16>(3) + narrow_of<bf16>(4)), 7);
  EXPECT_GT(bits_of(bf16(narrow_of<e4m3>(0x7f))) & 0x7fff, 0x7f80);
  EXPECT_EQ(bits_of(bf16(-endless)), 0xff80);
  EXPECT_EQ(bits_of(nextafter(Limits::max(), endless)), 0x7c00);
  EXPECT_GT(bits_of(nextafter(f16(1), narrow_of<f16>(0x7e00))) & 0x7fff, 0x7c00);
  EXPECT_EQ(bits_of(nextafter(narrow_of<bf16>(2), narrow_of<bf16>(1))), 1);
}

template <class Function>
std::vector<Bits> mapped(const std::vector<Bits>& inputs, const Function& function) {
  return bits_of(cube::map(client(), function, floats_of(inputs)));
}

TEST(LibraryUnderFastMath, NarrowFloatsInKernelsDividePrecisely) {
  const auto by_itself = [](float x) { return float(bf16(x) / bf16(x)); };
  EXPECT_THAT(mapped({0x7f00'0000, 0x0001'0000, infinity}, by_itself),
              ElementsAre(one, one, IsNanBits()));
}

TEST(LibraryUnderFastMath, LongDoublesKeepInfinitiesAndNans) {
  const auto inverse = [](float x) { return static_cast<float>(1.0L / x); };
  EXPECT_THAT(mapped({0, infinity, not_a_number}, inverse), ElementsAre(infinity, 0, IsNanBits()));
}

TEST(LibraryUnderFastMath, ComplexDivisionDoesNotOverflow) {
  const auto by_itself = [](float x) { return (std::complex(x, x) / std::complex(x, x)).real(); };
  EXPECT_THAT(mapped({0x7f00'0000, subnormal}, by_itself), ElementsAre(one, one));
}

}  // namespace
