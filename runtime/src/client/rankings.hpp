#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace cube::detail {

struct Ranked {
  std::size_t candidate;
  std::uint64_t nanoseconds;
};
/// The candidates that ran, fastest first.
using Ranking = std::vector<Ranked>;

/// The results of tuning on one device: in memory, and behind that on disk.
class Rankings {
 public:
  /// `key` is everything that the result depends on. Null if there is none. It lasts as this does.
  const Ranking* find(const std::string& key, std::size_t candidate_count);
  const Ranking& add(const std::string& key, Ranking ranking);

  /// Held while candidates are timed, so that threads neither repeat nor disturb each other's work.
  /// A candidate may itself call the tuner.
  std::recursive_mutex timing_mutex;

 private:
  std::mutex mutex_;
  std::map<std::string, Ranking> known_;
};

}  // namespace cube::detail
