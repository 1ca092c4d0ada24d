#include "expand/addresses.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include <fmt/format.h>
#include "expand/cells.hpp"
#include "expand/host_inputs.hpp"
#include "expand/memory.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

/// Where a local's stand-in has its root, and the depth of its call.
constexpr unsigned root_shift = 40, depth_shift = 20;

bool is_code(const Root& root) {
  return root.kind == Root::Kind::Function || root.kind == Root::Kind::DynamicType;
}

Value start_of(Scope& scope, ir::Id memory) {
  return from_ir(scope, scope.builder.pure(Op::Address, {Scalar::U64}, {memory}));
}

/// The root that a cell's pointer leads to, if it is one of code.
const Root* code_in(const Scope& scope, Value pointer) {
  const bool is_whole = pointer.kind == ValueKind::Object && is_code(scope.roots[pointer.id]);
  return is_whole ? &scope.roots[pointer.id] : nullptr;
}

void note_code(Scope& scope, const Root& root) {
  scope.learnt.code[identity_of(root)] = {root.twin, root.signature, root.type, root.size};
}

/// A variable may have an `alignas` that its type lacks, and only its address shows that.
std::uint32_t alignment_of(const Root& root) {
  constexpr std::uintptr_t most = 256;
  const bool is_variable = root.kind == Root::Kind::Host && !root.is_container;
  const std::uintptr_t address = is_variable ? std::bit_cast<std::uintptr_t>(root.host) | most : 1;
  return static_cast<std::uint32_t>(std::max(address & (0 - address), root.type->alignment));
}

/// A copy of its own, since two constants with the same bytes have different addresses.
ir::Id table_of(Scope& scope, Root& root) {
  if (root.watch == Root::Watch::Passed) return passed_table(scope, root);
  if (root.memory) return *root.memory;
  std::string bytes(root.size, '\0');
  if (root.kind == Root::Kind::Host) {
    assume_unchanged(scope, root, {0, root.size});
    std::memcpy(bytes.data(), root.host, root.size);
  }
  for_each_value(scope, root.cells, [&](std::size_t offset, Value value) {
    const Root* code = code_in(scope, value);
    if (code != nullptr) note_code(scope, *code);
    const std::uint64_t bits = code != nullptr ? identity_of(*code) : value.bits;
    std::memcpy(&bytes[offset], &bits, size_of(value));
  });
  root.memory = new_table(scope, std::move(bytes), root.name, alignment_of(root));
  return *root.memory;
}

/// Why no address can lead there, or null.
const char* obstacle(const Scope& scope, const Place& place) {
  const Root& root = scope.roots[place.root];
  if (place.has_lane || place.width != 1) return "a line, whose width it would lose";
  if (root.kind == Root::Kind::Buffer &&
      scope.kernel.memory(*root.memory).space == ir::Space::Cluster)
    return "the shared memory of another cube";
  if (root.comptime || (root.owner != no_root && root.owner != host_program))
    return "a comptime variable";
  if (root.kind == Root::Kind::HostMethod) return "a method that the host has chosen";
  if (root.kind == Root::Kind::Host && root.size == 0)
    return "host memory whose length is not known";
  const auto points_to_data = [&](const Cell& cell) {
    return is_pointer(cell.value) && code_in(scope, cell.value) == nullptr;
  };
  if (root.holds_pointers || (root.is_constant && std::ranges::any_of(root.cells, points_to_data)))
    return "an object of the host that holds pointers";
  return nullptr;
}

Value address_of(Scope& scope, const Place& place) {
  if (const char* what = obstacle(scope, place)) {
    twin::refuse(scope, fmt::format("a pointer that is kept in memory, or that a function which is "
                                    "not inlined hands back, cannot lead to {}; keep an index",
                                    what));
  }
  const Root& root = scope.roots[place.root];
  if (root.kind == Root::Kind::Cells && !root.is_constant) move_to_memory(scope, place.root);
  if (is_code(root)) note_code(scope, root);
  return peek_address(scope, place);
}

/// Whether it is a local of a call that is being evaluated, which no device will see.
bool ends_with_attempt(const Scope& scope, RootId id) {
  const auto& attempt = scope.evaluation.attempt;
  const Root& root = scope.roots[id];
  return attempt && id >= attempt->first_root && root.kind == Root::Kind::Cells &&
         !root.is_constant;
}

/// The stand-in as the kernel sees it. It must be the same in every function and in native code,
/// and be recognised if it comes back.
Value show_stand_in(Scope& scope, const Place& place) {
  Root& root = scope.roots[place.root];
  const bool has_address = obstacle(scope, place) == nullptr;
  const bool has_cells = root.kind == Root::Kind::Cells;
  if (!has_address && (has_cells || root.kind == Root::Kind::Host) && !scope.evaluation.attempt)
    scope.addresses.shown.add(scope, place);
  if (!has_cells || root.is_constant || !has_address) return stand_in_address(scope, place);

  note_shown(scope, place.root);
  if (root.host != nullptr) return stand_in_address(scope, place);
  scope.learnt.numbers_objects |= root.is_callers;
  const Value number = object_number(scope, place.root);
  if (auto& attempt = scope.evaluation.attempt) {
    attempt->shown.insert(place.root);
    if (ends_with_attempt(scope, place.root)) return stand_in_address(scope, place);
    if (!is_known(number)) leave_to_device();
  }
  return add(scope, twin::apply(scope, Op::Shl, number, lit(depth_shift)), byte_of(scope, place));
}

}  // namespace

std::uint64_t identity_of(const Root& code) {
  // No memory has such an address.
  constexpr std::uint64_t beyond_memory = 1ULL << 63;
  return (code.type != nullptr ? code.type->identity + code.size : code.identity) | beyond_memory;
}

Place place_at(Scope& scope, Value address) {
  RootId& root = scope.addresses.anywhere;
  if (root == no_root) {
    const ir::Id memory = scope.builder.memory({.space = ir::Space::Anywhere}, "");
    root = scope.roots.add({.kind = Root::Kind::Anywhere, .memory = memory});
  }
  address.comptime = false;
  return {.root = root, .base = address, .has_bounds = false, .modulus = 1};
}

Value pointer_at(Scope& scope, Value address) {
  if (same(address, null_pointer())) return null_pointer();
  return pointer_to(scope, {{place_at(scope, address)}});
}

Value as_pointer(Scope& scope, Value value) {
  if (is_known(value) || value.kind == ValueKind::Device) {
    // An evaluated call is not given up over a number that it may never follow.
    const bool is_plain = scope.evaluation.attempt ? local_shown_as(scope, value) == no_root
                                                   : scope.hindsight.spares_addresses;
    return is_plain ? pointer_at(scope, value) : integer_to_pointer(scope, value);
  }
  const Value number = number_in(scope, value);
  if (!is_pointer(value) || is_unset(number) || same(number, null_pointer())) return value;
  return transform(scope, value, [&](Place& place) {
    if (place.root == no_root) place = place_at(scope, number);
  });
}

Value address_of(Scope& scope, Value pointer) {
  if (!is_pointer(pointer)) return pointer;
  const Value number = number_in(scope, pointer);
  // Plain comptime bytes that have joined a pointer have been kept as a host address too.
  const auto is_host_address = [&](const Place& place) {
    const Root& root = scope.roots[place.root];
    return !is_unset(number) && root.kind == Root::Kind::Host && root.size == 0;
  };
  const Value is_host =
      select_place(scope, pointer, [&](const Place& place) { return lit(is_host_address(place)); });
  if (!same(is_host, lit(false))) {
    twin::check(scope, either(scope, negate(scope, is_host), less(scope, known_index(0), number)),
                "a pointer to host memory is kept in memory");
  }
  return select_place(scope, pointer, [&](const Place& place) {
    const bool is_number = (place.root == no_root && !is_unset(number)) || is_host_address(place);
    return is_number ? number : address_of(scope, place);
  });
}

bool may_be_addressed(const Scope& scope, const Place& place) {
  const Root& root = scope.roots[place.root];
  const bool is_variable = root.kind == Root::Kind::Cells && !root.is_constant;
  return obstacle(scope, place) == nullptr &&
         (!is_variable || std::ranges::any_of(root.cells, is_spilled));
}

Value peek_address(Scope& scope, const Place& place) {
  Root& root = scope.roots[place.root];
  Value start = known_index(is_code(root) ? identity_of(root) : 0);
  if (root.kind == Root::Kind::Buffer) {
    start = start_of(scope, *root.memory);
  } else if (root.kind == Root::Kind::Host || root.is_constant) {
    start = start_of(scope, table_of(scope, root));
  } else if (root.kind == Root::Kind::Cells) {
    start = is_unset(root.address) ? start_of(scope, local_memory(scope, place.root, 0).memory)
                                   : root.address;
  }
  return add(scope, start, byte_of(scope, place));
}

Value address_beside(Scope& scope, const Place& place, const Place& other) {
  const Value address = peek_address(scope, place);
  const Root& root = scope.roots[place.root];
  // For a mere constant, it is not worth a kernel that differs from process to process.
  const bool may_be_on_host = root.watch != Root::Watch::None || scope.properties.is_host() ||
                              !scope.addresses.shown.empty();
  if (root.kind != Root::Kind::Host || !may_be_on_host) return address;
  const Value start = known_index(std::bit_cast<std::uintptr_t>(root.host));
  const Value is_on_host =
      less(scope, subtract(scope, byte_of(scope, other), start), known_index(root.size + 1));
  return select(scope, is_on_host, stand_in_address(scope, place), address);
}

void refuse_host_method(Scope& scope) {
  twin::refuse(scope,
               "the host's pointer to a method that is virtual, or of another class, cannot be "
               "used in a kernel; take the method's address in the kernel, or pass a lambda");
}

Value stand_in_address(Scope& scope, const Place& place) {
  const Root& root = scope.roots[place.root];
  const bool is_global = root.kind == Root::Kind::Buffer &&
                         scope.kernel.memory(*root.memory).space == ir::Space::Global;
  if (is_global || root.kind == Root::Kind::Anywhere || root.kind == Root::Kind::DynamicType)
    return peek_address(scope, place);
  const std::uint64_t start = root.host != nullptr ? std::bit_cast<std::uintptr_t>(root.host)
                                                   : std::uint64_t{place.root} << root_shift;
  return add(scope, known_index(start), byte_of(scope, place));
}

void note_shown(Scope& scope, RootId local) {
  Root& root = scope.roots[local];
  if (scope.hindsight.shown_to_host.contains(root.route)) scope.host.shadow(local);
  root.is_shown |= root.host == nullptr;
}

RootId local_shown_as(const Scope& scope, Value integer) {
  const std::uint64_t root = integer.bits >> root_shift;
  const bool is_stand_in = is_known(integer) && root < scope.roots.next_id() &&
                           scope.roots[root].is_shown &&
                           integer.bits - (root << root_shift) <= scope.roots[root].size;
  return is_stand_in ? static_cast<RootId>(root) : no_root;
}

Value object_number(Scope& scope, RootId local) {
  const Root& root = scope.roots[local];
  if (!is_unset(root.number)) return root.number;
  return add(scope, known_index(std::uint64_t{local} << (root_shift - depth_shift)),
             twin::cast(scope, scope.functions.depth, Scalar::U64));
}

bool move_to_memory(Scope& scope, RootId object) {
  const Root& root = scope.roots[object];
  bool has_moved = false;
  for (const Extent bytes : storable_extents(*root.type)) {
    const auto cells = std::span(root.cells).subspan(bytes.begin, bytes.end - bytes.begin);
    if (std::ranges::all_of(cells, is_spilled)) continue;
    has_moved = true;
    if (!scope.addresses.is_joining) {
      spill(scope, object, bytes);
    } else if (root.route != 0) {
      scope.learnt.born_in_memory.insert(root.route);
    } else {
      twin::refuse(scope, "a pointer to the items of a Sequence cannot be kept in memory");
    }
  }
  return has_moved;
}

Value pointer_to_integer(Scope& scope, Value pointer) {
  return select_place(scope, pointer, [&](const Place& place) {
    const Root& root = scope.roots[place.root];
    const bool is_real = root.kind == Root::Kind::Anywhere || place.root == no_root ||
                         (root.kind == Root::Kind::Buffer &&
                          scope.kernel.memory(*root.memory).space == ir::Space::Global);
    scope.addresses.has_shown_address |= root.kind == Root::Kind::Anywhere;
    if (is_real) return stand_in_address(scope, place);
    if (ends_with_attempt(scope, place.root)) return show_stand_in(scope, place);
    scope.addresses.has_shown_stand_in = true;
    const bool must_be_real = scope.hindsight.shows_addresses && obstacle(scope, place) == nullptr;
    return must_be_real ? address_of(scope, place) : show_stand_in(scope, place);
  });
}

Value integer_to_pointer(Scope& scope, Value address) {
  if (same(address, null_pointer())) return null_pointer();
  if (const auto& attempt = scope.evaluation.attempt) {
    // Native code would make nothing of the stand-in of a local that it has no pointer to.
    const RootId local = local_shown_as(scope, address);
    const bool suits_host = local == no_root ? is_known(address) : attempt->shown.contains(local);
    if (suits_host || scope.evaluation.is_demanded) leave_to_host();
    leave_to_device();
  }
  scope.addresses.has_shown_address = true;
  return scope.addresses.shown.pointer_for(scope, address);
}

}  // namespace cube::detail
