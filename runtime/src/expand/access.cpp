#include "expand/access.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "cube/detail/lowering.hpp"
#include "expand/addresses.hpp"
#include "expand/host_inputs.hpp"
#include "expand/limits.hpp"
#include "expand/numbers.hpp"
#include "expand/reach.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

std::span<const Cell> cells_of(const Root& root, Extent bytes) {
  return std::span(root.cells).subspan(bytes.begin, bytes.end - bytes.begin);
}

/// The extent's bytes, if all that are set are known.
std::optional<std::string> known_bytes(const Root& root, Extent extent) {
  const std::size_t size = extent.end - extent.begin;
  if (root.kind == Root::Kind::Host) {
    return std::string(reinterpret_cast<const char*>(root.host) + extent.begin, size);
  }
  std::string bytes;
  for (const Cell& cell : cells_of(root, extent)) {
    if (!is_known(cell.value) && !is_unset(cell.value)) return std::nullopt;
    bytes += static_cast<char>(cell.value.bits >> (8 * cell.part));
  }
  return bytes;
}

bool is_wild(const Root& root, const Place& place, std::uint64_t size) {
  return root.kind == Root::Kind::Host && root.size == 0 &&
         !HostMemory::is_readable(root.on_host(place.is_fixed() ? place.fixed_byte() : 0), size);
}

bool may_hold_handles(const Root& root, Extent extent) {
  const bool is_small = extent.end - extent.begin <= limits::selectable_items;
  const auto is_here = [&](Extent raw) {
    return raw.begin == extent.begin ||
           (is_small && raw.begin < extent.end && extent.begin < raw.end);
  };
  return holds_handles(*root.type, extent) || std::ranges::any_of(root.raw_storage, is_here) ||
         std::ranges::any_of(cells_of(root, extent), is_pointer, &Cell::value);
}

/// The bytes that an access at a device index may start at.
struct Candidates {
  Candidates(const Place& place, std::uint64_t size)
      : step(std::max<std::uint64_t>(place.modulus, 1)) {
    const auto modulus = static_cast<std::int64_t>(step);
    const auto phase = static_cast<std::int64_t>(place.residue + place.offset - place.extent.begin);
    first = place.extent.begin + static_cast<std::uint64_t>((phase % modulus + modulus) % modulus);
    count = first + size > place.extent.end ? 0 : (place.extent.end - size - first) / step + 1;
  }

  std::uint64_t step, first, count;
};

/// Whether each item that the index may name gets a branch, which keeps what pointers lead to out
/// of memory.
bool is_selected(const Root& root, const Place& place, std::uint64_t size) {
  if (root.kind != Root::Kind::Cells) return root.holds_pointers && size >= sizeof(void*);
  if (!may_hold_handles(root, place.extent)) return false;
  if (root.comptime || root.is_constant) return true;
  if (std::ranges::all_of(cells_of(root, place.extent), is_spilled)) return false;
  const auto holds_extent = [&](Extent storable) {
    return storable.begin <= place.extent.begin && place.extent.end <= storable.end;
  };
  return Candidates(place, size).count <= limits::selectable_items ||
         std::ranges::none_of(storable_extents(*root.type), holds_extent);
}

Value select_item(Scope& scope, const Place& place, std::uint64_t size, Value valid, Use use) {
  const auto [step, first, count] = Candidates(place, size);
  if (count > limits::selectable_items) {
    twin::refuse(scope, fmt::format("a device value cannot index more than {} items that hold "
                                    "arrays, lines or the host's pointers; this has {}",
                                    limits::selectable_items, count));
  }
  const auto nowhere = [&] { return use({}); };
  if (count == 0) return nowhere();
  const Value item =
      twin::apply(scope, Op::Div, subtract(scope, byte_of(scope, place), known_index(first)),
                  known_index(step));
  const auto somewhere = [&] {
    return branch_on_index(scope, item, count,
                           [&](std::size_t i) { return use({place.root, first + i * step}); });
  };
  return choose(scope, valid, somewhere, nowhere);
}

/// An access to cells or to host memory, at an index that only the device knows.
Value access_indexed(Scope& scope, Place place, std::uint64_t size, Intent intent, Value valid,
                     Use use) {
  Root& root = scope.roots[place.root];
  if (intent == Intent::Write && root.owner == host_program) refuse_host_write(scope, root);
  if (place.extent.end == 0) {
    twin::refuse(scope,
                 root.owner == host_program
                     ? "a device value indexes what a variable of the host points to, whose "
                       "length is not known; use an array or a std::vector, or make the pointer "
                       "itself const, as in 'const char* const'"
                     : "a device value indexes comptime memory whose length is not known; use "
                       "an array or a contiguous standard container that is marked comptime");
  }
  if (is_selected(root, place, size)) return select_item(scope, place, size, valid, use);
  if (root.watch == Root::Watch::Passed && !root.holds_pointers) {
    return use(
        {.root = place.root, .memory = MemoryAccess{passed_table(scope, root), place, valid}});
  }
  assume_unchanged(scope, root, place.extent);
  if (auto bytes = intent == Intent::Read ? known_bytes(root, place.extent) : std::nullopt) {
    const ir::Id table = constant_memory(scope, std::move(*bytes), root.name);
    place.base = subtract(scope, place.base, known_index(place.extent.begin));
    place.residue -= place.extent.begin;
    return use({.root = place.root, .memory = MemoryAccess{table, place, valid}});
  }
  if (root.kind == Root::Kind::Host || root.comptime) {
    twin::refuse(scope, "a comptime object cannot be changed at an index that is a device value");
  }
  spill(scope, place.root, place.extent);
  MemoryAccess memory = local_memory(scope, place);
  memory.guard = valid;
  return use({.root = place.root, .memory = memory});
}

Value access_anywhere(Scope& scope, const Place& place, std::uint64_t size, Intent intent,
                      Value valid, Use use) {
  if (scope.checks()) {
    const ir::Id reachable = scope.builder.append(
        {.op = Op::Reachable,
         .type = {Scalar::Bool},
         .operands = {to_ir(scope, byte_of(scope, place)), to_ir(scope, known_index(size)),
                      to_ir(scope, lit(intent == Intent::Write))}});
    // An index that is out of range has been reported as that.
    const Value passes = either(scope, negate(scope, valid), from_ir(scope, reachable));
    guard(scope, passes,
          intent == Intent::Write
              ? "write through a pointer that leads to no object, or to a constant"
              : "read through a pointer that leads to no object");
    valid = both(scope, valid, from_ir(scope, reachable));
  }
  return use(
      {.root = place.root, .memory = MemoryAccess{*scope.roots[place.root].memory, place, valid}});
}

/// Cells and host memory have no guards, so a check that may fail there becomes a branch.
Value access_fixed(Scope& scope, const Place& place, std::uint64_t size, Intent intent, Value valid,
                   Use use) {
  const Root& root = scope.roots[place.root];
  const std::uint64_t byte = place.fixed_byte();
  const auto nowhere = [&] { return use({}); };
  const auto there = [&] { return use({place.root, byte}); };
  if (root.size != 0 && (byte > root.size || size > root.size - byte)) return nowhere();
  return intent == Intent::Read ? there() : choose(scope, valid, there, nowhere);
}

Value read_host(Scope& scope, const Site& source, std::uint64_t byte, const TypeInfo& type) {
  const Root& root = scope.roots[source.root];
  if (root.watch != Root::Watch::None)
    return read_watched(scope, source.root, byte, type, source.comptime);
  if (type.kind != TypeKind::Number && type.kind != TypeKind::Pointer &&
      type.kind != TypeKind::Reference) {
    twin::refuse(scope, fmt::format("a comptime object cannot hold a {}", type.name));
  }
  return scope.host.read(root.on_host(byte), type, root.owner, source.comptime);
}

/// The cells may be those of a union, which holds a number on the paths that read it as one.
Value read_number_over_pointer(Scope& scope, std::span<const Cell> cells, Scalar scalar) {
  if (scope.evaluation.attempt) leave_to_host();
  const bool is_whole = starts_whole(cells);
  std::vector<Cell> numbers(cells.begin(), cells.end());
  for (Cell& cell : numbers) {
    if (!is_pointer(cell.value)) continue;
    const Value number = number_in(scope, cell.value);
    const bool is_bit_cast = is_whole && (is_unset(number) || same(number, null_pointer()));
    if (is_bit_cast ||
        std::ranges::none_of(places_of(scope, cell.value).places, &Place::has_bounds)) {
      cell.value = pointer_to_integer(scope, cell.value);
      continue;
    }
    Value is_number = compare_pointers(scope, Op::Equal, cell.value, null_pointer());
    // Plain comptime bytes may be a number or an address, so they have been kept as both.
    if (!is_unset(number)) {
      is_number = either(scope, is_number, less(scope, known_index(0), number));
    }
    const Value is_bare =
        select_place(scope, cell.value, [](const Place& place) { return lit(!place.has_bounds); });
    guard(scope, either(scope, is_number, is_bare), "the bytes of a pointer are read as a number");
    cell.value = bits_in(scope, cell.value);
  }
  const Value number = assemble(scope, numbers, scalar);
  return is_unset(number) ? known(scalar, 0) : number;
}

Value read_memory(Scope& scope, const MemoryAccess& access, const TypeInfo& type, unsigned width) {
  if (type.kind == TypeKind::Number || type.kind == TypeKind::Line) {
    if (type.kind == TypeKind::Line && scope.roots[access.place.root].kind == Root::Kind::Anywhere)
      twin::refuse(scope, "a Line cannot be reached through a pointer that was kept in memory");
    return load_memory(scope, access, {type.scalar, static_cast<std::uint16_t>(width)});
  }
  if (holds_unstorable(type)) refuse_in_memory(scope, type);
  return pointer_at(scope, load_memory(scope, access, {Scalar::U64}));
}

Value read_cells(Scope& scope, RootId id, std::uint64_t byte, const TypeInfo& type) {
  const Extent bytes{byte, byte + cell_size(type)};
  const auto cells = cells_of(scope.roots[id], bytes);
  const Scalar scalar = is_pointer_like(type) ? Scalar::U64 : type.scalar;
  if (std::ranges::any_of(cells, is_spilled)) {
    spill(scope, id, bytes);
    return read_memory(scope, local_memory(scope, id, byte), type, 1);
  }
  if (is_pointer_like(type) && cells.back().ends_lost_pointer) {
    dead_end(scope,
             "this pointer shares some of its bytes with one that another path stores, and "
             "they cannot be kept in memory; store both at the same offset, or apart");
  }
  if (!is_pointer_like(type) && std::ranges::any_of(cells, is_pointer, &Cell::value)) {
    return read_number_over_pointer(scope, cells, scalar);
  }
  const Value value = assemble(scope, cells, scalar);
  // Under a device's branch, a read of a number as a pointer may be one that never runs.
  const bool is_address = is_pointer_like(type) && is_known(value) && value.comptime &&
                          local_shown_as(scope, value) == no_root &&
                          !(holds_number(scope.roots[id], byte, cells) && is_contested(scope, id));
  if (is_address) return scope.host.pointer(value.bits, id);
  return is_pointer_like(type) && type.kind != TypeKind::Buffer ? as_pointer(scope, value) : value;
}

void write_host(Scope& scope, const Root& root, std::uint64_t byte, std::span<const Cell> cells) {
  if (root.owner == host_program && !scope.evaluation.attempt) refuse_host_write(scope, root);
  if (root.owner == no_root || scope.host.is_borrowed(root.owner)) {
    forbid(scope, "a kernel cannot change its comptime arguments, or a constant of the host");
  }
  if (is_contested(scope, root.owner)) forbid_contested(scope, root.owner);
  scope.evaluation.before_writing(root.owner, {root.on_host(byte), cells.size()});
  for_each_value(scope, cells, [&](std::size_t offset, Value value) {
    const auto address = is_pointer(value) ? host_address(scope, value) : std::nullopt;
    const std::uint64_t bits =
        address ? *address : require_known(scope, value, "what is stored in a comptime object");
    if (address) escape(scope, value);
    std::memcpy(root.on_host(byte + offset), &bits, size_of(value));
  });
}

void write_cells(Scope& scope, RootId id, std::uint64_t byte, std::span<const Cell> cells) {
  const Root& root = scope.roots[id];
  const Extent bytes{byte, byte + cells.size()};
  if (root.comptime) {
    if (is_contested(scope, id)) forbid_contested(scope, id);
    for (const Cell& cell : cells) {
      if (cell.value.kind != ValueKind::Device) continue;
      require_known(scope, cell.value, fmt::format("the value of '{}'", root.name));
    }
  }
  // What has been spilled stays so, or a loop would never settle.
  const auto current = cells_of(root, bytes);
  for (std::size_t at = 1; at < cells.size(); ++at) {
    if (continues_pointer(cells[at]) && is_spilled(current[at]) != is_spilled(current[at - 1])) {
      const std::uint64_t start = byte + at - std::min<std::size_t>(cells[at].part, at);
      spill(scope, id, {start, std::min(start + sizeof(void*), bytes.end)});
    }
  }
  for (std::size_t at = 0; at < cells.size();) {
    std::size_t end = at;
    for (; end < cells.size() && is_spilled(current[end]); ++end) {
    }
    store_cells(scope, id, byte + at, cells.subspan(at, end - at));
    for (at = end; at < cells.size() && !is_spilled(current[at]); ++at) {
      scope.roots.write({id, static_cast<std::uint32_t>(byte + at)}, cells[at]);
    }
  }
}

}  // namespace

void refuse_in_memory(Scope& scope, const TypeInfo& type) {
  twin::refuse(scope, fmt::format("device memory cannot hold a {}; keep a pointer or a std::span",
                                  type.name));
}

void trust_type(const Scope& scope, Site& target, const TypeInfo& type) {
  if (scope.roots[target.root].kind != Root::Kind::Anywhere) return;
  target.memory->alignment = target.memory->place.is_packed ? 1 : type.alignment;
}

Value check_bounds(Scope& scope, const Place& place, std::uint64_t size) {
  if (place.root == no_root || is_wild(scope.roots[place.root], place, size)) {
    return guard(scope, lit(false), "access through a null, dangling or unset pointer");
  }
  // Memory of unknown extent may lie before the address that it is known by, as before an `end()`.
  const Root& root = scope.roots[place.root];
  const bool has_bounds = place.in_array || root.kind != Root::Kind::Host || root.size != 0;
  const Value inner = guard(scope, has_bounds ? in_bounds(scope, place, size) : lit(true),
                            place.in_array ? "index {} is out of range for length {}"
                                           : "byte {} is outside an object of {} bytes",
                            place.index, place.count);
  return both(scope, inner,
              guard(scope, place.valid, "access to an array or slice that is itself out of range"));
}

Value access(Scope& scope, const Place& place, std::uint64_t size, Intent intent, Use use) {
  const Value valid = check_bounds(scope, place, size);
  if (is_known(valid) && valid.bits == 0) return use({});
  const Root& root = scope.roots[place.root];
  if (intent == Intent::Write && root.is_referent && scope.declared.keeps_referents) {
    twin::refuse(scope,
                 "this changes a variable that is captured by reference, of which each call has a "
                 "copy, so the change would be lost; "
                 "store to a cube::Array, or use cube::sum or cube::reduce");
  }
  if (root.kind == Root::Kind::Buffer) {
    return use({.root = place.root, .memory = MemoryAccess{*root.memory, place, valid}});
  }
  if (root.kind == Root::Kind::Anywhere)
    return access_anywhere(scope, place, size, intent, valid, use);
  if (root.kind != Root::Kind::Cells && root.kind != Root::Kind::Host) {
    dead_end(scope, "the bytes of a function or of a virtual table cannot be reached");
  }
  return place.is_fixed() ? access_fixed(scope, place, size, intent, valid, use)
                          : access_indexed(scope, place, size, intent, valid, use);
}

Value read(Scope& scope, const Site& source, std::uint64_t offset, const TypeInfo& type,
           unsigned width) {
  const Scalar scalar = is_pointer_like(type) ? Scalar::U64 : type.scalar;
  if (source.root == no_root) return broadcast(scope, known(scalar, 0), width);
  if (source.memory) return read_memory(scope, source.memory->moved_by(offset), type, width);
  const Root& root = scope.roots[source.root];
  Value value = root.kind == Root::Kind::Host
                    ? read_host(scope, source, source.byte + offset, type)
                    : read_cells(scope, source.root, source.byte + offset, type);
  if (is_known(value)) value.comptime |= source.comptime || root.comptime;
  return value;
}

void write(Scope& scope, const Site& target, std::uint64_t offset, std::span<const Cell> cells) {
  if (target.root == no_root) return;
  if (target.memory) {
    for_each_value(scope, cells, [&](std::size_t at, Value value) {
      if (type_of(scope, value).lanes != 1) {
        twin::refuse(scope, "a line can be kept in device memory only as an item of an array");
      }
      MemoryAccess part = target.memory->moved_by(offset + at);
      part.copies_object = true;
      store_memory(scope, part, value);
    });
  } else if (scope.roots[target.root].kind == Root::Kind::Host) {
    write_host(scope, scope.roots[target.root], target.byte + offset, cells);
  } else {
    write_cells(scope, target.root, target.byte + offset, cells);
  }
}

std::optional<std::string> known_text(Scope& scope, Value pointer, std::size_t size) {
  std::string text;
  while (text.size() < size) {
    const Value letter = load(scope, advance(scope, pointer, lit(text.size()), type::u8), type::u8);
    if (!is_known(letter)) return std::nullopt;
    if (letter.bits == 0) break;
    text += static_cast<char>(letter.bits);
  }
  return text;
}

std::string required_text(Scope& scope, Value pointer, std::string_view what) {
  auto text = known_text(scope, pointer);
  if (!text) require_known(scope, {}, what);
  return std::move(text).value_or("");
}

}  // namespace cube::detail
