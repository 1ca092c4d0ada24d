#pragma once

#include <string>

#include "cuda/emit.hpp"

namespace cube::detail::cuda {

struct Cubin {
  std::string bytes;
  bool from_disk = false;
};

/// From the disk cache, or else from NVRTC and into the cache. An entry that another version of
/// NVRTC made is used only where NVRTC is not installed.
Cubin find_cubin(const Source& source, std::string_view architecture);

}  // namespace cube::detail::cuda
