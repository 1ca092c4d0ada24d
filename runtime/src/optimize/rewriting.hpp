// What the passes share: finding checks, dropping them, and keeping two versions of some code.
#pragma once

#include <optional>
#include <unordered_map>

#include "cube/twin.hpp"
#include "ir/builder.hpp"
#include "optimize/survey.hpp"

namespace cube::detail::optimize {

/// Calls `visit` with each region of the kernel, those within it first, but for any that seldom
/// runs.
void for_each_region(ir::Kernel& kernel, FunctionRef<void(ir::Region&)> visit);

/// Which operand is the condition of a check, or the guard of an access, unless that is `true`.
std::optional<std::size_t> guard_position(const ir::Kernel& kernel, const ir::Instruction& site);

/// The conditions that `And` has joined.
std::vector<Id> conjuncts(const ir::Kernel& kernel, Id condition);

/// Takes each conjunct that `is_sure` at a site out of its guard, and out of what follows it there.
void drop_sure(ir::Builder& builder, ir::Region& region,
               FunctionRef<bool(Id conjunct, Id site)> is_sure);

/// Whether units may take different copies of it: it has no call and nothing that they do together.
bool can_be_copied(const ir::Kernel& kernel, const ir::Region& region);

/// Whether it does so at an index that is no constant.
bool indexes_local_array(const ir::Kernel& kernel, const ir::Region& region);

/// Keeps NVRTC from unrolling the loops of code that seldom runs.
void keep_small(ir::Builder& builder, const ir::Region& code);

/// A loop of more instructions would take too long to compile twice.
inline constexpr std::size_t max_copied_loop = 1500;

/// Makes second versions of code.
class Copier {
 public:
  explicit Copier(ir::Builder& builder);

  /// Values for which `is_used_after` become variables, which this appends and both versions
  /// assign.
  ir::Region copy_of(ir::Region& code, FunctionRef<bool(Id)> is_used_after);
  /// Appends a branch that runs the code if the test holds, and in its `body` a copy, and gives
  /// that.
  Id branch_on(Id test, ir::Region code, FunctionRef<bool(Id)> is_used_after);

 private:
  void move_out(ir::Region& region, FunctionRef<bool(Id)> is_used_after);
  void append_copy(const ir::Region& region);

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  std::uint64_t last_label_ = 0;
  std::unordered_map<Id, Id> copies_;
  std::unordered_map<std::uint64_t, std::uint64_t> labels_;
};

}  // namespace cube::detail::optimize
