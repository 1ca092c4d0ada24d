#pragma once

#include <string>
#include <vector>

#include "client/device.hpp"
#include "cube/launch.hpp"

namespace cube::detail {

/// A launch's arguments, parted into what the device is passed and what the code depends on.
struct FlatArguments {
  std::vector<std::uint64_t> slots;
  /// Equal for two launches only if one compiled kernel serves both.
  std::string key;

  template <class T>
  void add_to_key(const T& value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
};

/// Appends to `flat`. Arrays must be on `device`, unless that is null.
void flatten(const KernelInfo& kernel, HostArguments arguments, const Device* device,
             FlatArguments& flat);

}  // namespace cube::detail
