#include "attributes.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

constexpr const char* leave_if_exited = "if (exited(scope)) return;";

/// Clang takes more than linear time over one long function, so a long block is cut into parts.
constexpr std::size_t max_part_lines = 200;

struct Part {
  Lines lines;
  bool may_exit = false;
};

/// The value of `LoopOptions::hint` for `#pragma unroll` and its kin, or nothing.
Code unroll_hint(const ASTContext& context, ArrayRef<const Attr*> attributes) {
  for (const Attr* attribute : attributes) {
    const auto* hint = dyn_cast<LoopHintAttr>(attribute);
    if (hint != nullptr && hint->getOption() == LoopHintAttr::UnrollCount) {
      return concat(".hint = ", hint->getValue()->EvaluateKnownConstInt(context));
    }
    if (hint != nullptr && hint->getOption() == LoopHintAttr::Unroll) {
      return hint->getState() == LoopHintAttr::Disable ? ".hint = 1" : ".hint = unroll_fully";
    }
  }
  return "";
}

/// Whether the statement only keeps the host's optimiser from something, and changes no value.
bool is_optimisation_barrier(const ASTContext& context, const GCCAsmStmt* statement) {
  for (unsigned i = 0; i < statement->getNumOutputs(); ++i) {
    if (!statement->isOutputPlusConstraint(i)) return false;
  }
  const auto has_effect = [&](const Stmt* operand) {
    return cast<Expr>(operand)->HasSideEffects(context);
  };
  const std::string text = statement->generateAsmString(context);
  const bool is_comment =
      StringRef(text).ltrim().starts_with("#") && !StringRef(text).contains('\n');
  return (StringRef(text).trim().empty() || is_comment) && !statement->isAsmGoto() &&
         llvm::none_of(statement->children(), has_effect);
}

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

Translator::Exits Translator::statement(const Stmt* statement) {
  if (statement == nullptr) return 0;
  ArrayRef<const Attr*> attributes;
  while (const auto* attributed = dyn_cast<AttributedStmt>(statement)) {
    attributes = attributed->getAttrs();
    statement = attributed->getSubStmt();
  }
  if (const auto* expression = dyn_cast<Expr>(statement)) {
    expression_statement(expression);
    return 0;
  }
  switch (statement->getStmtClass()) {
    case Stmt::NullStmtClass: return 0;
    case Stmt::CompoundStmtClass: {
      const auto* body = cast<CompoundStmt>(statement);
      return scoped([&] { return sequence({body->body_begin(), body->body_end()}); });
    }
    case Stmt::DeclStmtClass:
      for (const Decl* declaration : cast<DeclStmt>(statement)->decls()) {
        if (const auto* variable = dyn_cast<VarDecl>(declaration)) declare_variable(variable);
      }
      return 0;
    case Stmt::IfStmtClass: return scoped([&] { return if_statement(cast<IfStmt>(statement)); });
    case Stmt::SwitchStmtClass:
      return scoped([&] { return switch_statement(cast<SwitchStmt>(statement)); });
    case Stmt::ForStmtClass:
    case Stmt::WhileStmtClass:
    case Stmt::DoStmtClass:
    case Stmt::CXXForRangeStmtClass:
      return scoped([&] { return loop_statement(statement, attributes); });
    case Stmt::ReturnStmtClass: return return_statement(cast<ReturnStmt>(statement));
    case Stmt::BreakStmtClass: perform("break_"); return Breaks | Always;
    case Stmt::ContinueStmtClass: perform("continue_"); return Continues | Always;
    case Stmt::LabelStmtClass: return this->statement(cast<LabelStmt>(statement)->getSubStmt());
    case Stmt::CXXTryStmtClass:
      // Nothing on a device throws, so no handler runs there.
      twin_.traits |= PrefersHost;
      return this->statement(cast<CXXTryStmt>(statement)->getTryBlock());
    case Stmt::GCCAsmStmtClass:
      if (!is_optimisation_barrier(context_, cast<GCCAsmStmt>(statement)))
        refuse_construct(statement);
      return 0;
    default: refuse_construct(statement); return 0;
  }
}

Translator::Exits Translator::sequence(ArrayRef<const Stmt*> statements) {
  Exits all = 0;
  std::deque<Part> parts(1);
  for (const Stmt* const& next : statements) {
    if (parts.back().lines.size() > max_part_lines) parts.emplace_back();
    Part& part = parts.back();
    Exits exits = 0;
    part.lines.splice(part.lines.end(), capture([&] { exits = statement(next); }));
    all |= exits;
    if ((exits & Always) != 0) break;
    if (exits == 0) continue;
    is_certain_ = false;
    part.may_exit = true;
    if (&next != &statements.back()) part.lines.emplace_back(leave_if_exited);
  }
  for (Part& part : parts) {
    if (&part == &parts.back()) {
      emit(std::move(part.lines));
    } else {
      emit_apart(std::move(part.lines));
      if (part.may_exit) emit(leave_if_exited);
    }
  }
  return all;
}

/// Every name in a twin is distinct, so a block is needed only to run destructors.
Translator::Exits Translator::scoped(function_ref<Exits()> body) {
  const llvm::SaveAndRestore outer(block_destructors_, 0U);
  Exits exits = 0;
  Lines lines = capture([&] { exits = body(); });
  if (block_destructors_ == 0) {
    emit(std::move(lines));
  } else {
    emit_lambda("block(scope, ", std::move(lines));
  }
  return exits;
}

Translator::Exits Translator::if_statement(const IfStmt* branch) {
  statement(branch->getInit());
  statement(branch->getConditionVariableDeclStmt());
  if (branch->isConsteval()) {
    return statement(branch->isNegatedConsteval() ? branch->getThen() : branch->getElse());
  }
  if (const auto known = constant_of(branch->getCond())) {
    return statement(known->getInt().isZero() ? branch->getElse() : branch->getThen());
  }
  mark_line(branch->getIfLoc());
  const Code condition = full_expression([&] { return value(branch->getCond()); });
  Exits exits = 0;
  const unsigned line = line_;
  const auto arm = [&](const Stmt* body) {
    const llvm::SaveAndRestore own_block(block_destructors_);
    line_ = line;
    const auto* compound = dyn_cast<CompoundStmt>(body);
    emit(capture_branch([&] {
      exits |=
          compound ? sequence({compound->body_begin(), compound->body_end()}) : statement(body);
    }));
  };
  emit(concat("twin::if_(scope, ", condition, ", [&] {"));
  arm(branch->getThen());
  if (branch->getElse() != nullptr) {
    emit("}, [&] {");
    arm(branch->getElse());
    line_ = 0;
  }
  emit("});");
  return exits & ~Always;
}

Translator::Exits Translator::return_statement(const ReturnStmt* statement) {
  mark_line(statement->getReturnLoc());
  const Expr* returned = statement->getRetValue();
  const QualType declared = function_->getReturnType();
  const VarDecl* local = statement->getNRVOCandidate();
  if (local != nullptr && local->isNRVOVariable() && form(declared) == Form::Object &&
      variables_.contains(local) && !is_comptime(local)) {
    perform("return_in_place", "result");
    return Returns | Always;
  }
  const Code result = full_expression([&]() -> Code {
    if (returned == nullptr) return "";
    if (declared->isReferenceType()) return place(returned);
    if (form(declared) == Form::Number || form(declared) == Form::Pointer) return value(returned);
    if (form(declared) == Form::Object) {
      initialise("result", returned);
    } else {
      discard(returned);
    }
    return "";
  });
  const auto* body = dyn_cast<CompoundStmt>(function_->getBody());
  if (result.empty() && body != nullptr && body->body_back() == statement) return Returns | Always;
  emit(concat("return_(", comma_list({"scope", result}), ");"));
  return Returns | Always;
}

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

Translator::Exits Translator::loop_statement(const Stmt* statement,
                                             ArrayRef<const Attr*> attributes) {
  const Code hint = unroll_hint(context_, attributes);
  const auto nothing = [] {};
  if (const auto* range = dyn_cast<CXXForRangeStmt>(statement)) return range_loop(range, hint);
  if (const auto* counted = dyn_cast<ForStmt>(statement)) {
    this->statement(counted->getInit());
    mark_line(counted->getForLoc());
    const auto test = [&] {
      this->statement(counted->getConditionVariableDeclStmt());
      if (counted->getCond() != nullptr) loop_while(counted->getCond());
    };
    return loop(hint, test, counted->getBody(), [&] { this->statement(counted->getInc()); });
  }
  mark_line(statement->getBeginLoc());
  if (const auto* tested_first = dyn_cast<WhileStmt>(statement)) {
    const auto test = [&] {
      this->statement(tested_first->getConditionVariableDeclStmt());
      loop_while(tested_first->getCond());
    };
    return loop(hint, test, tested_first->getBody(), nothing);
  }
  const auto* tested_last = cast<DoStmt>(statement);
  // `do { ... } while (false)` is a block, in which comptime variables may change.
  const auto repeats = constant_of(tested_last->getCond());
  const Code options = repeats && repeats->getInt().isZero() ? ".unrolled = true" : hint;
  return loop(options, nothing, tested_last->getBody(),
              [&] { loop_while(tested_last->getCond()); });
}

Translator::Exits Translator::range_loop(const CXXForRangeStmt* loop, const Code& hint) {
  statement(loop->getInit());
  statement(loop->getRangeStmt());
  std::vector<Code> tests;
  for (const DeclStmt* bound : {loop->getBeginStmt(), loop->getEndStmt()}) {
    const auto* iterator = cast<VarDecl>(bound->getSingleDecl());
    addressed_.insert(iterator);
    declare_variable(iterator);
    const CXXRecordDecl* sentinel = iterator->getType()->getAsCXXRecordDecl();
    if (sentinel != nullptr && sentinel->isEmpty() && !tests.empty()) continue;
    tests.push_back(
        with_scope("is_comptime", variables_[iterator].code, type(iterator->getType())));
  }
  const auto enter = [&] {
    loop_while(loop->getCond());
    statement(loop->getLoopVarStmt());
  };
  return this->loop(comma_list({".unrolled = " + llvm::join(tests, " && "), hint}), enter,
                    loop->getBody(), [&] { statement(loop->getInc()); });
}

Translator::Exits Translator::loop(const Code& options, Emit before, const Stmt* body, Emit after) {
  twin_.traits |= PrefersHost;
  const llvm::SaveAndRestore own_block(block_destructors_);
  Exits exits = 0;
  line_ = 0;
  Lines iteration = capture_branch([&] {
    before();
    Lines inner = capture([&] { exits = scoped([&] { return statement(body); }); });
    if ((exits & Continues) != 0) {
      emit_lambda("loop_body(scope, ", std::move(inner));
      line_ = 0;
    } else {
      emit(std::move(inner));
    }
    Lines step = capture(after);
    if ((exits & (Returns | Breaks)) != 0 && !step.empty()) emit(leave_if_exited);
    emit(std::move(step));
  });
  emit_lambda(concat("loop(scope, {", options, "}, "), std::move(iteration));
  return exits & Returns;
}

void Translator::loop_while(const Expr* condition) {
  mark_line(condition->getExprLoc());
  const Code holds = full_expression([&] { return value(condition); });
  emit(concat("if (!", with_scope("twin::loop_while", holds), ") return;"));
}

Code Translator::full_expression(Produce body) {
  const llvm::SaveAndRestore outer(temporary_destructors_, 0U);
  Code result;
  Lines lines = capture([&] { result = body(); });
  if (temporary_destructors_ == 0) {
    emit(std::move(lines));
    return result;
  }
  const std::string mark = fresh_name("temporaries");
  emit(concat("const auto ", mark, " = begin_temporaries(scope);"));
  emit(std::move(lines));
  result = hold(result);
  perform("end_temporaries", mark);
  return result;
}

void Translator::expression_statement(const Expr* expression) {
  mark_line(expression->getBeginLoc());
  full_expression([&] {
    discard(expression);
    return Code();
  });
}

/// Translates all but the expression that gives `({ ... })` its value, which it returns.
const Expr* Translator::start_statement_expression(const StmtExpr* expression) {
  const CompoundStmt* body = expression->getSubStmt();
  ArrayRef<const Stmt*> statements(body->body_begin(), body->body_end());
  const Expr* last =
      expression->getType()->isVoidType() ? nullptr : dyn_cast<Expr>(statements.back());
  const llvm::SaveAndRestore own_block(block_destructors_, 0U);
  Exits exits = 0;
  Lines lines = capture([&] { exits = sequence(statements.drop_back(last != nullptr ? 1 : 0)); });
  if (exits == 0 && block_destructors_ == 0) {
    emit(std::move(lines));
    return last;
  }
  refuse(expression->getBeginLoc(),
         "a kernel cannot use a statement expression that jumps out or runs destructors");
  return nullptr;
}

}  // namespace cube::plugin
