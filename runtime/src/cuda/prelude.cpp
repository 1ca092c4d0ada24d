#include "cuda/prelude.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cuda/helpers.hpp"

namespace cube::detail::cuda {
namespace {

const Helper* find_helper(std::string_view name) {
  for (const std::span<const Helper> helpers : {number_helpers(), device_helpers()}) {
    const auto helper = std::ranges::find(helpers, name, &Helper::name);
    if (helper != helpers.end()) return &*helper;
  }
  return nullptr;
}

}  // namespace

bool Prelude::is_helper(std::string_view name) { return find_helper(name) != nullptr; }

std::string Prelude::use(std::string_view name) {
  const Helper* helper = defined_.contains(name) ? nullptr : find_helper(name);
  if (helper != nullptr) {
    for (const std::string_view needed : helper->needs) use(needed);
    define(std::string(name), helper->definition);
  }
  return std::string(name);
}

void Prelude::define(const std::string& name, std::string_view definition) {
  if (!defined_.insert(name).second || definition.empty()) return;
  // A definition that does not start with an empty line is that of a number type.
  (definition.front() == '\n' ? functions_ : number_types_) += fmt::format("{}\n", definition);
}

std::string Prelude::type(ir::Type type) {
  std::string scalar = this->type(type.scalar);
  if (type.lanes == 1) return scalar;
  return fmt::format("{}<{}, {}>", use(is_packed(type) ? "Packed" : "Line"), scalar, type.lanes);
}

}  // namespace cube::detail::cuda
