#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Expressions that give a number or a pointer. The value of an emulated type, such as `__int128`,
/// is a temporary that holds it.
class Values : Job {
 public:
  using Job::Job;

  Code value(const Expr* expression);
  Code load(const Code& place, QualType loaded);
  Code convert(const Code& operand, QualType from, QualType to, SourceLocation location);
  Code conditional(const AbstractConditionalOperator* choice,
                   function_ref<Code(const Expr*)> translate);
  Code choose(const Code& condition, Produce then, Produce otherwise);
  /// What a call is passed: a place for a glvalue or an object, and else a value.
  Code argument(const Expr* expression);
  void discard(const Expr* expression);

 private:
  Code convert_member_pointer(const CastExpr* conversion);
  Code compute(const Expr* expression);
  Code cast_value(const CastExpr* conversion);
  Code read(const Expr* object);
  Code convert_emulated(const Code& operand, QualType from, QualType to, SourceLocation location);
};

}  // namespace cube::plugin
