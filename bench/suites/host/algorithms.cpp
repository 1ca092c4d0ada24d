// Scans and sorts against the standard library's, which use one thread.
#include <cube/algorithms.hpp>
#include <cube/random.hpp>
#include <numeric>

#include "contests.hpp"

namespace bench::host {

void algorithms(const Contests& contests) {
  using Word = std::uint32_t;
  const cube::Client& client = contests.client;
  const auto run = [&](const std::string& name, std::size_t len, const std::string& peer,
                       const auto& ours, const auto& theirs) {
    const auto input =
        cube::random_tensor(client, {len}, [](cube::Random& random) { return random(); }, 1);
    const auto output = client.empty<Word>(len);
    const std::vector<Word> words = client.read(input);
    std::vector<Word> expected(len);
    const Work standard = [&] { theirs(expected, words); };
    contests.run(
        "algorithms/" + name, peer, [&] { ours(output, input); }, standard,
        [&] {
          standard();
          if (client.read(output) != expected) throw cube::Error("it differs from " + peer);
        });
  };
  run(
      "scan", 1 << 26, "std::inclusive_scan",
      [&](const auto& out, const auto& in) { cube::inclusive_scan_into(client, out, in); },
      [](auto& out, const auto& in) { std::inclusive_scan(in.begin(), in.end(), out.begin()); });
  run(
      "sort", 1 << 22, "std::sort",
      [&](const auto& out, const auto& in) { cube::sort_into(client, out, in); },
      [](auto& out, const auto& in) { std::ranges::sort(out = in); });
  run(
      "comparator_sort", 1 << 22, "std::stable_sort",
      [&](const auto& out, const auto& in) { cube::sort_into(client, out, in, std::less<>()); },
      [](auto& out, const auto& in) { std::ranges::stable_sort(out = in); });
}

}  // namespace bench::host
