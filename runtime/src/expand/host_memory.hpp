#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "expand/roots.hpp"

namespace cube::detail {

/// Relates host addresses to roots, so that a host pointer is a pointer like any other.
class HostMemory {
 public:
  explicit HostMemory(Roots& roots) : roots_(roots) {}

  /// A read-only object of the host program, and the contiguous containers within it.
  Value constant(const void* address, const TypeInfo& type, bool comptime);

  /// Gives cells a host copy that native code can work on, if they have none.
  std::byte* shadow(RootId root);
  /// Uses the caller's own object as that copy. It must not be written.
  void borrow(RootId root, const void* object);
  [[nodiscard]] bool is_borrowed(RootId root) const;

  /// What a pointer that was read from the host, or returned by it, leads to.
  Value pointer(std::uint64_t address, RootId owner);

  /// The number or pointer at an address.
  Value read(const std::byte* bytes, const TypeInfo& type, RootId owner, bool comptime);

  /// Whether these bytes can be read. A pointer that a device value chooses may be a container's
  /// `end()` on one path, and what is read through that is no address.
  static bool is_mapped(const std::byte* bytes, std::size_t size);

  /// The root with known bounds that a host root lies in, if any, and `byte` relative to that.
  RootId enclosing(RootId root, std::uint64_t& byte) const;

  /// Learns the bounds of the contiguous containers in an object.
  void add_containers(const std::byte* object, const TypeInfo& type, RootId owner);
  /// Learns them again for the comptime variable that a root of unknown extent belongs to.
  void find_bounds(RootId root);
  /// Native code may have moved the containers of this object.
  void forget_containers(RootId owner);

 private:
  RootId add_region(const void* address, std::size_t size, RootId owner);
  [[nodiscard]] RootId find_region(std::uint64_t address, bool end_counts) const;

  Roots& roots_;
  /// By first address.
  std::map<std::uint64_t, RootId> regions_;
  std::map<std::pair<std::uint64_t, RootId>, RootId> unbounded_;
  std::unordered_map<RootId, std::vector<std::uint64_t>> containers_by_owner_;
  std::unordered_map<RootId, std::vector<std::byte>> shadows_;
};

}  // namespace cube::detail
