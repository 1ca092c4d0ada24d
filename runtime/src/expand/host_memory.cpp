#include "expand/host_memory.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "cube/detail/lowering.hpp"
#include "expand/places.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

std::uint64_t address_of(const void* pointer) { return std::bit_cast<std::uintptr_t>(pointer); }

}  // namespace

RootId HostMemory::add_region(const void* address, std::size_t size, const TypeInfo& type,
                              RootId owner) {
  const RootId existing = find_region(address_of(address), false);
  const Root& around = roots_[existing];
  if (existing != no_root && address_of(address) + size <= address_of(around.host) + around.size) {
    return existing;
  }
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(address));
  return regions_[address_of(address)] = roots_.add({.kind = Root::Kind::Host,
                                                     .type = &type,
                                                     .size = size,
                                                     .host = bytes,
                                                     .owner = owner});
}

RootId HostMemory::find_region(std::uint64_t address, bool end_counts) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return no_root;
  const auto [start, id] = *std::prev(after);
  const Root& root = roots_[id];
  const bool inside = address - start < root.size + (end_counts ? 1 : 0);
  return inside && root.kind != Root::Kind::Gone ? id : no_root;
}

Value HostMemory::constant(const void* address, const TypeInfo& type, bool comptime) {
  const bool is_new = find_region(address_of(address), false) == no_root;
  const RootId root = add_region(address, type.size, type, no_root);
  roots_[root].holds_pointers |= holds_handles(type, {0, type.size});
  if (is_new) add_containers(static_cast<const std::byte*>(address), type, no_root);
  return member(pointer_to(root, comptime),
                static_cast<const std::byte*>(address) - roots_[root].host);
}

Value HostMemory::variable(const void* address, const TypeInfo& type) {
  const RootId root = add_region(address, type.size, type, host_program);
  roots_[root].holds_pointers |= holds_handles(type, {0, type.size});
  return member(pointer_to(root, true), static_cast<const std::byte*>(address) - roots_[root].host);
}

void HostMemory::add_code(RootId root, const void* address) {
  roots_[root].host = static_cast<std::byte*>(const_cast<void*>(address));
  code_.try_emplace(address_of(address), root);
}

std::byte* HostMemory::shadow(RootId root) {
  Root& object = roots_[root];
  if (object.host == nullptr) {
    std::vector<std::byte>& storage = shadows_[root];
    storage.resize(object.size + object.shadow_alignment());
    void* start = storage.data();
    std::size_t space = storage.size();
    borrow(root, std::align(object.shadow_alignment(), object.size, start, space));
  }
  return object.host;
}

void HostMemory::borrow(RootId root, const void* object) {
  roots_[root].host = static_cast<std::byte*>(const_cast<void*>(object));
  regions_[address_of(object)] = root;
}

bool HostMemory::is_borrowed(RootId root) const {
  return roots_[root].host != nullptr && !shadows_.contains(root);
}

Value HostMemory::pointer(std::uint64_t address, RootId owner) {
  if (address == 0) return null_pointer();
  if (const auto code = code_.find(address); code != code_.end()) {
    return pointer_to(code->second, true);
  }
  if (read_only_.contains(address)) owner = no_root;
  // An address just past one object may as well start another, unless ours has padding after it.
  RootId root = find_region(address, false);
  if (const RootId before = find_region(address, true); root == no_root &&
                                                        roots_[before].kind == Root::Kind::Cells &&
                                                        (before == owner || !is_borrowed(before))) {
    root = before;
  }
  if (root == no_root) {
    RootId& unbounded = unbounded_[{address, owner}];
    if (unbounded == no_root) {
      unbounded = roots_.add(
          {.kind = Root::Kind::Host, .host = std::bit_cast<std::byte*>(address), .owner = owner});
    }
    root = unbounded;
  }
  Value pointer = pointer_to(root, true);
  pointer.bits = address - address_of(roots_[root].host);
  return pointer;
}

Value HostMemory::read(const std::byte* bytes, const TypeInfo& type, RootId owner, bool comptime) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, cell_size(type));
  if (type.kind == TypeKind::Pointer && type.size == sizeof(HostPointer) && bits != 0) {
    HostPointer method;
    std::memcpy(&method, bytes, sizeof(method));
    if (bits % 2 != 0 || method[1] != 0) return pointer_to(unknown_method(method), comptime);
  }
  Value value = is_pointer_like(type) ? pointer(bits, owner)
                                      : known(type.scalar, bits & ir::mask_of(type.scalar));
  value.comptime = comptime;
  value.is_number = is_declared_number(type);
  return value;
}

RootId HostMemory::unknown_method(const HostPointer& method) {
  RootId& root = methods_[method];
  if (root == no_root) {
    root = roots_.add({.kind = Root::Kind::HostMethod,
                       .host = std::bit_cast<std::byte*>(method[0]),
                       .identity = method[1]});
  }
  return root;
}

bool HostMemory::is_readable(const std::byte* bytes, std::size_t size) {
  const std::uint64_t page_size = getpagesize();
  const std::uint64_t last = (address_of(bytes) + std::max<std::size_t>(size, 1) - 1) / page_size;
  for (std::uint64_t page = address_of(bytes) / page_size; page <= last; ++page) {
    // The kernel reads a word for this, and wakes nobody. Unlike `process_vm_readv`, it is a call
    // that no sandbox forbids.
    const std::uint64_t word = page * page_size;
    if (syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, 0) < 0 && errno != EAGAIN)
      return false;
  }
  return last >= address_of(bytes) / page_size;
}

RootId HostMemory::enclosing(RootId root, std::uint64_t& byte) const {
  if (roots_[root].size != 0) return root;
  const std::uint64_t start = address_of(roots_[root].host);
  const RootId region = find_region(start, true);
  // Only a container's own end pointer is sure to mean the end of what lies before it.
  if (!roots_[region].is_container && find_region(start, false) == no_root) return root;
  byte += start - address_of(roots_[region].host);
  return region;
}

void HostMemory::add_containers(const std::byte* object, const TypeInfo& type, RootId owner) {
  if (type.kind == TypeKind::Pointer && owner == no_root) {
    std::uint64_t address = 0;
    std::memcpy(&address, object, sizeof(address));
    read_only_.insert(address);
  }
  if (type.items == Items::None || type.items == Items::UserKey) {
    if (type.kind == TypeKind::Union || !holds_handles(type, {0, type.size})) return;
    for_each_part(type, [&](std::size_t offset, const TypeInfo& part) {
      add_containers(object + offset, part, owner);
    });
    return;
  }
  for_each_item(object, type, [&](const std::byte* item, const TypeInfo& item_type, std::size_t) {
    add_containers(item, item_type, owner);
  });
  std::span<const std::byte> items = bytes_of_items(object, type);
  if (type.items == Items::Terminated)
    items = type.storage(object).first(items.size() + type.item_types[0]->size);
  if (!items.empty()) add_container(items, type, owner);
}

void HostMemory::add_storage(const std::byte* object, const TypeInfo& type, RootId owner) {
  const auto items = type.storage(object);
  if (!items.empty()) add_container(items, type, owner);
}

void HostMemory::add_container(std::span<const std::byte> items, const TypeInfo& type,
                               RootId owner) {
  Root& region = roots_[add_region(items.data(), items.size(), *type.item_types[0], owner)];
  if (region.kind != Root::Kind::Host || region.host != items.data()) return;
  region.is_container = true;
  region.holds_pointers = holds_handles(*type.item_types[0], {0, type.item_types[0]->size});
  if (region.owner == owner) containers_by_owner_[owner].push_back(address_of(items.data()));
}

bool HostMemory::has_containers(RootId owner) const { return containers_by_owner_.contains(owner); }

void HostMemory::forget_containers(RootId owner) {
  const auto forgotten = containers_by_owner_.extract(owner);
  if (forgotten.empty()) return;
  for (const std::uint64_t start : forgotten.mapped()) regions_.erase(start);
}

void HostMemory::forget_containers_from(RootId first_owner) {
  while (!containers_by_owner_.empty() && containers_by_owner_.rbegin()->first >= first_owner) {
    forget_containers(containers_by_owner_.rbegin()->first);
  }
}

const std::vector<CellRange>& HostMemory::escaped() {
  std::erase_if(escaped_, [&](const CellRange& cells) {
    return roots_[cells.root].kind == Root::Kind::Gone;
  });
  return escaped_;
}

void HostMemory::escape(const CellRange& cells) {
  if (std::ranges::count(escaped(), cells) == 0) escaped_.push_back(cells);
}

}  // namespace cube::detail
