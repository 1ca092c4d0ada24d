// The pure ops on single numbers, each with the meaning that ir/evaluate.cpp gives it.
#pragma once

#include "host/code.hpp"
#include "host/processor.hpp"
#include "ir/ir.hpp"

namespace cube::detail::host {

/// A narrow float is held as its bits.
std::string_view element_of(Scalar scalar);

/// The function of <cmath> that an op calls, if it takes more than a few instructions.
std::string_view library_function(Op op);
/// Its form for one register of such numbers, if there is one.
std::string vector_function(const Processor& processor, std::string_view function,
                            std::size_t operands, Scalar scalar);

class Arithmetic {
 public:
  /// Lanes outside `mask` hold anything, and must neither trap nor slow the rest down.
  Arithmetic(Code& code, const Processor& processor, Term mask)
      : code_(code), processor_(processor), mask_(std::move(mask)) {}

  /// `from` is the type of the first operand.
  Term compute(Op op, Scalar result, Scalar from, const Terms& operands);

 private:
  // arithmetic.cpp
  Term compare(Op op, Scalar from, const Term& a, const Term& b);
  Term cast(const Term& number, Scalar from, Scalar to);
  Term saturate(const Term& real, Scalar to);
  Term on_integers(Op op, bool is_signed, const Terms& operands);
  Term divide(bool is_signed, const Term& a, const Term& b);
  Term shift(Op op, bool is_signed, const Term& a, const Term& count);

  // math.cpp
  Term on_floats(Op op, Scalar scalar, const Terms& operands);
  Term approximate(Op op, const Term& x);
  Term fused(const Term& a, const Term& b, const Term& c);
  Term clamp(const Term& x, double least, double most);
  Term scale(const Term& x, const Term& exponent);
  Term exponential(const Term& x);
  Term rough_power_of_two(const Term& x);
  Term call_library(std::string_view function, Scalar scalar, Terms operands);

  // narrow_floats.cpp
  Term on_halves(Op op, Scalar scalar, const Terms& operands);
  Term widen(const Term& bits, Scalar format);
  Term narrow(const Term& number, Scalar from, Scalar format);
  Term narrow_float(const Term& real, Scalar format);
  Term to_odd(const Term& rounded, const Term& error);

  Code& code_;
  const Processor& processor_;
  Term mask_;
};

}  // namespace cube::detail::host
