// Cube's atomic operations, and the compiler's own.
#include "cube/kernel/atomic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "builtins/operands.hpp"
#include "cube/detail/libc.hpp"
#include "expand/access.hpp"
#include "expand/addresses.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

/// What an operation leaves in an item that held `held`.
Value updated(Scope& scope, Op op, Value held, std::span<const Value> operands) {
  const bool is_float = ir::is_float(held.scalar);
  const auto bits = [&](Value value) {
    return reinterpret(scope, value, ir::unsigned_of(ir::size_of(held.scalar)));
  };
  const auto apply = [&](Op pure) { return twin::apply(scope, pure, held, operands[0]); };
  switch (op) {
    case Op::AtomicCompareExchange:
      return select(scope, equal(scope, bits(held), bits(operands[0])), operands[1], held);
    case Op::AtomicAdd:
      return is_float ? apply(Op::Add)
                      : reinterpret(scope, add(scope, bits(held), bits(operands[0])), held.scalar);
    case Op::AtomicAnd: return apply(Op::And);
    case Op::AtomicOr: return apply(Op::Or);
    case Op::AtomicXor: return apply(Op::Xor);
    case Op::AtomicMin:
      return is_float ? apply(Op::Fmin) : select(scope, apply(Op::Less), held, operands[0]);
    case Op::AtomicMax:
      return is_float ? apply(Op::Fmax) : select(scope, apply(Op::Less), operands[0], held);
    default: return operands[0];
  }
}

/// For an item that no other unit can reach.
Value plain_access(Scope& scope, Op op, Scalar scalar, Value item,
                   std::span<const Value> operands) {
  const TypeInfo& type = type_of(scalar);
  const Value held = op == Op::AtomicStore ? known(scalar, 0) : load(scope, item, type);
  if (op != Op::AtomicLoad) store(scope, item, type, updated(scope, op, held, operands));
  return held;
}

Value shared_access(Scope& scope, Op op, Scalar scalar, const Place& place,
                    std::span<const Value> operands) {
  const std::size_t size = ir::size_of(scalar);
  return access(scope, place, size, op == Op::AtomicLoad ? Intent::Read : Intent::Write,
                [&](const Site& target) {
                  if (!target.memory) return known(scalar, 0);
                  ir::Ids ids = access_operands(scope, *target.memory, size);
                  for (const Value operand : operands) ids.push_back(to_ir(scope, operand));
                  if (op != Op::AtomicStore) return perform(scope, op, {scalar}, std::move(ids));
                  perform(scope, op, ir::no_type, std::move(ids));
                  return known(scalar, 0);
                });
}

bool is_shared(Scope& scope, Value item) {
  return std::ranges::any_of(places_of(scope, item).places, [&](const Place& place) {
    const Root::Kind kind = scope.roots[place.root].kind;
    return kind == Root::Kind::Buffer || kind == Root::Kind::Anywhere;
  });
}

/// Changes the item by comparing and exchanging, and gives what it held.
Value update_in_loop(Scope& scope, Scalar word, Value item, FunctionRef<Value(Value held)> change) {
  const TypeInfo& type = type_of(word);
  const Value seen = temporary(scope, type, atomic_access(scope, Op::AtomicLoad, word, item, {}));
  twin::loop(scope, [&] {
    const Value held = load(scope, seen, type);
    const Value found =
        atomic_access(scope, Op::AtomicCompareExchange, word, item, {held, change(held)});
    store(scope, seen, type, found);
    twin::loop_while(scope, negate(scope, equal(scope, found, held)));
  });
  return load(scope, seen, type);
}

/// A built-in such as "fetch_add" or "add_fetch", on the bits of a `scalar`.
Value fetch(Scope& scope, std::string_view name, Scalar scalar, Value item, Value operand) {
  const bool gives_new = name.ends_with("_fetch");
  if (name != "exchange")
    name = gives_new ? name.substr(0, name.find('_')) : name.substr(name.find('_') + 1);
  const Scalar word = operand.scalar;
  if (!ir::is_float(scalar) && name != "min" && name != "max") scalar = word;
  operand = reinterpret(scope, operand, scalar);
  if (name == "sub") operand = twin::apply(scope, Op::Neg, operand);
  static const std::map<std::string_view, Op> ops{
      {"exchange", Op::AtomicExchange}, {"add", Op::AtomicAdd},  {"sub", Op::AtomicAdd},
      {"and", Op::AtomicAnd},           {"nand", Op::AtomicAnd}, {"or", Op::AtomicOr},
      {"xor", Op::AtomicXor},           {"min", Op::AtomicMin},  {"max", Op::AtomicMax}};
  const auto op = ops.find(name);
  if (op == ops.end())
    dead_end(scope, "a kernel cannot use this atomic built-in; use std::atomic_ref");
  const auto change = [&](Value held) {
    const Value after = updated(scope, op->second, reinterpret(scope, held, scalar), {&operand, 1});
    return reinterpret(scope, name == "nand" ? negate(scope, after) : after, word);
  };
  const Value held =
      ir::size_of(word) < 4 || name == "nand"
          ? update_in_loop(scope, word, item, change)
          : reinterpret(scope, atomic_access(scope, op->second, scalar, item, {operand}), word);
  return gives_new ? change(held) : held;
}

/// An order that only the device knows is taken to be the strongest.
void fence_unless(Scope& scope, Value order, std::initializer_list<std::uint64_t> weaker) {
  const std::uint64_t asked = is_known(order) ? order.bits : __ATOMIC_SEQ_CST;
  if (std::ranges::count(weaker, asked) == 0)
    perform(scope, Op::FenceDevice, ir::no_type, {}, asked == __ATOMIC_SEQ_CST ? 1 : 0);
}

}  // namespace

Value atomic_access(Scope& scope, Op op, Scalar scalar, Value item, Elements operands) {
  return branch_on_place(scope, item, [&](const Place& place) {
    const auto plain = [&] {
      return plain_access(scope, op, scalar, pointer_to(scope, {{place}}), operands);
    };
    const auto shared = [&] { return shared_access(scope, op, scalar, place, operands); };
    const Root::Kind kind = scope.roots[place.root].kind;
    if (kind == Root::Kind::Anywhere) {
      // A GPU has no atomics on local memory.
      const ir::Id address = to_ir(scope, byte_of(scope, place));
      return choose(scope,
                    from_ir(scope, scope.builder.pure(Op::IsPrivate, {Scalar::Bool}, {address})),
                    plain, shared);
    }
    if (kind != Root::Kind::Buffer) return plain();
    if (place.alignment() < ir::size_of(scalar))
      twin::refuse(scope, "an atomic operation needs an aligned item");
    return shared();
  });
}

Value libc::atomic(Scope& scope, const char* name, const TypeInfo& type, Value object,
                   Value operand, Value result, Value order) {
  prefer_host(scope);
  const Scalar word = ir::unsigned_of(type.size);
  const auto bits_at = [&](Value place) {
    const bool points =
        is_pointer_like(type) && std::string_view(name).find("fetch") == std::string_view::npos;
    return points ? address_of(scope, load(scope, place, type)) : load(scope, place, type_of(word));
  };
  if (is_pointer_like(type)) address_of(scope, object);  // In cells, a pointer has no bits.
  const std::string_view operation = name;
  const bool is_ordered = is_shared(scope, object);
  if (is_ordered)
    fence_unless(scope, order, {__ATOMIC_RELAXED, __ATOMIC_CONSUME, __ATOMIC_ACQUIRE});

  Value succeeds = lit(true);
  Value held;
  if (operation == "load") {
    held = atomic_access(scope, Op::AtomicLoad, word, object, {});
  } else if (operation == "store") {
    atomic_access(scope, Op::AtomicStore, word, object, {bits_at(operand)});
  } else if (operation == "compare_exchange") {
    const Value expected = bits_at(result);
    held =
        atomic_access(scope, Op::AtomicCompareExchange, word, object, {expected, bits_at(operand)});
    succeeds = equal(scope, held, expected);
  } else {
    const bool is_number = type.kind == TypeKind::Number && operation != "exchange";
    held = fetch(scope, operation, is_number ? type.scalar : word, object, bits_at(operand));
  }

  if (operation == "store") return succeeds;
  if (is_ordered) fence_unless(scope, order, {__ATOMIC_RELAXED, __ATOMIC_RELEASE});
  store(scope, result, type_of(word), held);
  return succeeds;
}

Value libc::__expand___atomic_thread_fence(Scope& scope, Value order) {
  prefer_host(scope);
  fence_unless(scope, order, {__ATOMIC_RELAXED});
  return {};
}

}  // namespace cube::detail

namespace cube {

void fence_device() { detail::device_only("fence_device"); }
void __expand_fence_device(Scope& scope) { detail::perform(scope, Op::FenceDevice); }

void fence_cube() { detail::device_only("fence_cube"); }
void __expand_fence_cube(Scope& scope) { detail::perform(scope, Op::FenceCube); }

}  // namespace cube
