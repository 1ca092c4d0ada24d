// Making objects.
#include <fmt/format.h>

#include "cube/detail/lowering.hpp"
#include "expand/addresses.hpp"
#include "expand/limits.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

Root root_for(Scope& scope, const char* name, const TypeInfo& type) {
  if (type.size > limits::object_bytes) {
    twin::refuse(scope, fmt::format("a local {} takes {} bytes, and the limit is {}", type.name,
                                    type.size, limits::object_bytes));
  }
  const bool is_shown = scope.calls.depth() == 0 || scope.calls.in_users_code();
  const void* declaration = *name == '\0' ? static_cast<const void*>(&type) : name;
  // No loop that is expanded again can meet the objects of an evaluated call.
  const std::uint64_t route = scope.evaluation.attempt ? 0 : scope.calls.route_to(declaration);
  const auto learnt = scope.hindsight.raw_storage.find(route);
  return {.kind = Root::Kind::Cells,
          .name = is_shown ? name : "",
          .type = &type,
          .size = type.size,
          .raw_storage =
              learnt != scope.hindsight.raw_storage.end() ? learnt->second : std::vector<Extent>(),
          .route = route};
}

Value newly_made(Scope& scope, RootId id) {
  if (scope.hindsight.born_in_memory.contains(scope.roots[id].route)) move_to_memory(scope, id);
  return pointer_to(id);
}

}  // namespace

Value variable(Scope& scope, const char* name, const TypeInfo& type) {
  return newly_made(scope, scope.roots.push(root_for(scope, name, type)));
}

Value variable(Scope& scope, const char* name, const TypeInfo& type, Value value) {
  const Value place = variable(scope, name, type);
  store(scope, place, type, value);
  return place;
}

Value temporary(Scope& scope, const TypeInfo& type) { return variable(scope, "", type); }

Value temporary(Scope& scope, const TypeInfo& type, Value value) {
  return variable(scope, "", type, value);
}

Value lasting_object(Scope& scope, const TypeInfo& type) {
  Root root = root_for(scope, "", type);
  root.route = scope.calls.depth() == 0 ? 0 : scope.calls.next_route();
  return newly_made(scope, scope.roots.add(std::move(root)));
}

Value lasting_array(Scope& scope, const TypeInfo& item, Value count) {
  const std::uint64_t items = require_known(scope, count, "the length of a local array");
  if (items > limits::object_bytes / item.size) {
    twin::refuse(scope,
                 fmt::format("a local array of {} items of {} bytes is over the limit of {} bytes",
                             items, item.size, limits::object_bytes));
  }
  const TypeInfo& type = array_type(scope, item, items);
  return decay(scope, lasting_object(scope, type), type);
}

Value rebuilt_constant(Scope& scope, Value (*identity)(Scope&), const TypeInfo& type,
                       FunctionRef<void(Value)> build) {
  const auto [entry, is_new] =
      scope.code_roots.try_emplace({reinterpret_cast<const void*>(identity), 0});
  if (is_new) {
    Root root = root_for(scope, "", type);
    root.route = 0;
    root.is_constant = true;
    entry->second = scope.roots.add(std::move(root));
    try {
      build(pointer_to(entry->second));
    } catch (...) {
      scope.code_roots.erase(entry);  // The expansion may yet go on by another way.
      throw;
    }
  }
  return pointer_to(entry->second);
}

Value host_constant(Scope& scope, const void* address, const TypeInfo& type, bool plain) {
  return scope.host.constant(address, type, !plain);
}

}  // namespace cube::detail
