// Indivisible accesses to an item of global or shared memory.
//
// Each is relaxed unless it is given an order: it orders no other access, without fences around it.
#pragma once

#include <atomic>
#include <concepts>
#include <type_traits>

#include "cube/data/narrow_float.hpp"

namespace cube {
namespace detail {

template <class T>
concept AtomicNumber = std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);
template <class T>
concept AtomicInteger = AtomicNumber<T> && std::integral<T>;
template <class T>
concept AtomicSummand = AtomicNumber<T> || is_half<T>;

Value atomic_access(Scope& scope, Op op, Scalar scalar, Value item, Elements operands);

template <Op Operation, class T, class... Operands>
T atomic(const T* /*item*/, Operands... /*operands*/) {
  device_only("an atomic operation");
}
template <Op Operation, class T, class... Operands>
Value __expand_atomic(Scope& scope, Value item, ExpandElementTyped<Operands>... operands) {
  return atomic_access(scope, Operation, scalar_of<T>(), item, {operands...});
}

}  // namespace detail

template <detail::AtomicNumber T>
T atomic_load(const T& item) {
  return detail::atomic<Op::AtomicLoad>(&item);
}

template <detail::AtomicNumber T>
void atomic_store(T& item, std::type_identity_t<T> value) {
  detail::atomic<Op::AtomicStore>(&item, value);
}

// The rest give what the item held before.

/// Stores `desired` if the item has the bits of `expected`.
template <detail::AtomicNumber T>
T atomic_compare_exchange(T& item, std::type_identity_t<T> expected,
                          std::type_identity_t<T> desired) {
  return detail::atomic<Op::AtomicCompareExchange>(&item, expected, desired);
}

#define CUBE_DETAIL_ATOMIC(Kind, name, op)         \
  template <detail::Kind T>                        \
  T name(T& item, std::type_identity_t<T> value) { \
    return detail::atomic<Op::op>(&item, value);   \
  }
CUBE_DETAIL_ATOMIC(AtomicNumber, atomic_exchange, AtomicExchange)
CUBE_DETAIL_ATOMIC(AtomicSummand, atomic_add, AtomicAdd)
CUBE_DETAIL_ATOMIC(AtomicNumber, atomic_min, AtomicMin)
CUBE_DETAIL_ATOMIC(AtomicNumber, atomic_max, AtomicMax)
CUBE_DETAIL_ATOMIC(AtomicInteger, atomic_and, AtomicAnd)
CUBE_DETAIL_ATOMIC(AtomicInteger, atomic_or, AtomicOr)
CUBE_DETAIL_ATOMIC(AtomicInteger, atomic_xor, AtomicXor)
#undef CUBE_DETAIL_ATOMIC

template <detail::AtomicSummand T>
T atomic_sub(T& item, std::type_identity_t<T> value) {
  return atomic_add(item, -value);
}

/// Acquires and releases. If one unit runs a fence and then changes an item atomically, and another
/// sees that change atomically and then runs a fence, the second sees all that the first had seen.
void fence_device();
void __expand_fence_device(Scope& scope);

/// The same, for two units of one cube.
void fence_cube();
void __expand_fence_cube(Scope& scope);

namespace detail {

template <class Access>
auto in_order(std::memory_order order, const Access& access) {
  using enum std::memory_order;
  if (order != relaxed && order != consume && order != acquire) std::atomic_thread_fence(order);
  const auto held = access();
  if (order != relaxed && order != release) std::atomic_thread_fence(order);
  return held;
}

}  // namespace detail

// The same operations with an order, which holds among all the units of the device.

template <detail::AtomicNumber T>
T atomic_load(const T& item, std::memory_order order) {
  return detail::in_order(order, [&] { return atomic_load(item); });
}

template <detail::AtomicNumber T>
void atomic_store(T& item, std::type_identity_t<T> value, std::memory_order order) {
  std::atomic_thread_fence(order);
  atomic_store(item, value);
}

template <detail::AtomicNumber T>
T atomic_compare_exchange(T& item, std::type_identity_t<T> expected,
                          std::type_identity_t<T> desired, std::memory_order order) {
  return detail::in_order(order, [&] { return atomic_compare_exchange(item, expected, desired); });
}

#define CUBE_DETAIL_ORDERED(Kind, name)                                     \
  template <detail::Kind T>                                                 \
  T name(T& item, std::type_identity_t<T> value, std::memory_order order) { \
    return detail::in_order(order, [&] { return name(item, value); });      \
  }
CUBE_DETAIL_ORDERED(AtomicNumber, atomic_exchange)
CUBE_DETAIL_ORDERED(AtomicSummand, atomic_add)
CUBE_DETAIL_ORDERED(AtomicSummand, atomic_sub)
CUBE_DETAIL_ORDERED(AtomicNumber, atomic_min)
CUBE_DETAIL_ORDERED(AtomicNumber, atomic_max)
CUBE_DETAIL_ORDERED(AtomicInteger, atomic_and)
CUBE_DETAIL_ORDERED(AtomicInteger, atomic_or)
CUBE_DETAIL_ORDERED(AtomicInteger, atomic_xor)
#undef CUBE_DETAIL_ORDERED

}  // namespace cube
