#include "client/kernel_table.hpp"

#include <xxhash.h>

namespace cube::detail {

std::size_t KernelTable::Hash::operator()(std::string_view key) const {
  return XXH3_64bits(key.data(), key.size());
}

const CompiledKernel* KernelTable::find(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  const bool is_ready = found != entries_.end() && found->second.is_ready;
  return is_ready ? &found->second.kernel : nullptr;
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
