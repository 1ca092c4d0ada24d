// Expressions that name an object or a function.
#include "signatures.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// The array that the expression is a pointer to the start of, if it is one.
const Expr* decayed_array(const Expr* pointer) {
  const auto* conversion = dyn_cast<CastExpr>(unwrap(pointer));
  const bool decays = conversion != nullptr && conversion->getCastKind() == CK_ArrayToPointerDecay;
  return decays ? conversion->getSubExpr() : nullptr;
}

}  // namespace

Code Translator::place(const Expr* expression) {
  expression = unwrap(expression);
  if (expression->isPRValue()) return temporary(expression);
  if (const auto* reference = dyn_cast<DeclRefExpr>(expression)) return variable_place(reference);
  if (const auto* access = dyn_cast<MemberExpr>(expression)) {
    const ValueDecl* member = access->getMemberDecl();
    if (const auto* field = dyn_cast<FieldDecl>(member)) {
      return field_object(argument(access->getBase()), field);
    }
    discard(access->getBase());
    const auto* variable = dyn_cast<VarDecl>(member);
    if (variable != nullptr) return global_place(variable, access->getExprLoc());
    return function_pointer(cast<FunctionDecl>(member));
  }
  if (const auto* subscript = dyn_cast<ArraySubscriptExpr>(expression)) {
    return item_place(subscript, subscript->getType()->isArrayType());
  }
  if (const auto* conversion = dyn_cast<CastExpr>(expression)) return cast_place(conversion);
  if (const auto* invocation = dyn_cast<CallExpr>(expression)) return call(invocation);
  if (const auto* made = dyn_cast<MaterializeTemporaryExpr>(expression)) {
    return temporary(made->getSubExpr(), made->getStorageDuration());
  }
  if (const auto* choice = dyn_cast<AbstractConditionalOperator>(expression)) {
    return conditional(choice, [&](const Expr* arm) { return place(arm); });
  }
  if (const auto* opaque = dyn_cast<OpaqueValueExpr>(expression)) return opaque_values_[opaque];
  if (const auto* text = dyn_cast<StringLiteral>(expression)) return string_place(text);
  if (const auto* name = dyn_cast<PredefinedExpr>(expression)) {
    return string_place(name->getFunctionName());
  }
  return operator_place(expression);
}

Code Translator::accessed_place(const Expr* object) {
  const bool is_volatile = object->getType().isVolatileQualified();
  return is_volatile ? with_scope("volatile_object", place(object)) : place(object);
}

Code Translator::item_place(const ArraySubscriptExpr* subscript, bool spans_rows) {
  if (!subscript->getBase()->getType()->isPointerType()) return refuse_construct(subscript);
  std::vector<Code> operands;
  for (const Expr* side : {subscript->getLHS(), subscript->getRHS()}) {
    const Expr* array = decayed_array(side);
    add_operand(operands,
                [&] { return array != nullptr ? decay(array, spans_rows) : value(side); });
  }
  mark_line(subscript->getRBracketLoc());
  return arithmetic(BO_Add, operands[0], subscript->getLHS()->getType(), operands[1],
                    subscript->getRHS()->getType(), subscript->getExprLoc());
}

Code Translator::decay(const Expr* array, bool spans_rows) {
  if (size_of(context_, array->getType()) == 0) return place(array);
  const auto* row = dyn_cast<ArraySubscriptExpr>(unwrap(array));
  return with_scope(spans_rows ? "decay_row" : "decay",
                    row != nullptr ? item_place(row, spans_rows) : place(array),
                    type(array->getType()));
}

Code Translator::cast_place(const CastExpr* conversion) {
  switch (conversion->getCastKind()) {
    case CK_NoOp:
    case CK_LValueBitCast:
    case CK_UserDefinedConversion: return place(conversion->getSubExpr());
    case CK_DerivedToBase:
    case CK_UncheckedDerivedToBase:
    case CK_BaseToDerived: return adjust_to_class(conversion, place(conversion->getSubExpr()));
    default: return refuse_construct(conversion);
  }
}

Code Translator::operator_place(const Expr* operation) {
  if (const auto* one = dyn_cast<UnaryOperator>(operation)) {
    const Expr* operand = one->getSubExpr();
    if (one->getOpcode() == UO_Deref) return value(operand);
    if (one->isIncrementDecrementOp()) return increment(one);
    if (operand->getType()->isAnyComplexType()) {
      return at_offset(place(operand),
                       one->getOpcode() == UO_Imag ? size_of(context_, one->getType()) : 0);
    }
  }
  const auto* two = dyn_cast<BinaryOperator>(operation);
  if (two == nullptr) return refuse_construct(operation);
  if (two->isAssignmentOp()) return assign(two);
  if (two->isCommaOp()) {
    discard(two->getLHS());
    return place(two->getRHS());
  }
  std::vector<Code> operands{argument(two->getLHS())};
  add_operand(operands, [&] { return value(two->getRHS()); });
  return with_scope("member_at", operands[0], operands[1]);
}

Code Translator::field_place(const Code& object, const FieldDecl* field) {
  const auto* record = cast<CXXRecordDecl>(field->getParent());
  if (is_opaque(record)) {
    return refuse({}, concat("a kernel cannot reach the host's members of '",
                             describe(context_, type_of(record)), "'"));
  }
  const ExpandStruct& expand = unit_.expand_struct(record);
  const bool is_own =
      object == "self" && expand.name == twin_.owner && !twin_suffix(function_).empty();
  Code code = concat(is_own ? "this->" : concat(expand.name, "(", object, ")."),
                     expand.fields.lookup(field));
  if (!is_free_of_lookup(field->getType())) code = concat("Value(", code, ")");
  if (!field->isBitField()) return code;
  if (form(field->getType()) == Form::Object) {
    return refuse({}, concat("a kernel cannot use a bit-field of type '",
                             describe(context_, field->getType()), "'"));
  }
  const std::uint64_t bits =
      std::min<std::uint64_t>(width_of(field), context_.getTypeSize(field->getType()));
  return with_scope("bit_field", code, bit_offset_of(field) % 8, bits);
}

Code Translator::field_object(const Code& object, const FieldDecl* field) {
  const Code code = field_place(object, field);
  return field->getType()->isReferenceType() ? load(code, field->getType()) : code;
}

Code Translator::adjust_to_class(const CastExpr* conversion, const Code& pointer) {
  const bool to_derived = conversion->getCastKind() == CK_BaseToDerived;
  const QualType derived = (to_derived ? conversion : conversion->getSubExpr())->getType();
  const bool may_be_null = derived->isPointerType();
  const CXXRecordDecl* record =
      may_be_null ? derived->getPointeeCXXRecordDecl() : derived->getAsCXXRecordDecl();
  if (to_derived) unit_.downcast_targets.push_back(record);
  std::int64_t offset = 0;
  for (const CXXBaseSpecifier* step : conversion->path()) {
    if (step->isVirtual()) {
      return refuse(conversion->getExprLoc(), "a kernel cannot use a class with a virtual base");
    }
    const CXXRecordDecl* base = step->getType()->getAsCXXRecordDecl();
    offset += offset_of_base(std::exchange(record, base), base);
  }
  if (to_derived) offset = -offset;
  return may_be_null && offset != 0 ? with_scope("member_or_null", pointer, offset)
                                    : at_offset(pointer, offset);
}

}  // namespace cube::plugin
