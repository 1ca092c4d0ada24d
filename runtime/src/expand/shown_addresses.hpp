// Comptime objects and some host memory have no address on a device. A pointer to one that is made
// an integer shows a stand-in, which must be recognised when it comes back, as a tagged one does.
#pragma once

#include <map>

#include "expand/places.hpp"

namespace cube::detail {

class ShownAddresses {
 public:
  void add(Scope& scope, const Place& place);
  [[nodiscard]] bool empty() const { return places_.empty(); }

  /// A bare address, but where the integer is one of these, or close to it.
  Value pointer_for(Scope& scope, Value address) const;

 private:
  /// Pointers, by their stand-ins.
  using Places = std::map<std::uint64_t, Value>;

  [[nodiscard]] Places::const_iterator nearest(std::uint64_t address) const;

  Places places_;
};

}  // namespace cube::detail
