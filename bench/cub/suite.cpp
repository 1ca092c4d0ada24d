// The algorithms against CUB's, whose results they must equal.
#include <fmt/format.h>

#include <cube/algorithms.hpp>
#include <cube/random.hpp>

#include "bench.hpp"
#include "calls.hpp"
#include "options.hpp"
#include "peers.hpp"

namespace bench {
namespace {

using cub::Word;
using Words = cube::Array<Word>;

enum class Input : std::uint8_t { Uniform, Skewed, Sorted };

class Algorithms {
 public:
  Algorithms(Bench& bench, const std::string& group, std::size_t len, Input input)
      : bench_(bench),
        client_(bench.client()),
        len_(len),
        group_(group),
        suffix_(fmt::format("{}/{}", len,
                            std::array{"uniform", "skewed", "sorted"}[static_cast<int>(input)])) {
    // A skewed word has one bit in 16 set, so that most of its bytes are zero.
    const auto draw = [is_skewed = input == Input::Skewed](cube::Random& random) {
      Word word = random();
      for ([[maybe_unused]] const int round : cube::unroll(3))
        word &= is_skewed ? random() : ~Word{0};
      return word;
    };
    cube::fill_random(client_, keys_, draw, 1);
    cube::fill_random(client_, values_, draw, 2);
    if (input == Input::Sorted) cube::sort_into(client_, keys_, keys_);
  }

  void scan() const {
    run(
        "scan", [&] { cube::inclusive_scan_into(client_, ours_[0], keys_); },
        [&](const cub::Call& call) { return cub::scan(call, theirs(0), pointer_to(keys_)); });
  }

  void select() const {
    const auto count = client_.empty<std::size_t>(1);
    run(
        "select",
        [&] {
          cube::select_into(client_, ours_[0], count, keys_,
                            [](Word word) { return word % 2 != 0; });
        },
        [&](const cub::Call& call) {
          return cub::select_odd(call, theirs(0), pointer_to(count), pointer_to(keys_));
        });
  }

  void histogram() const {
    constexpr int bins = 256;
    const auto fractions = cube::map(
        client_, [](Word word) { return static_cast<float>(word >> 8) * 0x1p-24F; }, keys_);
    run(
        "histogram",
        [&] {
          cube::histogram_into(client_, ours_[0].slice_mut_unsafe(0, bins), fractions,
                               cube::EvenBins(0.0F, 1.0F, bins));
        },
        [&](const cub::Call& call) {
          return cub::histogram(call, theirs(0), bins, pointer_to(fractions));
        });
  }

  void sorts() const {
    run(
        "radix_keys", [&] { cube::sort_into(client_, ours_[0], keys_); },
        [&](const cub::Call& call) { return cub::sort_keys(call, theirs(0), pointer_to(keys_)); });
    run(
        "radix_pairs", [&] { cube::sort_pairs_into(client_, ours_[0], ours_[1], keys_, values_); },
        [&](const cub::Call& call) {
          return cub::sort_pairs(call, theirs(0), theirs(1), pointer_to(keys_),
                                 pointer_to(values_));
        });
    run(
        "comparator_sort", [&] { cube::sort_into(client_, ours_[0], keys_, std::less<>()); },
        [&](const cub::Call& call) { return cub::merge_sort(call, theirs(0), pointer_to(keys_)); });
  }

 private:
  [[nodiscard]] Word* theirs(std::size_t i) const { return pointer_to(theirs_[i]); }

  void run(const std::string& name, const Work& ours,
           const std::function<cudaError_t(const cub::Call&)>& peer) const {
    if (bench_.option("workload").value_or(name).find(name) == std::string::npos) return;
    std::size_t bytes = 0;
    check(peer({nullptr, bytes, len_, stream_of(client_)}));
    const auto scratch = client_.empty<std::byte>(bytes);
    const Work theirs = [&] {
      check(peer({pointer_to(scratch), bytes, len_, stream_of(client_)}));
    };
    const Work compare = [&] {
      for (const Words& output : {ours_[0], ours_[1], theirs_[0], theirs_[1]})
        client_.clear(output);
      ours();
      theirs();
      for (const std::size_t i : {0, 1}) {
        const auto differs = cube::map(client_, std::not_equal_to<>(), ours_[i], theirs_[i]);
        const auto wrong = client_.read(cube::sum(client_, differs))[0];
        if (wrong != 0) throw cube::Error(fmt::format("{} items differ from CUB's", wrong));
      }
    };
    bench_.run({fmt::format("algorithms/{}/{}/{}", group_, name, suffix_), "CUB", ours, theirs,
                compare, false, positive_option(bench_, "rounds", 5U),
                fmt::format("scratch {} bytes, against {}", scratch_of(ours), bytes)});
  }

  /// A graph keeps the temporaries of its work.
  [[nodiscard]] std::size_t scratch_of(const Work& work) const {
    client_.sync();
    const std::size_t before = client_.memory_usage().used_bytes;
    const cube::Graph graph = client_.capture(work);
    return client_.memory_usage().used_bytes - before;
  }

  Bench& bench_;
  const cube::Client& client_;
  std::size_t len_;
  std::string group_, suffix_;
  Words keys_ = client_.empty<Word>(len_), values_ = client_.empty<Word>(len_);
  std::array<Words, 2> ours_{client_.empty<Word>(len_), client_.empty<Word>(len_)};
  std::array<Words, 2> theirs_{client_.empty<Word>(len_), client_.empty<Word>(len_)};
};

void against_cub(Bench& bench) {
  std::vector<std::pair<std::string, std::size_t>> sizes{
      {"large", 1 << 28}, {"small", 1 << 16}, {"small", 1 << 20}};
  if (bench.option("shape")) sizes = {{"given", std::max(positive_option(bench, "shape", 0), 256)}};
  for (const auto& [group, len] : sizes) {
    if (bench.option("group").value_or(group) != group) continue;
    for (const Input input : {Input::Uniform, Input::Skewed, Input::Sorted}) {
      const Algorithms algorithms(bench, group, len, input);
      // What the items are changes nothing in a scan.
      if (input == Input::Uniform) algorithms.scan();
      if (input != Input::Sorted) algorithms.select();
      algorithms.histogram();
      algorithms.sorts();
    }
  }
  for (const char* group : {"large", "small", "given"})
    bench.print_mean(fmt::format("algorithms/{}/", group));
}

const Suite algorithms_suite("algorithms", against_cub);

}  // namespace
}  // namespace bench
