#pragma once

#include <dlfcn.h>

namespace cube::detail {

/// Makes `dlclose` leave the shared library that holds `address` where it is.
///
/// A client may outlive the call that loaded a library. It then still holds objects whose code is
/// in that library, and keys made of addresses there, which another library must not reuse.
inline void keep_loaded(const void* address) {
  Dl_info library{};
  if (dladdr(address, &library) == 0) return;
  dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/// Of the library that holds this copy of the runtime.
[[gnu::visibility("hidden")]] inline void keep_runtime_loaded() {
  static const char in_this_library = 0;
  keep_loaded(&in_this_library);
}

}  // namespace cube::detail
