#include "expand/host_words.hpp"

#include <bit>

#include "expand/host_inputs.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

/// What starts at some byte of a live object.
struct Content {
  /// Null if it is a number.
  const TypeInfo* pointer = nullptr;
  /// In a bare union, nothing says which member is there.
  bool may_be_number = false;
  /// The outermost optional or variant around it, whose state has decided this.
  std::span<const std::byte> choice = {};
};

constexpr Content number_or_pointer{&type::pointer, true};

Content content_at(const std::byte* object, const TypeInfo& type, std::size_t offset) {
  if (offset >= type.data_size || !holds_handles(type, {offset, offset + 1})) return {};
  if (type.kind == TypeKind::Union) return number_or_pointer;
  if (type.kind == TypeKind::Pointer || type.kind == TypeKind::Reference)
    return {offset == 0 ? &type : nullptr};
  if (type.kind == TypeKind::Array) {
    const std::size_t within = offset % type.element->size;
    return content_at(object + offset - within, *type.element, within);
  }

  Content found;
  const auto search = [&](std::size_t start, const TypeInfo& part) {
    if (offset - start < part.data_size) found = content_at(object + start, part, offset - start);
  };
  if (type.items == Items::Inline) {
    for_each_item(object, type, [&](const std::byte* item, const TypeInfo& held, std::size_t) {
      search(static_cast<std::size_t>(item - object), held);
    });
    found.choice = {object, type.data_size};
  } else {
    for_each_part(type, search);
  }
  return found;
}

/// The number, which is kept as a pointer too if it could be one to the host's memory or code.
Value also_as_pointer(Scope& scope, Value number, Expression read_pointer) {
  if (!HostMemory::is_readable(std::bit_cast<const std::byte*>(number.bits), 1)) return number;
  const Value pointer = read_pointer();
  Pointer both = places_of(scope, pointer);
  if (scope.roots[both.places[0].root].kind == Root::Kind::Cells) return number;
  if (both.places[0].has_bounds) both.number = number;
  return pointer_to(scope, std::move(both), pointer.comptime);
}

}  // namespace

bool may_hide_pointer(const TypeInfo& leaf) {
  return is_plain_word(leaf) && leaf.size == sizeof(void*);
}

Value read_host_word(Scope& scope, const Site& source, std::uint64_t offset, const TypeInfo& word,
                     const TypeInfo& copied, bool target_holds_pointers) {
  const Root& root = scope.roots[source.root];
  const std::uint64_t byte = source.byte + offset;
  Content content;
  if (&copied != &type::u8) {
    content = content_at(root.on_host(source.byte), copied, offset);
  } else if (root.type != nullptr) {
    const std::size_t within = byte % root.type->size;
    content = content_at(root.on_host(byte - within), *root.type, within);
  } else if (target_holds_pointers) {
    content = number_or_pointer;
  }
  if (!content.choice.empty()) {
    const auto start = static_cast<std::uint64_t>(content.choice.data() - root.host);
    assume_unchanged(scope, root, {start, start + content.choice.size()});
  }
  if (content.pointer == nullptr) return read(scope, source, offset, word);
  const auto read_pointer = [&] { return read(scope, source, offset, *content.pointer); };
  if (!content.may_be_number) return read_pointer();
  assume_unchanged(scope, root, {byte, byte + word.size});
  return also_as_pointer(scope, scope.host.read(root.on_host(byte), word, no_root, source.comptime),
                         read_pointer);
}

Value read_native_leaf(Scope& scope, const std::byte* object, const TypeInfo& type,
                       std::size_t offset, const TypeInfo& leaf, RootId owner) {
  const auto read_as = [&](const TypeInfo& held) {
    return scope.host.read(object + offset, held, owner, true);
  };
  if (!may_hide_pointer(leaf)) return read_as(leaf);
  const Content content = content_at(object, type, offset);
  if (content.may_be_number)
    return also_as_pointer(scope, read_as(leaf), [&] { return read_as(type::pointer); });
  return read_as(content.pointer != nullptr ? *content.pointer : leaf);
}

}  // namespace cube::detail
