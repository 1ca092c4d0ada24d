#pragma once

#include <string>
#include <vector>

#include "cube/detail/versions.hpp"
#include "cuda/emit.hpp"

namespace cube::detail::cuda {

struct Binary {
  std::string ptx;
  /// Empty if NVRTC does not know the architecture. The PTX is then for the newest that it does.
  std::string cubin;
  std::string log;
};

/// The options that decide what a source compiles to. `architecture` is such as "sm_90a".
std::vector<std::string> options_for(std::string_view architecture);

/// If NVRTC rejects the source, the `Error` says where a copy of it is.
/// With `verbose`, the log also gives the registers and the spills.
Binary compile(const Source& source, std::string_view architecture, bool verbose = false);

/// The name to compile for, given a compute capability such as 90.
std::string architecture_name(unsigned capability);
/// The other way, with or without a suffix. Zero if it is no such name.
unsigned architecture_number(std::string_view name);

bool nvrtc_knows(unsigned capability);

/// Where to look first for NVRTC. It counts only before the first use.
std::vector<std::string>& extra_nvrtc_folders();

}  // namespace cube::detail::cuda
