#include "cuda/failures.hpp"

#include <algorithm>
#include <utility>

#include "cuda/heap.hpp"

namespace cube::detail::cuda {

std::span<FailureRecord> RecordStore::take(std::size_t count) {
  constexpr std::size_t slab_records = 4096;
  if (count == 0) return {};
  const std::scoped_lock lock(mutex_);
  std::span<FailureRecord> records;
  if (const auto returned = returned_.extract(count)) {
    records = {returned.mapped(), count};
  } else {
    if (count > unused_.size()) {
      const std::size_t size = std::max(count, slab_records);
      slabs_.push_back(pinned_memory(context_, size * sizeof(FailureRecord)));
      unused_ = {static_cast<FailureRecord*>(slabs_.back().get()), size};
      used_.push_back(unused_.first(0));
    }
    used_.back() = {used_.back().data(), used_.back().size() + count};
    records = std::exchange(unused_, unused_.subspan(count)).first(count);
  }
  std::ranges::fill(records, FailureRecord{});
  return records;
}

void RecordStore::give_back(std::span<FailureRecord> records) {
  const std::scoped_lock lock(mutex_);
  std::ranges::fill(records, FailureRecord{});
  if (!records.empty()) returned_.emplace(records.size(), records.data());
}

bool RecordStore::shows_failure() {
  constexpr std::size_t few_records = 512;
  // Some fifty times what looking at one takes.
  constexpr std::chrono::nanoseconds rest_for_each{16};
  const std::scoped_lock lock(mutex_);
  std::size_t count = 0;
  for (const std::span<FailureRecord> records : used_) count += records.size();
  if (count > few_records) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_look_) return false;
    next_look_ = now + rest_for_each * static_cast<std::int64_t>(count);
  }
  std::uint64_t bits = 0;
  for (const std::span<FailureRecord> records : used_) {
    for (const FailureRecord& record : records) bits |= record.inverted_second;
  }
  return bits != 0;
}

FailureLog::~FailureLog() {
  for (const auto& [kernel, entry] : entries_) store_->give_back(entry.records);
}

FailureRecord* FailureLog::watch(const CudaKernel& kernel, const CallSite& site) {
  auto found = entries_.find(&kernel);
  if (found == entries_.end()) {
    found = entries_.emplace(&kernel, Entry{&kernel, store_->take(kernel.check_count())}).first;
  }
  Entry& entry = found->second;
  if (std::exchange(entry.last_launch, ++launch_count_) == 0) {
    watched_.push_back(&entry);
    entry.sites.clear();
  }
  if (site.file != nullptr && std::ranges::count(entry.sites, site) == 0)
    entry.sites.push_back(site);
  return entry.records.data();
}

void FailureLog::forget(std::uint64_t launch_count) {
  for (Entry* entry : watched_) {
    if (entry->last_launch <= launch_count) entry->last_launch = 0;
  }
  std::erase_if(watched_, [](const Entry* entry) { return entry->last_launch == 0; });
}

std::optional<std::string> FailureLog::take_failure() {
  std::optional<std::string> first;
  for (const Entry* entry : watched_) {
    for (std::size_t check = 0; check < entry->records.size(); ++check) {
      if (entry->records[check].inverted_second == 0) continue;
      const FailureRecord record = std::exchange(entry->records[check], {});
      if (!first) first = at_call_site(entry->kernel->describe(check, record), entry->sites);
    }
  }
  return first;
}

void FailureLog::add_names(std::set<std::string>& names) const {
  for (const Entry* entry : watched_) names.insert(entry->kernel->name());
}

}  // namespace cube::detail::cuda
