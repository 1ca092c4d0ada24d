#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "expand/places.hpp"

namespace cube::detail {

struct CellRange {
  RootId root;
  Extent bytes;

  bool operator==(const CellRange&) const = default;
};

/// A pointer as native code has it. One to a method has a second word, which adjusts `this`.
using HostPointer = std::array<std::uint64_t, 2>;

/// Relates host addresses to roots, so that a host pointer is a pointer like any other.
class HostMemory {
 public:
  explicit HostMemory(Roots& roots) : roots_(roots) {}

  /// A read-only object of the host program, and the contiguous containers within it.
  Value constant(const void* address, const TypeInfo& type, bool comptime);

  /// An object of the host program that evaluated calls may change.
  Value variable(const void* address, const TypeInfo& type);
  /// For a function, or a virtual table.
  void add_code(RootId root, const void* address);
  [[nodiscard]] bool has_code(std::uint64_t address) const { return code_.contains(address); }

  /// The one address that native code knows the root by. Cells get theirs when first asked.
  std::byte* shadow(RootId root);
  /// Makes the caller's own object that address. It must not be written.
  void borrow(RootId root, const void* object);
  [[nodiscard]] bool is_borrowed(RootId root) const;

  /// What a pointer that was read from the host, or returned by it, leads to.
  Value pointer(std::uint64_t address, RootId owner);

  /// The number or pointer at an address.
  Value read(const std::byte* bytes, const TypeInfo& type, RootId owner, bool comptime);

  /// A pointer that a device value chooses may be a container's `end()` on one path, and what is
  /// read through that is no address.
  static bool is_readable(const std::byte* bytes, std::size_t size);

  /// The root with known bounds that a host root lies in, if any, and `byte` relative to that.
  RootId enclosing(RootId root, std::uint64_t& byte) const;

  /// Learns the bounds of the contiguous containers in an object.
  void add_containers(const std::byte* object, const TypeInfo& type, RootId owner);
  /// The same for just the room of a vector or a string, in constant time.
  void add_storage(const std::byte* object, const TypeInfo& type, RootId owner);
  [[nodiscard]] bool has_containers(RootId owner) const;
  /// Native code may have moved the containers of this object.
  void forget_containers(RootId owner);
  void forget_containers_from(RootId first_owner);

  /// The cells whose address may be kept on the heap, where any native call could find it.
  [[nodiscard]] const std::vector<CellRange>& escaped();
  void escape(const CellRange& cells);

 private:
  void add_container(std::span<const std::byte> items, const TypeInfo& type, RootId owner);
  RootId add_region(const void* address, std::size_t size, const TypeInfo& type, RootId owner);
  RootId unknown_method(const HostPointer& method);
  [[nodiscard]] RootId find_region(std::uint64_t address, bool end_counts) const;

  Roots& roots_;
  /// By first address.
  std::map<std::uint64_t, RootId> regions_;
  std::map<std::pair<std::uint64_t, RootId>, RootId> unbounded_;
  std::map<RootId, std::vector<std::uint64_t>> containers_by_owner_;
  std::unordered_map<std::uint64_t, RootId> code_;
  std::map<HostPointer, RootId> methods_;
  /// Where the pointers in constants lead. A copy of such a pointer gives no right to write there.
  std::unordered_set<std::uint64_t> read_only_;
  std::vector<CellRange> escaped_;
  std::unordered_map<RootId, std::vector<std::byte>> shadows_;
};

}  // namespace cube::detail
