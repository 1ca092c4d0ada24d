#include "client/kernel_table.hpp"

#include <xxhash.h>

namespace cube::detail {

std::size_t KernelTable::Hash::operator()(std::string_view key) const {
  return XXH3_64bits(key.data(), key.size());
}

[[gnu::hot]] const CompiledKernel* KernelTable::find(std::string_view key) {
  auto& recent = recent_[Hash()(key) % recent_.size()];
  if (const auto* entry = recent.load(); entry != nullptr && entry->first == key)
    return &entry->second.kernel;
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end() || !found->second.is_ready) return nullptr;
  recent = &*found;
  return &found->second.kernel;
}

const CompiledKernel& KernelTable::find_or_compile(std::string_view key,
                                                   FunctionRef<CompiledKernel()> compile) {
  Entry& entry = [&]() -> Entry& {
    const std::scoped_lock lock(mutex_);
    return entries_[std::string(key)];
  }();
  const std::scoped_lock lock(entry.mutex);
  if (!entry.is_ready) entry.kernel = compile();
  entry.is_ready = true;
  return entry.kernel;
}

}  // namespace cube::detail
