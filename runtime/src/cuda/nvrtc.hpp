#pragma once

#include <string>

#include "cuda/emit.hpp"

namespace cube::detail::cuda {

struct Binary {
  std::string ptx;
  std::string cubin;
};

/// Throws `Error` if NVRTC is not installed.
void require_nvrtc();

/// `architecture` is such as "sm_90a".
Binary compile(const Source& source, std::string_view architecture);

/// The name to compile for, given a compute capability such as 90.
std::string architecture_name(unsigned capability);

}  // namespace cube::detail::cuda
