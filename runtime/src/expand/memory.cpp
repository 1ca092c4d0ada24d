#include "expand/memory.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "expand/addresses.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

constexpr std::uint32_t table_alignment = 16;
/// From this many equal bytes on, a loop stores them: NVRTC is slow over thousands of stores.
constexpr std::size_t looped_bytes = 1024;

/// A packed struct, or a cast from bytes, may leave a number where one access cannot reach it.
std::uint64_t usable_alignment(const Scope& scope, const MemoryAccess& access) {
  const ir::Memory& memory = scope.kernel.memory(access.memory);
  if (memory.space == ir::Space::Anywhere) return access.alignment;
  return std::min<std::uint64_t>(access.place.alignment(), memory.alignment);
}

/// A volatile access is a relaxed atomic one, of the same bits.
bool is_atomic(const MemoryAccess& access, ir::Type type) {
  return access.place.is_volatile && type.lanes == 1;
}

Value divide_exactly(Scope& scope, Value bytes, std::uint64_t size) {
  if (is_known(bytes)) return known_index(bytes.bits / size);
  return from_ir(scope, scope.builder.divide_exactly(bytes.id, size));
}

Value index_in_units(Scope& scope, const Place& place, std::uint64_t size) {
  if (place.stride % size != 0 || place.offset % size != 0) {
    return divide_exactly(scope, byte_of(scope, place), size);
  }
  const auto offset = static_cast<std::int64_t>(place.offset) / static_cast<std::int64_t>(size);
  const Value scaled = multiply(scope, place.index, known_index(place.stride / size));
  return add(scope, add(scope, divide_exactly(scope, place.base, size), scaled),
             known_index(static_cast<std::uint64_t>(offset)));
}

/// How many cells, from the first, repeat one known value whole.
std::size_t repeated_bytes(std::span<const Cell> cells) {
  const Value value = cells.front().value;
  if (!is_known(value)) return 0;
  std::size_t length = 0;
  while (length < cells.size() && cells[length].part == length % size_of(value) &&
         same(cells[length].value, value)) {
    ++length;
  }
  return length - length % size_of(value);
}

/// Joins use this, so it cannot open frames as the kernel's own loops do.
void store_repeatedly(Scope& scope, MemoryAccess access, Value value, std::size_t count) {
  ir::Builder& builder = scope.builder;
  const Value index = from_ir(scope, builder.append({.op = Op::Variable, .type = {Scalar::U32}}));
  const auto assign = [&](Value next) {
    builder.append({.op = Op::Assign, .operands = {index.id, to_ir(scope, next)}});
  };
  assign(lit(0U));
  ir::Instruction loop{.op = Op::Loop,
                       .operands = {builder.constant(Scalar::U32, 0)},
                       .immediate = ++scope.flow.labels};
  {
    const ir::Builder::Nested in_loop(builder, loop.body);
    ir::Instruction leave{.op = Op::If,
                          .operands = {equal(scope, index, known(Scalar::U32, count)).id}};
    {
      const ir::Builder::Nested in_branch(builder, leave.body);
      builder.append({.op = Op::Exit, .immediate = loop.immediate});
    }
    builder.append(std::move(leave));
    access.place.index = twin::cast(scope, index, Scalar::U64);
    access.alignment = std::gcd(access.alignment, size_of(value));
    access.place.stride = access.place.modulus = size_of(value);
    store_memory(scope, access, value);
    assign(add(scope, index, lit(1U)));
  }
  builder.append(std::move(loop));
}

/// In a loop, local memory would else keep what the object held in the iteration before.
void store_unset(Scope& scope, RootId root, std::uint64_t byte, std::span<const Cell> cells) {
  const auto is_missing = [](const Cell& cell) { return is_unset(cell.value); };
  for (auto first = cells.begin(), last = first;
       (first = std::find_if(last, cells.end(), is_missing)) != cells.end();) {
    last = std::find_if_not(first, cells.end(), is_missing);
    const std::uint64_t start = byte + static_cast<std::uint64_t>(first - cells.begin());
    const auto length = static_cast<std::size_t>(last - first);
    const std::size_t word = std::gcd(std::gcd(start, length), std::size_t{8});
    store_repeatedly(scope, local_memory(scope, root, start),
                     never_set(scope, {ir::unsigned_of(word)}, scope.roots[root].name),
                     length / word);
  }
}

}  // namespace

ir::Ids access_operands(Scope& scope, const MemoryAccess& access, std::uint64_t size) {
  if (scope.shared.is_freed(access.memory))
    twin::refuse(scope, "this shared memory has been freed");
  if (scope.kernel.memory(access.memory).space == ir::Space::Anywhere) {
    return {access.memory, to_ir(scope, byte_of(scope, access.place)), to_ir(scope, access.guard)};
  }
  ir::Id index = to_ir(scope, index_in_units(scope, access.place, size));
  const ir::Instruction& wide = scope.kernel[index];
  if (wide.op == Op::Cast && scope.builder.type(wide.operands[0]).scalar == Scalar::U32) {
    index = wide.operands[0];
  }
  return {access.memory, index, to_ir(scope, access.guard)};
}

Value load_memory(Scope& scope, const MemoryAccess& access, ir::Type type) {
  const std::uint64_t alignment = usable_alignment(scope, access);
  if (type.lanes == 1 && alignment < type.size()) {
    std::vector<Cell> cells(type.size());
    for (std::size_t at = 0; at < cells.size(); at += alignment) {
      split(load_memory(scope, access.moved_by(at), {ir::unsigned_of(alignment)}),
            std::span(cells).subspan(at, alignment));
    }
    return assemble(scope, cells, type.scalar);
  }
  const bool is_volatile = is_atomic(access, type);
  const ir::Id loaded =
      scope.builder.append({.op = is_volatile ? Op::AtomicLoad : Op::Load,
                            .type = is_volatile ? ir::Type{ir::unsigned_of(type.size())} : type,
                            .operands = access_operands(scope, access, type.size())});
  return reinterpret(scope, from_ir(scope, loaded), type.scalar);
}

void store_memory(Scope& scope, const MemoryAccess& access, Value value) {
  const ir::Id stored = to_ir(scope, address_of(scope, value));
  const ir::Type type = scope.builder.type(stored);
  const std::uint64_t alignment = usable_alignment(scope, access);
  if (type.lanes == 1 && alignment < type.size()) {
    std::vector<Cell> cells(type.size());
    split(from_ir(scope, stored), cells);
    for (std::size_t at = 0; at < cells.size(); at += alignment) {
      const auto piece = std::span(cells).subspan(at, alignment);
      store_memory(scope, access.moved_by(at), assemble(scope, piece, ir::unsigned_of(alignment)));
    }
    return;
  }
  ir::Ids operands = access_operands(scope, access, type.size());
  if (is_atomic(access, type)) {
    const Value bits = reinterpret(scope, from_ir(scope, stored), ir::unsigned_of(type.size()));
    operands.push_back(to_ir(scope, bits));
    scope.builder.append({.op = Op::AtomicStore, .operands = std::move(operands), .immediate = 1});
    return;
  }
  operands.push_back(stored);
  scope.builder.append({.op = Op::Store,
                        .operands = std::move(operands),
                        .immediate = access.copies_object ? 1U : 0U});
}

MemoryAccess local_memory(Scope& scope, RootId root, std::uint64_t byte) {
  return local_memory(scope, {.root = root, .offset = byte});
}

MemoryAccess local_memory(Scope& scope, const Place& place) {
  Root& root = scope.roots[place.root];
  if (!is_unset(root.address)) {
    MemoryAccess access{scope.roots[place_at(scope, root.address).root].memory.value(), place};
    access.alignment = std::min(place.alignment(), root.type->alignment);
    access.place.base = add(scope, root.address, place.base);
    return access;
  }
  if (!root.memory) {
    const bool follows_host = root.host != nullptr && scope.hindsight.shows_addresses;
    const std::size_t alignment = follows_host ? root.shadow_alignment() : root.type->alignment;
    root.memory = scope.builder.memory({.space = ir::Space::Local,
                                        .size = root.size,
                                        .alignment = static_cast<std::uint32_t>(alignment)},
                                       root.name);
  }
  return {*root.memory, place};
}

void store_cells(Scope& scope, RootId root, std::uint64_t byte, std::span<const Cell> cells) {
  if (scope.hindsight.tracks_unset && scope.loops.depth != 0) store_unset(scope, root, byte, cells);
  std::size_t stored = 0;
  for_each_value(scope, cells, [&](std::size_t offset, Value value) {
    if (offset < stored) return;
    if (type_of(scope, value).lanes != 1) {
      twin::refuse(scope, "a line can be kept in device memory only as an item of an array");
    }
    const MemoryAccess access = local_memory(scope, root, byte + offset);
    const std::size_t run = cells.size() < looped_bytes ? 0 : repeated_bytes(cells.subspan(offset));
    if (run < looped_bytes) {
      store_memory(scope, access, value);
    } else {
      store_repeatedly(scope, access, value, run / size_of(value));
      stored = offset + run;
    }
  });
}

void spill(Scope& scope, RootId root, Extent bytes) {
  const std::span<const Cell> all = scope.roots[root].cells;
  const auto is_inside = [&](std::size_t at) {
    return at != 0 && at < all.size() && continues_pointer(all[at]);
  };
  while (is_inside(bytes.begin)) --bytes.begin;
  while (is_inside(bytes.end)) ++bytes.end;
  const auto current = all.subspan(bytes.begin, bytes.end - bytes.begin);
  // They are marked first, since a pointer among them may lead back here.
  const std::vector<Cell> cells(current.begin(), current.end());
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (is_spilled(cells[i])) continue;
    scope.roots.write({root, static_cast<std::uint32_t>(bytes.begin + i)},
                      {{.kind = ValueKind::Spilled}});
  }
  store_cells(scope, root, bytes.begin, cells);
}

ir::Id new_table(Scope& scope, std::string bytes, const char* name, std::uint32_t alignment) {
  return scope.builder.memory({.space = ir::Space::Constant,
                               .size = bytes.size(),
                               .alignment = std::max(alignment, table_alignment),
                               .data = std::move(bytes)},
                              name);
}

ir::Id constant_memory(Scope& scope, std::string bytes, const char* name) {
  const auto [entry, added] = scope.tables.try_emplace(std::move(bytes));
  if (added) entry->second = new_table(scope, entry->first, name);
  return entry->second;
}

}  // namespace cube::detail
