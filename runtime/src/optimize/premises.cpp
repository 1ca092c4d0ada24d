#include "optimize/premises.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>

namespace cube::detail::optimize {

Id PremiseTests::test(Prover::Premises premises) {
  for (std::size_t i = premises.size(); i-- > 0;) {
    const auto implies_it = [&](const Polynomial& other) {
      return &other != &premises[i] && integers_.interval(premises[i] - other).low >= 0;
    };
    if (std::ranges::any_of(premises, implies_it))
      premises.erase(premises.begin() + static_cast<std::ptrdiff_t>(i));
  }
  Id all = builder_.constant(Scalar::Bool, 1);
  for (const Polynomial& premise : premises) all = apply(Op::And, all, test_one(premise));
  return all;
}

/// Where the sum could overflow, the test also asks that its largest atoms be small enough.
Id PremiseTests::test_one(const Polynomial& premise) {
  constexpr Wide most = Wide{1} << 63;
  std::map<Atom, Wide> limits;
  const auto limited = [&](Atom atom) {
    const Wide limit = limits.try_emplace(atom, 2 * most).first->second;
    const auto [low, high] = integers_.interval(atom);
    return Interval{std::clamp(low, -limit, limit - 1), std::clamp(high, -limit, limit - 1)};
  };
  const auto size_of_atom = [&](Atom atom) {
    return atom == 0 ? 0 : std::max(-limited(atom).low, limited(atom).high);
  };
  const auto size_of_term = [&](const Polynomial::Term& term) {
    auto size = static_cast<double>(magnitude(term.factor));
    for (const Atom atom : term.atoms)
      size *= atom == 0 ? 1 : static_cast<double>(size_of_atom(atom));
    return size;
  };
  const Polynomial varying = premise.without_constant();
  Interval values = premise.interval(limited);
  for (; values.low < 0 && !Interval{-most, most - 1}.holds(values);
       values = premise.interval(limited)) {
    const Atom largest = std::ranges::max(std::ranges::max(varying.terms(), {}, size_of_term).atoms,
                                          {}, size_of_atom);
    if (size_of_atom(largest) <= 1) return builder_.constant(Scalar::Bool, 0);
    limits[largest] = std::min(limits[largest] / 2, most / 2);
  }

  Id holds = builder_.constant(Scalar::Bool, 1);
  for (const auto& [atom, limit] : limits) {
    const Interval all = integers_.interval(atom);
    if (limited(atom).holds(all)) continue;
    const auto shift = static_cast<std::uint64_t>(all.low < 0 ? limit : 0);
    const Id shifted =
        apply(Op::Add, number_of(atom, Scalar::U64), builder_.constant(Scalar::U64, shift));
    const Id end = builder_.constant(Scalar::U64, static_cast<std::uint64_t>(limit) + shift);
    holds = apply(Op::And, holds, apply(Op::Less, shifted, end));
  }
  return values.low >= 0 ? holds : apply(Op::And, holds, comparison_for(premise));
}

/// In 32 bits if what it adds and what it subtracts each fit in those.
Id PremiseTests::comparison_for(const Polynomial& premise) {
  constexpr Interval narrow{std::numeric_limits<std::int32_t>::min(),
                            std::numeric_limits<std::int32_t>::max()};
  const Polynomial added = premise.without_constant().positive_terms();
  const Polynomial subtracted = added - premise;
  for (const Wide gap : {0, 1}) {
    if (narrow.holds(integers_.interval(added)) &&
        narrow.holds(integers_.interval(subtracted - gap))) {
      return apply(gap == 0 ? Op::GreaterEqual : Op::Greater, sum_of(added, Scalar::I32),
                   sum_of(subtracted - gap, Scalar::I32));
    }
  }
  return apply(Op::GreaterEqual, sum_of(premise, Scalar::I64), builder_.constant(Scalar::I64, 0));
}

Id PremiseTests::sum_of(const Polynomial& polynomial, Scalar type) {
  const Scalar wrapping = ir::unsigned_of(ir::size_of(type));
  Id sum = builder_.constant(wrapping, 0);
  // From the oldest, so that what an outer loop does not change comes together.
  for (const Polynomial::Term& term : polynomial.terms() | std::views::reverse) {
    Id product = builder_.constant(wrapping, static_cast<std::uint64_t>(magnitude(term.factor)));
    for (const Atom atom : term.atoms | std::views::reverse) {
      if (atom != 0) product = apply(Op::Mul, product, number_of(atom, wrapping));
    }
    sum = apply(term.factor < 0 ? Op::Sub : Op::Add, sum, product);
  }
  return builder_.pure(Op::Cast, {type}, {sum});
}

Id PremiseTests::number_of(Atom atom, Scalar type) {
  const Integers::Derived* derived = integers_.derived(atom);
  const Id number =
      derived == nullptr
          ? in_front(Integers::id_of(atom))
          : apply(Op::Div, sum_of(derived->dividend, derived->type),
                  builder_.constant(derived->type, static_cast<std::uint64_t>(derived->divisor)));
  return builder_.pure(Op::Cast, {type}, {number});
}

Id PremiseTests::in_front(Id value) {
  if (survey_.position(value) < survey_.position(loop_)) return value;
  if (const auto found = recomputed_.find(value); found != recomputed_.end()) return found->second;
  ir::Instruction copy = builder_.kernel()[value];
  for (Id& operand : copy.operands) operand = in_front(operand);
  // It is now computed even where the loop would have skipped it.
  if ((copy.op == Op::Div || copy.op == Op::Rem) && ir::is_integer(copy.type.scalar)) {
    const Id is_zero = apply(Op::Equal, copy.operands[1], builder_.constant(copy.type.scalar, 0));
    copy.operands[1] = builder_.pure(
        Op::Select, copy.type, {is_zero, builder_.constant(copy.type.scalar, 1), copy.operands[1]});
  }
  return recomputed_[value] = builder_.pure(copy.op, copy.type, copy.operands, copy.immediate);
}

Id PremiseTests::apply(Op op, Id a, Id b) {
  return builder_.pure(op, ir::is_comparison(op) ? ir::Type{Scalar::Bool} : builder_.type(a),
                       {a, b});
}

}  // namespace cube::detail::optimize
