#include "attributes.hpp"
#include "native_calls.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {

/// A number or pointer that is only ever read needs no place, which keeps its twin short.
void Variables::find_addressed(const Stmt* statement) {
  if (statement == nullptr) return;
  const auto* conversion = dyn_cast<CastExpr>(statement);
  if (conversion != nullptr && conversion->getCastKind() == CK_LValueToRValue) {
    note_read(conversion->getSubExpr());
  } else if (const auto* reference = dyn_cast<DeclRefExpr>(statement)) {
    addressed_.insert(reference->getDecl());
  } else if (const auto* captured = dyn_cast<CapturedStmt>(statement)) {
    find_addressed(captured->getCapturedStmt());
  } else if (const auto* lambda = dyn_cast<LambdaExpr>(statement)) {
    for (const Expr* capture : lambda->capture_inits()) find_addressed(capture);
  } else {
    for (const Stmt* child : statement->children()) find_addressed(child);
  }
}

void Variables::note_read(const Expr* object) {
  object = unwrap(object);
  if (const auto* choice = dyn_cast<ConditionalOperator>(object)) {
    find_addressed(choice->getCond());
    note_read(choice->getTrueExpr());
    note_read(choice->getFalseExpr());
  } else if (!isa<DeclRefExpr>(object)) {
    find_addressed(object);
  }
}

void Variables::declare_variable(const VarDecl* variable) {
  if (!variable->hasLocalStorage() || bound_.variables.contains(variable)) return;
  // A constant was computed by clang, and its uses take that result.
  const bool is_constant =
      variable->isConstexpr() || (variable->getType()->isIntegralOrEnumerationType() &&
                                  variable->isUsableInConstantExpressions(context_));
  if (is_constant && !is_comptime(variable)) return;
  mark_line(variable->getLocation());
  const QualType declared = variable->getType();
  const Expr* initialiser = variable->getInit();
  const Code name = quote(variable->getName());
  const auto initial = [&](Produce produce) {
    if (!is_comptime(variable)) return statements_.full_expression(produce);
    Lines body =
        capture_branch([&] { emit(concat("return ", statements_.full_expression(produce), ";")); });
    const std::string computed = fresh_name("t");
    emit_lambda(concat("const Value ", computed, " = comptime_initialiser(scope, "), body);
    return computed;
  };

  if (declared->isVariablyModifiedType()) {
    refuse(variable->getLocation(),
           "a kernel cannot use a variable-length array; use cube::LocalArray");
    bound_.variables[variable] = {no_value};
  } else if (variable->hasAttr<CleanupAttr>()) {
    bound_.variables[variable] = {refuse(variable->getLocation(), "a kernel cannot use 'cleanup'")};
  } else if (declared->isReferenceType()) {
    Code referent = initial([&] { return places_.place(initialiser); });
    if (is_comptime(variable)) {
      referent = with_scope("comptime_object", name, referent, type(declared->getPointeeType()));
    }
    bound_.variables[variable] = {declare(variable->getName(), referent)};
  } else if (form(declared) != Form::Object && initialiser != nullptr) {
    bind_value(variable, initial([&] { return values_.value(initialiser); }));
  } else {
    declare_object(variable);
    if (initialiser != nullptr) {
      initial([&] {
        objects_.initialise(bound_.variables[variable].code, initialiser);
        return no_value;
      });
    }
    const Code object = bound_.variables[variable].code;
    if (is_comptime(variable)) {
      bound_.variables[variable] = {declare(
          variable->getName(), with_scope("comptime_variable", name, object, type(declared)))};
    }
    objects_.destroy_later(object, declared, SD_Automatic);
  }

  mark_as_variable(bound_.variables[variable].code);
  if (const auto* decomposition = dyn_cast<DecompositionDecl>(variable)) {
    for (const BindingDecl* binding : decomposition->bindings()) {
      if (const VarDecl* holder = binding->getHoldingVar()) declare_variable(holder);
    }
  }
}

Code Variables::storage_type(const VarDecl* variable) {
  // An aligned typedef counts too, since descriptors are of canonical types.
  const CharUnits alignment = context_.getDeclAlign(variable, /*ForAlignof=*/true);
  const Code declared = type(variable->getType());
  return alignment > context_.getTypeAlignInChars(variable->getType().getCanonicalType())
             ? with_scope("aligned", declared, alignment.getQuantity())
             : declared;
}

void Variables::declare_object(const VarDecl* variable) {
  const bool is_result = variable->isNRVOVariable() && !is_comptime(variable) &&
                         form(function_->getReturnType()) == Form::Object;
  bound_.variables[variable] = {declare(
      variable->getName(),
      is_result ? "result"
                : with_scope("variable", quote(variable->getName()), storage_type(variable)))};
}

void Variables::bind_value(const VarDecl* variable, const Code& initial) {
  const Code name = quote(variable->getName());
  const bool is_value = !addressed_.contains(variable);
  Code code = is_comptime(variable) ? with_scope("comptime_value", name, initial) : initial;
  if (!is_value) {
    code = with_scope("variable", name, storage_type(variable), code);
    if (is_comptime(variable)) {
      code = with_scope("comptime_variable", name, code, type(variable->getType()));
    }
  } else if (!is_comptime(variable) && !is_library(function_)) {
    code = with_scope("named", name, code);
  } else if (code == initial && isa<ParmVarDecl>(variable)) {
    bound_.variables[variable] = {code, true};
    return;
  }
  bound_.variables[variable] = {declare(variable->getName(), code), is_value};
}

Code Variables::variable_place(const DeclRefExpr* reference) {
  const ValueDecl* declaration = reference->getDecl();
  const SourceLocation location = reference->getExprLoc();
  if (const auto local = bound_.variables.find(declaration); local != bound_.variables.end()) {
    const auto [code, is_value] = local->second;
    return is_value ? hold(with_scope("temporary", type(declaration->getType()), code)) : code;
  }
  if (const FieldDecl* captured = bound_.captures.lookup(declaration)) {
    return places_.field_object("self", captured);
  }
  if (const auto* binding = dyn_cast<BindingDecl>(declaration))
    return places_.place(binding->getBinding());
  if (const auto* function = dyn_cast<FunctionDecl>(declaration)) {
    if (!takes_this(function) && !is_c_function(function) && !find_hand_written_twin(function)) {
      twin_.addressed.push_back(&unit_.twin(function));
    }
    return function_pointer(function);
  }
  if (const auto* object = dyn_cast<TemplateParamObjectDecl>(declaration)) {
    return constants_.constant_object(object->getValue(), object->getType(), location);
  }
  const auto* variable = dyn_cast<VarDecl>(declaration);
  return variable != nullptr ? globals_.global_place(variable, location)
                             : refuse_construct(reference);
}

Code Variables::function_pointer(const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const bool is_virtual = method != nullptr && method->isVirtual();
  const Code twin = unit_.erased_twin(function, is_virtual);
  const Code names = comma_list(
      {twin, unit_.identity(function), unit_.signature(function->getType(), takes_this(function))});
  if (is_virtual || !has_symbol(unit_, function)) return with_scope("function_pointer", names);
  const Code address = concat("code_address(", unit_.aliases.address(function), ")");
  return *twin_.function_pointers.insert(with_scope("function_pointer", names, address)).first;
}

Code Variables::this_pointer() {
  if (!bound_.aggregate.empty()) return bound_.aggregate;
  if (bound_.captured_this == nullptr) return "self";
  const Code captured = places_.field_place("self", bound_.captured_this);
  return bound_.captured_this->getType()->isPointerType()
             ? values_.load(captured, bound_.captured_this->getType())
             : captured;
}

}  // namespace cube::plugin
