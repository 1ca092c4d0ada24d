// What kernels become: the IR and its JSON, the CUDA, and what NVRTC makes of that.
#include <elf.h>

#include <cstring>

#include "support/device.hpp"

// For errors_test.cpp, which must not see its body.
int defined_elsewhere(int number) { return number; }

namespace {

using cube::Array;
using testing::HasSubstr;
using testing::Not;

constexpr unsigned scale_line = __LINE__ + 2;
[[cube::kernel]] void scale(Array<float>& values, float factor) {
  const std::size_t position = cube::absolute_pos();
  if (position < values.len()) values[position] *= factor;
}

cube::Expansion scaled(std::string_view architecture) {
  return cube::inspect<scale>(architecture, 4, 64, Array<float>(), 2);
}

TEST(Inspect, TheCudaHasTheUsersNamesAndLinesAndNoProvenCheck) {
  const std::string cuda = scaled("sm_80").cuda();
  EXPECT_THAT(cuda, HasSubstr("const u32 position = blockIdx.x * 64u + threadIdx.x;"));
  EXPECT_THAT(cuda, HasSubstr("values[position] = values[position] * factor;"));
  EXPECT_THAT(cuda, HasSubstr("#line " + std::to_string(scale_line) + " \"" __FILE__ "\""));
  EXPECT_THAT(cuda, Not(testing::ContainsRegex("#include|report")));
}

[[cube::kernel]] void interleave(Array<float>& out, float a, float b, float c) {
  float sums[2] = {b, c};
  for (const int step : cube::unroll(2)) {
    for (const int i : cube::unroll(2)) sums[i] = std::fma(a, step == 0 ? b : c, sums[i]);
  }
  out[0] = sums[0] - sums[1];
}

TEST(Inspect, InterleavedSumsAreNotGatheredIntoChains) {
  EXPECT_THAT(cube::inspect<interleave>("sm_80", 1, 1, Array<float>(), 0, 0, 0).cuda(),
              testing::AllOf(HasSubstr("fmaf("), Not(testing::ContainsRegex("fmaf[^;]*fmaf"))));
}

TEST(Inspect, GivesPtxAndACubinForANamedArchitecture) {
  SKIP_WITHOUT_NVRTC();
  EXPECT_THAT(scaled("sm_80").ptx(), HasSubstr(".target sm_80"));
  EXPECT_THAT(scaled("sm_90a").ptx(), HasSubstr(".target sm_90a"));
  EXPECT_THAT(scaled("sm_89").cubin(), testing::StartsWith(ELFMAG));
  EXPECT_THAT(test::error_from([] { scaled("sm_12"); }), HasSubstr("unknown architecture 'sm_12'"));
}

[[cube::kernel]] void varied(Array<int>& out, int count) {
  constexpr int table[] = {3, 1, 4};
  const cube::SharedMemory<int> shared(4);
  int local[4] = {};
  for (int i = 0; i < count; ++i) {
    if (table[i % 3] == out[i]) break;
    local[i % 4] += shared[i];
  }
  cube::sync_cube();
  out[0] = local[count];
}

TEST(Json, ReadsBackAsTheSameKernel) {
  const auto original = cube::inspect<varied>("sm_80", 1, 32, Array<int>(), 0);
  const auto restored = cube::Expansion::from_json(original.json(), "sm_80");
  EXPECT_EQ(restored.ir(), original.ir());
  EXPECT_EQ(restored.cuda(), original.cuda());
}

TEST(Json, IsRefusedWhenItIsDamaged) {
  const auto error_after = [](const std::string& from, const std::string& to) {
    std::string json = scaled("sm_80").json();
    json.replace(json.find(from), from.size(), to);
    return test::error_from([&] { cube::Expansion::from_json(json, "sm_80"); });
  };
  EXPECT_THAT(error_after("{", "["), HasSubstr("parse error"));
  EXPECT_THAT(error_after("\"Less\"", "\"Lesser\""), HasSubstr("Lesser"));
  EXPECT_THAT(error_after("\"Less\"", "\"Add\""), HasSubstr("Add"));
  EXPECT_THAT(error_after("\"version\":", "\"version\":999"), HasSubstr("999"));
}

struct Curve {
  virtual ~Curve() = default;
  [[nodiscard]] virtual float at(float x) const = 0;
};

struct Polynomial final : Curve {
  explicit Polynomial(const std::array<float, 3>& from_highest) : terms(from_highest) {}
  [[nodiscard]] float at(float x) const override {
    float sum = terms.front();
    std::for_each(terms.begin() + 1, terms.end(), [&](float term) { sum = sum * x + term; });
    return sum;
  }
  std::array<float, 3> terms;
};

struct Interval {
  float low, high;
  [[nodiscard]] float clamp(float x) const { return std::min(std::max(x, low), high); }
};

[[cube::kernel]] void abstract(Array<float>& values, float a, float b, float c) {
  const Polynomial polynomial({a, b, c});
  const auto sample = [range = Interval{b, c}](const Curve& curve, float x) {
    return curve.at(range.clamp(x));
  };
  const std::size_t i = cube::absolute_pos();
  if (i < values.len()) values[i] = sample(polynomial, values[i]);
}

[[cube::kernel]] void flat(Array<float>& values, float a, float b, float c) {
  const std::size_t i = cube::absolute_pos();
  if (i >= values.len()) return;
  float x = values[i];
  x = x < b ? b : x;
  x = c < x ? c : x;
  values[i] = (a * x + b) * x + c;
}

/// The machine instructions of a cubin, but for the NOPs that pad it.
std::size_t count_instructions(const std::string& cubin) {
  constexpr std::size_t instruction_size = 16;
  constexpr std::uint16_t nop = 0x7918;
  const auto read = [&]<class T>(std::size_t offset, T value) {
    std::memcpy(&value, &cubin.at(offset), sizeof(T));
    return value;
  };
  const auto header = read(0, Elf64_Ehdr{});
  std::size_t count = 0;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read(header.e_shoff + i * header.e_shentsize, Elf64_Shdr{});
    if ((section.sh_flags & SHF_EXECINSTR) == 0) continue;
    for (std::size_t at = 0; at < section.sh_size; at += instruction_size) {
      count += read(section.sh_offset + at, std::uint16_t{}) == nop ? 0 : 1;
    }
  }
  return count;
}

TEST(Abstraction, TakesNoMoreInstructionsThanFlatCodeAndNoLocalMemory) {
  const auto results = [](auto launch) {
    const auto values = test::array_of<float>({-5, 2, 9});
    launch(test::client(), 1, 32, values, 2, 1, 3);
    return test::read(values);
  };
  EXPECT_EQ(results(cube::launch<abstract>), (std::vector<float>{6, 13, 24}));
  EXPECT_EQ(results(cube::launch<flat>), (std::vector<float>{6, 13, 24}));

  SKIP_WITHOUT_NVRTC();
  for (const char* architecture : {"sm_80", "sm_90a"}) {
    const auto layered = cube::inspect<abstract>(architecture, 9, 32, Array<float>(), 0, 0, 0);
    const auto plain = cube::inspect<flat>(architecture, 9, 32, Array<float>(), 0, 0, 0);
    EXPECT_GT(count_instructions(plain.cubin()), 10U);
    EXPECT_LE(count_instructions(layered.cubin()), count_instructions(plain.cubin()));
    EXPECT_THAT(layered.ptx(), Not(testing::ContainsRegex(R"(\.local|call)")));
  }
}

}  // namespace
