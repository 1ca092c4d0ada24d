#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/ir.hpp"

namespace cube::detail::cuda {

/// Where each value is written in the text, which the IR leaves open.
struct Placement {
  explicit Placement(const ir::Kernel& kernel);

  std::vector<bool> is_used;
  /// Used once, and nothing that it could see changes before then.
  std::vector<bool> can_inline;
  /// Used after its region has ended, and so declared further out.
  std::vector<bool> is_hoisted;
  /// The hoisted values to declare in front of each statement.
  std::unordered_map<ir::Id, std::vector<ir::Id>> declared_before;
  /// The one type that a memory is accessed as, or else the first.
  std::unordered_map<ir::Id, ir::Type> item_types;
  /// The memories that are accessed in a loop or at several indices, where alignment may pay.
  std::unordered_set<ir::Id> has_many_items;
};

/// The type that an access moves, or addresses its memory in.
ir::Type accessed_type(const ir::Kernel& kernel, const ir::Instruction& access);

}  // namespace cube::detail::cuda
