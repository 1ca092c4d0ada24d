// The Levenshtein distance from each word of a dictionary to one query.
#include "portable.hpp"

namespace bench::edit_distance {
namespace {

constexpr int longest_query = 32;

struct Distances {
  DEVICE void operator()(int* distances, const char* letters, const int* starts, int words,
                         const char* query, int query_len) const {
    const int word = global_x();
    if (word >= words) return;
    const char* text = letters + starts[word];
    const int len = starts[word + 1] - starts[word];
    int row[longest_query + 1];
    for (int j = 0; j <= query_len; ++j) row[j] = j;
    for (int i = 1; i <= len; ++i) {
      int diagonal = row[0];
      row[0] = i;
      for (int j = 1; j <= query_len; ++j) {
        const int replaced = diagonal + (text[i - 1] == query[j - 1] ? 0 : 1);
        diagonal = row[j];
        row[j] = std::min(replaced, std::min(row[j], row[j - 1]) + 1);
      }
    }
    distances[word] = row[query_len];
  }
};

Problem make_problem(Scale scale) {
  constexpr int query_len = 22;
  const int words = scale.of(1'000'000, 1);
  Random random;
  const auto add_word = [&](std::vector<char>& letters, int len) {
    for (int i = 0; i < len; ++i) letters.push_back("ACGT"[random.below(4)]);
  };
  std::vector<char> query;
  add_word(query, query_len);
  std::vector<char> letters;
  std::vector<int> starts{0};
  for (int word = 0; word < words; ++word) {
    add_word(letters, 16 + random.below(16));
    starts.push_back(static_cast<int>(letters.size()));
  }
  return {{(words + 127) / 128},
          {128},
          {output<int>(words), input(std::move(letters)), input(std::move(starts)), words,
           input(std::move(query)), query_len}};
}

const bool added = add_workload<Distances>("edit_distance", make_problem);

}  // namespace
}  // namespace bench::edit_distance
