#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// The body of a `switch`, cut at its labels.
struct Sections {
  Sections(const ASTContext& context, const SwitchStmt* statement) {
    const Stmt* body = statement->getBody();
    const auto* compound = dyn_cast<CompoundStmt>(body);
    for (const Stmt* item : compound != nullptr
                                ? ArrayRef<const Stmt*>(compound->body_begin(), compound->size())
                                : ArrayRef(body)) {
      if (isa<SwitchCase>(item)) statements.emplace_back();
      for (; isa<SwitchCase>(item); item = cast<SwitchCase>(item)->getSubStmt()) {
        add_label(context, cast<SwitchCase>(item));
      }
      if (!statements.empty()) statements.back().push_back(item);
      const auto* declarations = dyn_cast<DeclStmt>(item);
      if (declarations != nullptr) llvm::append_range(declared, declarations->decls());
    }
    for (const SwitchCase* one = statement->getSwitchCaseList(); one != nullptr;
         one = one->getNextSwitchCase()) {
      --labels;
    }
  }

  void add_label(const ASTContext& context, const SwitchCase* label) {
    ++labels;
    shared.insert(shared.end(), declared.begin(), declared.end());
    declared.clear();
    const auto* range = dyn_cast<CaseStmt>(label);
    if (range == nullptr) {
      default_section = concat(statements.size() - 1);
      return;
    }
    const auto bits = [&](const Expr* bound) {
      return concat(bound->EvaluateKnownConstInt(context).extOrTrunc(64).getZExtValue(), "U");
    };
    const Expr* last = range->getRHS() != nullptr ? range->getRHS() : range->getLHS();
    cases.push_back(
        concat("{", bits(range->getLHS()), ", ", bits(last), ", ", statements.size() - 1, "}"));
  }

  std::vector<std::vector<const Stmt*>> statements;
  std::vector<Code> cases;
  Code default_section = "no_section";
  /// Declared before a label, and so in scope in more than one section.
  std::vector<const Decl*> shared;
  std::vector<const Decl*> declared;
  /// Zero if every label stands directly in the body.
  int labels = 0;
};

}  // namespace

Translator::Exits Translator::switch_statement(const SwitchStmt* statement) {
  this->statement(statement->getInit());
  this->statement(statement->getConditionVariableDeclStmt());
  const Sections sections(context_, statement);
  if (sections.labels != 0) {
    refuse(statement->getSwitchLoc(), "a kernel cannot use a 'case' inside another statement");
    return 0;
  }
  mark_line(statement->getSwitchLoc());
  const Code selector = hold(full_expression([&] { return value(statement->getCond()); }));
  for (const Decl* declaration : sections.shared) {
    if (const auto* variable = dyn_cast<VarDecl>(declaration)) declare_variable(variable);
  }
  emit(concat("switch_(scope, ", selector, ", {", comma_list(sections.cases), "}, ",
              sections.default_section, ", [&](unsigned section) {"));
  const llvm::SaveAndRestore own_block(block_destructors_);
  Exits all = 0;
  for (const auto [number, statements] : llvm::enumerate(sections.statements)) {
    Exits exits = 0;
    line_ = 0;
    emit(concat("if (section <= ", number, ") {"));
    emit(capture_branch([&] { exits = sequence(statements); }));
    if (exits != 0) emit((exits & Always) != 0 ? "return;" : leave_if_exited);
    emit("}");
    all |= exits;
  }
  emit("});");
  return all & (Returns | Continues);
}

}  // namespace cube::plugin
