#pragma once

#include <cstring>

#include "client/device.hpp"
#include "client/journal.hpp"
#include "cube/client/launch.hpp"
#include "inline_vector.hpp"
#include "optimize/optimize.hpp"

namespace cube::detail {

/// A launch's arguments, parted into what the device is passed and what the code depends on.
struct FlatArguments {
  InlineVector<std::uint64_t, 256> slots;
  /// Those that have an allocation.
  InlineVector<const BufferView*, 32> arrays;
  struct ReadOnly {
    /// The one that has its address.
    std::uint64_t slot;
    const BufferView* array;
  };
  InlineVector<ReadOnly, 4> read_only;
  /// Equal for two launches only if one compiled kernel serves both.
  InlineVector<char, 1024> key;
  optimize::ArrayTraits traits;
  /// If set, it is given each array to save.
  Journal* journal = nullptr;

  void add_allocation(const BufferView& view, std::uint64_t slot) {
    if (view.allocation->is_read_only()) [[unlikely]] {
      read_only.push_back({slot, &view});
    }
    arrays.push_back(&view);
  }

  template <class T>
  void add_to_key(const T& value) {
    std::memcpy(key.grow(sizeof(T)), &value, sizeof(T));
  }
};

/// Appends to `flat`. Arrays must be on `device`, unless that is null.
void flatten(const KernelInfo& kernel, HostArguments arguments, const Device* device,
             FlatArguments& flat);

}  // namespace cube::detail
