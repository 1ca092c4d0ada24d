#pragma once

#include "optimize/integers.hpp"

namespace cube::detail::optimize {

/// Proves conditions on integers, outright or from premises that can be tested earlier.
///
/// A goal is that a polynomial is not negative. Its newest atom is replaced by a bound, until none
/// is left or all are settled early enough. Bounds come from the conditions around the place, from
/// the atom's own op, from each arm of a choice, and from induction over a loop. The search has a
/// fixed budget, so it may miss a proof, but never finds a false one.
class Prover {
 public:
  /// None of them may be negative.
  using Premises = std::vector<Polynomial>;

  Prover(const ir::Kernel& kernel, const Survey& survey, Integers& integers)
      : kernel_(kernel), survey_(survey), integers_(integers) {}

  /// Whether the condition holds whenever `site` is reached.
  bool holds(Id condition, Id site) { return premises_for(condition, site, 0).has_value(); }
  /// What would make it so, of values that are settled before `start`.
  std::optional<Premises> premises_for(Id condition, Id site, Survey::Position start);

 private:
  /// What is taken to hold, besides the conditions around the place.
  struct Assumption {
    const Rule* rule;
    /// The position of the loop whose induction it is the hypothesis of, or zero.
    Survey::Position hypothesis_of = 0;
  };
  struct Situation {
    Survey::Context context = 0;
    std::vector<Assumption> assumptions = {};
    /// The rules that led to this goal, which would lead in a circle.
    std::vector<const Rule*> used = {};
    unsigned inductions = 0;
  };

  bool prove_condition(Id condition, bool holds, Situation& here);
  bool prove(const Polynomial& claim, Situation& here);
  bool eliminate(const Polynomial& goal, Atom atom, Situation& here);
  bool apply(const Rule& rule, const Polynomial& goal, Atom atom, Situation& here);
  Polynomial rounded(const Polynomial& bound, Atom atom, const Situation& here);
  bool by_cases(const Polynomial& goal, Atom atom, Situation& here);
  bool by_induction(const Polynomial& goal, Atom atom, Situation& here);
  bool by_interval(const Polynomial& goal, Atom atom, Situation& here);
  [[nodiscard]] Situation at_back_edge(Id loop, const Situation& here) const;
  [[nodiscard]] std::vector<const Rule*> rules_for(Atom atom, const Situation& here);

  /// Forgets the premises of an attempt that fails.
  template <class Attempt>
  bool try_to(const Attempt& attempt) {
    const std::size_t count = premises_.size();
    if (attempt()) return true;
    premises_.resize(count);
    return false;
  }

  const ir::Kernel& kernel_;
  const Survey& survey_;
  Integers& integers_;
  Survey::Position start_ = 0;
  Premises premises_;
  unsigned steps_left_ = 0;
  unsigned depth_ = 0;
  bool is_rounding_ = false;
};

}  // namespace cube::detail::optimize
