// IR JSON that is damaged is refused with an `Error`. Whatever is accepted can be used.
#include <gmock/gmock.h>

#include <cstdio>
#include <cube/cube.hpp>
#include <fstream>
#include <random>
#include <regex>

namespace {

using namespace cube;
using testing::HasSubstr;

[[cube::kernel]] void plain(Array<int>& items, Array<Line<f16>>& halves) {
  static constexpr int table[] = {3, 1, 4, 1};
  SharedMemory<int> tile(32);
  int local[4] = {};
  for (int i = 0; i < items[0]; ++i) {
    if (items[i] < 0) break;
    local[i % 4] += table[i % 4];
  }
  tile[unit_pos()] = plane_shuffle(local[items[1]], 1);
  sync_cube();
  atomic_add(items[2], tile[1]);
  halves[0] = halves[1] * Line<f16>(fast::exp(Line<float>(halves[2])));
  std::printf("%d %f\n", tile[0], static_cast<double>(halves[0][0] + halves[0][1]));
}

[[cube::kernel]] void products(const Array<Line<f16>>& lines, const Array<f16>& in,
                               Array<float>& out) {
  SharedMemory<Line<f16>> rows(32, 8);
  copy_async(rows[unit_pos()], lines[unit_pos()]);
  commit_copies();
  wait_copies(0);
  const Line<f16> a = mma::load_matrices(rows[unit_pos()], 4);
  const Line<f16> b = mma::load_matrices(rows[unit_pos()], 2);
  out[0] = mma::execute(a, b, Line<float>(0))[0];

  cmma::MatrixA<f16, 16, 16, 16> left;
  cmma::MatrixB<f16, 16, 16, 16> right;
  cmma::Accumulator<float, 16, 16, 16> sums{};
  cmma::load(left, in, 16);
  cmma::load(right, in, 16);
  cmma::execute(left, right, sums, sums);
  cmma::store(out.slice_mut(0, 256), sums, 16);
}

std::string plain_json() {
  const auto halves = Client::open("cpu").zeros<f16>(8).as_lines(2);
  return inspect<plain>("sm_90a", 1, 32, Array<int>(), halves).json();
}

std::string products_json() {
  const auto halves = Client::open("cpu").zeros<f16>(8);
  return inspect<products>("sm_90a", 1, 32, halves.as_lines(8), halves, Array<float>()).json();
}

std::string stored_json(const std::string& name) {
  std::string stored;
  std::getline(std::ifstream(STORED "/" + name), stored);
  return stored;
}

/// Why the text is refused. If it is not, every form of the kernel is made, and this is empty.
std::string refusal_of(const std::string& json) {
  std::optional<Expansion> kernel;
  try {
    kernel = Expansion::from_json(json, "sm_90a");
  } catch (const Error& error) {
    return error.what();
  }
  const Expansion again = Expansion::from_json(kernel->json(), "sm_90a");
  EXPECT_EQ(again.ir(), kernel->ir());
  EXPECT_THAT(kernel->cuda(), HasSubstr("__global__"));
  return "";
}

TEST(DamagedIr, IsRefusedWithItsCause) {
  struct Damage {
    const char *pattern, *replacement, *cause;
  };
  const std::string json = plain_json();
  for (const auto& [pattern, replacement, cause] : std::vector<Damage>{
           {R"(("shared","item":\["\w+",)1)", "$010", "no lanes"},
           {R"("i32",1\])", R"("i32",65537])", "'lanes' must be"},
           {R"("version":1)", R"("version":1.5)", "'version' must be"},
           {R"("cube_dim":\[32)", R"("cube_dim":[0)", "'cube_dim' must"},
           {R"("cube_dim":\[32)", R"("cube_dim":[-32)", "'cube_dim' must"},
           {R"("shared_bytes":\d+)", R"("shared_bytes":4)", "beyond the cube's shared memory"},
           {R"("alignment":\d+)", R"("alignment":3)", "no power of two"},
           {R"("data":\[3,)", R"("data":[)", "data of the wrong size"},
           {R"("strings":\["")", R"("strings":["x")", "start with an empty one"},
           {R"("immediate")", R"("immediatf")", "unknown member"},
           {R"(,\d+\]\}$)", "]}", "stands in no region"},
           {R"(("Exit","immediate":)\d+)", "$0177", "exits from nothing"},
           {R"("AtomicAdd")", R"("Store")", "signature of Store"},
           {R"("Add"(,"type":\["f16"))", R"("Div"$1)", "no valid Div"},
           {"%d %f", "%d %s", "no valid Print"},
           {"%d %f", "%d %f %d", "no valid Print"},
       }) {
    const std::string damaged = std::regex_replace(json, std::regex(pattern), replacement,
                                                   std::regex_constants::format_first_only);
    EXPECT_THAT(refusal_of(damaged), HasSubstr(cause)) << pattern << " to " << replacement;
  }
}

std::string nested_blocks(unsigned depth) {
  std::string json = R"({"format":"cube-ir","version":1,"name":"k","cube_dim":[1,1,1],)"
                     R"("cluster_dim":[1,1,1],"resident_cubes":0,"shared_bytes":0,"strings":[""],)"
                     R"("memories":[],"body":[0],"instructions":[)";
  for (unsigned i = 1; i <= depth; ++i) {
    const std::string next = std::to_string(i);
    json.append(R"({"op":"Block","immediate":)").append(next);
    json.append(R"(,"body":[)").append(next).append("]},");
  }
  return json + R"({"op":"SyncCube"}]})";
}

TEST(DamagedIr, CannotOverflowTheStack) {
  EXPECT_EQ(refusal_of(nested_blocks(2048)), "");
  EXPECT_THAT(refusal_of(nested_blocks(50'000)), HasSubstr("nest more than 2048 deep"));
  const std::string deep = std::string(200'000, '[') + std::string(200'000, ']');
  EXPECT_THAT(refusal_of(R"({"a":)" + deep + R"(,"b":1,"c":2})"), HasSubstr("'format' not found"));
}

/// Mostly changes single numbers and names, which leaves the text JSON and so reaches the verifier.
class Mutator {
 public:
  explicit Mutator(const std::string& json) {
    const std::regex token(R"("(\\.|[^"\\])*"|\d+|.)");
    tokens_.assign(std::sregex_token_iterator(json.begin(), json.end(), token), {});
    for (std::size_t i = 0; i + 1 < tokens_.size(); ++i) {
      if (std::isdigit(tokens_[i][0]) != 0) numbers_.push_back(i);
      if (tokens_[i][0] == '"' && tokens_[i + 1] != ":") names_.push_back(i);
    }
  }

  std::string mutant() {
    std::vector<std::string> tokens = tokens_;
    do {
      mutate(tokens);
    } while (below(4) == 0);
    std::string json;
    for (const std::string& token : tokens) json += token;
    return json;
  }

 private:
  std::uint64_t below(std::uint64_t count) { return random_() % count; }
  template <class List>
  auto any(const List& list) {
    return list[below(list.size())];
  }

  void mutate(std::vector<std::string>& tokens) {
    static constexpr std::array strangers{
        "0",    "1",    "-1", "0.5", "256",  "65536", "4294967296", "18446744073709551615", "1e999",
        "null", "true", "[]", "{}",  "\"\"", ""};
    const std::size_t number = any(numbers_);
    const std::uint64_t value = std::stoull(tokens_[number]);
    switch (below(8)) {
      case 0: tokens[number] = std::to_string(value + below(9) - 4); break;
      case 1: tokens[number] = std::to_string(value ^ std::uint64_t{1} << below(64)); break;
      case 2: tokens[number] = tokens_[any(numbers_)]; break;
      case 3: tokens[number] = any(strangers); break;
      case 4: tokens[number] += "," + tokens_[any(numbers_)]; break;
      case 5: tokens[below(tokens.size())] = any(strangers); break;
      default: tokens[any(names_)] = tokens_[any(names_)];
    }
  }

  std::vector<std::string> tokens_;
  std::vector<std::size_t> numbers_, names_;
  /// `--gtest_shuffle --gtest_repeat=N` gives other seeds.
  std::mt19937_64 random_{GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed()
                                                  : 0ULL};
};

void expect_mutants_refused_or_usable(const std::string& json, int count) {
  ASSERT_EQ(refusal_of(json), "");
  Mutator mutator(json);
  int refused = 0;
  for (int i = 0; i < count; ++i) refused += refusal_of(mutator.mutant()).empty() ? 0 : 1;
  EXPECT_GT(refused, count / 2);
  EXPECT_LT(refused, count);
}

TEST(MutatedIr, OfAPlainKernel) { expect_mutants_refused_or_usable(plain_json(), 500); }
TEST(MutatedIr, OfTensorCoreProducts) { expect_mutants_refused_or_usable(products_json(), 500); }
TEST(MutatedIr, OfAHopperKernel) {
  expect_mutants_refused_or_usable(stored_json("hopper_matmul.v1.json"), 40);
}
TEST(MutatedIr, OfFunctions) {
  expect_mutants_refused_or_usable(stored_json("tree_sum.v2.json"), 500);
}

}  // namespace
