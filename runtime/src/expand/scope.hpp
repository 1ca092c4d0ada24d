#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>
#include <unordered_set>

#include "cube/client/device_properties.hpp"
#include "expand/addresses.hpp"
#include "expand/call_stack.hpp"
#include "expand/evaluation.hpp"
#include "expand/flow.hpp"
#include "expand/functions.hpp"
#include "expand/host_inputs.hpp"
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
  /// Null if there is no device at hand.
  const AddressSpace* device = nullptr;
  bool operator==(const ExpansionOptions&) const = default;
};

/// What the kernel has said about how it is to be launched.
struct Declarations {
  std::array<std::uint32_t, 3> cluster_dim{1, 1, 1};
  /// Whether it has declared the shape of its clusters, or relied on it.
  bool cluster_is_settled = false;
  std::uint32_t resident_cubes = 0;
  bool overlaps_launches = false;
  bool keeps_referents = false;

  [[nodiscard]] std::uint32_t cluster_cubes() const {
    return cluster_dim[0] * cluster_dim[1] * cluster_dim[2];
  }
  bool operator==(const Declarations&) const = default;
};

/// What an expansion may find out too late. It is then done again, with that known from the start.
struct Hindsight {
  /// Whether what only some paths set stays unset on the others, for a device that finds its uses.
  /// That makes device values of some that the kernel may need to be comptime.
  bool tracks_unset = false;
  /// By route, the raw storage of objects that had gone to memory before it was given pointers.
  std::map<std::uint64_t, std::vector<Extent>> raw_storage = {};
  /// The routes of objects whose address was needed where paths join.
  std::set<std::uint64_t> born_in_memory = {};
  /// Whether a pointer that is made an integer must give its real address.
  bool shows_addresses = false;
  /// Whether cells would lose a piece of a pointer. See pointer_pieces.hpp.
  bool loses_pieces = false;
  /// For a kernel that is refused over real addresses. It then gets none for pointers that it may
  /// never follow: those read from an integer's bytes, copied in pieces, or overlapping in part.
  bool spares_addresses = false;
  /// Whether a function that is not inlined makes one of a pointer to its caller's object.
  bool numbers_objects = false;
  /// The routes of objects that native code met after the kernel had seen their stand-ins. Both
  /// must see the host's address.
  std::set<std::uint64_t> shown_to_host = {};
  /// By address, what a call through a bare one may reach.
  std::map<std::uint64_t, Code> code = {};
  /// The functions whose recursion does not end at expansion.
  std::set<const FunctionInfo*> recursive = {};
  /// Those that are large and called many times, with the instructions that one call takes.
  std::map<const FunctionInfo*, std::size_t> large = {};
  /// For a kernel that cannot afford calls, and for one that is refused unless all is inlined.
  bool inlines_large = false, inlines_all = false;
  /// For one that is refused over a native call's result, whose pointers have no bounds and whose
  /// virtual tables are the host's. The device then makes those calls that it can.
  bool avoids_native_calls = false;

  bool operator==(const Hindsight&) const = default;
};

}  // namespace detail

/// The partial evaluator's state. The files of this folder are its operations.
///
/// A part that a path changes belongs in `Checkpoint`. The others only ever gain entries.
class Scope {
 public:
  Scope(const DeviceProperties& target, const detail::ExpansionOptions& launch,
        const detail::Hindsight& earlier)
      : properties(target), options(launch), hindsight(earlier), learnt(earlier) {
    kernel.cube_dim = launch.cube_dim;
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

  /// Whether the code that is being expanded gets checks.
  [[nodiscard]] bool checks() const {
    return options.always_checked || evaluation.attempt.has_value() ||
           (options.checked && !calls.drops_checks());
  }

  /// The sum of the `Shortcut`s that it may take.
  [[nodiscard]] unsigned float_shortcuts() const {
    return (calls.has_fast_math() ? detail::every_shortcut : float_rules.allowed) &
           ~unsigned{float_rules.forbidden};
  }

  const DeviceProperties properties;
  const detail::ExpansionOptions options;
  const detail::Hindsight hindsight;
  detail::Hindsight learnt;
  /// Whether tracking unset values has made a device value of a known one.
  bool has_hidden_known_value = false;

  detail::ir::Kernel kernel;
  detail::ir::Builder builder{kernel};
  detail::Roots roots;
  detail::HostMemory host{roots};
  std::deque<detail::Pointer> pointers;
  detail::Flow flow;
  detail::LoopNest loops;
  detail::CallStack calls;
  detail::SharedLayout shared;
  detail::Declarations declared;
  detail::Evaluation evaluation;
  detail::Addresses addresses;
  detail::Functions functions;
  detail::HostReads host_reads;
  /// The classes whose objects other kernels may have left in memory.
  std::span<const detail::TypeInfo* const> dynamic_types;
  /// Of the code that is being expanded. Whatever changes them puts them back.
  detail::FloatRules float_rules;
  /// The products that were made where contraction is allowed.
  std::unordered_set<detail::ir::Id> fusable_products;
  /// For messages.
  std::unordered_set<detail::ir::Id> loop_variables;

  /// The roots of function pointers, vptrs and rebuilt constants, by what they stand for.
  std::map<std::pair<const void*, std::size_t>, detail::RootId> code_roots;
  /// The types of arrays whose length is comptime, by item and length.
  std::map<std::pair<const detail::TypeInfo*, std::uint64_t>, detail::TypeInfo> array_types;
  /// The types of variables that have an `alignas`.
  std::map<std::pair<const detail::TypeInfo*, std::size_t>, detail::TypeInfo> aligned_types;
  /// Constant memory, by its bytes.
  std::map<std::string, detail::ir::Id> tables;
  std::size_t steps = 0;
};

}  // namespace cube
