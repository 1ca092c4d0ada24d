#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace cube::detail::optimize {

/// Holds every value of every integer type, and their products.
__extension__ using Wide = __int128;

struct Interval {
  Wide low, high;

  [[nodiscard]] bool holds(Interval other) const { return low <= other.low && other.high <= high; }
};

/// An unknown integer. Those that are settled later compare greater. Zero is none.
using Atom = std::uint64_t;

/// A sum of products of atoms, in exact arithmetic.
///
/// One that would outgrow its limits is lost, and so is all that is computed from it.
class Polynomial {
 public:
  static constexpr std::size_t max_degree = 4;
  static constexpr std::size_t max_terms = 12;

  struct Term {
    /// In falling order.
    std::array<Atom, max_degree> atoms;
    Wide factor;

    bool operator==(const Term&) const = default;
  };

  Polynomial(Wide constant = 0);
  static Polynomial of(Atom atom);

  [[nodiscard]] bool is_lost() const { return is_lost_; }
  /// In falling order of their atoms, and none with a factor of zero.
  [[nodiscard]] std::span<const Term> terms() const { return terms_; }
  /// The greatest atom, or zero in a constant.
  [[nodiscard]] Atom newest() const { return terms_.empty() ? 0 : terms_.front().atoms.front(); }
  [[nodiscard]] bool is_constant() const { return !is_lost_ && newest() == 0; }
  /// The factor of the first term, which in a constant is its value.
  [[nodiscard]] Wide leading() const { return terms_.empty() ? 0 : terms_.front().factor; }
  [[nodiscard]] Polynomial without_constant() const;
  [[nodiscard]] Polynomial positive_terms() const;

  /// The `a` for which this is `a * atom + b`, where `b` is free of the atom.
  [[nodiscard]] Polynomial coefficient(Atom atom) const;
  /// With the smallest factors that leave it negative for the same integers.
  [[nodiscard]] Polynomial tightened() const;

  /// With `replacement(atom)` for each atom.
  template <class Replace>
  [[nodiscard]] Polynomial with(const Replace& replacement) const {
    Polynomial sum = is_lost_ ? *this : Polynomial();
    for (const Term& term : terms_) {
      Polynomial product = term.factor;
      for (const Atom atom : term.atoms) {
        if (atom != 0) product = product * replacement(atom);
      }
      sum = sum + product;
    }
    return sum;
  }

  /// Its values, if each atom has those of `interval_of(atom)`.
  template <class IntervalOf>
  [[nodiscard]] Interval interval(const IntervalOf& interval_of) const {
    Interval sum = is_lost_ ? Interval{-boundless, boundless} : Interval{0, 0};
    for (const Term& term : terms_) {
      Interval product{term.factor, term.factor};
      for (const Atom atom : term.atoms) {
        if (atom != 0) product = multiply(product, interval_of(atom));
      }
      sum = add(sum, product);
    }
    return sum;
  }

  friend Polynomial operator+(const Polynomial& a, const Polynomial& b) { return a.plus(b, 1); }
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a.plus(b, -1); }
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator*(Polynomial a, Wide factor);
  bool operator==(const Polynomial&) const = default;

 private:
  /// As an end of an interval, it stands for anything from there on.
  static constexpr Wide boundless = Wide{1} << 120;

  static Wide multiply(Wide a, Wide b);
  static Interval multiply(Interval a, Interval b);
  static Interval add(Interval a, Interval b);
  [[nodiscard]] Polynomial plus(const Polynomial& other, int sign) const;
  void normalise();

  std::vector<Term> terms_;
  bool is_lost_ = false;
};

constexpr Wide magnitude(Wide x) { return x < 0 ? -x : x; }
constexpr Wide divide_down(Wide x, Wide divisor) { return x / divisor - (x % divisor < 0 ? 1 : 0); }

}  // namespace cube::detail::optimize
