#pragma once

#include <string>

#include "cuda/emit.hpp"

namespace cube::detail::cuda {

/// What the driver loads.
struct Image {
  /// A cubin, or PTX if NVRTC is older than the architecture.
  std::string bytes;
  /// The version of the NVRTC that made it.
  std::uint32_t producer = 0;
  bool from_disk = false;
};

/// From the disk cache, or else from NVRTC and into the cache. An entry that another version of
/// NVRTC made is used only where no NVRTC that knows the architecture is installed.
Image find_image(const Source& source, std::string_view architecture);

/// Makes an entry that `find_image` takes when it has no other.
void keep_spare_image(const Source& source, std::string_view architecture);

}  // namespace cube::detail::cuda
