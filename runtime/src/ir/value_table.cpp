#include "ir/value_table.hpp"

#include <utility>

namespace cube::detail::ir {

std::uint32_t ValueTable::hash_of(const Key& key) {
  constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = (key.immediate ^ key.immediate >> 32) * multiplier +
                       (static_cast<unsigned>(key.op) << 8) +
                       static_cast<unsigned>(key.type.scalar);
  for (const Id operand : key.operands) hash = hash * multiplier + operand;
  return hash * multiplier >> 32;
}

std::optional<Id> ValueTable::find(const Key& key, std::uint32_t hash) const {
  for (std::uint32_t entry = latest_[bucket(hash)]; entry != none; entry = links_[entry].earlier) {
    if (links_[entry].hash == hash && keys_[entry] == key) return links_[entry].id;
  }
  return std::nullopt;
}

Id ValueTable::find_or_add(const Key& key, Id id) {
  const std::uint32_t hash = hash_of(key);
  if (const auto found = find(key, hash)) return *found;
  if (2 * size() == latest_.size()) {
    latest_.assign(4 * latest_.size(), none);
    for (std::uint32_t entry = 0; entry < size(); ++entry) link(entry);
  }
  keys_.push_back(key);
  links_.push_back({hash, none, id});
  link(size() - 1);
  return id;
}

void ValueTable::link(std::uint32_t entry) {
  links_[entry].earlier = std::exchange(latest_[bucket(links_[entry].hash)], entry);
}

void ValueTable::truncate(std::size_t count) {
  for (; size() > count; links_.pop_back()) {
    latest_[bucket(links_.back().hash)] = links_.back().earlier;
    keys_.pop_back();
  }
}

}  // namespace cube::detail::ir
