#include "expand/host_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "cube/client/error.hpp"
#include "cube/detail/buffer.hpp"
#include "expand/addresses.hpp"
#include "expand/memory.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

using Passed = HostInputs::Passed;

/// Further numbers are read from a table, since a kernel can have only so many parameters.
constexpr std::size_t max_passed_numbers = 128;

HostInputs::Assumption snapshot(const std::byte* address, std::size_t size) {
  return {address, std::string(reinterpret_cast<const char*>(address), size)};
}

void assume(Scope& scope, const std::byte* address, std::size_t size) {
  std::size_t& assumed = scope.host_reads.assumed[address];
  if (std::exchange(assumed, std::max(assumed, size)) >= size) return;
  scope.host_reads.inputs.assumptions.push_back(snapshot(address, size));
}

void pass(Scope& scope, Passed::Kind kind, const Root& root, std::uint64_t byte, std::size_t size) {
  HostInputs& inputs = scope.host_reads.inputs;
  inputs.passed.push_back({kind, root.on_host(byte), size, inputs.slots, root.name});
}

Value read_passed(Scope& scope, Root& root, std::uint64_t byte, const TypeInfo& type) {
  if (type.kind == TypeKind::Buffer) {
    const auto& view = *reinterpret_cast<const BufferView*>(root.on_host(byte));
    assume(scope, reinterpret_cast<const std::byte*>(&view.width), sizeof(view.width));
    pass(scope, Passed::Kind::Array, root, byte, type.item_size);
    return array_parameter(scope, type, view.width, false, root.name);
  }
  const bool is_number = type.kind == TypeKind::Number;
  pass(scope, is_number ? Passed::Kind::Number : Passed::Kind::Pointer, root, byte,
       cell_size(type));
  const Scalar scalar = is_number ? type.scalar : Scalar::U64;
  const Value value = parameter(scope, scalar, ir::mask_of(scalar), root.name);
  return is_number ? value : pointer_at(scope, value);
}

bool points_to_device(const Scope& scope, const std::byte* pointer) {
  std::uint64_t address = 0;
  std::memcpy(&address, pointer, sizeof(address));
  return address != 0 && scope.options.device != nullptr && scope.options.device->reaches(address);
}

/// Assumes the lengths of containers, which are the bounds of their items.
void assume_containers(Scope& scope, const std::byte* object, const TypeInfo& type) {
  if (type.kind == TypeKind::Union || !holds_handles(type, {0, type.size})) return;
  if (type.items == Items::None || type.items == Items::UserKey) {
    for_each_part(type, [&](std::size_t offset, const TypeInfo& part) {
      assume_containers(scope, object + offset, part);
    });
    return;
  }
  assume(scope, object, type.data_size);
  // Whoever walks the nodes assumes each link.
  if (type.items == Items::Scattered) return;
  for_each_item(object, type, [&](const std::byte* item, const TypeInfo& item_type, std::size_t) {
    assume_containers(scope, item, item_type);
  });
}

/// Of the vectors and strings in the object.
void snapshot_items(const std::byte* object, const TypeInfo& type,
                    std::vector<HostInputs::Assumption>& snapshots) {
  if (type.kind == TypeKind::Union || !holds_handles(type, {0, type.size})) return;
  if (type.items != Items::Contiguous && type.items != Items::Terminated) {
    for_each_part(type, [&](std::size_t offset, const TypeInfo& part) {
      snapshot_items(object + offset, part, snapshots);
    });
    return;
  }
  const std::span<const std::byte> items = bytes_of_items(object, type);
  if (!items.empty()) snapshots.push_back(snapshot(items.data(), items.size()));
  if (type.item_types[0]->kind == TypeKind::Number) return;
  for_each_item(object, type, [&](const std::byte* item, const TypeInfo& item_type, std::size_t) {
    snapshot_items(item, item_type, snapshots);
  });
}

/// The object's type is known, and so is what the host's virtual tables in it stand for.
void learn_virtual_tables(Scope& scope, const std::byte* object, const TypeInfo& type) {
  if (type.kind == TypeKind::Union || !holds_handles(type, {0, type.size})) return;
  for (const OverriderInfo& entry : type.overriders) {
    std::uint64_t table = 0;
    std::memcpy(&table, object + entry.vptr_offset, sizeof(table));
    if (scope.host.has_code(table)) continue;
    const Root root{.kind = Root::Kind::DynamicType, .type = &type, .size = entry.vptr_offset};
    scope.host.add_code(scope.roots.add(root), std::bit_cast<const void*>(table));
  }
  for_each_part(type, [&](std::size_t offset, const TypeInfo& part) {
    learn_virtual_tables(scope, object + offset, part);
  });
}

}  // namespace

bool HostInputs::Assumption::holds() const {
  if (locate != nullptr) return locate() == address;
  return std::memcmp(address, bytes.data(), bytes.size()) == 0;
}

Value parameter(Scope& scope, Scalar scalar, std::uint64_t bound, std::string_view name) {
  const ir::Id id =
      scope.builder.leaf(Op::Parameter, scalar, scope.host_reads.inputs.slots++, bound);
  scope.kernel[id].text = scope.builder.intern(name);
  return from_ir(scope, id);
}

Value array_parameter(Scope& scope, const TypeInfo& type, std::uint32_t width, bool is_short,
                      const std::string& name) {
  const std::uint64_t stride = type.item_size * width;
  const auto alignment =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(stride & (0 - stride), ir::widest_access));
  const ir::Id memory = scope.builder.memory(
      {.item = {type.scalar}, .alignment = alignment, .position = scope.host_reads.inputs.slots++},
      name);
  const Value len = is_short ? parameter(scope, Scalar::U32, narrow_limit - 1, name + "_len")
                             : parameter(scope, Scalar::U64, ~0ULL, name + "_len");
  const Place items{.root = scope.roots.add({.kind = Root::Kind::Buffer, .memory = memory}),
                    .count = twin::cast(scope, len, Scalar::U64),
                    .in_array = true,
                    .width = static_cast<std::uint16_t>(width),
                    .stride = stride};
  return pointer_to(scope, {{items}});
}

void assume_unchanged(Scope& scope, const Root& root, Extent bytes) {
  if (root.watch != Root::Watch::None)
    assume(scope, root.host + bytes.begin, bytes.end - bytes.begin);
}

ir::Id passed_table(Scope& scope, Root& root) {
  if (!root.memory) {
    pass(scope, Passed::Kind::Table, root, 0, root.size);
    root.memory = scope.builder.memory(
        {.alignment = ir::widest_access, .position = scope.host_reads.inputs.slots++}, root.name);
  }
  return *root.memory;
}

Value read_watched(Scope& scope, RootId id, std::uint64_t byte, const TypeInfo& type,
                   bool comptime) {
  Root& root = scope.roots[id];
  const std::byte* address = root.on_host(byte);
  const bool points = type.kind == TypeKind::Pointer || type.kind == TypeKind::Reference;
  if (type.kind != TypeKind::Number && type.kind != TypeKind::Buffer && !points) {
    twin::refuse(
        scope,
        fmt::format("a kernel cannot read a {} from a global; pass it as an argument", type.name));
  }
  const bool is_needed_now = comptime || scope.evaluation.is_under_way();
  const bool is_passed = type.kind == TypeKind::Number
                             ? root.watch == Root::Watch::Passed && !is_needed_now
                             : !points || points_to_device(scope, address);
  if (is_passed) {
    auto& passed = scope.host_reads.passed;
    if (const auto found = passed.find({address, &type}); found != passed.end())
      return found->second;
    if (type.kind == TypeKind::Number && passed.size() >= max_passed_numbers && root.size != 0) {
      return load_memory(scope, {passed_table(scope, root), {.root = id, .offset = byte}},
                         {type.scalar});
    }
    return passed[{address, &type}] = read_passed(scope, root, byte, type);
  }
  assume(scope, address, cell_size(type));
  const Value value = scope.host.read(address, type, root.owner, comptime);
  if (!is_pointer(value)) return value;
  Root& target = scope.roots[places_of(scope, value).places[0].root];
  const bool is_constant = target.size != 0 && !target.is_container;
  if (target.kind == Root::Kind::Host && target.watch == Root::Watch::None && !is_constant) {
    target.watch = root.watch;
    target.name = root.name;
  }
  return value;
}

void refuse_host_write(Scope& scope, const Root& root) {
  dead_end(scope, fmt::format("a kernel cannot change the host's variable '{}'; use a cube::Array",
                              root.name));
}

Value host_variable(Scope& scope, const char* name, const void* address, const TypeInfo& type,
                    Changing changing) {
  const auto* bytes = static_cast<const std::byte*>(address);
  const bool is_variable = changing == Changing::Anything;
  Value object = is_variable ? scope.host.variable(address, type)
                             : scope.host.constant(address, type, !type.trivially_copyable);
  if (is_variable) object.comptime = scope.evaluation.is_under_way();
  Root& root = scope.roots[object.id];
  if (*root.name != '\0') return object;
  root.name = name;
  learn_virtual_tables(scope, bytes, type);
  if (changing == Changing::Nothing) return object;
  root.watch = is_variable ? Root::Watch::Passed : Root::Watch::Assumed;
  assume_containers(scope, bytes, type);
  if (is_variable) scope.host.add_containers(bytes, type, host_program);
  return object;
}

void watch_global(Scope& scope, const void* address, const TypeInfo& type) {
  const auto* object = static_cast<const std::byte*>(address);
  const auto [entry, is_new] = scope.host_reads.watched.try_emplace(object);
  if (!is_new) return;
  entry->second.push_back(snapshot(object, type.data_size));
  snapshot_items(object, type, entry->second);
}

const void* set_up(Scope& scope, const char* name, const void* (*locate)(), bool is_per_thread) {
  const void* address = nullptr;
  try {
    address = locate();
  } catch (const std::exception& error) {
    dead_end(scope, fmt::format("initialising '{}' threw an exception: {}", name, error.what()));
  }
  auto& assumptions = scope.host_reads.inputs.assumptions;
  if (is_per_thread &&
      std::ranges::count(assumptions, locate, &HostInputs::Assumption::locate) == 0) {
    assumptions.push_back({static_cast<const std::byte*>(address), "", locate});
  }
  return address;
}

HostInputs inputs_of(const ir::Kernel& kernel, HostReads reads) {
  HostInputs read = std::move(reads.inputs);
  std::set<std::uint64_t> slots;
  for (const ir::Instruction& instruction : kernel.instructions) {
    if (instruction.op == Op::Parameter) slots.insert(instruction.immediate);
  }
  for (const ir::Memory& memory : kernel.memories) {
    if (memory.space == ir::Space::Global) slots.insert(memory.position);
  }
  std::erase_if(read.passed, [&](const Passed& input) {
    return input.kind != Passed::Kind::Array && !slots.contains(input.slot);
  });
  // What comptime code has itself changed would make each launch compile again.
  const auto changed = std::ranges::find_if_not(read.assumptions, &HostInputs::Assumption::holds);
  if (changed != read.assumptions.end() && !read.passed.empty()) {
    throw Error(
        fmt::format("kernel '{}' reads the host's variable '{}', and its comptime code "
                    "changes variables of the host; pass that one as an argument",
                    kernel.name, read.passed.front().name));
  }
  read.assumptions.erase(changed, read.assumptions.end());
  for (const auto& [address, snapshots] : reads.watched) {
    if (!std::ranges::all_of(snapshots, &HostInputs::Assumption::holds)) continue;
    read.assumptions.insert(read.assumptions.end(), snapshots.begin(), snapshots.end());
  }
  return read;
}

}  // namespace cube::detail
