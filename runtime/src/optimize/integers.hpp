#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "ir/ir.hpp"
#include "optimize/polynomial.hpp"
#include "optimize/survey.hpp"

namespace cube::detail::optimize {

/// `claim` is not negative, provided that none of `provisos` is.
struct Rule {
  Polynomial claim;
  std::vector<Polynomial> provisos = {};
};
using Rules = std::vector<Rule>;

/// A kernel's integers as polynomials, and the rules that its ops and conditions give.
///
/// Arithmetic is taken to wrap, signed too: an index that overflows is what checks are for.
class Integers {
 public:
  Integers(const ir::Kernel& kernel, const Survey& survey) : kernel_(kernel), survey_(survey) {}

  /// What the integer is equal to. That is its own atom if it may have wrapped.
  const Polynomial& value(Id id);
  /// What it would be had nothing wrapped, which differs by a multiple of its type's period.
  const Polynomial& unwrapped(Id id);
  Interval interval(Atom atom);
  Interval interval(const Polynomial& polynomial);
  [[nodiscard]] Interval limits(Id id) const;

  /// What a loop adds to a variable each time round, if that is always the same.
  std::optional<Polynomial> step(Id variable);
  /// What follows from the op that makes an atom, for a test that stands at `start`.
  const Rules& rules_of(Atom atom, Survey::Position start);
  /// What follows from a condition that has no parts.
  const Rules& rules_of(Id condition, bool holds);

  /// An atom that is no value of the kernel: `dividend`, wrapped to a signed `type`, and divided.
  struct Derived {
    Polynomial dividend;
    Scalar type;
    Wide divisor = 1;

    bool operator==(const Derived&) const = default;
  };
  Atom atom_for(Derived derived);
  [[nodiscard]] const Derived* derived(Atom atom) const;

  [[nodiscard]] Atom atom_of(Id id) const { return Atom{survey_.birth(id)} << 32 | (id + 1); }
  static Id id_of(Atom atom) { return static_cast<Id>(atom) - 1; }
  static Survey::Position birth(Atom atom) { return atom >> 32; }
  /// Whether it is one integer, made from integers in a way that can be followed.
  [[nodiscard]] bool can_follow(Id id) const;

 private:
  Polynomial expand(Id id);
  Interval interval_by_op(Id id);
  Rules rules_by_op(Id id, Survey::Position start);
  Polynomial with_settled_parts_wrapped(Id id, Survey::Position start);
  Rules rules_of_quotient(Id id);
  Rules rules_of_carried(Id variable);
  void add_order(Rules& rules, Id smaller, Id larger, Wide gap);
  void add_unequal(Rules& rules, Id counter, const Polynomial& end);

  const ir::Kernel& kernel_;
  const Survey& survey_;
  std::unordered_map<Id, Polynomial> values_, unwrapped_;
  std::unordered_map<Atom, Interval> intervals_;
  std::map<std::pair<Atom, Survey::Position>, Rules> atom_rules_;
  std::array<std::unordered_map<Id, Rules>, 2> condition_rules_;
  std::vector<Derived> derived_;
  unsigned depth_ = 0;
};

}  // namespace cube::detail::optimize
