// Calls: direct, virtual and through pointers.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "cube/client/error.hpp"
#include "expand/addresses.hpp"
#include "expand/functions.hpp"
#include "expand/limits.hpp"
#include "expand/native.hpp"
#include "expand/numbers.hpp"
#include "expand/reach.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

Value code_pointer(Scope& scope, const void* code, std::size_t offset, Root root) {
  RootId& id = scope.code_roots[{code, offset}];
  if (id == no_root) id = scope.roots.add(std::move(root));
  return pointer_to(id);
}

const OverriderInfo* find_overrider(const Code& vptr, std::string_view signature) {
  if (vptr.type == nullptr) return nullptr;
  const auto found = std::ranges::find_if(vptr.type->overriders, [&](const OverriderInfo& entry) {
    return entry.vptr_offset == vptr.vptr_offset && entry.signature == signature;
  });
  return found == vptr.type->overriders.end() ? nullptr : &*found;
}

/// Branches on a bare address, among the code that it may stand for and that `fits`.
Value dispatch(Scope& scope, const Place& place, FunctionRef<bool(const Code&)> fits,
               FunctionRef<Value(const Code&)> use, std::string_view failure) {
  std::map<std::uint64_t, Code> candidates = scope.learnt.code;
  for (const TypeInfo* type : scope.dynamic_types) {
    for (const OverriderInfo& entry : type->overriders) {
      candidates[identity_of({.type = type, .size = entry.vptr_offset})] = {
          .type = type, .vptr_offset = entry.vptr_offset};
    }
  }
  const Value address = byte_of(scope, place);
  return chain(scope, [&] {
    for (const auto& [identity, code] : candidates) {
      if (!fits(code)) continue;
      if (chain_link(scope, equal(scope, address, known_index(identity)),
                     [&] { return use(code); }))
        return;
    }
    end_unit(scope, failure);
  });
}

using UseOverrider = FunctionRef<Value(const OverriderInfo&, Value self)>;

/// For a vptr that is a known class's, or a bare address.
Value with_overrider(Scope& scope, const Place& vptr, Value object, const char* signature,
                     UseOverrider use) {
  const auto use_code = [&](const Code& code) {
    const OverriderInfo* entry = find_overrider(code, signature);
    if (entry == nullptr) return fail(scope, "call of a pure virtual function");
    return use(*entry,
               member(object, static_cast<std::ptrdiff_t>(entry->this_offset - code.vptr_offset)));
  };
  const Root& table = scope.roots[vptr.root];
  // The root's size is where its vptr stands in the whole object.
  if (table.kind == Root::Kind::DynamicType)
    return use_code({.type = table.type, .vptr_offset = table.size});
  if (vptr.root == no_root) return fail(scope, "virtual call on an object that is not alive");
  if (table.kind != Root::Kind::Anywhere) {
    twin::refuse(scope,
                 "a virtual call on a comptime object needs comptime arguments; to call it "
                 "with device values, pass the object in a cube::Box");
  }
  return dispatch(
      scope, vptr, [&](const Code& code) { return find_overrider(code, signature) != nullptr; },
      use_code, "virtual call on an object that no kernel of this file has built");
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

Value function(Scope& scope, const FunctionInfo& callee, Elements arguments) {
  const auto expand = [&] { return expand_call(scope, callee, arguments); };
  std::optional<Value> result;
  if (callee.native != nullptr) {
    const KnownCall call{*callee.native, arguments};
    result = evaluate(scope, call, expand);
    if (!result && is_destroyed_elsewhere(scope, call)) return {};
  }
  if (!result) result = expand();
  // A call that is sure to fail gives no value, but what follows it is expanded all the same.
  if (is_unset(*result) && callee.result != nullptr) result->scalar = callee.result->scalar;
  return *result;
}

Value function_pointer(Scope& scope, ErasedTwin twin, std::uint64_t identity,
                       std::uint64_t signature, const void* address) {
  const Value pointer = code_pointer(
      scope, reinterpret_cast<const void*>(twin), 0,
      {.kind = Root::Kind::Function, .twin = twin, .identity = identity, .signature = signature});
  if (address != nullptr) scope.host.add_code(pointer.id, address);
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
  const Value object = arguments[self];
  return branch_on_place(scope, load(scope, object, type::pointer), [&](const Place& vptr) {
    const auto expand = [&] {
      return with_overrider(scope, vptr, object, signature,
                            [&](const OverriderInfo& entry, Value whole) {
                              std::vector<Value> adjusted(arguments.begin(), arguments.end());
                              adjusted[self] = whole;
                              return entry.twin(scope, adjusted.data());
                            });
    };
    const bool is_hosts = scope.roots[vptr.root].host != nullptr;
    const auto result = is_hosts ? evaluate(scope, {native, arguments}, expand) : std::nullopt;
    return result ? *result : expand();
  });
}

Value virtual_base(Scope& scope, Value object, const char* name) {
  return branch_on_place(scope, load(scope, object, type::pointer), [&](const Place& vptr) {
    if (scope.roots[vptr.root].kind == Root::Kind::Host) {
      twin::refuse(scope, "a virtual base of a comptime object cannot be used with device values");
    }
    return with_overrider(scope, vptr, object, name,
                          [](const OverriderInfo&, Value base) { return base; });
  });
}

Value call_pointer(Scope& scope, Value pointer, std::uint64_t signature, Elements arguments) {
  return branch_on_place(scope, pointer, [&](const Place& place) {
    const Root& callee = scope.roots[place.root];
    if (callee.kind == Root::Kind::Function) return callee.twin(scope, arguments.begin());
    if (place.root == no_root) return fail(scope, "call through a null function pointer");
    if (callee.kind == Root::Kind::Anywhere) {
      return dispatch(
          scope, place,
          [&](const Code& code) { return code.twin != nullptr && code.signature == signature; },
          [&](const Code& code) { return code.twin(scope, arguments.begin()); },
          "call through a pointer that is null, or to a function whose address this kernel never "
          "takes");
    }
    if (callee.kind == Root::Kind::HostMethod) refuse_host_method(scope);
    // A union may hold data on the paths that make no call.
    if (callee.kind != Root::Kind::Host || callee.size != 0 ||
        !HostMemory::is_readable(callee.host, 1)) {
      return fail(scope, "call through a pointer that leads to no function");
    }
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
