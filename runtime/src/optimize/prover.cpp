#include "optimize/prover.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "scoped_value.hpp"

namespace cube::detail::optimize {
namespace {

constexpr unsigned max_steps = 1200;
constexpr unsigned max_proof_depth = 24;
constexpr unsigned max_nested_inductions = 3;
/// Only the latest conditions are looked at, which keeps a long run of exits linear.
constexpr unsigned max_conditions = 48;

Wide sign_of(const Polynomial& polynomial) { return polynomial.leading() < 0 ? -1 : 1; }

/// Sizes and strides are seldom negative, so a test of any other premise would seldom pass.
bool is_plausible(const Polynomial& premise) {
  return std::ranges::any_of(premise.terms(), [](const auto& term) { return term.factor > 0; });
}

}  // namespace

std::optional<Prover::Premises> Prover::premises_for(Id condition, Id site,
                                                     Survey::Position start) {
  start_ = start;
  steps_left_ = max_steps;
  premises_.clear();
  Situation here{survey_.context(site)};
  bool is_proven = true;
  survey_.for_each_part(condition, true, [&](Id part, bool holds) {
    is_proven = is_proven && prove_condition(part, holds, here);
  });
  return is_proven ? std::optional(premises_) : std::nullopt;
}

bool Prover::prove_condition(Id condition, bool holds, Situation& here) {
  if (!integers_.can_follow(condition)) return false;
  const ir::Instruction& test = kernel_[condition];
  if (test.op != Op::Less && (test.op != Op::Equal || holds)) return false;
  Polynomial limit = integers_.value(test.operands[1]);
  // No rule speaks of such a limit. The search would come to it last, after trying all else.
  if (test.op == Op::Less && holds && start_ == 0 && survey_.is_lone_limit(test.operands[1]))
    limit = integers_.interval(limit).low;
  const Polynomial gap = limit - integers_.value(test.operands[0]);
  if (test.op == Op::Less) return prove(holds ? gap - 1 : 0 - gap, here);
  return try_to([&] { return prove(-1 - gap, here); }) || prove(gap - 1, here);
}

bool Prover::prove(const Polynomial& claim, Situation& here) {
  if (claim.is_lost() || steps_left_ == 0 || depth_ == max_proof_depth) return false;
  --steps_left_;
  const ScopedValue deeper(depth_, depth_ + 1);
  const Polynomial goal = claim.tightened();
  const Interval values = integers_.interval(goal);
  if (values.low >= 0 || values.high < 0) return values.low >= 0;
  if (Integers::birth(goal.newest()) >= start_) return eliminate(goal, goal.newest(), here);
  premises_.push_back(goal);
  return is_plausible(goal);
}

bool Prover::eliminate(const Polynomial& goal, Atom atom, Situation& here) {
  if (integers_.derived(atom) != nullptr) return false;
  for (const Rule* rule : rules_for(atom, here)) {
    here.used.push_back(rule);
    const bool is_proven = try_to([&] { return apply(*rule, goal, atom, here); });
    here.used.pop_back();
    if (is_proven) return true;
  }
  return try_to([&] { return by_cases(goal, atom, here); }) ||
         try_to([&] { return by_induction(goal, atom, here); }) || by_interval(goal, atom, here);
}

/// The latest come first, as they are the tightest, and before all those that bring in newer atoms.
std::vector<const Rule*> Prover::rules_for(Atom atom, const Situation& here) {
  std::vector<const Rule*> found, with_newer;
  const auto offer = [&](const Rule& rule) {
    const auto has_atom = [&](const auto& term) {
      return std::ranges::count(term.atoms, atom) != 0;
    };
    if (std::ranges::any_of(rule.claim.terms(), has_atom) &&
        std::ranges::count(here.used, &rule) == 0) {
      const bool is_own = Integers::birth(rule.claim.newest()) == Integers::birth(atom);
      (is_own ? found : with_newer).push_back(&rule);
    }
  };
  for (const Assumption& assumed : here.assumptions | std::views::reverse) offer(*assumed.rule);
  Survey::Context context = here.context;
  for (unsigned seen = 0; context != 0 && seen < max_conditions; ++seen) {
    const Survey::Condition& condition = survey_.condition(context);
    std::ranges::for_each(integers_.rules_of(condition.value, condition.holds), offer);
    context = condition.outer;
  }
  std::ranges::for_each(integers_.rules_of(atom, start_), offer);
  found.insert(found.end(), with_newer.begin(), with_newer.end());
  return found;
}

/// Subtracts as much of the rule from the goal as takes the atom out of it.
bool Prover::apply(const Rule& rule, const Polynomial& goal, Atom atom, Situation& here) {
  if (steps_left_ == 0) return false;
  --steps_left_;
  const Polynomial wanted = goal.coefficient(atom);
  const Polynomial offered = rule.claim.coefficient(atom);
  if (sign_of(wanted) != sign_of(offered)) return false;
  Polynomial times = wanted * sign_of(wanted);
  if (!offered.is_constant()) {
    if (wanted * offered.leading() != offered * wanted.leading()) return false;
    times = times.leading();
  }
  const Polynomial claim = magnitude(offered.leading()) == 1 && offered.is_constant()
                               ? rounded(rule.claim, atom, here)
                               : rule.claim;
  const auto proves = [&](const Polynomial& proviso) { return prove(proviso, here); };
  return prove(goal * magnitude(offered.leading()) - claim * times, here) && proves(times) &&
         std::ranges::all_of(rule.provisos, proves);
}

/// A counter that moves in strides stops short of its bound by what is left over.
Polynomial Prover::rounded(const Polynomial& bound, Atom atom, const Situation& here) {
  const Id counter = Integers::id_of(atom);
  const auto step = integers_.step(counter);
  if (!step || !step->is_constant() || magnitude(step->leading()) < 2) return bound;
  if (sign_of(*step) == sign_of(bound.coefficient(atom))) return bound;
  const Wide stride = magnitude(step->leading());
  const Survey::Carried& carried = *survey_.carried(counter);
  const Polynomial span = bound.with([&](Atom each) {
    return each == atom ? integers_.value(carried.first) : Polynomial::of(each);
  });
  const bool is_settled = span.is_constant() || Integers::birth(span.newest()) < start_;
  constexpr Wide most = Wide{1} << 63;
  if (!is_settled || !Interval{-most, most - 1}.holds(integers_.interval(span))) return bound;

  // Wrapping keeps to the strides only if those are a power of two.
  const Polynomial next = Polynomial::of(atom) + *step;
  const Interval limits = integers_.limits(counter);
  Situation there = at_back_edge(carried.loop, here);
  const auto never_wraps = [&] {
    const ScopedValue rounding(is_rounding_, true);
    return prove(step->leading() > 0 ? limits.high - next : next - limits.low, there);
  };
  if (!std::has_single_bit(static_cast<std::uint64_t>(stride)) &&
      (is_rounding_ || !try_to(never_wraps))) {
    return bound;
  }
  const Polynomial strides = span.is_constant()
                                 ? Polynomial(divide_down(span.leading(), stride))
                                 : Polynomial::of(integers_.atom_for({span, Scalar::I64, stride}));
  return bound - span + strides * stride;
}

bool Prover::by_cases(const Polynomial& goal, Atom atom, Situation& here) {
  const Id id = Integers::id_of(atom);
  if (kernel_[id].op != Op::Select || !integers_.can_follow(id)) return false;
  const ir::Ids& operands = kernel_[id].operands;
  const auto holds_in_arm = [&](bool holds) {
    Situation arm = here;
    survey_.for_each_part(operands[0], holds, [&](Id part, bool part_holds) {
      for (const Rule& rule : integers_.rules_of(part, part_holds) | std::views::reverse)
        arm.assumptions.push_back({&rule});
    });
    const Polynomial& chosen = integers_.value(operands[holds ? 1 : 2]);
    return prove(goal.with([&](Atom each) { return each == atom ? chosen : Polynomial::of(each); }),
                 arm);
  };
  return holds_in_arm(true) && holds_in_arm(false);
}

/// The goal holds on entering the loop, and each iteration keeps it.
bool Prover::by_induction(const Polynomial& goal, Atom atom, Situation& here) {
  const Survey::Carried* variable = survey_.carried(Integers::id_of(atom));
  if (variable == nullptr || here.inductions >= max_nested_inductions) return false;
  const auto with_values = [&](Id Survey::Carried::* which) {
    return goal.with([&](Atom each) {
      const Survey::Carried* other = survey_.carried(Integers::id_of(each));
      return other != nullptr && other->loop == variable->loop ? integers_.value(other->*which)
                                                               : Polynomial::of(each);
    });
  };
  const Rule hypothesis{goal};
  Situation there = at_back_edge(variable->loop, here);
  there.assumptions.push_back({&hypothesis, survey_.position(variable->loop)});
  return prove(with_values(&Survey::Carried::first), here) &&
         prove(with_values(&Survey::Carried::next), there);
}

/// That is the end of an earlier iteration, so nothing that is known only of this one holds there.
Prover::Situation Prover::at_back_edge(Id loop, const Situation& here) const {
  Situation there{.context = survey_.context_at_back_edge(loop), .inductions = here.inductions + 1};
  const Survey::Position start = survey_.position(loop);
  const auto is_older = [&](const Polynomial& part) {
    return Integers::birth(part.newest()) < start;
  };
  for (const Assumption& assumed : here.assumptions) {
    const bool lasts =
        is_older(assumed.rule->claim) && std::ranges::all_of(assumed.rule->provisos, is_older);
    if (lasts || assumed.hypothesis_of == start) there.assumptions.push_back(assumed);
  }
  return there;
}

bool Prover::by_interval(const Polynomial& goal, Atom atom, Situation& here) {
  const bool wants_lower = goal.coefficient(atom).leading() > 0;
  const Interval values = integers_.interval(atom);
  const Interval limits = integers_.limits(Integers::id_of(atom));
  const Wide end = wants_lower ? values.low : values.high;
  // Data seldom fills its type, and a premise that an array allows for that would seldom hold.
  const bool is_far = end != 0 && end == (wants_lower ? limits.low : limits.high);
  const ScopedValue outright(start_, is_far ? 0 : start_);
  return apply({(Polynomial::of(atom) - end) * (wants_lower ? 1 : -1)}, goal, atom, here);
}

}  // namespace cube::detail::optimize
