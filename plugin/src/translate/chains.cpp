#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// A shorter chain nests, which gives code that reads better.
constexpr unsigned min_chain_links = 9;

/// The `if` or `?:` that is the whole of this one's second arm.
const Stmt* next_link(const Stmt* choice) {
  if (const auto* branch = dyn_cast<IfStmt>(choice)) {
    const auto* next = dyn_cast_or_null<IfStmt>(branch->getElse());
    return branch->isConsteval() || next == nullptr || next->isConsteval() ? nullptr : next;
  }
  const auto* conditional = dyn_cast<ConditionalOperator>(choice);
  return conditional != nullptr ? dyn_cast<ConditionalOperator>(unwrap(conditional->getFalseExpr()))
                                : nullptr;
}

/// Whether one was built depends on the arms around it, which the links of a chain do not have.
bool has_temporary_to_destroy(const Stmt* expression) {
  if (expression == nullptr) return false;
  if (const auto* made = dyn_cast<MaterializeTemporaryExpr>(expression);
      made && made->getType().isDestructedType()) {
    return true;
  }
  if (const auto* argument = dyn_cast<CXXDefaultArgExpr>(expression)) {
    return has_temporary_to_destroy(argument->getExpr());
  }
  if (const auto* initialiser = dyn_cast<CXXDefaultInitExpr>(expression)) {
    return has_temporary_to_destroy(initialiser->getExpr());
  }
  return isa<CXXBindTemporaryExpr>(expression) ||
         llvm::any_of(expression->children(), has_temporary_to_destroy);
}

}  // namespace

bool Chains::starts_long_chain(const Stmt* choice) {
  unsigned links = 0;
  for (const Stmt* link = choice; link != nullptr && links < min_chain_links;
       link = next_link(link))
    ++links;
  return links == min_chain_links && (isa<IfStmt>(choice) || !has_temporary_to_destroy(choice));
}

Lines Chains::chain_of(function_ref<bool()> link) {
  const llvm::SaveAndRestore own_block(here_.block_destructors);
  Lines lines = capture_branch([&] {
    Parts parts;
    for (bool is_last = false; !is_last;)
      add_to_parts(parts, capture([&] { is_last = link(); }), true);
    emit_parts(std::move(parts));
  });
  here_.line = 0;
  return lines;
}

void Chains::chain_link(const Code& condition, Produce arm) {
  emit(concat("if (chain_link(scope, ", condition, ", [&] {"));
  emit(capture_branch([&] { emit(concat("return ", arm(), ";")); }));
  emit("})) return;");
}

Exits Chains::if_chain(const IfStmt* first) {
  Exits exits = 0;
  const auto add = [&](const Code& condition, const Stmt* body) {
    chain_link(condition, [&] {
      emit_lambda("block(scope, ", capture([&] { exits |= statements_.arm_statement(body); }));
      return no_value;
    });
  };
  const IfStmt* branch = first;
  emit_lambda("chain(scope, ", chain_of([&] {
                statements_.statement(branch->getInit());
                statements_.statement(branch->getConditionVariableDeclStmt());
                const auto known = constants_.constant_of(branch->getCond());
                if (!known || !known->getInt().isZero()) {
                  mark_line(branch->getIfLoc());
                  add(statements_.full_expression([&] { return values_.value(branch->getCond()); }),
                      branch->getThen());
                  if (known) return true;
                }
                const auto* next = cast_or_null<IfStmt>(next_link(branch));
                if (next == nullptr) add("lit(true)", branch->getElse());
                branch = next;
                return next == nullptr;
              }));
  return exits & ~Always;
}

Code Chains::conditional_chain(const ConditionalOperator* first,
                               function_ref<Code(const Expr*)> arm) {
  const ConditionalOperator* choice = first;
  Lines links = chain_of([&] {
    const auto known = constants_.constant_of(choice->getCond());
    if (!known || !known->getInt().isZero()) {
      chain_link(values_.value(choice->getCond()), [&] { return arm(choice->getTrueExpr()); });
      if (known) return true;
    }
    const auto* next = cast_or_null<ConditionalOperator>(next_link(choice));
    if (next == nullptr) chain_link("lit(true)", [&] { return arm(choice->getFalseExpr()); });
    choice = next;
    return next == nullptr;
  });
  const std::string chosen = fresh_name("chosen");
  emit_lambda(concat("const Value ", chosen, " = chain(scope, "), std::move(links));
  return chosen;
}

}  // namespace cube::plugin
