#include <algorithm>
#include <functional>
#include <iterator>
#include <unordered_set>
#include <utility>

#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {
namespace {

/// Each takes a register or two for as long as the loop runs.
constexpr std::size_t max_deferred_checks = 6;
/// In a larger loop, the registers are worth more than the instructions.
constexpr std::size_t max_deferring_loop = 150;
/// With the loops within it, where its own checks count for ever less.
constexpr std::size_t max_nest = 1000;

/// Each gets its own copy of the reports.
constexpr std::size_t max_far_exits = 3;

class Deferral {
 public:
  /// Whether the checks of the loops within it count as its own.
  enum class Reach : std::uint8_t { Loop, Nest };

  Deferral(ir::Builder& builder, Id loop, Reach reach, Id first_made)
      : builder_(builder),
        kernel_(builder.kernel()),
        loop_(loop),
        first_made_(first_made),
        reach_(reach) {}

  /// If it is worth it, appends the loop and its reports.
  bool try_to_append() {
    if (!is_worthwhile()) return false;
    for_own_regions(kernel_[loop_].body, [&](ir::Region& region) { replace_checks(region); });
    report_at_exits(kernel_[loop_].body);
    builder_.region().push_back(loop_);
    append_reports();
    return true;
  }

 private:
  /// Appends what a check needs once the loop has ended, and gives its operands.
  using Conclude = std::function<ir::Ids()>;
  struct Report {
    Id check;
    Conclude conclude;
  };

  bool is_worthwhile() {
    std::vector<Id> checks;
    std::size_t size = 0, far_exits = 0;
    for_own_regions(kernel_[loop_].body, [&](const ir::Region& region) {
      size += region.size();
      std::ranges::copy_if(region, std::back_inserter(checks),
                           [&](Id id) { return can_defer(id); });
    });
    if (checks.empty() || checks.size() > max_deferred_checks || size > max_deferring_loop)
      return false;
    bool is_plain = true;
    ir::walk(kernel_, kernel_[loop_].body, [&](Id id) {
      const ir::Instruction& instruction = kernel_[id];
      const Op op = instruction.op;
      changing_.insert(op == Op::Assign ? instruction.operands[0] : id);
      if (op == Op::Block || op == Op::Loop) own_labels_.insert(instruction.immediate);
      far_exits += op == Op::Exit && !own_labels_.contains(instruction.immediate) ? 1 : 0;
      // A call may end the unit, and tensor cores have no register to spare.
      is_plain &= op != Op::Call && !ir::has_flag(op, ir::OpInfo::Inline);
    });
    const auto has_fixed_length = [&](Id check) {
      return fixed_source(kernel_[check].operands[2]).has_value();
    };
    return is_plain && far_exits <= max_far_exits &&
           (reach_ == Reach::Loop || std::ranges::all_of(checks, has_fixed_length));
  }

  /// Not those that seldom run.
  void for_own_regions(ir::Region& region, FunctionRef<void(ir::Region&)> visit) {
    for (const Id id : region) {
      ir::Instruction& owner = kernel_[id];
      if (owner.op == Op::Loop && reach_ == Reach::Loop) continue;
      if (!ir::is_seldom(owner)) for_own_regions(owner.body, visit);
      for_own_regions(owner.otherwise, visit);
    }
    visit(region);
  }

  /// One that always fails stands on a path of its own, and none is deferred twice.
  [[nodiscard]] bool can_defer(Id id) const {
    return kernel_[id].op == Op::Check && id < first_made_ &&
           kernel_[kernel_[id].operands[0]].op != Op::Constant;
  }

  Id new_variable(Id first) {
    const Id variable = builder_.append({.op = Op::Variable, .type = builder_.type(first)});
    assign(variable, first);
    return variable;
  }

  /// Without the builder's simplifications, which take a variable to keep its value.
  Id apply(Op op, ir::Type type, ir::Ids operands) {
    return builder_.append({.op = op, .type = type, .operands = std::move(operands)});
  }
  Id cast(Id number, ir::Type type) {
    return builder_.type(number) == type ? number : apply(Op::Cast, type, {number});
  }
  void assign(Id variable, Id value) {
    builder_.append({.op = Op::Assign, .operands = {variable, value}});
  }

  [[nodiscard]] Id without_cast(Id number) const {
    const ir::Instruction& value = kernel_[number];
    const bool is_cast =
        value.op == Op::Cast && ir::is_integer(builder_.type(value.operands[0]).scalar);
    return is_cast ? value.operands[0] : number;
  }
  /// What the loop does not change, and the number is a cast of.
  [[nodiscard]] std::optional<Id> fixed_source(Id number) const {
    if (changing_.contains(number)) number = without_cast(number);
    return changing_.contains(number) ? std::nullopt : std::optional(number);
  }

  void replace_checks(ir::Region& region) {
    ir::Region rebuilt;
    for (const Id id : region) {
      if (!can_defer(id)) {
        rebuilt.push_back(id);
        continue;
      }
      builder_.set_location(kernel_[id].location);
      const Conclude of_index = keep_largest_index(kernel_[id], rebuilt);
      reports_.push_back({id, of_index ? of_index : keep_numbers(kernel_[id], rebuilt)});
    }
    region = std::move(rebuilt);
  }

  /// Against a fixed length, the largest index tells all, for one instruction in each iteration.
  Conclude keep_largest_index(const ir::Instruction& check, ir::Region& in_its_place) {
    const ir::Instruction& less = kernel_[check.operands[0]];
    if (less.op != Op::Less) return {};
    const Id index = less.operands[0];
    const ir::Type type = builder_.type(index);
    const Id shown = check.operands[1];
    const auto length = fixed_source(less.operands[1]);
    const auto second = fixed_source(check.operands[2]);
    const Id source = without_cast(shown);
    const bool shows_index =
        shown == index || source == index ||
        (source == without_cast(index) && builder_.type(source).size() == type.size());
    if (!ir::is_unsigned(type.scalar) || !length || !second || !shows_index) return {};

    const Id largest = new_variable(builder_.constant(type.scalar, 0));
    // No index is in range of an empty array, so it takes this to tell that there has been none.
    const bool may_be_empty = builder_.constant_value(*length).value_or(0) == 0;
    const Id one = builder_.constant(Scalar::U32, 1);
    const Id is_unused = may_be_empty ? new_variable(one) : builder_.constant(Scalar::U32, 0);
    const ir::Builder::Nested nested(builder_, in_its_place);
    assign(largest,
           apply(Op::Select, type, {apply(Op::Less, boolean, {largest, index}), index, largest}));
    if (may_be_empty) assign(is_unused, builder_.constant(Scalar::U32, 0));
    return [=, this, last = builder_.type(check.operands[2])] {
      const Id holds = apply(
          Op::Or, boolean,
          {apply(Op::Less, boolean, {largest, cast(*length, type)}), cast(is_unused, boolean)});
      const Id first = shown == index
                           ? largest
                           : cast(cast(largest, builder_.type(source)), builder_.type(shown));
      return ir::Ids{holds, first, cast(*second, last)};
    };
  }

  Conclude keep_numbers(const ir::Instruction& check, ir::Region& in_its_place) {
    const auto keep = [&](Id first, Id on_failure) {
      const Id variable = new_variable(first);
      const ir::Builder::Nested nested(builder_, in_its_place);
      assign(variable,
             apply(Op::Select, builder_.type(first), {check.operands[0], variable, on_failure}));
      return variable;
    };
    const auto keep_number = [&](Id number) {
      if (const auto fixed = fixed_source(number)) return *fixed;
      const Id source = without_cast(number);
      return keep(builder_.constant(builder_.type(source).scalar, 0), source);
    };
    // NVRTC keeps a bool that a loop carries in a byte, which takes longer.
    const Id has_held = keep(builder_.constant(Scalar::U32, 1), builder_.constant(Scalar::U32, 0));
    const std::array kept{keep_number(check.operands[1]), keep_number(check.operands[2])};
    return [=, this, numbers = check.operands] {
      return ir::Ids{cast(has_held, boolean), cast(kept[0], builder_.type(numbers[1])),
                     cast(kept[1], builder_.type(numbers[2]))};
    };
  }

  /// Those that lead further than to the end of the loop.
  void report_at_exits(ir::Region& region) {
    for (const Id id : region) {
      report_at_exits(kernel_[id].body);
      report_at_exits(kernel_[id].otherwise);
    }
    if (region.empty() || kernel_[region.back()].op != Op::Exit) return;
    const Id exit = region.back();
    if (own_labels_.contains(kernel_[exit].immediate)) return;
    region.pop_back();
    const ir::Builder::Nested nested(builder_, region);
    append_reports();
    region.push_back(exit);
  }

  void append_reports() {
    for (const Report& report : reports_) {
      ir::Instruction check = kernel_[report.check];
      builder_.set_location(check.location);
      check.operands = report.conclude();
      builder_.append(std::move(check));
    }
  }

  static constexpr ir::Type boolean{Scalar::Bool};

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  Id loop_, first_made_;
  Reach reach_;
  std::unordered_set<Id> changing_;
  std::unordered_set<std::uint64_t> own_labels_{kernel_[loop_].immediate};
  std::vector<Report> reports_;
};

/// As far out as it can, since a report costs a few instructions even when it is not made.
void defer_in(ir::Builder& builder, ir::Region& region, const Survey& survey, Id first_made) {
  rebuild(builder, region, [&](Id id) {
    ir::Instruction& owner = builder.kernel()[id];
    const auto defers = [&](Deferral::Reach reach) {
      return owner.op == Op::Loop && survey.size(id) <= max_nest &&
             Deferral(builder, id, reach, first_made).try_to_append();
    };
    if (defers(Deferral::Reach::Nest)) return;
    if (!ir::is_seldom(owner)) defer_in(builder, owner.body, survey, first_made);
    defer_in(builder, owner.otherwise, survey, first_made);
    if (!defers(Deferral::Reach::Loop)) region.push_back(id);
  });
}

}  // namespace

bool defer_reports(Draft& draft) {
  const Survey& survey = draft.survey();
  const Id first_made = draft.builder.next_id();
  defer_in(draft.builder, draft.kernel.body, survey, first_made);
  defer_in(draft.builder, draft.kernel.functions, survey, first_made);
  return draft.builder.next_id() != first_made;
}

}  // namespace cube::detail::optimize
