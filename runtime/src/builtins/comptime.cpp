#include "cube/kernel/comptime.hpp"

#include <fmt/format.h>

#include <cstddef>

#include "cube/client/error.hpp"
#include "expand/access.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube {

const DeviceProperties& device_properties() { detail::device_only("device_properties"); }

ExpandElementTyped<const DeviceProperties&> __expand_device_properties(Scope& scope) {
  static constexpr detail::TypeInfo type{.name = "DeviceProperties",
                                         .kind = detail::TypeKind::Struct,
                                         .size = sizeof(DeviceProperties)};
  return detail::host_constant(scope, &scope.properties, type, false);
}

namespace detail {

void refuse_with(const char* text, std::size_t size) { throw Error(std::string(text, size)); }

void __expand_refuse_with(Scope& scope, Value text, Value size) {
  const auto message = known_text(scope, text, require_known(scope, size, "the message"));
  twin::refuse(scope, message.value_or("a comptime check failed"));
}

namespace {

constexpr std::string_view out_of_range = "index {} is out of range for length {}";

}  // namespace

void require_index(std::size_t index, std::size_t len) {
  if (index >= len) throw Error(fmt::format(out_of_range, index, len));
}

void __expand_require_index(Scope& scope, Value index, Value len) {
  guard(scope, less(scope, index, len), out_of_range, index, len);
}

}  // namespace detail
}  // namespace cube
