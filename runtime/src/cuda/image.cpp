#include "cuda/image.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/disk_cache.hpp"
#include "cube/inspect.hpp"
#include "cuda/nvrtc.hpp"

namespace cube::detail::cuda {

Image find_image(const Source& source, std::string_view architecture) {
  const DiskCache cache = DiskCache::from_environment();
  const std::string name = DiskCache::name_for(
      fmt::format("{}\n{}", fmt::join(options_for(architecture), " "), source.text), "cubin");
  auto entry = cache.load(name);
  const bool is_usable = entry && (!has_nvrtc() || entry->producer == nvrtc_version() ||
                                   !nvrtc_knows(architecture_number(architecture)));
  if (!is_usable) {
    Binary binary = compile(source, architecture);
    entry = {nvrtc_version(), std::move(binary.cubin.empty() ? binary.ptx : binary.cubin)};
    cache.store(name, *entry);
  }
  return {std::move(entry->content), entry->producer, is_usable};
}

}  // namespace cube::detail::cuda
