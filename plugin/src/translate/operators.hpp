#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// The built-in operators.
class Operators : Job {
 public:
  using Job::Job;

  Code unary(const UnaryOperator* operation);
  Code binary(const BinaryOperator* operation);
  Code arithmetic(BinaryOperatorKind kind, const Code& a, QualType a_type, const Code& b,
                  QualType b_type, SourceLocation location);
  /// `apply` reads only `operands`, which are evaluated first if a pragma governs the operation.
  Code under_pragmas(const Expr* operation, ArrayRef<Code*> operands, Produce apply);
  Code assign(const BinaryOperator* assignment);
  Code increment(const UnaryOperator* operation);
  void compare_three_way(const Code& target, const BinaryOperator* comparison);

 private:
  const BinaryOperator* fusable_product(const BinaryOperator* sum, const Expr* term);
  Code fused_sum(const BinaryOperator* sum);
  /// A 16-bit float, whose arithmetic the host does in `float` to the end of the expression.
  Code promoted(const Expr* expression);
};

}  // namespace cube::plugin
