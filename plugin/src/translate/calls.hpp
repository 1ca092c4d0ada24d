#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Calls of twins: generated, hand-written and virtual.
class Calls : Job {
 public:
  using Job::Job;

  Code call(const CallExpr* expression, const Code& result = {});
  Code invoke(const Call& call);
  Code invoke_virtual(const Call& call);
  /// For a result that may be unset, and then would not know its type.
  Code typed_if_number(const Code& code, QualType result);
  Code finish_call(const Code& code, QualType result, StringRef stem);

 private:
  Code call_through_pointer(const CallExpr* expression, const Code& result);
  Code invoke_generated(const Call& call);
  Code invoke_hand_written(const Call& call, const HandWrittenTwin& twin);
};

}  // namespace cube::plugin
