#pragma once

#include "clang.hpp"

namespace cube::plugin {

/// Which statements of a function hold the two ends of each `goto`.
class Labels {
 public:
  using Statements = ArrayRef<const Stmt*>;

  Labels() = default;
  explicit Labels(const Stmt* body);

  [[nodiscard]] bool empty() const { return numbers_.empty(); }
  /// From 1, or 0 if nothing jumps there.
  [[nodiscard]] unsigned number_of(const LabelDecl* label) const { return numbers_.lookup(label); }

  /// The labels in the statements that something outside them jumps to.
  [[nodiscard]] std::vector<unsigned> entries_of(Statements statements) const;
  [[nodiscard]] bool is_entered(Statements statements) const {
    return !entries_of(statements).empty();
  }
  [[nodiscard]] bool holds(Statements statements, const LabelDecl* label) const;

  /// Whether a `goto` in `from` leads into `to`, and no block within `from` holds both ends.
  [[nodiscard]] bool jumps(Statements from, Statements to) const;

 private:
  struct Ends {
    std::vector<const LabelDecl*> labels, targets, open_targets;
  };

  void survey(const Stmt* statement, bool is_block);
  [[nodiscard]] const Ends& ends_in(const Stmt* statement) const;

  /// Of the statements that hold any.
  llvm::DenseMap<const Stmt*, Ends> ends_;
  llvm::DenseMap<const LabelDecl*, unsigned> numbers_, jump_counts_;
};

}  // namespace cube::plugin
