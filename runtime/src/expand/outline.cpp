// The caller's side of a call that is not inlined.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "expand/access.hpp"
#include "expand/addresses.hpp"
#include "expand/cells.hpp"
#include "expand/functions.hpp"
#include "expand/memory.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

/// With more, the object that has the most is passed by its address.
constexpr std::ptrdiff_t max_arguments = 48;
/// A recursion that has gone through the first many shapes is linking its frames, so they go to
/// memory. One that reaches the second cannot be helped by that.
constexpr std::size_t growing_shapes = 2, max_shapes = 16;

/// Whether a function can use the number with no argument for it.
bool is_everywhere(const Scope& scope, Value number) {
  return is_known(number) || ir::info(scope.kernel[number.id].op).effect == ir::Effect::Leaf;
}

/// Makes a specialisation serve this call too, and says whether that has changed it.
bool widen(Specialisation& wide, const Pattern& call) {
  bool has_changed = false;
  for (std::size_t i = 0; i < wide.constants.size(); ++i) {
    std::optional<Value>& constant = wide.constants[i];
    if (!constant || same(*constant, call.numbers[i])) continue;
    constant.reset();
    has_changed = true;
  }
  for (std::size_t i = 0; i < wide.places.size(); ++i) {
    const Place before = wide.places[i];
    cover(wide.places[i], call.places[i]);
    has_changed |=
        before.modulus != wide.places[i].modulus || before.extent != wide.places[i].extent;
  }
  return has_changed;
}

class OutlinedCall {
 public:
  OutlinedCall(Scope& scope, const FunctionInfo& callee, std::span<const Value> arguments)
      : scope_(scope), functions_(scope.functions), callee_(callee), arguments_(arguments) {}

  Value expand() {
    functions_.has_been_tried = true;
    if (functions_.outer_calls == 0) ++functions_.outermost_calls;
    while (true) {
      const Pattern pattern(scope_, arguments_);
      const std::string context = context_of(pattern);
      Family& family = functions_.families[{&callee_, float_context() + context + pattern.shape}];
      if (const auto index = find_instance(family, pattern)) return emit(*index, pattern);
      if (spill_what_is_needed(family, pattern) || stop_growth(family, pattern)) continue;
      if (!family.widest) family.widest = narrowest_for(pattern);
      widen(*family.widest, pattern);
      if (shed_arguments(*family.widest, pattern)) continue;
      if (pattern.has_comptime) before_native_code(scope_);
      expand_instance(scope_, callee_, family, context, arguments_);
    }
  }

 private:
  /// Comptime values are never merged between calls from outside. Nor are the user's lines, which
  /// a library's failed checks name.
  [[nodiscard]] std::string context_of(const Pattern& pattern) const {
    if (const Instance* outer = functions_.outermost_open(callee_)) return outer->context;
    if (callee_.inlining == Inlining::Shared) return "";
    const ir::Location line =
        callee_.source.library ? scope_.builder.save().location : ir::Location{};
    return fmt::format("{} {} {} {} {} ", pattern.comptime_bits, scope_.checks(), line.file,
                       line.line, pattern.has_comptime_heap ? functions_.outermost_calls : 0);
  }

  /// A precise caller must not be given the instance that a fast one has made.
  [[nodiscard]] std::string float_context() const {
    if (callee_.inlining == Inlining::Shared) return "";
    const FloatRules rules = float_rules_in(scope_, callee_);
    return fmt::format("{} {} {} ", rules.allowed, rules.forbidden, scope_.calls.has_fast_math());
  }

  [[nodiscard]] std::optional<std::size_t> find_instance(const Family& family,
                                                         const Pattern& pattern) const {
    for (std::size_t i = 0; i < functions_.instances.size(); ++i) {
      if (functions_.instances[i].family != &family) continue;
      Specialisation trial = functions_.instances[i].specialisation;
      if (!widen(trial, pattern)) return i;
    }
    return std::nullopt;
  }

  [[nodiscard]] Specialisation narrowest_for(const Pattern& pattern) const {
    Specialisation narrowest{{}, pattern.places, {}};
    for (const Value number : pattern.numbers) {
      const bool is_kept = callee_.inlining != Inlining::Shared && is_everywhere(scope_, number);
      narrowest.constants.push_back(is_kept ? std::optional(number) : std::nullopt);
    }
    for (const std::size_t i : pattern.object_numbers) narrowest.constants[i].reset();
    return narrowest;
  }

  bool spill_what_is_needed(const Family& family, const Pattern& pattern) {
    for (const auto& [object, bytes] : family.in_memory)
      spill(scope_, pattern.objects[object], bytes);
    return !family.in_memory.empty();
  }

  bool move_if_possible(RootId object) {
    return !scope_.roots[object].comptime && move_to_memory(scope_, object);
  }

  bool stop_growth(const Family& family, const Pattern& pattern) {
    std::set<const Family*> shapes{&family};
    for (const Instance& instance : functions_.instances) {
      if (instance.is_open && instance.function == &callee_) shapes.insert(instance.family);
    }
    if (shapes.size() > max_shapes) {
      twin::refuse(scope_,
                   fmt::format("each call of '{}' is handed more arrays or comptime objects "
                               "than the one before; pass the same ones down",
                               callee_.source.function));
    }
    if (shapes.size() <= growing_shapes) return false;
    // What an argument itself points to may be a copy that stays the same from call to call.
    const auto is_argument = [&](RootId object) {
      return shapes.size() <= 2 * growing_shapes &&
             std::ranges::any_of(arguments_, [&](Value argument) {
               return argument.kind == ValueKind::Object && argument.id == object;
             });
    };
    bool has_moved = false;
    for (const RootId object : pattern.objects) {
      if (!is_argument(object)) has_moved |= move_if_possible(object);
    }
    return has_moved;
  }

  bool shed_arguments(const Specialisation& widest, const Pattern& pattern) {
    if (std::ranges::count_if(widest.constants, std::logical_not()) <= max_arguments) return false;
    std::vector<std::pair<std::size_t, RootId>> by_arguments;
    for (const RootId object : pattern.objects) by_arguments.emplace_back(0, object);
    for (std::size_t i = 0; i < widest.constants.size(); ++i) {
      if (!widest.constants[i] && pattern.holders[i] >= 0) ++by_arguments[pattern.holders[i]].first;
    }
    std::ranges::sort(by_arguments, std::greater());
    return std::ranges::any_of(by_arguments, [&](const auto& object) {
      return object.first > 1 && move_if_possible(object.second);
    });
  }

  void check_depth() {
    const ir::Id leaf = scope_.builder.leaf(Op::CallLimit, Scalar::U32, 0, ir::most_call_limit);
    const Value limit = from_ir(scope_, leaf);
    twin::if_(scope_, negate(scope_, less(scope_, functions_.depth, limit)), [&] {
      end_unit(scope_,
               "stack overflow: calls nest more than {} deep; cube::recursion_limit allows more",
               limit);
    });
  }

  Value emit(std::size_t index, const Pattern& pattern) {
    Instance& instance = functions_.instances[index];
    instance.has_recursed |= instance.is_open;
    if (instance.is_open) check_depth();
    const Specialisation& callee = instance.specialisation;
    ir::Ids operands{to_ir(scope_, add(scope_, functions_.depth, lit(1U)))};
    for (std::size_t i = 0; i < pattern.numbers.size(); ++i) {
      if (!callee.constants[i]) operands.push_back(to_ir(scope_, pattern.numbers[i]));
    }
    const ir::Id call = scope_.builder.append(
        {.op = Op::Call, .operands = std::move(operands), .immediate = index});

    std::vector<Value> results;
    const auto receive = [&](ir::Type type) {
      results.push_back(from_ir(
          scope_,
          scope_.builder.append(
              {.op = Op::Result, .type = type, .operands = {call}, .immediate = results.size()})));
    };
    for (const Output& output : callee.outputs) receive(output.type);
    const bool returns_pointer =
        callee_.result != nullptr && callee_.result->kind != TypeKind::Number;
    if (callee_.result != nullptr)
      receive({returns_pointer ? Scalar::U64 : callee_.result->scalar});

    for (std::size_t i = 0; i < callee.outputs.size(); ++i) {
      const Output& output = callee.outputs[i];
      std::vector<Cell> cells(output.end() - output.byte);
      split(output.is_pointer ? pointer_at(scope_, results[i]) : results[i], cells);
      write(scope_, {pattern.objects[output.object], output.byte}, 0, cells);
    }
    if (callee_.result == nullptr) return {};
    return returns_pointer ? pointer_at(scope_, results.back()) : results.back();
  }

  Scope& scope_;
  Functions& functions_;
  const FunctionInfo& callee_;
  std::span<const Value> arguments_;
};

}  // namespace

const Instance* Functions::outermost_open(const FunctionInfo& function) const {
  if (outer_calls == 0) return nullptr;
  const auto found = std::ranges::find_if(instances, [&](const Instance& instance) {
    return instance.is_open && instance.function == &function;
  });
  return found == instances.end() ? nullptr : &*found;
}

Value outline_call(Scope& scope, const FunctionInfo& callee, std::span<const Value> arguments) {
  return OutlinedCall(scope, callee, arguments).expand();
}

}  // namespace cube::detail
