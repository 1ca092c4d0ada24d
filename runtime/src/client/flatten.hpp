#pragma once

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
  /// Those that are read-only, by the slot that has the address of each.
  std::vector<std::pair<std::uint64_t, const BufferView*>> read_only;
  /// Equal for two launches only if one compiled kernel serves both.
  InlineVector<char, 1024> key;
  optimize::ArrayTraits traits;
  /// If set, it is given each array to save.
  Journal* journal = nullptr;

  void add_allocation(const BufferView& view, std::uint64_t slot) {
    arrays.push_back(&view);
    if (view.allocation->is_read_only()) read_only.emplace_back(slot, &view);
  }

  template <class T>
  void add_to_key(const T& value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
};

/// Appends to `flat`. Arrays must be on `device`, unless that is null.
void flatten(const KernelInfo& kernel, HostArguments arguments, const Device* device,
             FlatArguments& flat);

}  // namespace cube::detail
