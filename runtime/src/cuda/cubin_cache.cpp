#include "cuda/cubin_cache.hpp"

#include <fmt/format.h>

#include "client/disk_cache.hpp"
#include "cube/inspect.hpp"
#include "cuda/nvrtc.hpp"

namespace cube::detail::cuda {

Cubin find_cubin(const Source& source, std::string_view architecture) {
  const DiskCache cache = DiskCache::from_environment();
  const std::string name = DiskCache::name_for(
      fmt::format("{}\n{}", fmt::join(options_for(architecture), " "), source.text), "cubin");
  auto entry = cache.load(name);
  const bool is_usable = entry && (!has_nvrtc() || entry->producer == nvrtc_version());
  if (!is_usable) {
    std::string cubin = compile(source, architecture).cubin;
    entry = {nvrtc_version(), std::move(cubin)};
    cache.store(name, *entry);
  }
  return {std::move(entry->content), is_usable};
}

}  // namespace cube::detail::cuda
