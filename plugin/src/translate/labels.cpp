#include "translate/labels.hpp"

namespace cube::plugin {

Labels::Labels(const Stmt* body) { survey(body, true); }

void Labels::survey(const Stmt* statement, bool is_block) {
  if (statement == nullptr || isa<Expr>(statement)) return;
  Ends ends;
  if (const auto* label = dyn_cast<LabelStmt>(statement)) ends.labels = {label->getDecl()};
  if (const auto* jump = dyn_cast<GotoStmt>(statement)) {
    ends.targets = ends.open_targets = {jump->getLabel()};
    numbers_.try_emplace(jump->getLabel(), numbers_.size() + 1);
    ++jump_counts_[jump->getLabel()];
  }
  const auto* captured = dyn_cast<CapturedStmt>(statement);
  std::vector<const Stmt*> children(statement->child_begin(), statement->child_end());
  if (captured != nullptr) children = {captured->getCapturedStmt()};
  for (const Stmt* child : children) {
    // The body of a `switch` is taken apart, and so is no block.
    survey(child, !isa<SwitchStmt>(statement));
    const Ends& inner = ends_in(child);
    llvm::append_range(ends.labels, inner.labels);
    llvm::append_range(ends.targets, inner.targets);
    llvm::append_range(ends.open_targets, inner.open_targets);
  }
  if (is_block && isa<CompoundStmt>(statement)) {
    std::erase_if(ends.open_targets,
                  [&](const LabelDecl* label) { return llvm::is_contained(ends.labels, label); });
  }
  if (!ends.labels.empty() || !ends.targets.empty()) ends_[statement] = std::move(ends);
}

const Labels::Ends& Labels::ends_in(const Stmt* statement) const {
  static const Ends none;
  const auto found = ends_.find(statement);
  return found == ends_.end() ? none : found->second;
}

std::vector<unsigned> Labels::entries_of(Statements statements) const {
  std::vector<unsigned> entries;
  if (empty()) return entries;
  for (const Stmt* holder : statements) {
    for (const LabelDecl* label : ends_in(holder).labels) {
      std::ptrdiff_t inner = 0;
      for (const Stmt* statement : statements)
        inner += llvm::count(ends_in(statement).targets, label);
      // A lone statement that is no block is left, and entered again.
      if (statements.size() == 1) inner -= llvm::count(ends_in(holder).open_targets, label);
      if (inner < jump_counts_.lookup(label)) entries.push_back(number_of(label));
    }
  }
  return entries;
}

bool Labels::holds(Statements statements, const LabelDecl* label) const {
  return llvm::any_of(statements, [&](const Stmt* statement) {
    return llvm::is_contained(ends_in(statement).labels, label);
  });
}

bool Labels::jumps(Statements from, Statements to) const {
  return llvm::any_of(from, [&](const Stmt* statement) {
    return llvm::any_of(ends_in(statement).open_targets,
                        [&](const LabelDecl* label) { return holds(to, label); });
  });
}

}  // namespace cube::plugin
