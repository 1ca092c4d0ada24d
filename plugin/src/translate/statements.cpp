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
    case Stmt::GotoStmtClass: return goto_statement(cast<GotoStmt>(statement));
    case Stmt::LabelStmtClass: return label_statement(cast<LabelStmt>(statement));
    case Stmt::OMPSimdDirectiveClass: return simd_statement(cast<OMPSimdDirective>(statement));
    case Stmt::CXXTryStmtClass:
      // Nothing on a device throws, so no handler runs there.
      twin_.traits |= Loops;
      return this->statement(cast<CXXTryStmt>(statement)->getTryBlock());
    case Stmt::GCCAsmStmtClass:
      if (!is_optimisation_barrier(context_, cast<GCCAsmStmt>(statement)) &&
          !simd_assembly(cast<GCCAsmStmt>(statement))) {
        refuse_construct(statement);
      }
      return 0;
    default: refuse_construct(statement); return 0;
  }
}

Translator::Exits Translator::sequence(ArrayRef<const Stmt*> statements) {
  if (const Expr* failure = certain_failure(statements)) {
    fail_by(failure);
    return 0;
  }
  if (labels_.is_entered(statements)) return jump_sequence(statements);
  Exits all = 0;
  Parts parts;
  for (const Stmt* const& next : statements) {
    Exits exits = 0;
    const ArrayRef<const Stmt*> rest(&next, statements.end());
    if (labels_.is_entered(next) || labels_.jumps(next, rest)) {
      add_to_parts(parts, capture([&] { all |= jump_sequence(rest); }), false);
      is_certain_ = false;
      break;
    }
    Lines lines = capture([&] { exits = statement(next); });
    all |= exits;
    const bool may_exit = exits != 0 && (exits & Always) == 0;
    if (may_exit && &next != &statements.back()) lines.emplace_back(leave_if_exited);
    add_to_parts(parts, std::move(lines), may_exit);
    if ((exits & Always) != 0) break;
    is_certain_ &= !may_exit;
  }
  emit_parts(std::move(parts));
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

Translator::Exits Translator::arm_statement(const Stmt* body) {
  const llvm::SaveAndRestore own_block(block_destructors_);
  const auto* compound = dyn_cast_or_null<CompoundStmt>(body);
  return compound ? sequence({compound->body_begin(), compound->body_end()}) : statement(body);
}

Translator::Exits Translator::if_statement(const IfStmt* branch) {
  const bool is_entered = labels_.is_entered(branch);
  if (starts_long_chain(branch) && !is_entered) return if_chain(branch);
  run_unless_seeking(branch, branch->getInit());
  statement(branch->getConditionVariableDeclStmt());
  if (branch->isConsteval()) {
    return statement(branch->isNegatedConsteval() ? branch->getThen() : branch->getElse());
  }
  if (const auto known = constant_of(branch->getCond()); known && !is_entered) {
    return statement(known->getInt().isZero() ? branch->getElse() : branch->getThen());
  }
  mark_line(branch->getIfLoc());
  const Code condition = unless_seeking(
      branch, [&] { return full_expression([&] { return value(branch->getCond()); }); },
      [&] { return is_seeking(branch->getThen()); });
  Exits exits = 0;
  const unsigned line = line_;
  const auto arm = [&](const Stmt* body) {
    line_ = line;
    emit(capture_branch([&] { exits |= arm_statement(body); }));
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

/// One lane after another is an order that OpenMP allows.
Translator::Exits Translator::simd_statement(const OMPSimdDirective* directive) {
  std::vector<std::pair<const ValueDecl*, Variable>> hidden;
  for (const OMPPrivateClause* clause : directive->getClausesOfKind<OMPPrivateClause>()) {
    for (const Stmt* item : clause->children()) {
      const auto* reference = dyn_cast<DeclRefExpr>(item);
      const auto local = variables_.find(reference != nullptr ? reference->getDecl() : nullptr);
      if (local == variables_.end() || !reference->getType().isTrivialType(context_)) {
        refuse(item->getBeginLoc(), "a kernel can make only a plain local variable private");
        return 0;
      }
      hidden.emplace_back(local->first, local->second);
      const Code own = declare("lane", with_scope("temporary", type(reference->getType())));
      variables_[reference->getDecl()] = {own};
    }
  }
  const Exits exits = statement(directive->getRawStmt());
  for (const auto& [declaration, variable] : hidden) variables_[declaration] = variable;
  return exits;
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
