// What native code can reach of a kernel's objects, and how it comes to see them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "expand/host_memory.hpp"

namespace cube::detail {

/// The one place that a pointer leads to, if that is known and can have a host address.
std::optional<Place> fixed_place(Scope& scope, Value pointer);
std::optional<std::uint64_t> host_address(Scope& scope, Value pointer);

/// A known number or a fixed pointer, as native code takes it.
HostPointer as_host_pointer(Scope& scope, Value value);

/// The object whose age decides whether what a pointer leads to may be written.
RootId owner_of(Scope& scope, Value pointer);

/// Everything that some values lead to.
class Reach {
 public:
  explicit Reach(Scope& scope) : scope_(scope) {}

  /// False if the value, or anything that it leads to, is known only on the device. With no
  /// `pointee`, a pointer leads to the whole of its array.
  bool add(Value value, const TypeInfo* pointee = nullptr);
  bool add(const CellRange& range);

  [[nodiscard]] bool is_comptime() const { return comptime_; }
  [[nodiscard]] const std::vector<CellRange>& ranges() const { return ranges_; }
  /// The variables whose host memory was reached.
  [[nodiscard]] const std::vector<RootId>& heap_owners() const { return heap_owners_; }

  /// The globals that were reached, and may change between launches.
  [[nodiscard]] const std::vector<RootId>& watched() const { return watched_; }
  /// Whether the kernel's copies of its caller's objects are unchanged, so that those serve.
  [[nodiscard]] bool borrows_soundly() const;
  /// Brings the bytes at the host address of each range up to date with its cells.
  void publish();
  /// Whether the range with this index has changed there since.
  [[nodiscard]] bool has_changed(std::size_t index) const;

 private:
  [[nodiscard]] std::span<const Cell> cells_of(const CellRange& range) const;
  [[nodiscard]] std::vector<std::byte> image_of(const CellRange& range) const;

  Scope& scope_;
  std::vector<CellRange> ranges_;
  std::vector<std::vector<std::byte>> published_;
  std::vector<RootId> heap_owners_, watched_;
  bool comptime_ = false;
};

/// Takes what native code has left at the host address of a range into its cells.
void take_back(Scope& scope, const CellRange& range);

/// Notes that the pointer is being put on the heap.
void escape(Scope& scope, Value pointer);

/// Learns the bounds of the containers in a comptime variable.
void learn_containers(Scope& scope, RootId variable);
/// Learns them again for the variable that host memory of unknown extent belongs to.
void find_bounds(Scope& scope, RootId memory);

}  // namespace cube::detail
