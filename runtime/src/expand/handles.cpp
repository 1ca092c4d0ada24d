// What every handle offers, written once over the descriptor of its type.
#include "cube/twin/expand_element.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

Value part_of(Value place, std::size_t offset) {
  return member(place, static_cast<std::ptrdiff_t>(offset));
}

/// A copy keeps the mark of what it was copied from, and so would send calls on it to the host.
void drop_comptime_marks(Scope& scope, Value place, const TypeInfo& type) {
  if (type.kind == TypeKind::Number) {
    Value number = load(scope, place, type);
    number.comptime = false;
    store(scope, place, type, number);
  } else if (type.kind == TypeKind::Array) {
    for_each_part(type, [&](std::size_t offset, const TypeInfo& item) {
      drop_comptime_marks(scope, part_of(place, offset), item);
    });
  } else if (type.kind == TypeKind::Struct) {
    for (const FieldInfo& field : type.fields) {
      if (field.comptime || field.bits != 0) continue;
      drop_comptime_marks(scope, part_of(place, field.offset), *field.type);
    }
  }
}

}  // namespace

Value mutable_copy(Scope& scope, Value value, const TypeInfo& type) {
  const Value place = temporary(scope, type, value);
  drop_comptime_marks(scope, place, type);
  return place;
}

void set_debug_name(Scope& scope, Value value, const TypeInfo& type, std::string_view name) {
  if (is_one_cell(type)) {
    if (ir::Instruction* named = name_holder(scope, value))
      named->text = scope.builder.intern(name);
    return;
  }
  for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
    set_debug_name(scope, load(scope, part_of(value, offset), leaf), leaf,
                   path_to(name, type, offset));
  });
}

Value first_items_as_line(Scope& scope, Value buffer, const TypeInfo& item, Value width) {
  const unsigned lanes = type_of(scope, line_filled(scope, width, lit(0))).lanes;
  return line_of(scope, lanes, [&](unsigned i) {
    return load(scope, buffer_item(scope, buffer, known_index(i)), item);
  });
}

}  // namespace cube::detail
