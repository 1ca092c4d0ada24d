#pragma once

#include <string>
#include <vector>

#include "cube/detail/versions.hpp"
#include "cuda/emit.hpp"

namespace cube::detail::cuda {

struct Binary {
  std::string ptx;
  std::string cubin;
};

/// The options that decide what a source compiles to. `architecture` is such as "sm_90a".
std::vector<std::string> options_for(std::string_view architecture);

/// If NVRTC rejects the source, the `Error` says where a copy of it is.
Binary compile(const Source& source, std::string_view architecture);

/// The name to compile for, given a compute capability such as 90.
std::string architecture_name(unsigned capability);

}  // namespace cube::detail::cuda
