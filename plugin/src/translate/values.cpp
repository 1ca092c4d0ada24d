#include "attributes.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// Longer code is given a name, which keeps lines readable and their nesting shallow.
constexpr std::size_t max_code_length = 72;

}  // namespace

Code Values::value(const Expr* expression) {
  const QualType result = expression->getType();
  if (const auto constant = constants_.constant_of(expression)) {
    return constants_.literal(*constant, result, expression->getExprLoc());
  }
  const Code code = compute(unwrap(expression));
  return code.size() > max_code_length ? hold(code) : code;
}

Code Values::compute(const Expr* expression) {
  const QualType result = expression->getType();
  const SourceLocation location = expression->getExprLoc();
  if (const auto constant = constants_.constant_of(expression))
    return constants_.literal(*constant, result, location);
  if (auto vector = vectors_.vector_value(expression)) return *vector;
  if (const auto* conversion = dyn_cast<CastExpr>(expression)) return cast_value(conversion);
  if (const auto* operation = dyn_cast<AtomicExpr>(expression)) return atomics_.atomic(operation);
  if (const auto* compound = dyn_cast<CompoundLiteralExpr>(expression))
    return value(compound->getInitializer());
  if (const auto* operation = dyn_cast<BinaryOperator>(expression))
    return operators_.binary(operation);
  if (const auto* operation = dyn_cast<UnaryOperator>(expression))
    return operators_.unary(operation);
  if (const auto* choice = dyn_cast<AbstractConditionalOperator>(expression)) {
    return conditional(choice, [&](const Expr* arm) { return value(arm); });
  }
  if (const auto* opaque = dyn_cast<OpaqueValueExpr>(expression))
    return bound_.opaque_values[opaque];
  if (const auto* block = dyn_cast<StmtExpr>(expression)) {
    const Expr* last = statements_.start_statement_expression(block);
    return last != nullptr ? statements_.full_expression([&] { return value(last); }) : no_value;
  }
  const auto* list = dyn_cast<InitListExpr>(expression);
  if (list != nullptr && list->getNumInits() == 1) return value(list->getInit(0));
  if (form(result) == Form::Object && (list != nullptr || isa<CallExpr>(expression))) {
    const Code target = hold(with_scope("temporary", type(result)));
    objects_.initialise_object(target, expression);
    return target;
  }
  if (const auto* invocation = dyn_cast<CallExpr>(expression)) return calls_.call(invocation);
  if (const auto* allocation = dyn_cast<CXXNewExpr>(expression))
    return objects_.placement_new(allocation);
  if (const auto* access = dyn_cast<MemberExpr>(expression)) {
    if (const auto* enumerator = dyn_cast<EnumConstantDecl>(access->getMemberDecl())) {
      discard(access->getBase());
      return constants_.literal(APValue(enumerator->getInitVal()), result, location);
    }
  }
  if (isa<CXXThisExpr>(expression)) return variables_.this_pointer();
  if (isa<ArrayInitIndexExpr>(expression)) return bound_.array_index;
  if (isa<CXXThrowExpr>(expression)) {
    discard(expression);
    return no_value;
  }
  return refuse_construct(expression);
}

Code Values::cast_value(const CastExpr* conversion) {
  const Expr* source = conversion->getSubExpr();
  const QualType target = conversion->getType();
  const SourceLocation location = conversion->getExprLoc();
  switch (conversion->getCastKind()) {
    case CK_LValueToRValue: return read(source);
    case CK_NoOp:
    case CK_UserDefinedConversion: return value(source);
    case CK_BitCast:
      return form(target) == Form::Pointer
                 ? value(source)
                 : vectors_.reinterpreted(value(source), source->getType(), target);
    case CK_LValueToRValueBitCast: {
      if (form(target) == Form::Pointer && form(source->getType()) == Form::Number)
        twin_.traits |= NeedsHost;  // As for a cast.
      const Code bytes = hold(with_scope("temporary", type(target)));
      perform("copy_bytes", bytes, objects_.bytes_of(source), size_of(context_, target));
      return with_scope("load", bytes, type(target));
    }
    case CK_ArrayToPointerDecay: return places_.decay(source, true);
    case CK_FunctionToPointerDecay: return places_.place(source);
    case CK_NullToPointer:
    case CK_NullToMemberPointer:
      discard(source);
      return target->isMemberDataPointerType() ? "lit(-1L)" : "null_pointer()";
    case CK_DerivedToBase:
    case CK_UncheckedDerivedToBase:
    case CK_BaseToDerived: return places_.adjust_to_class(conversion, value(source));
    case CK_BaseToDerivedMemberPointer:
    case CK_DerivedToBaseMemberPointer: return convert_member_pointer(conversion);
    case CK_PointerToIntegral:
      return convert(with_scope("pointer_to_integer", value(source)), context_.getUIntPtrType(),
                     target, location);
    case CK_IntegralToPointer:
      twin_.traits |= NeedsHost;  // For an address of the host's.
      return with_scope("integer_to_pointer", convert(value(source), source->getType(),
                                                      context_.getUIntPtrType(), location));
    case CK_PointerToBoolean:
    case CK_MemberPointerToBoolean:
    case CK_IntegralCast:
    case CK_IntegralToBoolean:
    case CK_IntegralToFloating:
    case CK_FloatingCast:
    case CK_FloatingToBoolean:
    case CK_FloatingToIntegral:
    case CK_FloatingRealToComplex:
    case CK_FloatingComplexCast:
    case CK_FloatingComplexToReal:
      return convert(value(source), source->getType(), target, location);
    default: return refuse_construct(conversion);
  }
}

Code Values::convert_member_pointer(const CastExpr* conversion) {
  const bool to_derived = conversion->getCastKind() == CK_BaseToDerivedMemberPointer;
  const QualType derived = (to_derived ? conversion : conversion->getSubExpr())->getType();
  const CXXRecordDecl* record = derived->castAs<MemberPointerType>()->getMostRecentCXXRecordDecl();
  std::int64_t offset = 0;
  for (const CXXBaseSpecifier* step : conversion->path()) {
    const CXXRecordDecl* base = step->getType()->getAsCXXRecordDecl();
    offset += offset_of_base(std::exchange(record, base)->getDefinition(), base);
  }
  if (offset == 0) return value(conversion->getSubExpr());
  if (derived->isMemberFunctionPointerType()) {
    return refuse(conversion->getExprLoc(),
                  "a kernel cannot convert a pointer to a method to another class");
  }
  Code member = hold(value(conversion->getSubExpr()));
  Code moved = with_scope("twin::apply", "Op::Add", member,
                          concat("lit(", to_derived ? offset : -offset, "L)"));
  return choose(
      with_scope("twin::apply", "Op::Equal", member, "lit(-1L)"), [&] { return member; },
      [&] { return moved; });
}

Code Values::read(const Expr* object) {
  object = unwrap(object);
  if (const auto* choice = dyn_cast<ConditionalOperator>(object)) {
    return conditional(choice, [&](const Expr* arm) { return read(arm); });
  }
  if (const auto* reference = dyn_cast<DeclRefExpr>(object)) {
    const auto local = bound_.variables.find(reference->getDecl());
    if (local != bound_.variables.end() && local->second.is_value) return local->second.code;
  }
  if (const auto constant = constants_.constant_of(object)) {
    return constants_.literal(*constant, object->getType(), object->getExprLoc());
  }
  Code loaded = load(places_.accessed_place(object), object->getType());
  const auto* access = dyn_cast<MemberExpr>(object);
  if (access == nullptr || !is_comptime(access->getMemberDecl())) return loaded;
  return with_scope("comptime_value", quote(access->getMemberDecl()->getName()), loaded);
}

Code Values::load(const Code& place, QualType loaded) {
  if (form(loaded) == Form::Object) return hold(with_scope("temporary", type(loaded), place));
  return with_scope("load", place, loaded->isReferenceType() ? "type::pointer" : type(loaded));
}

Code Values::convert(const Code& operand, QualType from, QualType to, SourceLocation location) {
  if (context_.hasSameUnqualifiedType(from, to)) return operand;
  if (form(from) == Form::Pointer) {
    return with_scope("compare_pointers", "Op::NotEqual", operand, "null_pointer()");
  }
  if (from->isMemberDataPointerType()) {
    return with_scope("twin::apply", "Op::NotEqual", operand, "lit(-1L)");
  }
  if (form(from) == Form::Number && form(to) == Form::Number) {
    const std::string scalar = scalar_name(context_, to);
    if (scalar == scalar_name(context_, from)) return operand;
    return with_scope("twin::cast", operand, "Scalar::" + scalar);
  }
  return convert_emulated(operand, from, to, location);
}

Code Values::convert_emulated(const Code& operand, QualType from, QualType to,
                              SourceLocation location) {
  if (from->isVectorType() && to->isVectorType()) return vectors_.reinterpreted(operand, from, to);
  const auto* from_complex = from->getAs<ComplexType>();
  const auto* to_complex = to->getAs<ComplexType>();
  if (from_complex != nullptr || to_complex != nullptr) {
    const QualType source = from_complex ? from_complex->getElementType() : from;
    const QualType target = to_complex ? to_complex->getElementType() : to;
    const Code held = hold(operand);
    const auto part = [&](std::int64_t index) {
      const Code at = at_offset(held, index * size_of(context_, source));
      return convert(from_complex ? load(at, source) : held, source, target, location);
    };
    if (to_complex == nullptr) return part(0);
    return builtins_.emulate(to, from_complex ? "make" : "from_real",
                             from_complex ? std::vector{part(0), part(1)} : std::vector{part(0)},
                             location);
  }
  const auto is_wide = [&](QualType type) {
    return type->isIntegerType() && form(type) == Form::Object;
  };
  if (is_long_float(context_, from) && is_long_float(context_, to)) {
    const QualType quad = context_.Float128Ty;
    return builtins_.emulate(
        to, "from_quad", {builtins_.emulate(from, "to_quad", {operand}, location, quad)}, location);
  }
  if (is_long_float(context_, from) && is_wide(to))
    return builtins_.emulate(from, "to_wide", {operand}, location, to);
  if (is_wide(from) && is_long_float(context_, to)) {
    return builtins_.emulate(to, from->isSignedIntegerType() ? "from_signed_wide" : "from_wide",
                             {operand}, location);
  }
  if ((is_long_float(context_, from) || is_wide(from)) && to->isRealFloatingType()) {
    const QualType narrow = size_of(context_, to) == 4 ? context_.FloatTy : context_.DoubleTy;
    return convert(builtins_.emulate(from, narrow == context_.FloatTy ? "to_float" : "to_double",
                                     {operand}, location),
                   narrow, to, location);
  }
  if (is_long_float(context_, from) && form(to) == Form::Number) {
    if (to->isBooleanType()) return builtins_.emulate(from, "to_bool", {operand}, location);
    return convert(builtins_.emulate(from, "to_word", {operand}, location), context_.UnsignedLongTy,
                   to, location);
  }
  const bool makes_long = is_long_float(context_, to) && form(from) == Form::Number;
  if ((makes_long || is_wide(to)) && from->isRealFloatingType()) {
    return builtins_.emulate(to, "from_double",
                             {convert(operand, from, context_.DoubleTy, location)}, location);
  }
  if (!makes_long && (!from->isIntegralOrEnumerationType() || !to->isIntegralOrEnumerationType())) {
    return refuse(location, concat("a kernel cannot convert '", describe(context_, from), "' to '",
                                   describe(context_, to), "'"));
  }
  if (form(from) == Form::Number) {
    const bool is_signed = from->isSignedIntegerOrEnumerationType();
    const QualType word = is_signed ? context_.LongTy : context_.UnsignedLongTy;
    return builtins_.emulate(to, is_signed ? "from_signed" : "from_unsigned",
                             {convert(operand, from, word, location)}, location);
  }
  if (to->isBooleanType()) return builtins_.emulate(from, "to_bool", {operand}, location);
  if (form(to) == Form::Object) return builtins_.emulate(to, "plus", {operand}, location);
  return convert(builtins_.emulate(from, "low_word", {operand}, location), context_.UnsignedLongTy,
                 to, location);
}

Code Values::conditional(const AbstractConditionalOperator* choice,
                         function_ref<Code(const Expr*)> translate) {
  if (const auto* elvis = dyn_cast<BinaryConditionalOperator>(choice)) {
    bound_.opaque_values[elvis->getOpaqueValue()] = hold(argument(elvis->getCommon()));
  }
  const auto arm = [&](const Expr* taken) {
    if (!isa<CXXThrowExpr>(unwrap(taken))) return translate(taken);
    discard(taken);
    return Code(no_value);
  };
  if (chains_.starts_long_chain(choice))
    return chains_.conditional_chain(cast<ConditionalOperator>(choice), arm);
  if (const auto known = constants_.constant_of(choice->getCond())) {
    return arm(known->getInt().isZero() ? choice->getFalseExpr() : choice->getTrueExpr());
  }
  return choose(
      value(choice->getCond()), [&] { return arm(choice->getTrueExpr()); },
      [&] { return arm(choice->getFalseExpr()); });
}

Code Values::choose(const Code& condition, Produce then, Produce otherwise) {
  const unsigned line = here_.line;
  Code first;
  Code second;
  Lines first_lines = capture_branch([&] { first = then(); });
  const bool has_moved = std::exchange(here_.line, line) != line;
  Lines second_lines = capture_branch([&] { second = otherwise(); });
  if (has_moved) here_.line = 0;
  if (first_lines.empty() && second_lines.empty() &&
      first.size() + second.size() < 8 * max_code_length) {
    return with_scope("choose", condition, concat("[&] { return ", first, "; }"),
                      concat("[&] { return ", second, "; }"));
  }
  const std::string chosen = fresh_name("chosen");
  emit(concat("const Value ", chosen, " = choose(scope, ", condition, ", [&] {"));
  emit(std::move(first_lines));
  emit(concat("return ", first, ";"));
  second_lines.push_back(concat("return ", second, ";"));
  emit_lambda("}, ", std::move(second_lines));
  return chosen;
}

Code Values::argument(const Expr* expression) {
  if (expression->isGLValue()) return places_.place(expression);
  return form(expression->getType()) == Form::Object ? objects_.temporary(expression)
                                                     : value(expression);
}

void Values::discard(const Expr* expression) {
  expression = unwrap(expression);
  const auto* conversion = dyn_cast<CastExpr>(expression);
  const auto* operation = dyn_cast<BinaryOperator>(expression);
  const auto* choice = dyn_cast<AbstractConditionalOperator>(expression);
  if (isa<DeclRefExpr>(expression) || constants_.constant_of(expression)) return;
  if (conversion != nullptr && expression->getType()->isVoidType()) {
    discard(conversion->getSubExpr());
  } else if (operation != nullptr && operation->isCommaOp()) {
    discard(operation->getLHS());
    discard(operation->getRHS());
  } else if (choice != nullptr) {
    conditional(choice, [&](const Expr* arm) {
      discard(arm);
      return no_value;
    });
  } else if (isa<CXXThrowExpr>(expression)) {
    failures_.fail_by(expression);
  } else if (!isa<CXXScalarValueInitExpr, InitListExpr>(expression) ||
             !expression->getType()->isVoidType()) {
    argument(expression);
  }
}

}  // namespace cube::plugin
