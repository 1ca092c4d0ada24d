#include "attributes.hpp"
#include "signatures.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {

void Functions::translate_function() {
  const PresumedLoc start = context_.getSourceManager().getPresumedLoc(function_->getLocation());
  here_.line = start.isValid() ? start.getLine() : 0;
  const auto* method = dyn_cast<CXXMethodDecl>(function_);
  const auto* constructor = dyn_cast<CXXConstructorDecl>(function_);
  if (constructor != nullptr) {
    for (const CXXCtorInitializer* part : constructor->inits())
      variables_.find_addressed(part->getInit());
  }
  variables_.find_addressed(function_->getBody());
  if (method != nullptr && method->getParent()->isLambda() && takes_this(method)) {
    method->getParent()->getCaptureFields(bound_.captures, bound_.captured_this);
  }
  bind_parameters();
  jumps_.find_labels();
  if (!is_stock(function_)) twin_.traits |= RunsUsersCode;

  if (method != nullptr && method->isLambdaStaticInvoker()) {
    forward_to_lambda(method);
  } else if (!function_->hasBody()) {
    refuse(function_->getLocation(),
           concat("'", describe(function_), "' has no body in this file, so it can run only on ",
                  "comptime values; define it in a header, or write a twin for it"));
    twin_.traits |= IsHostCode;
  } else {
    if (constructor != nullptr) construct_parts(constructor);
    if (isa<CXXDestructorDecl>(function_)) destroy_parts(method->getParent());
    const auto* body = dyn_cast<CompoundStmt>(function_->getBody());
    if (body != nullptr) {
      statements_.sequence({body->body_begin(), body->body_end()});
    } else {
      statements_.statement(function_->getBody());
    }
  }
  finish();
}

void Functions::translate_erased_call(bool dispatches, std::optional<std::int64_t> result_offset) {
  unsigned count = 0;
  const auto next = [&] { return concat("arguments[", count++, "]"); };
  Call erased{function_, {}};
  if (returns_in_place(function_)) erased.result = next();
  if (takes_this(function_)) erased.self = next();
  while (erased.arguments.size() < function_->getNumParams()) erased.arguments.push_back(next());
  Code result = dispatches ? calls_.invoke_virtual(erased) : calls_.invoke(erased);
  if (!result_offset) {
    refuse(function_->getLocation(),
           "a kernel cannot convert a covariant result to a virtual base");
  } else if (*result_offset != 0) {
    result = with_scope("member_or_null", result, *result_offset);
  }
  emit(concat("return ", result.empty() ? no_value : result, ";"));
  finish();
}

void Functions::translate_constant(const VarDecl* constant, const Code& identity) {
  emit(concat("return rebuilt_constant(scope, ", identity, ", ", type(constant->getType()),
              ", [&](Value self) {"));
  constants_.store_constant("self", *constant->evaluateValue(), constant->getType(), {});
  emit("});");
  finish();
}

void Functions::bind_parameters() {
  for (const ParmVarDecl* parameter : function_->parameters()) {
    const QualType passed = parameter->getType();
    const std::string name = parameter_name(parameter);
    const Code handle =
        concat("arguments[", first_parameter(function_) + twin_.parameter_names.size(), "]");
    twin_.parameter_names.push_back(name);
    if (!passed->isReferenceType() && form(passed) != Form::Object) {
      variables_.bind_value(parameter, handle);
    } else if (is_comptime(parameter)) {
      bound_.variables[parameter] = {
          declare(parameter->getName(), with_scope("comptime_object", quote(parameter->getName()),
                                                   handle, type(passed.getNonReferenceType())))};
    } else {
      bound_.variables[parameter] = {parameter->isReferenced() && !twin_.is_bare
                                         ? declare(parameter->getName(), handle)
                                         : handle};
    }
  }
}

std::vector<Code> Functions::own_arguments() {
  std::vector<Code> arguments;
  while (arguments.size() < function_->getNumParams()) {
    arguments.push_back(concat("arguments[", first_parameter(function_) + arguments.size(), "]"));
  }
  return arguments;
}

void Functions::construct_parts(const CXXConstructorDecl* constructor) {
  const CXXRecordDecl* record = constructor->getParent();
  const auto is_field = std::mem_fn(&CXXCtorInitializer::isAnyMemberInitializer);
  for (const CXXCtorInitializer* part : constructor->inits()) {
    // A virtual base is built by the whole object.
    const bool is_anothers =
        part->isBaseInitializer() && part->isBaseVirtual() && twin_.within.whole != nullptr;
    if (!is_field(part) && !is_anothers) initialise_part(part);
  }
  if (record->isDynamicClass() && !constructor->isDelegatingConstructor()) {
    perform("set_dynamic_type", "self", unit_.dynamic_type(record, twin_.within));
  }
  for (const CXXCtorInitializer* part : constructor->inits()) {
    if (is_field(part) && (part->isWritten() || !is_opaque(record))) initialise_part(part);
  }
}

void Functions::initialise_part(const CXXCtorInitializer* initialiser) {
  if (initialiser->isWritten()) mark_line(initialiser->getSourceLocation());
  statements_.full_expression([&] {
    Code object = "self";
    if (const IndirectFieldDecl* nested = initialiser->getIndirectMember()) {
      for (const NamedDecl* step : nested->chain().drop_back()) {
        object = places_.field_place(object, cast<FieldDecl>(step));
      }
    }
    bound_.base_within = twin_.within;
    if (const Type* base = initialiser->getBaseClass()) {
      const BasePart part = base_part(cast<CXXMethodDecl>(function_)->getParent(), twin_.within,
                                      base->getAsCXXRecordDecl(), initialiser->isBaseVirtual());
      object = at_offset(object, part.offset);
      bound_.base_within = part.within;
    }
    if (const FieldDecl* field = initialiser->getAnyMember()) {
      objects_.initialise_field(object, field, initialiser->getInit());
    } else {
      objects_.initialise(object, initialiser->getInit());
    }
    return Code();
  });
}

/// The parts are scheduled like locals, so that they go after the body on every path.
void Functions::destroy_parts(const CXXRecordDecl* record) {
  if (record->isUnion()) return;
  if (record->isDynamicClass())
    perform("set_dynamic_type", "self", unit_.dynamic_type(record, twin_.within));
  for (const BasePart& base : bases_built_by(record, twin_.within)) {
    objects_.destroy_later(at_offset("self", base.offset), type_of(base.record), SD_Automatic,
                           base.within);
  }
  for (const FieldDecl* field : fields_of(record)) {
    if (field->getType().isDestructedType() && !field->isAnonymousStructOrUnion()) {
      objects_.destroy_later(places_.field_place("self", field), field->getType(), SD_Automatic);
    }
  }
}

/// The function that a lambda without captures converts to has an empty body in the AST.
void Functions::forward_to_lambda(const CXXMethodDecl* invoker) {
  const FunctionDecl* body = invoker->getParent()->getLambdaCallOperator();
  if (const TemplateArgumentList* arguments = invoker->getTemplateSpecializationArgs()) {
    void* position = nullptr;
    body = body->getDescribedFunctionTemplate()->findSpecialization(arguments->asArray(), position);
  }
  const Code closure = hold(with_scope("temporary", type(type_of(invoker->getParent()))));
  const Code result =
      calls_.invoke({body, {}, returns_in_place(body) ? "result" : "", closure, own_arguments()});
  if (!result.empty()) perform("return_", result);
}

}  // namespace cube::plugin
