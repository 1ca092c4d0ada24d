#pragma once

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <string>
#include <vector>

#include "cube/client/error.hpp"

namespace cube::detail {

/// A library that is loaded on first use, so that programs start on machines without it. It is
/// never unloaded.
class SharedLibrary {
 public:
  /// Takes the first of `names` that loads. Throws `Error` with `advice` if none does.
  SharedLibrary(const std::vector<std::string>& names, const std::string& advice,
                std::string product)
      : product_(std::move(product)) {
    for (const std::string& name : names) {
      if (handle_ == nullptr) handle_ = load(name);
    }
    if (handle_ == nullptr) throw Error(advice);
  }

  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr)
      throw Error(product_ + " is too old, or its library is the wrong one: it has no " + name);
    return reinterpret_cast<Function*>(symbol);
  }

  /// Loads a file from this library's folder, if it is there, so that its bare name then finds it.
  void load_neighbour(const std::string& name) const {
    link_map* library = nullptr;
    if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&library)) == 0)
      load(std::filesystem::path(library->l_name).replace_filename(name));
  }

 private:
  static void* load(const std::string& name) { return dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL); }

  std::string product_;
  void* handle_ = nullptr;
};

}  // namespace cube::detail
