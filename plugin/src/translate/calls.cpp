#include "attributes.hpp"
#include "float_rules.hpp"
#include "native_calls.hpp"
#include "signatures.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

bool is_copy_or_move(const CXXMethodDecl* method) {
  const auto* constructor = dyn_cast<CXXConstructorDecl>(method);
  return constructor != nullptr
             ? constructor->isCopyOrMoveConstructor()
             : method->isCopyAssignmentOperator() || method->isMoveAssignmentOperator();
}

bool dispatches(const CallExpr* expression, const CXXMethodDecl* method) {
  const auto* access = dyn_cast<MemberExpr>(unwrap(expression->getCallee()));
  return method->isVirtual() && (access == nullptr || !access->hasQualifier()) &&
         !method->hasAttr<FinalAttr>() && !method->getParent()->isEffectivelyFinal();
}

}  // namespace

Code Calls::call(const CallExpr* expression, const Code& result) {
  const Expr* target = unwrap(expression->getCallee());
  if (const auto* pseudo = dyn_cast<CXXPseudoDestructorExpr>(target)) {
    values_.discard(pseudo->getBase());
    return "";
  }
  const auto* access = dyn_cast<MemberExpr>(unwrap(target->IgnoreParenImpCasts()));
  const FunctionDecl* callee = expression->getDirectCallee();
  if (callee == nullptr || !isa<DeclRefExpr, MemberExpr>(unwrap(target->IgnoreParenImpCasts()))) {
    return call_through_pointer(expression, result);
  }
  if (auto intrinsic = builtins_.call_intrinsic(expression, callee)) {
    if (result.empty() || !expression->getType()->isVectorType()) return *intrinsic;
    perform("store", result, type(expression->getType()), *intrinsic);
    return "";
  }

  std::vector<const Expr*> passed(expression->arg_begin(), expression->arg_end());
  if (access != nullptr) passed.insert(passed.begin(), access->getBase());
  const auto* written = dyn_cast<CXXOperatorCallExpr>(expression);
  const auto* method = dyn_cast<CXXMethodDecl>(callee);
  if (method != nullptr && method->isStatic() && (access != nullptr || written != nullptr)) {
    values_.discard(passed.front());
    passed.erase(passed.begin());
  }
  // As with the built-in operator, an assignment evaluates its right side first.
  const bool backwards = written != nullptr && written->isAssignmentOp();
  if (backwards) std::ranges::reverse(passed);
  Call call{callee, expression->getExprLoc(), result};
  for (const Expr* one : passed) add_operand(call.arguments, [&] { return values_.argument(one); });
  if (backwards) std::ranges::reverse(call.arguments);
  for (const Expr* one : passed) {
    if (call.long_float.isNull() && is_long_float(context_, one->getType()))
      call.long_float = one->getType().getUnqualifiedType();
  }
  if (takes_this(callee)) {
    call.self = call.arguments.front();
    call.arguments.erase(call.arguments.begin());
    if (dispatches(expression, method)) return invoke_virtual(call);
  }
  if (!is_c_function(callee) && !float_rules_of(callee).are_callers) return invoke(call);

  std::vector<Code*> operands{&call.self};
  for (Code& operand : call.arguments) operands.push_back(&operand);
  return operators_.under_pragmas(expression, operands, [&] { return invoke(call); });
}

Code Calls::call_through_pointer(const CallExpr* expression, const Code& result) {
  twin_.traits |= Repeats;
  const auto* member = dyn_cast<BinaryOperator>(unwrap(expression->getCallee()));
  const bool has_object = member != nullptr && member->isPtrMemOp();
  std::vector<Code> operands;
  if (has_object) operands.push_back(values_.argument(member->getLHS()));
  add_operand(operands, [&] {
    return values_.argument(has_object ? member->getRHS() : expression->getCallee());
  });
  for (const Expr* passed : expression->arguments()) {
    add_operand(operands, [&] { return values_.argument(passed); });
  }
  const auto position = operands.begin() + (has_object ? 1 : 0);
  const Code pointer = std::exchange(*position, "");
  operands.insert(operands.begin(), result);
  mark_line(expression->getExprLoc());
  const QualType returned = expression->getCallReturnType(context_);
  const QualType pointer_type =
      (has_object ? member->getRHS() : expression->getCallee())->getType();
  const QualType function =
      pointer_type->isFunctionType() ? pointer_type : pointer_type->getPointeeType();
  const Code code = with_scope("call_pointer", pointer, unit_.signature(function, has_object),
                               concat("{", comma_list(operands), "}"));
  return finish_call(typed_if_number(code, returned), returned, "called");
}

Code Calls::invoke(const Call& call) {
  const FunctionDecl* callee = call.callee;
  const auto* method = dyn_cast<CXXMethodDecl>(callee);
  const QualType object = method != nullptr ? type_of(method->getParent()) : QualType();
  if (isa<CXXDestructorDecl>(callee) &&
      (callee->isTrivial() || has_only_handles_to_drop(context_, object))) {
    return "";
  }
  const bool is_plain =
      method != nullptr &&
      (method->isTrivial() || (method->isDefaulted() && is_opaque(method->getParent())));
  if (is_plain && is_copy_or_move(method)) {
    const Code target = hold(call.self, "target");
    if (!method->getParent()->isEmpty()) perform("copy", target, call.arguments[0], type(object));
    return target;
  }
  if (is_plain && isa<CXXConstructorDecl>(method)) {
    if (!method->isTrivial()) objects_.zero(call.self, object, call.location);
    return "";
  }

  mark_line(call.location);
  if (const auto twin = find_hand_written_twin(callee)) return invoke_hand_written(call, *twin);
  if (auto result = builtins_.invoke_c_function(call)) return *result;
  // Only va_arg could read any further arguments, and that is refused.
  Call named = call;
  named.arguments.resize(callee->getNumParams());
  return invoke_generated(named);
}

Code Calls::invoke_virtual(const Call& call) {
  twin_.traits |= Repeats;
  mark_line(call.location);
  std::vector<Code> arguments{call.result, call.self};
  llvm::append_range(arguments, call.arguments);
  const auto* method = cast<CXXMethodDecl>(call.callee);
  const QualType returned = method->getReturnType();
  const Code code = with_scope("call_virtual", quote(virtual_signature(method)),
                               define_virtual_call(unit_, method), call.result.empty() ? 0 : 1,
                               concat("{", comma_list(arguments), "}"));
  return finish_call(typed_if_number(code, returned), returned, stem_of(method));
}

Code Calls::invoke_generated(const Call& call) {
  Twin& callee = unit_.twin(call.callee, call.within);
  twin_.callees.push_back(&callee);
  callee.is_called_by_user |= !twin_.is_bare;
  if (here_.is_certain) twin_.certain_calls.emplace_back(&callee, call.location);

  if (callee.is_bare) {
    std::vector<Code> arguments{call.result, call.self};
    llvm::append_range(arguments, call.arguments);
    return finish_call(with_scope("function", callee.name, concat("{", comma_list(arguments), "}")),
                       call.callee->getReturnType(), stem_of(call.callee));
  }
  const bool is_method = !twin_suffix(call.callee).empty();
  std::vector<Code> arguments{"scope", call.result, is_method ? "" : call.self};
  llvm::append_range(arguments, call.arguments);
  Code owner;
  if (!callee.owner.empty()) {
    owner = is_method ? concat(callee.owner, "(", call.self, ").") : callee.owner + "::";
  } else if (!twin_.owner.empty()) {
    owner = "twins::";  // A member of the same name would hide it.
  }
  return finish_call(concat(owner, callee.name, "(", comma_list(arguments), ")"),
                     call.callee->getReturnType(), stem_of(call.callee));
}

Code Calls::invoke_hand_written(const Call& call, const HandWrittenTwin& twin) {
  const FunctionDecl* callee = call.callee;
  if (!is_same_on_host(callee)) twin_.traits |= UsesDevice;
  const bool constructs = isa<CXXConstructorDecl>(callee);
  std::vector<Code> arguments = call.arguments;
  std::vector<bool> is_place;
  if (takes_this(callee) && !constructs) {
    arguments.insert(arguments.begin(), call.self);
    is_place.push_back(true);
  }
  for (const ParmVarDecl* parameter : callee->parameters()) {
    is_place.push_back(parameter->getType()->isReferenceType() ||
                       form(parameter->getType()) == Form::Object);
  }
  const std::vector<QualType> seen = hand_written_parameters(callee);
  for (std::size_t i = 0; i < seen.size(); ++i) {
    Code& passed = arguments[i];
    if (is_place[i] && !seen[i]->isReferenceType())
      passed = with_scope("load", passed, type(seen[i]));
    if (twin.needs_types) passed = concat(handle_to(unit_, seen[i]), "(", passed, ")");
  }
  arguments.insert(arguments.begin(), "scope");
  const Code code = concat(spell(twin, callee, unit_.aliases), "(", comma_list(arguments), ")");
  if (!constructs && !returns_in_place(callee)) {
    return finish_call(code, callee->getReturnType(), stem_of(callee));
  }
  const QualType built =
      constructs ? type_of(cast<CXXMethodDecl>(callee)->getParent()) : callee->getReturnType();
  perform("store", constructs ? call.self : call.result, type(built), declare("built", code));
  return "";
}

Code Calls::typed_if_number(const Code& code, QualType result) {
  return form(result) == Form::Number ? concat(handle_to(unit_, result), "(", code, ")") : code;
}

Code Calls::finish_call(const Code& code, QualType result, StringRef stem) {
  if (form(result) == Form::Number || form(result) == Form::Pointer) return declare(stem, code);
  emit(code + ";");
  return "";
}

}  // namespace cube::plugin
