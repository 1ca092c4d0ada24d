// Questions about type descriptors, and walks over them.
#pragma once

#include <string>

#include "cube/twin/twin.hpp"
#include "expand/places.hpp"

namespace cube::detail {

/// Whether a value of the type is a single cell.
constexpr bool is_one_cell(const TypeInfo& type) {
  return type.kind != TypeKind::Array && type.kind != TypeKind::Struct &&
         type.kind != TypeKind::Union && type.kind != TypeKind::Unsupported;
}

/// Whether that cell holds a pointer.
constexpr bool is_pointer_like(const TypeInfo& type) {
  return type.kind == TypeKind::Pointer || type.kind == TypeKind::Reference ||
         type.kind == TypeKind::Buffer || type.kind == TypeKind::Box;
}

/// The bytes of the cell of such a type.
constexpr std::size_t cell_size(const TypeInfo& type) {
  return is_pointer_like(type) ? 8 : type.size;
}

/// The type of `count` items. It lasts as long as the scope.
const TypeInfo& array_type(Scope& scope, const TypeInfo& item, std::uint64_t count);

using PartVisitor = FunctionRef<void(std::size_t offset, const TypeInfo& part)>;

/// The fields and bases of a struct, but for bit-fields, or the items of an array.
void for_each_part(const TypeInfo& type, PartVisitor visit);

/// The one-cell parts at any depth. Unions and bit-fields count as plain integers.
void for_each_leaf(const TypeInfo& type, PartVisitor visit);

/// `size` bytes as the widest integers that `alignment` allows.
void for_each_word(std::size_t size, std::size_t alignment, PartVisitor visit);

/// Whether it is one of those, which may be the storage of anything.
bool is_plain_word(const TypeInfo& type);

/// False of plain words and of bytes.
bool is_declared_number(const TypeInfo& type);

/// The items of a host container.
void for_each_item(
    const std::byte* object, const TypeInfo& type,
    FunctionRef<void(const std::byte* item, const TypeInfo& type, std::size_t alternative)> visit);

/// The bytes of the items of a host container, if those are contiguous.
std::span<const std::byte> bytes_of_items(const std::byte* object, const TypeInfo& type);

/// A name for the part at `offset` of an object called `name`, such as `signal_samples`.
std::string path_to(std::string_view name, const TypeInfo& type, std::size_t offset);

/// Whether the byte may belong to a pointer, or to a field that is marked comptime.
bool needs_known(const TypeInfo& type, std::size_t offset);

/// Whether the byte belongs to a pointer that is in no union, and is not marked comptime.
bool is_plain_pointer(const TypeInfo& type, std::size_t offset);

/// Whether these bytes of the type include what device memory cannot hold: a pointer or a line.
bool holds_handles(const TypeInfo& type, Extent bytes);

/// Whether the type has a part that only expansion can hold, even as an address: an array or a
/// line.
bool holds_unstorable(const TypeInfo& type);

/// The bytes that are of no such part.
std::vector<Extent> storable_extents(const TypeInfo& type);

}  // namespace cube::detail
