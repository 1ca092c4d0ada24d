// What a kernel can do and learn at expansion.
#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>

#include "cube/client/device_properties.hpp"
#include "cube/twin/expand_element.hpp"

namespace cube {

/// The range that `unroll` returns.
template <std::integral T>
struct UnrolledRange {
  struct Iterator {
    T position;

    constexpr T operator*() const { return position; }
    constexpr void operator++() { ++position; }
    constexpr bool operator!=(const Iterator& end) const { return position < end.position; }
  };

  [[nodiscard]] constexpr Iterator begin() const { return {first}; }
  [[nodiscard]] constexpr Iterator end() const { return {last}; }

  [[cube::comptime]] T first;
  [[cube::comptime]] T last;
};

/// `for (auto i : unroll(count))` expands its body once for each `i`, which is comptime there.
template <std::integral T>
constexpr UnrolledRange<T> unroll([[cube::comptime]] T count) {
  return {0, count};
}

template <std::integral T>
constexpr UnrolledRange<T> unroll([[cube::comptime]] std::type_identity_t<T> first,
                                  [[cube::comptime]] T last) {
  return {first, last};
}

/// The device that the kernel is being expanded for. Comptime.
const DeviceProperties& device_properties();
ExpandElementTyped<const DeviceProperties&> __expand_device_properties(Scope& scope);

namespace detail {

[[noreturn]] void refuse_with(const char* text, std::size_t size);
void __expand_refuse_with(Scope& scope, ExpandElement text, ExpandElement size);

/// Whether the number is known at expansion. On the host, every number is.
[[cube::same_on_host]] inline bool is_known_number(std::size_t /*number*/) { return true; }
inline Value __expand_is_known_number(Scope& /*scope*/, Value number) {
  return lit(number.kind == ValueKind::Known);
}

/// The same pointer, marked so that a loop over the items that it starts unrolls.
template <class T>
[[cube::same_on_host]] T* unrolling(T* items) {
  return items;
}
inline Value __expand_unrolling(Scope& /*scope*/, Value items) { return comptime_member(items, 0); }

/// Throws `Error` on the host, and is a check in a kernel.
[[cube::same_on_host]] void require_index(std::size_t index, std::size_t len);
void __expand_require_index(Scope& scope, Value index, Value len);

}  // namespace detail

/// Unless `condition` holds, the launch throws an `Error` with `message`. Both are comptime.
inline void comptime_check([[cube::comptime]] bool condition, std::string_view message) {
  if (!condition) detail::refuse_with(message.data(), message.size());
}

}  // namespace cube
