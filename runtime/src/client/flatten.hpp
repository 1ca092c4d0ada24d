#pragma once

#include "client/device.hpp"
#include "client/inline_vector.hpp"
#include "client/journal.hpp"
#include "cube/launch.hpp"
#include "optimize/optimize.hpp"

namespace cube::detail {

/// A launch's arguments, parted into what the device is passed and what the code depends on.
struct FlatArguments {
  InlineVector<std::uint64_t, 256> slots;
  /// Those that have an allocation.
  InlineVector<const BufferView*, 32> arrays;
  /// Equal for two launches only if one compiled kernel serves both.
  InlineVector<char, 1024> key;
  optimize::ArrayTraits traits;
  /// If set, it is given each array to save.
  Journal* journal = nullptr;

  template <class T>
  void add_to_key(const T& value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
};

/// Appends to `flat`. Arrays must be on `device`, unless that is null.
void flatten(const KernelInfo& kernel, HostArguments arguments, const Device* device,
             FlatArguments& flat);

}  // namespace cube::detail
