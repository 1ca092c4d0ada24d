// What `[[cube::comptime]]` asks of a value, and the mark that it leaves.
#include <fmt/format.h>

#include <algorithm>

#include "expand/numbers.hpp"
#include "expand/reach.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"
#include "scoped_value.hpp"

namespace cube::detail {

bool is_comptime(Scope& scope, Value iterator, const TypeInfo& type) {
  bool comptime = false;
  bool fixed = true;
  for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
    const Value value = load(scope, member(iterator, static_cast<std::ptrdiff_t>(offset)), leaf);
    comptime |= value.comptime;
    fixed &= is_unset(value) || fixed_place(scope, value).has_value();
  });
  return comptime && fixed;
}

Value comptime_initialiser(Scope& scope, Expression initialiser) {
  const ScopedValue demanded(scope.evaluation.is_demanded, true);
  return initialiser();
}

Value comptime_value(Scope& scope, const char* name, Value value) {
  if (!is_pointer(value) || !Reach(scope).add(value)) {
    require_known(scope, value, fmt::format("'{}'", name));
  }
  value.comptime = true;
  return value;
}

Value comptime_object(Scope& scope, const char* name, Value place, const TypeInfo& type) {
  const auto object = fixed_place(scope, place);
  bool is_fixed = object.has_value();
  if (object && scope.roots[object->root].kind == Root::Kind::Cells) {
    // Unlike a native call, this allows vptrs, function pointers, and pointers to device values.
    const auto cells = std::span(scope.roots[object->root].cells);
    is_fixed = object->fixed_byte() + type.data_size <= cells.size() &&
               std::ranges::all_of(
                   cells.subspan(object->fixed_byte(), type.data_size), [](const Cell& cell) {
                     return is_known(cell.value) || is_unset(cell.value) || is_pointer(cell.value);
                   });
  }
  if (!is_fixed) require_known(scope, {}, fmt::format("'{}'", name));
  place.comptime = true;
  return place;
}

Value comptime_variable(Scope& scope, const char* name, Value place, const TypeInfo& type) {
  place = comptime_object(scope, name, place, type);
  Root& root = scope.roots[place.id];
  root.comptime = true;
  root.name = name;
  learn_containers(scope, place.id);
  return place;
}

}  // namespace cube::detail
