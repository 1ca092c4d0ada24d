#pragma once

#include "ir/builder.hpp"
#include "optimize/prover.hpp"

namespace cube::detail::optimize {

/// Builds the code that tests premises in front of a loop.
class PremiseTests {
 public:
  PremiseTests(ir::Builder& builder, const Survey& survey, Integers& integers, Id loop)
      : builder_(builder), survey_(survey), integers_(integers), loop_(loop) {}

  /// A condition that holds only if all the premises do.
  Id test(Prover::Premises premises);
  /// A value that the loop does not change, though it may be computed within it.
  Id in_front(Id value);

 private:
  Id test_one(const Polynomial& premise);
  Id comparison_for(const Polynomial& premise);
  /// It wraps.
  Id sum_of(const Polynomial& polynomial, Scalar type);
  Id number_of(Atom atom, Scalar type);
  Id apply(Op op, Id a, Id b);

  ir::Builder& builder_;
  const Survey& survey_;
  Integers& integers_;
  Id loop_;
  std::unordered_map<Id, Id> recomputed_;
};

}  // namespace cube::detail::optimize
