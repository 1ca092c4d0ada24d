#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// The body of a `switch`, cut at its labels.
struct Sections {
  Sections(const ASTContext& context, const SwitchStmt* statement, bool is_entered)
      : is_wide(is_entered || form_of(context, statement->getCond()->getType()) == Form::Object) {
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
      if (statements.empty() && !isa<DeclStmt, NullStmt>(item) && is_entered) ++labels;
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
    ranges.push_back(range);
    const auto bits = [&](const Expr* bound) {
      const llvm::APSInt number = bound->EvaluateKnownConstInt(context);
      return concat(is_wide ? ranges.size() : number.extOrTrunc(64).getZExtValue(), "U");
    };
    const Expr* last = range->getRHS() != nullptr ? range->getRHS() : range->getLHS();
    cases.push_back(
        concat("{", bits(range->getLHS()), ", ", bits(last), ", ", statements.size() - 1, "}"));
  }

  /// Whether the selector is no single number, so that `cases` are positions in `ranges`, from 1.
  bool is_wide;
  std::vector<const CaseStmt*> ranges;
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

Code Switches::matching_label(const Code& selector, QualType selector_type,
                              ArrayRef<const CaseStmt*> labels) {
  Code position = "lit(0U)";
  for (const auto [index, label] : llvm::enumerate(labels)) {
    const SourceLocation location = label->getCaseLoc();
    const auto is = [&](BinaryOperatorKind test, const Expr* bound) {
      const Code limit = hold(constants_.literal(APValue(bound->EvaluateKnownConstInt(context_)),
                                                 selector_type, location));
      return hold(
          operators_.arithmetic(test, selector, selector_type, limit, selector_type, location));
    };
    const Code matches = label->getRHS() == nullptr
                             ? is(BO_EQ, label->getLHS())
                             : with_scope("twin::apply", "Op::And", is(BO_GE, label->getLHS()),
                                          is(BO_LE, label->getRHS()));
    position = hold(with_scope("twin::apply", "Op::Select", matches,
                               concat("lit(", index + 1, "U)"), position));
  }
  return position;
}

Exits Switches::switch_statement(const SwitchStmt* statement) {
  jumps_.run_unless_seeking(statement, statement->getInit());
  statements_.statement(statement->getConditionVariableDeclStmt());
  Sections sections(context_, statement, jumps_.labels().is_entered(statement));
  if (sections.labels != 0) {
    refuse(statement->getSwitchLoc(), "a kernel cannot use a 'case' inside another statement");
    return 0;
  }
  mark_line(statement->getSwitchLoc());
  const auto by_condition = [&] {
    const Code held =
        hold(statements_.full_expression([&] { return values_.value(statement->getCond()); }));
    return sections.is_wide ? matching_label(held, statement->getCond()->getType(), sections.ranges)
                            : held;
  };
  // A jump comes in by a case of its own.
  const auto by_label = [&] {
    Code position = "lit(0U)";
    for (const auto [number, statements] : llvm::enumerate(sections.statements)) {
      if (!jumps_.labels().is_entered(statements)) continue;
      const std::size_t own = sections.cases.size() + 1;
      sections.cases.push_back(concat("{", own, "U, ", own, "U, ", number, "}"));
      position = with_scope("twin::apply", "Op::Select", jumps_.is_seeking(statements),
                            concat("lit(", own, "U)"), position);
    }
    return position;
  };
  const Code selector = jumps_.unless_seeking(statement, by_condition, by_label);
  for (const Decl* declaration : sections.shared) {
    if (const auto* variable = dyn_cast<VarDecl>(declaration))
      variables_.declare_variable(variable);
  }
  emit(concat("switch_(scope, ", selector, ", {", comma_list(sections.cases), "}, ",
              sections.default_section, ", [&](unsigned section) {"));
  const llvm::SaveAndRestore own_block(here_.block_destructors);
  Exits all = 0;
  for (const auto [number, statements] : llvm::enumerate(sections.statements)) {
    Exits exits = 0;
    here_.line = 0;
    emit(concat("if (section <= ", number, ") {"));
    emit(capture_branch([&] { exits = statements_.sequence(statements); }));
    if (exits != 0) emit((exits & Always) != 0 ? "return;" : leave_if_exited);
    emit("}");
    all |= exits;
  }
  emit("});");
  return all & (Returns | Continues | GoesTo);
}

}  // namespace cube::plugin
