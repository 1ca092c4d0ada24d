#include "attributes.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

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

}  // namespace

Exits Statements::statement(const Stmt* statement) {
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
        if (const auto* variable = dyn_cast<VarDecl>(declaration))
          variables_.declare_variable(variable);
      }
      return 0;
    case Stmt::IfStmtClass: return scoped([&] { return if_statement(cast<IfStmt>(statement)); });
    case Stmt::SwitchStmtClass:
      return scoped([&] { return switches_.switch_statement(cast<SwitchStmt>(statement)); });
    case Stmt::ForStmtClass:
    case Stmt::WhileStmtClass:
    case Stmt::DoStmtClass:
    case Stmt::CXXForRangeStmtClass:
      return scoped([&] { return loops_.loop_statement(statement, attributes); });
    case Stmt::ReturnStmtClass: return return_statement(cast<ReturnStmt>(statement));
    case Stmt::BreakStmtClass: perform("break_"); return Breaks | Always;
    case Stmt::ContinueStmtClass: perform("continue_"); return Continues | Always;
    case Stmt::GotoStmtClass: return jumps_.goto_statement(cast<GotoStmt>(statement));
    case Stmt::LabelStmtClass: return jumps_.label_statement(cast<LabelStmt>(statement));
    case Stmt::OMPSimdDirectiveClass: return simd_statement(cast<OMPSimdDirective>(statement));
    case Stmt::CXXTryStmtClass:
      // Nothing on a device throws, so no handler runs there.
      twin_.traits |= Repeats;
      return this->statement(cast<CXXTryStmt>(statement)->getTryBlock());
    case Stmt::GCCAsmStmtClass:
      if (!is_optimisation_barrier(context_, cast<GCCAsmStmt>(statement)) &&
          !vectors_.simd_assembly(cast<GCCAsmStmt>(statement))) {
        refuse_construct(statement);
      }
      return 0;
    default: refuse_construct(statement); return 0;
  }
}

Exits Statements::sequence(ArrayRef<const Stmt*> statements) {
  if (const Expr* failure = failures_.certain_failure(statements)) {
    failures_.fail_by(failure);
    return 0;
  }
  if (jumps_.labels().is_entered(statements)) return jumps_.jump_sequence(statements);
  Exits all = 0;
  Parts parts;
  for (const Stmt* const& next : statements) {
    Exits exits = 0;
    const ArrayRef<const Stmt*> rest(&next, statements.end());
    if (jumps_.labels().is_entered(next) || jumps_.labels().jumps(next, rest)) {
      add_to_parts(parts, capture([&] { all |= jumps_.jump_sequence(rest); }), false);
      here_.is_certain = false;
      break;
    }
    Lines lines = capture([&] { exits = statement(next); });
    all |= exits;
    const bool may_exit = exits != 0 && (exits & Always) == 0;
    if (may_exit && &next != &statements.back()) lines.emplace_back(leave_if_exited);
    add_to_parts(parts, std::move(lines), may_exit);
    if ((exits & Always) != 0) break;
    here_.is_certain &= !may_exit;
  }
  emit_parts(std::move(parts));
  return all;
}

/// Every name in a twin is distinct, so a block is needed only to run destructors.
Exits Statements::scoped(function_ref<Exits()> body) {
  const llvm::SaveAndRestore outer(here_.block_destructors, 0U);
  Exits exits = 0;
  Lines lines = capture([&] { exits = body(); });
  if (here_.block_destructors == 0) {
    emit(std::move(lines));
  } else {
    emit_lambda("block(scope, ", std::move(lines));
  }
  return exits;
}

Exits Statements::arm_statement(const Stmt* body) {
  const llvm::SaveAndRestore own_block(here_.block_destructors);
  const auto* compound = dyn_cast_or_null<CompoundStmt>(body);
  return compound ? sequence({compound->body_begin(), compound->body_end()}) : statement(body);
}

Exits Statements::if_statement(const IfStmt* branch) {
  const bool is_entered = jumps_.labels().is_entered(branch);
  if (chains_.starts_long_chain(branch) && !is_entered) return chains_.if_chain(branch);
  jumps_.run_unless_seeking(branch, branch->getInit());
  statement(branch->getConditionVariableDeclStmt());
  if (branch->isConsteval()) {
    return statement(branch->isNegatedConsteval() ? branch->getThen() : branch->getElse());
  }
  if (const auto known = constants_.constant_of(branch->getCond()); known && !is_entered) {
    return statement(known->getInt().isZero() ? branch->getElse() : branch->getThen());
  }
  mark_line(branch->getIfLoc());
  const Code condition = jumps_.unless_seeking(
      branch, [&] { return full_expression([&] { return values_.value(branch->getCond()); }); },
      [&] { return jumps_.is_seeking(branch->getThen()); });
  Exits exits = 0;
  const unsigned line = here_.line;
  const auto arm = [&](const Stmt* body) {
    here_.line = line;
    emit(capture_branch([&] { exits |= arm_statement(body); }));
  };
  emit(concat("twin::if_(scope, ", condition, ", [&] {"));
  arm(branch->getThen());
  if (branch->getElse() != nullptr) {
    emit("}, [&] {");
    arm(branch->getElse());
    here_.line = 0;
  }
  emit("});");
  return exits & ~Always;
}

Exits Statements::return_statement(const ReturnStmt* statement) {
  mark_line(statement->getReturnLoc());
  const Expr* returned = statement->getRetValue();
  const QualType declared = function_->getReturnType();
  const VarDecl* local = statement->getNRVOCandidate();
  if (local != nullptr && local->isNRVOVariable() && form(declared) == Form::Object &&
      bound_.variables.contains(local) && !is_comptime(local)) {
    perform("return_in_place", "result");
    return Returns | Always;
  }
  const Code result = full_expression([&]() -> Code {
    if (returned == nullptr) return "";
    if (declared->isReferenceType()) return places_.place(returned);
    if (form(declared) == Form::Number || form(declared) == Form::Pointer)
      return values_.value(returned);
    if (form(declared) == Form::Object) {
      objects_.initialise("result", returned);
    } else {
      values_.discard(returned);
    }
    return "";
  });
  const auto* body = dyn_cast<CompoundStmt>(function_->getBody());
  if (result.empty() && body != nullptr && body->body_back() == statement) return Returns | Always;
  emit(concat("return_(", comma_list({"scope", result}), ");"));
  return Returns | Always;
}

Code Statements::full_expression(Produce body) {
  const llvm::SaveAndRestore outer(here_.temporary_destructors, 0U);
  Code result;
  Lines lines = capture([&] { result = body(); });
  if (here_.temporary_destructors == 0) {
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

/// One lane after another is an order that OpenMP allows.
Exits Statements::simd_statement(const OMPSimdDirective* directive) {
  std::vector<std::pair<const ValueDecl*, Variable>> hidden;
  for (const OMPPrivateClause* clause : directive->getClausesOfKind<OMPPrivateClause>()) {
    for (const Stmt* item : clause->children()) {
      const auto* reference = dyn_cast<DeclRefExpr>(item);
      const auto local =
          bound_.variables.find(reference != nullptr ? reference->getDecl() : nullptr);
      if (local == bound_.variables.end() || !reference->getType().isTrivialType(context_)) {
        refuse(item->getBeginLoc(), "a kernel can make only a plain local variable private");
        return 0;
      }
      hidden.emplace_back(local->first, local->second);
      const Code own = declare("lane", with_scope("temporary", type(reference->getType())));
      bound_.variables[reference->getDecl()] = {own};
    }
  }
  const Exits exits = statement(directive->getRawStmt());
  for (const auto& [declaration, variable] : hidden) bound_.variables[declaration] = variable;
  return exits;
}

void Statements::expression_statement(const Expr* expression) {
  mark_line(expression->getBeginLoc());
  full_expression([&] {
    values_.discard(expression);
    return Code();
  });
}

/// Translates all but the expression that gives `({ ... })` its value, which it returns.
const Expr* Statements::start_statement_expression(const StmtExpr* expression) {
  const CompoundStmt* body = expression->getSubStmt();
  ArrayRef<const Stmt*> statements(body->body_begin(), body->body_end());
  const Expr* last =
      expression->getType()->isVoidType() ? nullptr : dyn_cast<Expr>(statements.back());
  const llvm::SaveAndRestore own_block(here_.block_destructors, 0U);
  Exits exits = 0;
  Lines lines = capture([&] { exits = sequence(statements.drop_back(last != nullptr ? 1 : 0)); });
  if (exits == 0 && here_.block_destructors == 0) {
    emit(std::move(lines));
    return last;
  }
  refuse(expression->getBeginLoc(),
         "a kernel cannot use a statement expression that jumps out or runs destructors");
  return nullptr;
}

}  // namespace cube::plugin
