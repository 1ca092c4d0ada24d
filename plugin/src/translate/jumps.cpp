#include "queries.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// Whether C++ lets no jump pass the statement. Then what follows is as if in a block of its own.
bool initialises(const Stmt* statement) {
  const auto* declarations = dyn_cast<DeclStmt>(statement);
  return declarations != nullptr &&
         llvm::any_of(declarations->decls(), [](const Decl* declaration) {
           const auto* variable = dyn_cast<VarDecl>(declaration);
           if (variable == nullptr || !variable->hasLocalStorage()) return false;
           const auto* construction = dyn_cast_or_null<CXXConstructExpr>(variable->getInit());
           const bool is_vacuous = !variable->hasInit() ||
                                   (construction != nullptr && construction->getNumArgs() == 0 &&
                                    construction->getConstructor()->isTrivial() &&
                                    !construction->requiresZeroInitialization());
           return !is_vacuous || variable->getType().isDestructedType();
         });
}

}  // namespace

void Jumps::find_labels() {
  labels_ = Labels(function_->getBody());
  if (labels_.empty()) return;
  twin_.traits |= Repeats;
  seeking_ = declare("seeking", with_scope("temporary", "type::u32", "lit(0U)"));
}

Exits Jumps::goto_statement(const GotoStmt* jump) {
  for (std::size_t tag = jump_regions_.size(); tag-- > 0;) {
    if (!labels_.holds(jump_regions_[tag], jump->getLabel())) continue;
    perform("store", seeking_, "type::u32",
            concat("lit(", labels_.number_of(jump->getLabel()), "U)"));
    perform("goto_", tag);
    return GoesTo | Always;
  }
  refuse(jump->getGotoLoc(), "a kernel cannot use a 'goto' in a statement expression or a 'catch'");
  return 0;
}

Exits Jumps::label_statement(const LabelStmt* label) {
  if (labels_.number_of(label->getDecl()) != 0) {
    // Other labels may stand on the same statement.
    const Stmt* inner = label->getSubStmt();
    perform("store", seeking_, "type::u32",
            labels_.is_entered(inner)
                ? with_scope("twin::apply", "Op::Select", is_seeking(inner),
                             with_scope("load", seeking_, "type::u32"), "lit(0U)")
                : "lit(0U)");
  }
  return statements_.statement(label->getSubStmt());
}

Code Jumps::is_seeking(ArrayRef<const Stmt*> statements) {
  Code any = "lit(false)";
  for (const unsigned label : labels_.entries_of(statements)) {
    const Code is_it =
        with_scope("twin::apply", "Op::Equal", with_scope("load", seeking_, "type::u32"),
                   concat("lit(", label, "U)"));
    any = with_scope("twin::apply", "Op::Or", any, is_it);
  }
  return any;
}

Code Jumps::unless_seeking(const Stmt* entered, Produce usual, Produce sought) {
  if (entered == nullptr || !labels_.is_entered(entered)) return usual();
  return hold(values_.choose(is_seeking(entered), sought, usual));
}

void Jumps::run_unless_seeking(const Stmt* entered, const Stmt* skipped) {
  if (skipped == nullptr) return;
  // No jump can pass a declaration that does anything.
  if (isa<DeclStmt>(skipped)) {
    statements_.statement(skipped);
    return;
  }
  const auto run = [&] {
    statements_.statement(skipped);
    return Code(no_value);
  };
  unless_seeking(entered, run, [] { return no_value; });
}

Exits Jumps::segment(ArrayRef<const Stmt*> statements, ArrayRef<const Stmt*> tail, unsigned tag) {
  Exits all = 0;
  here_.line = 0;
  const llvm::SaveAndRestore own_block(here_.block_destructors);
  emit_lambda(concat("jump_region(scope, ", tag, ", "), capture_branch([&] {
                for (const Stmt* next : statements) {
                  const Exits exits = statements_.statement(next);
                  all |= exits;
                  if ((exits & Always) != 0) return;
                  if (exits != 0) emit(leave_if_exited);
                }
                all |= statements_.sequence(tail);
              }));
  return all;
}

Exits Jumps::jump_sequence(ArrayRef<const Stmt*> statements) {
  const ArrayRef<const Stmt*> items = statements.take_until(initialises);
  const ArrayRef<const Stmt*> tail = statements.drop_front(items.size());
  for (const Stmt* item : items) {
    if (isa<DeclStmt>(item)) statements_.statement(item);
  }
  bool goes_back = labels_.jumps(tail, items);
  for (std::size_t i = 0; i < items.size(); ++i)
    goes_back |= labels_.jumps(items[i], items.take_front(i + 1));
  const bool starts_seeking = goes_back || labels_.is_entered(statements);

  const auto tag = static_cast<unsigned>(jump_regions_.size());
  jump_regions_.push_back(items);
  Exits exits = 0;
  Lines segments = capture_branch([&] {
    for (std::size_t first = 0, end = 1; first < items.size(); first = end++) {
      while (end < items.size() && !labels_.is_entered(items[end])) ++end;
      const ArrayRef<const Stmt*> later = items.drop_front(end);
      const auto run = [&] {
        exits |= segment(items.slice(first, end - first),
                         later.empty() ? tail : later.take_front(0), tag);
      };
      const bool may_be_passed =
          (goes_back && first != 0) ||
          (!later.empty() && (starts_seeking || labels_.jumps(items.take_front(first), later)));
      if (may_be_passed) {
        const Code is_due = with_scope("twin::apply", "Op::Equal",
                                       with_scope("load", seeking_, "type::u32"), "lit(0U)");
        emit_lambda(
            concat("twin::if_(scope, ",
                   with_scope("twin::apply", "Op::Or", is_due, is_seeking(items[first])), ", "),
            capture(run));
      } else {
        run();
      }
      emit(leave_if_exited);
    }
  });
  jump_regions_.pop_back();

  if (goes_back) {
    emit_lambda(concat("repeat_while(scope, ", seeking_, ", "), std::move(segments));
    emit(leave_if_exited);
  } else {
    emit(std::move(segments));
  }
  perform("store", seeking_, "type::u32", "lit(0U)");
  here_.line = 0;
  return exits & ~Always;
}

}  // namespace cube::plugin
