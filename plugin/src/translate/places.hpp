#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Expressions that name an object or a function.
class Places : Job {
 public:
  using Job::Job;

  Code place(const Expr* expression);
  /// The place of an object that is about to be read or written.
  Code accessed_place(const Expr* object);
  /// With `spans_rows`, an item of `m[i]` is bounded by all of `m`. C++ does not promise that such
  /// a pointer can walk from row to row, but much code relies on it.
  Code item_place(const ArraySubscriptExpr* subscript, bool spans_rows);
  Code decay(const Expr* array, bool spans_rows);
  Code operator_place(const Expr* operation);
  Code field_place(const Code& object, const FieldDecl* field);
  /// As `field_place`, but for a reference, what it refers to.
  Code field_object(const Code& object, const FieldDecl* field);
  Code adjust_to_class(const CastExpr* conversion, const Code& pointer);

 private:
  Code cast_place(const CastExpr* conversion);
};

}  // namespace cube::plugin
