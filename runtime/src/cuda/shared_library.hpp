#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

#include "cube/error.hpp"

namespace cube::detail::cuda {

/// A library that is loaded on first use, so that programs start on machines without it. It is
/// never unloaded.
class SharedLibrary {
 public:
  /// Takes the first of `names` that loads. Throws `Error` with `advice` if none does.
  SharedLibrary(std::initializer_list<const char*> names, const char* advice) {
    for (const char* name : names) {
      if (handle_ == nullptr && *name != '\0') handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr) throw Error(advice);
  }

  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr)
      throw Error(std::string("CUDA is too old, or its library is the wrong one: it has no ") +
                  name);
    return reinterpret_cast<Function*>(symbol);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace cube::detail::cuda
