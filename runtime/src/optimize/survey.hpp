#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/ir.hpp"

namespace cube::detail::optimize {

using ir::Id;

/// Where each instruction stands, when its value is settled, and which conditions hold there.
class Survey {
 public:
  /// Counts instructions in text order, from 1. Leaves have 0.
  using Position = std::uint32_t;
  /// Indexes the latest condition that holds at a place. Zero is none.
  using Context = std::uint32_t;

  struct Condition {
    Id value;
    bool holds;
    Context outer;
  };

  /// A variable that changes only where its loop goes round.
  struct Carried {
    Id loop, first, next;
  };

  explicit Survey(const ir::Kernel& kernel);

  [[nodiscard]] Position position(Id id) const { return notes_[id].position; }
  /// How many instructions stand within it.
  [[nodiscard]] std::size_t size(Id id) const { return end(id) - position(id); }
  /// Of the last instruction within it.
  [[nodiscard]] Position end(Id id) const { return notes_[id].end; }
  [[nodiscard]] Position last_use(Id id) const { return notes_[id].last_use; }
  /// The value could be computed just after this position, and be the same.
  [[nodiscard]] Position birth(Id id) const { return notes_[id].birth; }
  /// False for a variable that may change between two uses which one condition covers.
  [[nodiscard]] bool is_steady(Id id) const { return birth(id) != never; }
  /// Whether it is pure, and its operands are steady.
  [[nodiscard]] bool is_transparent(Id id) const { return notes_[id].is_transparent; }
  /// Whether a branch or a choice compares it.
  [[nodiscard]] bool is_compared(Id id) const { return notes_[id].is_compared; }

  /// Whether it is a parameter, perhaps converted, that only checks compare with anything.
  [[nodiscard]] bool is_lone_limit(Id id) const;

  [[nodiscard]] Context context(Id id) const { return notes_[id].context; }
  [[nodiscard]] Context context_at_back_edge(Id loop) const {
    return context(kernel_[loop].body.back());
  }
  [[nodiscard]] const Condition& condition(Context context) const { return conditions_[context]; }
  /// Calls `visit(value, holds)` with the simplest conditions that follow from one.
  template <class Visit>
  void for_each_part(Id condition, bool holds, const Visit& visit, unsigned depth = 0) const {
    const ir::Instruction& test = kernel_[condition];
    const bool has_parts = test.op == Op::Not || test.op == (holds ? Op::And : Op::Or);
    if (!has_parts || !is_transparent(condition) || depth == max_condition_depth) {
      visit(condition, holds);
      return;
    }
    for (const Id part : test.operands)
      for_each_part(part, holds != (test.op == Op::Not), visit, depth + 1);
  }

  [[nodiscard]] std::size_t assignments(Id variable) const {
    return assignments_.at(variable).size();
  }
  [[nodiscard]] const Carried* carried(Id variable) const;
  /// The variables that a loop carries.
  [[nodiscard]] std::vector<Id> carried_by(Id loop) const;

 private:
  static constexpr unsigned max_condition_depth = 8;
  static constexpr Position never = ~Position{0};

  struct Notes {
    Position position = 0, end = 0, birth = 0;
    Position first_use = never, last_use = 0;
    Context context = 0;
    bool is_transparent = false, is_compared = false, is_computed_with = false;
  };

  void number(const ir::Region& region, bool is_copy);
  void find_carried(Id loop);
  void date(Id id);
  /// Gives the context at the end of the region, unless no path gets there.
  std::optional<Context> find_contexts(const ir::Region& region, Context context);
  Context assume(Id condition, bool holds, Context outer);
  void mark_compared(Id condition);
  void mark_computed_with(Id user);

  const ir::Kernel& kernel_;
  std::vector<Notes> notes_;
  std::vector<Id> in_order_;
  std::vector<Condition> conditions_{{}};
  std::unordered_map<Id, ir::Ids> assignments_;
  std::unordered_map<Id, Carried> carried_;
};

}  // namespace cube::detail::optimize
