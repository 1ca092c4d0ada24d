// Accesses to memory of a kernel's own, whose indices it has seen to. They make no check on a GPU,
// and the user's functions around them keep theirs.
#pragma once

#include <cstddef>
#include <type_traits>

#include "cube/data/array.hpp"
#include "cube/detail/checks.hpp"

namespace cube::detail {

template <class T>
T peek(const Slice<T>& items, std::size_t index) {
  drop_checks();
  return items[index];
}

template <class T>
void poke(const Slice<T>& items, std::size_t index, const std::type_identity_t<T>& value) {
  drop_checks();
  SliceMut<T>({}, items)[index] = value;
}

}  // namespace cube::detail
