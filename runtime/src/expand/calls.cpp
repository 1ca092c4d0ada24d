// Calls: each is expanded in place, unless it can be evaluated.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "cube/error.hpp"
#include "expand/limits.hpp"
#include "expand/native.hpp"
#include "expand/numbers.hpp"
#include "expand/reach.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

void update_location(Scope& scope) {
  const CallStack::Call& call = scope.calls.users_call();
  scope.builder.set_location({scope.builder.intern(call.source->file), call.line});
}

Value code_pointer(Scope& scope, const void* code, std::size_t offset, Root root) {
  RootId& id = scope.code_roots[{code, offset}];
  if (id == no_root) id = scope.roots.add(std::move(root));
  return pointer_to(id);
}

Value call_overrider(Scope& scope, const Root& vtable, std::string_view signature, std::size_t self,
                     Elements arguments) {
  // The root's size is where its vptr stands in the whole object.
  const auto overrider =
      std::ranges::find_if(vtable.type->overriders, [&](const OverriderInfo& entry) {
        return entry.vptr_offset == vtable.size && entry.signature == signature;
      });
  if (overrider == vtable.type->overriders.end())
    return fail(scope, "call of a pure virtual function");
  std::vector<Value> adjusted(arguments);
  adjusted[self] =
      member(adjusted[self], static_cast<std::ptrdiff_t>(overrider->this_offset - vtable.size));
  return overrider->twin(scope, adjusted.data());
}

}  // namespace

void count_step(Scope& scope) {
  if (scope.evaluation.attempt) {
    count_evaluated_step(scope);
  } else if (++scope.steps > limits::steps) {
    twin::refuse(scope, fmt::format("expansion takes more than {} calls and loop iterations",
                                    limits::steps));
  }
}

void at(Scope& scope, unsigned line) {
  scope.calls.set_line(line);
  if (scope.calls.in_users_code()) update_location(scope);
}

Value fail(Scope& scope, const char* message) {
  const Evaluation& evaluation = scope.evaluation;
  if (evaluation.is_demanded && !evaluation.attempt && is_certain(scope)) {
    twin::refuse(scope, message);
  }
  twin::check(scope, lit(false), message);
  return {};
}

Value throws(Scope& scope, const char* message) {
  if (scope.evaluation.attempt) leave_to_host();
  return fail(scope, message);
}

Value unsupported(Scope& scope, const char* message) { twin::refuse(scope, message); }

Value function(Scope& scope, const SourceInfo& source, Body body) {
  if (scope.calls.depth() == limits::call_depth) {
    twin::refuse(scope, fmt::format("calls nest more than {} deep: recursion must end on values "
                                    "that are known at expansion",
                                    limits::call_depth));
  }
  scope.calls.push(source);
  count_step(scope);
  if (scope.calls.in_users_code()) update_location(scope);
  const std::size_t outer_roots = scope.roots.height();
  open_frame(scope, Frame::Kind::Return, false);
  block(scope, body);
  const Value result = close_label(scope);
  scope.roots.release(outer_roots);
  scope.calls.pop();
  if (scope.calls.depth() != 0 && !source.library) update_location(scope);
  return result;
}

Value function(Scope& scope, const SourceInfo& source, const NativeCall& native, Elements arguments,
               Body body) {
  const auto expand = [&] { return function(scope, source, body); };
  if (const auto result = evaluate(scope, {native, arguments}, expand)) return *result;
  return is_destroyed_elsewhere(scope, {native, arguments}) ? Value{} : expand();
}

Value function_pointer(Scope& scope, ErasedTwin twin, const void* address) {
  const Value pointer = code_pointer(scope, reinterpret_cast<const void*>(twin), 0,
                                     {.kind = Root::Kind::Function, .twin = twin});
  if (address != nullptr) scope.host.add_function(pointer.id, address);
  return pointer;
}

void set_dynamic_type(Scope& scope, Value object, const TypeInfo& type) {
  // Native code cannot use a twin's virtual table, and may have to use what an evaluated call
  // gives.
  if (const auto& attempt = scope.evaluation.attempt;
      attempt && owner_of(scope, object) < attempt->first_root) {
    leave_to_host();
  }
  std::size_t done = ~std::size_t{0};
  for (const OverriderInfo& entry : type.overriders) {
    if (std::exchange(done, entry.vptr_offset) == entry.vptr_offset) continue;
    const Root vtable{.kind = Root::Kind::DynamicType, .type = &type, .size = entry.vptr_offset};
    store(scope, member(object, static_cast<std::ptrdiff_t>(entry.vptr_offset)), type::pointer,
          code_pointer(scope, &type, entry.vptr_offset, vtable));
  }
}

Value call_virtual(Scope& scope, const char* signature, const NativeCall& native, std::size_t self,
                   Elements arguments) {
  const Value vptr = load(scope, arguments.begin()[self], type::pointer);
  return branch_on_place(scope, vptr, [&](const Place& place) {
    const Root& vtable = scope.roots[place.root];
    if (vtable.kind == Root::Kind::DynamicType) {
      return call_overrider(scope, vtable, signature, self, arguments);
    }
    if (place.root == no_root) return fail(scope, "virtual call on an object that is not alive");
    const auto refuse = [&]() -> Value {
      twin::refuse(scope,
                   "a virtual call on a comptime object needs comptime arguments; to call it "
                   "with device values, pass the object in a cube::Box");
    };
    const auto result = evaluate(scope, {native, arguments}, refuse);
    return result ? *result : refuse();
  });
}

Value call_pointer(Scope& scope, Value pointer, Elements arguments) {
  return branch_on_place(scope, pointer, [&](const Place& place) {
    const Root& callee = scope.roots[place.root];
    if (callee.kind == Root::Kind::Function) return callee.twin(scope, arguments.begin());
    if (place.root == no_root) return fail(scope, "call through a null function pointer");
    twin::refuse(scope,
                 "a pointer to a host function cannot be called with device values; pass a "
                 "lambda, or take the function's address in the kernel");
  });
}

void device_only(const char* name) {
  throw Error(
      fmt::format("{} works only in a kernel, and was reached on the host, where cube::launch runs "
                  "a kernel and client.read gives an array's items",
                  name));
}

}  // namespace cube::detail

namespace cube::twin {

void refuse(Scope& scope, std::string_view message) {
  std::string text = scope.calls.depth() == 0 ? std::string(message) : scope.calls.explain(message);
  if (const auto& cause = scope.evaluation.last_failure; cause && *cause != text) {
    text += fmt::format("\nBefore that, a call could not be evaluated:\n{}", *cause);
  }
  throw Error(text);
}

void refuse_for_device(Scope& scope, std::string_view message) {
  throw UnsupportedError(scope.calls.explain(message));
}

}  // namespace cube::twin
