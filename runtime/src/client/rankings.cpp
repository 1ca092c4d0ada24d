#include "client/rankings.hpp"

#include <fmt/format.h>

#include <sstream>

#include "client/disk_cache.hpp"
#include "client/environment.hpp"

namespace cube::detail {
namespace {

constexpr std::uint32_t ranking_version = 1;

std::string file_name(const std::string& key) { return DiskCache::name_for(key, "tune"); }

/// Empty if there is none that this version can use.
Ranking load(const std::string& key, std::size_t candidate_count) {
  // A cache to ship needs every candidate, and only timing them compiles them all.
  if (is_precompiling()) return {};
  const auto entry = DiskCache::from_environment().load(file_name(key));
  if (!entry || entry->producer != ranking_version) return {};
  Ranking ranking;
  std::istringstream lines(entry->content);
  lines.imbue(std::locale::classic());
  for (Ranked line{}; lines >> line.candidate >> line.nanoseconds;) {
    if (line.candidate >= candidate_count) return {};
    ranking.push_back(line);
  }
  return ranking;
}

}  // namespace

const Ranking* Rankings::find(const std::string& key, std::size_t candidate_count) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = known_.find(key); found != known_.end()) return &found->second;
  Ranking ranking = load(key, candidate_count);
  return ranking.empty() ? nullptr : &known_.emplace(key, std::move(ranking)).first->second;
}

const Ranking& Rankings::add(const std::string& key, Ranking ranking) {
  std::string lines;
  for (const Ranked& line : ranking)
    lines += fmt::format("{} {}\n", line.candidate, line.nanoseconds);
  DiskCache::from_environment().store(file_name(key), {ranking_version, std::move(lines)});
  const std::scoped_lock lock(mutex_);
  return known_.emplace(key, std::move(ranking)).first->second;
}

}  // namespace cube::detail
