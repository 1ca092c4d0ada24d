#include "cuda/image.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <initializer_list>

#include "client/disk_cache.hpp"
#include "cube/client/inspect.hpp"
#include "cuda/nvrtc.hpp"

namespace cube::detail::cuda {
namespace {

/// A new entry gets the first of the extensions.
Image find_among(std::initializer_list<std::string_view> extensions, const Source& source,
                 std::string_view architecture) {
  const DiskCache cache = DiskCache::from_environment();
  const std::string key =
      fmt::format("{}\n{}", fmt::join(options_for(architecture), " "), source.text);
  for (const std::string_view extension : extensions) {
    auto entry = cache.load(DiskCache::name_for(key, extension));
    if (entry && (!has_nvrtc() || entry->producer == nvrtc_version() ||
                  !nvrtc_knows(architecture_number(architecture))))
      return {std::move(entry->content), entry->producer, true};
  }
  Binary binary = compile(source, architecture);
  Image image{std::move(binary.cubin.empty() ? binary.ptx : binary.cubin), nvrtc_version()};
  cache.store(DiskCache::name_for(key, *extensions.begin()), {image.producer, image.bytes});
  return image;
}

}  // namespace

Image find_image(const Source& source, std::string_view architecture) {
  return find_among({"cubin", "spare"}, source, architecture);
}

void keep_spare_image(const Source& source, std::string_view architecture) {
  find_among({"spare", "cubin"}, source, architecture);
}

}  // namespace cube::detail::cuda
