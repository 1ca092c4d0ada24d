#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Building and destroying objects.
class Objects : Job {
 public:
  using Job::Job;

  void initialise(const Code& target, const Expr* initialiser);
  Code bytes_of(const Expr* object);
  void initialise_object(const Code& target, const Expr* initialiser);
  void initialise_field(const Code& object, const FieldDecl* field, const Expr* initialiser);
  void zero(const Code& target, QualType zeroed, SourceLocation location);
  Code temporary(const Expr* initialiser, StorageDuration duration = SD_FullExpression);
  Code placement_new(const CXXNewExpr* allocation);
  void destroy_later(const Code& object, QualType destroyed, StorageDuration duration,
                     Within within = {});

 private:
  Code placement_array_new(const CXXNewExpr* allocation);
  void initialise_array(const Code& target, QualType array, ArrayRef<const Expr*> items,
                        const Expr* filler);
  void initialise_aggregate(const Code& target, const Expr* list, ArrayRef<const Expr*> items,
                            const Expr* filler, const FieldDecl* union_field);
  void construct(const Code& target, QualType constructed, const CXXConstructExpr* construction);
  void for_each_item(const Code& array, QualType array_type, std::uint64_t first, bool backwards,
                     function_ref<void(const Code& item, const Code& index)> body);
  void destroy(const Code& object, QualType destroyed, Within within);
};

}  // namespace cube::plugin
