#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// The compiler's vector types, as arrays whose operators work lane by lane.
class Vectors : Job {
 public:
  using Job::Job;

  std::optional<Code> vector_value(const Expr* expression);
  Code vector_arithmetic(BinaryOperatorKind kind, const Code& a, QualType a_type, const Code& b,
                         QualType b_type, SourceLocation location);
  Code swizzle(const ExtVectorElementExpr* access);
  Code reinterpreted(const Code& operand, QualType from, QualType to);
  std::optional<Code> call_simd(const CallExpr* expression, StringRef name);
  /// For a statement that is one instruction of SSE. False if it is not.
  bool simd_assembly(const GCCAsmStmt* statement);

 private:
  std::optional<Code> vector_logic(const Expr* expression);
  Code held_operand(const Expr* operand);
  Code lanewise(QualType vector, function_ref<Code(unsigned lane)> compute_lane);
  Code lane(const Code& vector, QualType vector_type, unsigned index);
};

}  // namespace cube::plugin
