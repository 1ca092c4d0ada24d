#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// `switch`.
class Switches : Job {
 public:
  using Job::Job;

  Exits switch_statement(const SwitchStmt* statement);

 private:
  /// The position, from 1, of the label that a value too wide for the runtime matches, or 0.
  Code matching_label(const Code& selector, QualType selector_type,
                      ArrayRef<const CaseStmt*> labels);
};

}  // namespace cube::plugin
