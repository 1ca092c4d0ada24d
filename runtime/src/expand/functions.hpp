// The second tier: calls that are not inlined.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "cube/detail/lowering.hpp"
#include "expand/pattern.hpp"
#include "ir/ir.hpp"

namespace cube::detail {

/// What a function leaves in one of the objects that it is handed. It becomes a result.
struct Output {
  std::size_t object;
  std::uint64_t byte;
  ir::Type type;
  bool is_pointer;

  [[nodiscard]] std::uint64_t end() const { return byte + ir::size_of(type.scalar); }
};

/// What one copy of a function is specialised to.
struct Specialisation {
  /// For each number of the pattern, its value, unless it is an argument.
  std::vector<std::optional<Value>> constants;
  std::vector<Place> places;
  std::vector<Output> outputs;
};

/// What the calls of one function with one shape have shown.
struct Family {
  /// It grows more general with each call that differs.
  std::optional<Specialisation> widest;
  /// By position, the parts of objects that the function needs in memory.
  std::vector<std::pair<std::size_t, Extent>> in_memory;
};

/// One of the kernel's functions.
struct Instance {
  const FunctionInfo* function;
  const Family* family;
  /// What its outermost call fixed for all within.
  std::string context;
  Specialisation specialisation;
  /// Whether it is being expanded, and has been called from within.
  bool is_open = true, has_recursed = false;
};

/// What the calls of one function have shown, inlined or not.
struct Usage {
  /// How many are being expanded, and where the outermost began.
  unsigned active = 0;
  std::size_t first_level = 0;
  ir::Id first_instruction = 0;
  /// The routes of those that came to much code.
  std::unordered_set<std::uint64_t> large_calls = {};
  /// Whether one did so though all that it was handed was known.
  bool is_large_when_known = false;
  /// Whether it cannot be expanded apart from its caller.
  bool needs_inlining = false;
};

struct Functions {
  std::unordered_map<const FunctionInfo*, Usage> usage;
  std::map<std::pair<const FunctionInfo*, std::string>, Family> families;
  /// In the order of `ir::Kernel::functions`.
  std::deque<Instance> instances;
  /// Of the function that is being expanded: how deep the device's calls nest, and ours did.
  Value depth = lit(0U);
  std::size_t outer_calls = 0;
  std::size_t outermost_calls = 0;
  /// What `recursion_limit` has asked for, or zero.
  std::uint32_t asked_limit = 0;
  bool has_been_tried = false;

  [[nodiscard]] const Instance* outermost_open(const FunctionInfo& function) const;
};

/// Those that a call made now would start with.
FloatRules float_rules_in(const Scope& scope, const FunctionInfo& callee);

/// Expands a function's body in place, and gives what it returned.
Value inline_call(Scope& scope, const FunctionInfo& callee, std::span<const Value> arguments);

/// The same, or else has the device call it.
Value expand_call(Scope& scope, const FunctionInfo& callee, std::span<const Value> arguments);

/// Emits a call, and the function if there is none yet that fits.
Value outline_call(Scope& scope, const FunctionInfo& callee, std::span<const Value> arguments);

/// Expands a new instance. If that shows that the family lacked something, it adds this instead.
void expand_instance(Scope& scope, const FunctionInfo& callee, Family& family,
                     const std::string& context, std::span<const Value> arguments);

/// Whether code is the same in a function as in the kernel's own body, and as fast.
bool can_stand_in_function(const ir::Kernel& kernel, const ir::Region& code);

}  // namespace cube::detail
