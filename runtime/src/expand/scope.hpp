#pragma once

#include <array>
#include <deque>
#include <map>

#include "cube/device_properties.hpp"
#include "expand/call_stack.hpp"
#include "expand/flow.hpp"
#include "expand/host_memory.hpp"
#include "expand/loops.hpp"
#include "expand/places.hpp"
#include "expand/roots.hpp"
#include "expand/shared_layout.hpp"
#include "ir/builder.hpp"

namespace cube {
namespace detail {

/// What an expansion depends on, besides the kernel's arguments.
struct ExpansionOptions {
  std::array<std::uint32_t, 3> cube_dim{1, 1, 1};
  bool checked = true;
  /// The launch has one cube along y and z.
  bool flat_grid = false;
  /// The launch has fewer than 2^31 units.
  bool narrow_grid = false;
  /// The device checks even the code that asks it not to.
  bool always_checked = false;
  bool operator==(const ExpansionOptions&) const = default;
};

}  // namespace detail

/// The partial evaluator's state. The files of this folder are its operations.
class Scope {
 public:
  Scope(const DeviceProperties& target, const detail::ExpansionOptions& launch)
      : properties(target), options(launch) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

  /// Whether the code that is being expanded gets checks.
  [[nodiscard]] bool checks() const {
    return options.always_checked || (options.checked && !calls.drops_checks());
  }

  const DeviceProperties properties;
  const detail::ExpansionOptions options;

  detail::ir::Kernel kernel;
  detail::ir::Builder builder{kernel};
  detail::Roots roots;
  detail::HostMemory host{roots};
  std::deque<detail::Pointer> pointers;
  detail::Flow flow;
  detail::LoopNest loops;
  detail::CallStack calls;
  detail::SharedLayout shared;
  /// Whether the kernel has declared the shape of its clusters, or relied on it.
  bool cluster_is_settled = false;
  bool overlaps_launches = false;

  /// The roots of function pointers, vptrs and rebuilt constants, by what they stand for.
  std::map<std::pair<const void*, std::size_t>, detail::RootId> code_roots;
  /// The types of arrays whose length is comptime, by item and length.
  std::map<std::pair<const detail::TypeInfo*, std::uint64_t>, detail::TypeInfo> array_types;
  /// Constant memory, by its bytes.
  std::map<std::string, detail::ir::Id> tables;
  /// Whether everything is being computed now, as in a comptime initialiser.
  bool evaluating = false;
  std::size_t steps = 0;
};

}  // namespace cube
