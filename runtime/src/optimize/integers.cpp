#include "optimize/integers.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "scoped_value.hpp"

namespace cube::detail::optimize {
namespace {

/// What lies further back in a chain of arithmetic is taken as unknown.
constexpr unsigned max_followed_ops = 48;
/// How many counters a variable is tried against.
constexpr std::size_t max_counters = 2;
/// Derived atoms count down from here, so that they meet no instruction's.
constexpr Id last_derived = ~Id{0} - 1;

template <class Map, class Make>
const typename Map::mapped_type& remembered(Map& map, typename Map::key_type key, Make make) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : map.emplace(key, make()).first->second;
}

Interval limits_of(Scalar scalar) {
  const Wide mask = ir::mask_of(scalar);
  return ir::is_signed(scalar) ? Interval{-(mask / 2) - 1, mask / 2} : Interval{0, mask};
}

/// What a shift by this count multiplies or divides by.
std::optional<Wide> shift_factor(const ir::Kernel& kernel, const ir::Instruction& shift) {
  const ir::Instruction& count = kernel[shift.operands[1]];
  if (count.op != Op::Constant || count.immediate >= 8 * shift.type.size()) return std::nullopt;
  return Wide{1} << count.immediate;
}

}  // namespace

bool Integers::can_follow(Id id) const {
  const auto is_whole = [&](Id value) {
    return kernel_[value].type.lanes == 1 && !ir::is_float(kernel_[value].type.scalar);
  };
  return survey_.is_transparent(id) && is_whole(id) &&
         std::ranges::all_of(kernel_[id].operands, is_whole);
}

Interval Integers::limits(Id id) const { return limits_of(kernel_[id].type.scalar); }

const Polynomial& Integers::value(Id id) {
  return remembered(values_, id, [&]() -> Polynomial {
    const ir::Instruction& number = kernel_[id];
    if (number.op == Op::Constant && !ir::is_signed(number.type.scalar)) return number.immediate;
    const Polynomial& sum = unwrapped(id);
    return limits(id).holds(interval(sum)) ? sum : Polynomial::of(atom_of(id));
  });
}

const Polynomial& Integers::unwrapped(Id id) {
  return remembered(unwrapped_, id, [&] {
    const Polynomial sum = expand(id);
    return sum.is_lost() ? Polynomial::of(atom_of(id)) : sum;
  });
}

Polynomial Integers::expand(Id id) {
  const ir::Instruction& number = kernel_[id];
  const bool is_bool = number.type.scalar == Scalar::Bool;
  if (number.op == Op::Constant && !is_bool)
    return ir::sign_extend(number.immediate, integer_scalar(number.type.size(), true));
  if (!can_follow(id) || is_bool || depth_ >= max_followed_ops) return Polynomial::of(atom_of(id));
  const ScopedValue deeper(depth_, depth_ + 1);
  // What a condition says of a value would be lost in a sum of that value's parts.
  const auto part = [&](std::size_t i) {
    const Id operand = number.operands[i];
    const bool stays_whole = survey_.is_compared(operand) && kernel_[operand].op != Op::Constant;
    return stays_whole ? value(operand) : unwrapped(operand);
  };
  switch (number.op) {
    case Op::Add: return part(0) + part(1);
    case Op::Sub: return part(0) - part(1);
    case Op::Mul: return part(0) * part(1);
    case Op::Neg: return 0 - part(0);
    case Op::Not: return -1 - part(0);
    case Op::Cast:
      return kernel_[number.operands[0]].type.size() < number.type.size()
                 ? value(number.operands[0])
                 : part(0);
    case Op::Shl:
      if (const auto factor = shift_factor(kernel_, number)) return part(0) * *factor;
      break;
    default: break;
  }
  return Polynomial::of(atom_of(id));
}

Interval Integers::interval(const Polynomial& polynomial) {
  return polynomial.interval([&](Atom atom) { return interval(atom); });
}

Interval Integers::interval(Atom atom) {
  return remembered(intervals_, atom, [&] {
    if (const Derived* made = derived(atom)) {
      const Interval exact = interval(made->dividend);
      const Interval whole = limits_of(made->type).holds(exact) ? exact : limits_of(made->type);
      return Interval{whole.low / made->divisor, whole.high / made->divisor};
    }
    const Interval all = limits(id_of(atom));
    const Interval found = interval_by_op(id_of(atom));
    return all.holds(found) ? found : all;
  });
}

Interval Integers::interval_by_op(Id id) {
  const ir::Instruction& number = kernel_[id];
  const Interval all = limits(id);
  if (ir::info(number.op).effect == ir::Effect::Leaf) return {0, number.bound};
  if (!can_follow(id) || number.type.scalar == Scalar::Bool || depth_ >= max_followed_ops)
    return all;
  const ScopedValue deeper(depth_, depth_ + 1);
  const Interval b = interval(value(number.operands.back()));
  // Only the sign of a remainder's dividend matters, and following it may take long.
  const Interval a = number.op == Op::Rem && all.low == 0
                         ? all
                         : interval(value(number.operands[number.op == Op::Select ? 1 : 0]));
  switch (number.op) {
    case Op::Select: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    case Op::And:
      if (a.low < 0 && b.low < 0) return all;
      return {0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case Op::Or:
    case Op::Xor:
      if (a.low < 0 || b.low < 0) return all;
      return {0, (Wide{1} << std::bit_width(static_cast<std::uint64_t>(a.high | b.high))) - 1};
    case Op::Shr:
      if (const auto factor = shift_factor(kernel_, number))
        return {divide_down(a.low, *factor), divide_down(a.high, *factor)};
      return all;
    case Op::Div:
      if (b.low <= 0) return all;
      return {std::min(a.low / b.low, a.low / b.high), std::max(a.high / b.low, a.high / b.high)};
    case Op::Rem: return b.low <= 0 ? all : Interval{a.low < 0 ? 1 - b.high : 0, b.high - 1};
    case Op::PopCount:
    case Op::LeadingZeros: return {0, Wide{8} * number.type.size()};
    default: return all;
  }
}

std::optional<Polynomial> Integers::step(Id variable) {
  const Survey::Carried* carried = survey_.carried(variable);
  if (carried == nullptr || !ir::is_integer(kernel_[variable].type.scalar)) return std::nullopt;
  Polynomial added = unwrapped(carried->next) - value(variable);
  if (added.is_lost() || birth(added.newest()) >= survey_.position(carried->loop))
    return std::nullopt;
  return added;
}

const Rules& Integers::rules_of(Atom atom, Survey::Position start) {
  return remembered(atom_rules_, {atom, start}, [&] { return rules_by_op(id_of(atom), start); });
}

/// As `unwrapped`, with one atom for each product that is settled before `start`. A test can
/// compute those in the value's own type, where in exact arithmetic it would have to mind their
/// size.
Polynomial Integers::with_settled_parts_wrapped(Id id, Survey::Position start) {
  std::map<std::array<Atom, Polynomial::max_degree>, Polynomial> settled_by_rest;
  for (const Polynomial::Term& term : unwrapped(id).terms()) {
    auto rest = term.atoms;
    Polynomial settled = term.factor;
    for (Atom& atom : rest) {
      if (atom != 0 && birth(atom) < start)
        settled = settled * Polynomial::of(std::exchange(atom, 0));
    }
    settled_by_rest[rest] = settled_by_rest[rest] + settled;
  }
  const Scalar type = integer_scalar(kernel_[id].type.size(), true);
  Polynomial sum;
  for (auto [rest, part] : settled_by_rest) {
    if (std::ranges::any_of(part.terms(), [](const auto& term) { return term.atoms[1] != 0; })) {
      const Polynomial products = part.without_constant();
      part = part - products + Polynomial::of(atom_for({products, type}));
    }
    for (const Atom atom : rest) part = atom == 0 ? part : part * Polynomial::of(atom);
    sum = sum + part;
  }
  return sum;
}

Rules Integers::rules_by_op(Id id, Survey::Position start) {
  if (survey_.carried(id) != nullptr) return rules_of_carried(id);
  const ir::Instruction& number = kernel_[id];
  if (!can_follow(id) || number.type.scalar == Scalar::Bool) return {};
  const Polynomial self = value(id);
  // Wrapping at one end of a type can only move a number towards the other.
  if (unwrapped(id) != self) {
    const Polynomial sum = with_settled_parts_wrapped(id, start);
    return {{sum - self, {sum - limits(id).low}}, {self - sum, {limits(id).high - sum}}};
  }
  Rules rules;
  const Polynomial& last = value(number.operands.back());
  if (number.op == Op::And) {
    const Polynomial& first = value(number.operands[0]);
    const auto [older, newer] = std::minmax(
        first, last, [](const auto& a, const auto& b) { return a.newest() < b.newest(); });
    rules = {{older - self, {older}}, {self, {older}}, {newer - self, {newer}}, {self, {newer}}};
  } else if (number.op == Op::Rem) {
    rules = {{last - 1 - self, {last - 1}}, {self, {last - 1, value(number.operands[0])}}};
  } else if (number.op == Op::Div || number.op == Op::Shr) {
    rules = rules_of_quotient(id);
  }
  return rules;
}

Rules Integers::rules_of_quotient(Id id) {
  const ir::Instruction& number = kernel_[id];
  const Polynomial& dividend = value(number.operands[0]);
  Polynomial divisor = value(number.operands[1]);
  std::vector<Polynomial> provisos{divisor - 1, dividend};
  if (number.op == Op::Shr) {
    const auto factor = shift_factor(kernel_, number);
    if (!factor) return {};
    divisor = *factor;
    provisos.clear();
  }
  const Polynomial rest = dividend - divisor * value(id);
  return {{rest, provisos}, {divisor - 1 - rest, provisos}, {value(id), {divisor - 1, dividend}}};
}

/// A variable keeps pace with a counter of its loop. That is left to induction to prove.
Rules Integers::rules_of_carried(Id variable) {
  const auto own_step = step(variable);
  if (!own_step) return {};
  const auto travel = [&](Id id) { return value(id) - value(survey_.carried(id)->first); };
  Rules rules;
  for (const Id counter : survey_.carried_by(survey_.carried(variable)->loop)) {
    // Only one that is compared has a bound to pass on.
    if (counter == variable || !survey_.is_compared(counter) || rules.size() >= 2 * max_counters)
      continue;
    const auto pace = step(counter);
    if (!pace || !pace->is_constant() || pace->leading() == 0) continue;
    const Polynomial lag = travel(counter) * *own_step - travel(variable) * *pace;
    for (const Polynomial& claim : {lag, 0 - lag}) rules.push_back({claim, {claim}});
  }
  return rules;
}

const Rules& Integers::rules_of(Id condition, bool holds) {
  return remembered(condition_rules_[holds ? 1 : 0], condition, [&] {
    Rules rules;
    if (!can_follow(condition)) return rules;
    const ir::Instruction& test = kernel_[condition];
    const Id a = test.operands.front();
    const Id b = test.operands.back();
    if (test.op == Op::Less) {
      add_order(rules, holds ? a : b, holds ? b : a, holds ? 1 : 0);
    } else if (test.op == Op::Equal && holds) {
      add_order(rules, a, b, 0);
      add_order(rules, b, a, 0);
    } else if (test.op == Op::Equal) {
      add_unequal(rules, a, value(b));
      add_unequal(rules, b, value(a));
    } else if (test.op == Op::Cast && holds) {
      add_unequal(rules, a, 0);
    }
    return rules;
  });
}

void Integers::add_order(Rules& rules, Id smaller, Id larger, Wide gap) {
  rules.push_back({value(larger) - value(smaller) - gap});
  if (const Polynomial& sum = unwrapped(smaller); sum != value(smaller) && !sum.is_constant())
    rules.push_back({value(larger) - sum - gap, {limits(smaller).high - sum}});
  if (const Polynomial& sum = unwrapped(larger); sum != value(larger) && !sum.is_constant())
    rules.push_back({sum - value(smaller) - gap, {sum - limits(larger).low}});
}

/// A counter that has not passed its end, and is not at it, is short of it.
void Integers::add_unequal(Rules& rules, Id counter, const Polynomial& end) {
  const auto pace = step(counter);
  if (!pace || !pace->is_constant()) return;
  const Polynomial left = (end - value(counter)) * (pace->leading() < 0 ? -1 : 1);
  rules.push_back({left - 1, {left}});
}

Atom Integers::atom_for(Derived made) {
  auto found = std::ranges::find(derived_, made);
  if (found == derived_.end()) found = derived_.insert(found, std::move(made));
  const Id id = last_derived - static_cast<Id>(found - derived_.begin());
  return Atom{birth(found->dividend.newest())} << 32 | (id + 1);
}

const Integers::Derived* Integers::derived(Atom atom) const {
  const Id index = last_derived - id_of(atom);
  return index < derived_.size() ? &derived_[index] : nullptr;
}

}  // namespace cube::detail::optimize
