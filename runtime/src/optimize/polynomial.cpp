#include "optimize/polynomial.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace cube::detail::optimize {

Polynomial::Polynomial(Wide constant) {
  if (constant != 0) terms_.push_back({{}, constant});
}

Polynomial Polynomial::of(Atom atom) {
  Polynomial alone;
  alone.terms_.push_back({{atom}, 1});
  return alone;
}

Polynomial Polynomial::without_constant() const {
  Polynomial rest = *this;
  if (!terms_.empty() && terms_.back().atoms.front() == 0) rest.terms_.pop_back();
  return rest;
}

Polynomial Polynomial::positive_terms() const {
  Polynomial positive = *this;
  std::erase_if(positive.terms_, [](const Term& term) { return term.factor < 0; });
  return positive;
}

Polynomial Polynomial::coefficient(Atom atom) const {
  Polynomial part;
  for (Term term : terms_) {
    auto* const found = std::ranges::find(term.atoms, atom);
    if (found == term.atoms.end()) continue;
    *std::copy(found + 1, term.atoms.end(), found) = 0;
    part.terms_.push_back(term);
  }
  part.normalise();
  return part;
}

Polynomial Polynomial::tightened() const {
  Wide common = 0;
  for (const Term& term : terms_) {
    if (term.atoms.front() == 0) continue;
    for (Wide other = magnitude(term.factor); other != 0;)
      other = std::exchange(common, other) % other;
  }
  Polynomial tight = *this;
  if (common <= 1) return tight;
  for (Term& term : tight.terms_) term.factor = divide_down(term.factor, common);
  tight.normalise();
  return tight;
}

/// Both have their terms in order, so the sum needs no sorting.
Polynomial Polynomial::plus(const Polynomial& other, int sign) const {
  Polynomial sum;
  sum.is_lost_ = is_lost_ || other.is_lost_;
  if (sum.is_lost_) return sum;
  sum.terms_.reserve(terms_.size() + other.terms_.size());
  auto own = terms_.begin();
  for (const Term& term : other.terms_) {
    for (; own != terms_.end() && own->atoms > term.atoms; ++own) sum.terms_.push_back(*own);
    const bool is_shared = own != terms_.end() && own->atoms == term.atoms;
    const Wide factor = (is_shared ? own++->factor : 0) + (sign < 0 ? -term.factor : term.factor);
    sum.is_lost_ |= magnitude(factor) >= boundless;
    if (factor != 0) sum.terms_.push_back({term.atoms, factor});
  }
  sum.terms_.insert(sum.terms_.end(), own, terms_.end());
  sum.is_lost_ |= sum.terms_.size() > max_terms;
  if (sum.is_lost_) sum.terms_.clear();
  return sum;
}

Polynomial operator*(Polynomial a, Wide factor) {
  if (factor == 1) return a;
  for (Polynomial::Term& term : a.terms_) {
    term.factor = Polynomial::multiply(term.factor, factor);
    a.is_lost_ |= magnitude(term.factor) >= Polynomial::boundless;
  }
  if (a.is_lost_ || factor == 0) a.terms_.clear();
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  if (b.is_constant()) return a * b.leading();
  if (a.is_constant()) return b * a.leading();
  Polynomial product;
  product.is_lost_ = a.is_lost_ || b.is_lost_;
  for (const Polynomial::Term& x : a.terms_) {
    for (const Polynomial::Term& y : b.terms_) {
      std::array<Atom, 2 * Polynomial::max_degree> atoms{};
      std::ranges::merge(x.atoms, y.atoms, atoms.begin(), std::greater());
      Polynomial::Term term{{}, Polynomial::multiply(x.factor, y.factor)};
      std::copy_n(atoms.begin(), Polynomial::max_degree, term.atoms.begin());
      product.is_lost_ |=
          atoms[Polynomial::max_degree] != 0 || magnitude(term.factor) >= Polynomial::boundless;
      product.terms_.push_back(term);
    }
  }
  product.normalise();
  return product;
}

Wide Polynomial::multiply(Wide a, Wide b) {
  constexpr Wide small = Wide{1} << 59;
  const bool fits = (magnitude(a) < small && magnitude(b) < small) || a == 0 ||
                    magnitude(b) < boundless / magnitude(a);
  if (fits) return a * b;
  return (a < 0) == (b < 0) ? boundless : -boundless;
}

Interval Polynomial::multiply(Interval a, Interval b) {
  const auto [low, high] = std::minmax({multiply(a.low, b.low), multiply(a.low, b.high),
                                        multiply(a.high, b.low), multiply(a.high, b.high)});
  return {low, high};
}

Interval Polynomial::add(Interval a, Interval b) {
  return {std::min(a.low, b.low) <= -boundless ? -boundless : a.low + b.low,
          std::max(a.high, b.high) >= boundless ? boundless : a.high + b.high};
}

void Polynomial::normalise() {
  std::ranges::sort(terms_, std::greater(), &Term::atoms);
  for (std::size_t i = 1; i < terms_.size(); ++i) {
    if (terms_[i].atoms == terms_[i - 1].atoms)
      terms_[i].factor += std::exchange(terms_[i - 1].factor, 0);
    is_lost_ |= magnitude(terms_[i].factor) >= boundless;
  }
  std::erase_if(terms_, [](const Term& term) { return term.factor == 0; });
  is_lost_ |= terms_.size() > max_terms;
  if (is_lost_) terms_.clear();
}

}  // namespace cube::detail::optimize
