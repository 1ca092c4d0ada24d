#pragma once

#include "translate/job.hpp"
#include "translate/labels.hpp"

namespace cube::plugin {

/// `goto`, as structured control flow. A `goto` sets `seeking_` to its label, and leaves the
/// statements that it is among. Those that follow let only such a path in as has come for a label
/// of theirs.
class Jumps : Job {
 public:
  using Job::Job;

  Exits goto_statement(const GotoStmt* jump);
  Exits label_statement(const LabelStmt* label);
  /// Statements whose first takes part in a jump among them.
  Exits jump_sequence(ArrayRef<const Stmt*> statements);
  Code is_seeking(ArrayRef<const Stmt*> statements);
  /// `usual`, unless a jump is on its way into the statement.
  Code unless_seeking(const Stmt* entered, Produce usual, Produce sought);
  void run_unless_seeking(const Stmt* entered, const Stmt* skipped);
  /// Before any statement of the function.
  void find_labels();
  [[nodiscard]] const Labels& labels() const { return labels_; }

 private:
  Exits segment(ArrayRef<const Stmt*> statements, ArrayRef<const Stmt*> tail, unsigned tag);

  Labels labels_;
  Code seeking_;
  /// The open regions that a `goto` can leave, each with the statements whose labels it leads to.
  std::vector<ArrayRef<const Stmt*>> jump_regions_;
};

}  // namespace cube::plugin
