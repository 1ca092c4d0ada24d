#include "expand/types.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "cube/detail/lowering.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

/// Copies, so that their addresses tell them from the program's own integers.
constexpr std::array words{type::u8, type::u16, type::u32, type::u64};

const FieldInfo* field_at(const TypeInfo& type, std::size_t offset) {
  const auto field = std::ranges::find_if(type.fields, [&](const FieldInfo& candidate) {
    return offset - candidate.offset < candidate.type->data_size;
  });
  return field == type.fields.end() ? nullptr : &*field;
}

}  // namespace

const TypeInfo& array_type(Scope& scope, const TypeInfo& item, std::uint64_t count) {
  const TypeInfo array{.name = "array",
                       .kind = TypeKind::Array,
                       .size = count * item.size,
                       .alignment = item.alignment,
                       .element = &item};
  return scope.array_types.try_emplace({&item, count}, array).first->second;
}

const TypeInfo& aligned(Scope& scope, const TypeInfo& type, std::size_t alignment) {
  TypeInfo& copy = scope.aligned_types.try_emplace({&type, alignment}, type).first->second;
  copy.alignment = alignment;
  return copy;
}

void for_each_part(const TypeInfo& type, PartVisitor visit) {
  for (const FieldInfo& field : type.fields) {
    if (field.bits == 0) visit(field.offset, *field.type);
  }
  if (type.kind != TypeKind::Array) return;
  for (std::size_t at = 0; at < type.size; at += type.element->size) visit(at, *type.element);
}

void for_each_word(std::size_t size, std::size_t alignment, PartVisitor visit) {
  for (std::size_t at = 0; at < size;) {
    const std::size_t word = std::bit_floor(std::min({size - at, alignment, std::size_t{8}}));
    visit(at, words[std::countr_zero(word)]);
    at += word;
  }
}

bool is_plain_word(const TypeInfo& type) {
  return type.kind == TypeKind::Number && &type == &words[std::countr_zero(type.size)];
}

bool is_declared_number(const TypeInfo& type) {
  return type.kind == TypeKind::Number && type.size > 1 && !is_plain_word(type);
}

void for_each_leaf(const TypeInfo& type, PartVisitor visit) {
  if (is_one_cell(type)) {
    visit(0, type);
  } else if (type.kind == TypeKind::Union || type.kind == TypeKind::Unsupported) {
    for_each_word(type.data_size, type.alignment, visit);
  } else {
    for_each_part(type, [&](std::size_t start, const TypeInfo& part) {
      for_each_leaf(part, [&](std::size_t at, const TypeInfo& leaf) { visit(start + at, leaf); });
    });
    std::size_t next_byte = 0;
    for (const FieldInfo& field : type.fields) {
      if (field.bits == 0) continue;
      const std::size_t end = field.offset + (field.first_bit + field.bits + 7) / 8;
      for (next_byte = std::max(next_byte, field.offset); next_byte < end; ++next_byte) {
        visit(next_byte, type::u8);
      }
    }
  }
}

void for_each_item(const std::byte* object, const TypeInfo& type,
                   FunctionRef<void(const std::byte*, const TypeInfo&, std::size_t)> visit) {
  using Visit = decltype(visit);
  class Forward final : public ItemVisitor {
   public:
    Forward(const TypeInfo& container, Visit each) : container_(container), each_(each) {}
    void visit(const void* item, std::size_t alternative) override {
      each_(static_cast<const std::byte*>(item), *container_.item_types[alternative], alternative);
    }

   private:
    const TypeInfo& container_;
    Visit each_;
  } forward(type, visit);
  type.visit_items(object, forward);
}

std::span<const std::byte> bytes_of_items(const std::byte* object, const TypeInfo& type) {
  std::span<const std::byte> bytes;
  if (type.items == Items::Scattered || type.items == Items::Inline) return bytes;
  for_each_item(object, type, [&](const std::byte* item, const TypeInfo& item_type, std::size_t) {
    bytes = {bytes.empty() ? item : bytes.data(), bytes.size() + item_type.size};
  });
  return bytes;
}

std::string path_to(std::string_view name, const TypeInfo& type, std::size_t offset) {
  if (type.kind == TypeKind::Array && type.element->size != 0) {
    return path_to(name, *type.element, offset % type.element->size);
  }
  const FieldInfo* field = field_at(type, offset);
  std::string path(name);
  if (field == nullptr) return path;
  // A name with an underscore in front is the standard library's, and says little.
  std::string_view step = field->name;
  if (step.ends_with('_')) step.remove_suffix(1);
  if (!step.empty() && !step.starts_with('_')) path.append("_").append(step);
  return path_to(path, *field->type, offset - field->offset);
}

bool needs_known(const TypeInfo& type, std::size_t offset) {
  if (is_one_cell(type)) return is_pointer_like(type);
  if (type.kind == TypeKind::Array) return needs_known(*type.element, offset % type.element->size);
  return std::ranges::any_of(type.fields, [&](const FieldInfo& field) {
    const std::size_t within = offset - field.offset;
    return within < field.type->data_size && (field.comptime || needs_known(*field.type, within));
  });
}

bool is_plain_pointer(const TypeInfo& type, std::size_t offset) {
  if (type.kind == TypeKind::Array) {
    return is_plain_pointer(*type.element, offset % type.element->size);
  }
  if (type.kind != TypeKind::Struct) return type.kind == TypeKind::Pointer;
  const FieldInfo* field = field_at(type, offset);
  return field != nullptr && !field->comptime &&
         is_plain_pointer(*field->type, offset - field->offset);
}

bool holds_handles(const TypeInfo& type, Extent bytes) {
  if (is_one_cell(type)) return type.kind != TypeKind::Number;
  if (type.kind == TypeKind::Array) {
    const std::size_t item = type.element->size;
    const std::size_t start = item == 0 ? 0 : bytes.begin / item * item;
    const bool within_one = bytes.end - start <= item;
    return holds_handles(*type.element, within_one ? Extent{bytes.begin - start, bytes.end - start}
                                                   : Extent{0, item});
  }
  const auto overlaps = [&](std::size_t offset, std::size_t size) {
    return offset < bytes.end && bytes.begin < offset + size;
  };
  const auto is_vptr_here = [&](const OverriderInfo& entry) {
    return overlaps(entry.vptr_offset, 8);
  };
  return std::ranges::any_of(type.overriders, is_vptr_here) ||
         std::ranges::any_of(type.fields, [&](const FieldInfo& field) {
           const std::size_t begin = std::max<std::size_t>(bytes.begin, field.offset);
           return overlaps(field.offset, field.type->size) &&
                  holds_handles(*field.type, {begin - field.offset, bytes.end - field.offset});
         });
}

bool holds_unstorable(const TypeInfo& type) {
  if (type.kind == TypeKind::Array) return holds_unstorable(*type.element);
  if (type.kind != TypeKind::Struct) {
    return type.kind == TypeKind::Buffer || type.kind == TypeKind::Line ||
           type.kind == TypeKind::Fragment;
  }
  return std::ranges::any_of(type.fields,
                             [](const FieldInfo& field) { return holds_unstorable(*field.type); });
}

std::vector<Extent> storable_extents(const TypeInfo& type) {
  if (!holds_unstorable(type)) return {{0, type.size}};
  std::vector<Extent> gaps{{type.size, type.size}};
  for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
    if (holds_unstorable(leaf)) gaps.push_back({offset, offset + cell_size(leaf)});
  });
  std::ranges::sort(gaps, {}, &Extent::begin);
  std::vector<Extent> extents;
  std::uint64_t next = 0;
  for (const Extent gap : gaps) {
    if (next < gap.begin) extents.push_back({next, gap.begin});
    next = gap.end;
  }
  return extents;
}

}  // namespace cube::detail
