#include "attributes.hpp"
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

/// Whether the field may be less aligned than its type.
bool is_packed(const ASTContext& context, const FieldDecl* field) {
  const QualType type = field->getType();
  if (type->isReferenceType() || type->isIncompleteType()) return false;
  const std::uint64_t alignment = context.getTypeAlign(type.getCanonicalType());
  return bit_offset_of(field) % alignment != 0 ||
         context.getTypeAlign(type_of(cast<CXXRecordDecl>(field->getParent()))) < alignment;
}

}  // namespace

Code Places::place(const Expr* expression) {
  expression = unwrap(expression);
  if (expression->isPRValue()) return objects_.temporary(expression);
  if (const auto* reference = dyn_cast<DeclRefExpr>(expression))
    return variables_.variable_place(reference);
  if (const auto* access = dyn_cast<MemberExpr>(expression)) {
    const ValueDecl* member = access->getMemberDecl();
    if (const auto* field = dyn_cast<FieldDecl>(member)) {
      return field_object(values_.argument(access->getBase()), field);
    }
    values_.discard(access->getBase());
    const auto* variable = dyn_cast<VarDecl>(member);
    if (variable != nullptr) return globals_.global_place(variable, access->getExprLoc());
    return variables_.function_pointer(cast<FunctionDecl>(member));
  }
  if (const auto* subscript = dyn_cast<ArraySubscriptExpr>(expression)) {
    return item_place(subscript, subscript->getType()->isArrayType());
  }
  if (const auto* conversion = dyn_cast<CastExpr>(expression)) return cast_place(conversion);
  if (const auto* invocation = dyn_cast<CallExpr>(expression)) return calls_.call(invocation);
  if (const auto* made = dyn_cast<MaterializeTemporaryExpr>(expression)) {
    return objects_.temporary(made->getSubExpr(), made->getStorageDuration());
  }
  if (const auto* choice = dyn_cast<AbstractConditionalOperator>(expression)) {
    return values_.conditional(choice, [&](const Expr* arm) { return place(arm); });
  }
  if (const auto* opaque = dyn_cast<OpaqueValueExpr>(expression))
    return bound_.opaque_values[opaque];
  if (const auto* text = dyn_cast<StringLiteral>(expression)) return constants_.string_place(text);
  if (const auto* access = dyn_cast<ExtVectorElementExpr>(expression))
    return vectors_.swizzle(access);
  if (const auto* compound = dyn_cast<CompoundLiteralExpr>(expression)) {
    return objects_.temporary(compound->getInitializer());
  }
  if (const auto* name = dyn_cast<PredefinedExpr>(expression)) {
    return constants_.string_place(name->getFunctionName());
  }
  return operator_place(expression);
}

Code Places::accessed_place(const Expr* object) {
  const QualType type = object->getType();
  Code code = place(object);
  // A typedef can lower the alignment.
  if (context_.getTypeAlign(type) < context_.getTypeAlign(type.getCanonicalType())) {
    code = with_scope("packed_object", code);
  }
  return type.isVolatileQualified() ? with_scope("volatile_object", code) : code;
}

Code Places::item_place(const ArraySubscriptExpr* subscript, bool spans_rows) {
  const QualType indexed = subscript->getLHS()->getType();
  if (indexed->isVectorType() && !indexed->isExtVectorBoolType()) {
    std::vector<Code> parts{with_scope("decay", place(subscript->getLHS()), type(indexed))};
    add_operand(parts, [&] { return values_.value(subscript->getRHS()); });
    return with_scope("advance", parts[0], parts[1], type(subscript->getType()));
  }
  if (!subscript->getBase()->getType()->isPointerType()) return refuse_construct(subscript);
  std::vector<Code> operands;
  for (const Expr* side : {subscript->getLHS(), subscript->getRHS()}) {
    const Expr* array = decayed_array(side);
    add_operand(operands,
                [&] { return array != nullptr ? decay(array, spans_rows) : values_.value(side); });
  }
  mark_line(subscript->getRBracketLoc());
  return operators_.arithmetic(BO_Add, operands[0], subscript->getLHS()->getType(), operands[1],
                               subscript->getRHS()->getType(), subscript->getExprLoc());
}

Code Places::decay(const Expr* array, bool spans_rows) {
  if (size_of(context_, array->getType()) == 0) return place(array);
  const auto* row = dyn_cast<ArraySubscriptExpr>(unwrap(array));
  return with_scope(spans_rows ? "decay_row" : "decay",
                    row != nullptr ? item_place(row, spans_rows) : place(array),
                    type(array->getType()));
}

Code Places::cast_place(const CastExpr* conversion) {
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

Code Places::operator_place(const Expr* operation) {
  if (const auto* one = dyn_cast<UnaryOperator>(operation)) {
    const Expr* operand = one->getSubExpr();
    if (one->getOpcode() == UO_Deref) return values_.value(operand);
    if (one->isIncrementDecrementOp()) return operators_.increment(one);
    if (operand->getType()->isAnyComplexType()) {
      return at_offset(place(operand),
                       one->getOpcode() == UO_Imag ? size_of(context_, one->getType()) : 0);
    }
  }
  const auto* two = dyn_cast<BinaryOperator>(operation);
  if (two == nullptr) return refuse_construct(operation);
  if (two->isAssignmentOp()) return operators_.assign(two);
  if (two->isCommaOp()) {
    values_.discard(two->getLHS());
    return place(two->getRHS());
  }
  std::vector<Code> operands{values_.argument(two->getLHS())};
  add_operand(operands, [&] { return values_.value(two->getRHS()); });
  return with_scope("member_at", operands[0], operands[1]);
}

Code Places::field_place(const Code& object, const FieldDecl* field) {
  const auto* record = cast<CXXRecordDecl>(field->getParent());
  if (is_opaque(record)) {
    return refuse({}, concat("a kernel cannot reach the host's members of '",
                             describe(context_, type_of(record)), "'"));
  }
  const auto offset = static_cast<std::int64_t>(bit_offset_of(field) / 8);
  Code code = is_comptime(field) ? concat("comptime_member(", object, ", ", offset, ")")
                                 : at_offset(object, offset);
  if (!twin_.is_bare && !is_bulk(record)) {
    const ExpandStruct& expand = unit_.expand_struct(record);
    const bool is_own = object == "self" && expand.name == twin_.owner;
    twin_.uses_own_fields |= is_own;
    code = concat(is_own ? "own." : concat(expand.name, "(", object, ")."),
                  expand.fields.lookup(field));
    if (!is_free_of_lookup(field->getType())) code = concat("Value(", code, ")");
  }
  if (!field->isBitField()) {
    return is_packed(context_, field) ? with_scope("packed_object", code) : code;
  }
  if (form(field->getType()) == Form::Object) {
    return refuse({}, concat("a kernel cannot use a bit-field of type '",
                             describe(context_, field->getType()), "'"));
  }
  const std::uint64_t bits =
      std::min<std::uint64_t>(width_of(field), context_.getTypeSize(field->getType()));
  return with_scope("bit_field", code, bit_offset_of(field) % 8, bits);
}

Code Places::field_object(const Code& object, const FieldDecl* field) {
  const Code code = field_place(object, field);
  return field->getType()->isReferenceType() ? values_.load(code, field->getType()) : code;
}

Code Places::adjust_to_class(const CastExpr* conversion, const Code& pointer) {
  const bool to_derived = conversion->getCastKind() == CK_BaseToDerived;
  const QualType derived = (to_derived ? conversion : conversion->getSubExpr())->getType();
  const bool may_be_null = derived->isPointerType();
  const CXXRecordDecl* record =
      may_be_null ? derived->getPointeeCXXRecordDecl() : derived->getAsCXXRecordDecl();
  if (to_derived) {
    record->forallBases([&](const CXXRecordDecl* base) {
      unit_.bases_of_downcasts.insert(base->getCanonicalDecl());
      return true;
    });
  }
  std::int64_t offset = 0;
  const CXXRecordDecl* virtual_base = nullptr;
  for (const CXXBaseSpecifier* step : conversion->path()) {
    const CXXRecordDecl* base = step->getType()->getAsCXXRecordDecl();
    if (!step->isVirtual()) {
      offset += offset_of_base(record, base);
    } else if (pointer == "self" && isa<CXXConstructorDecl, CXXDestructorDecl>(function_) &&
               isa<CXXThisExpr>(conversion->getSubExpr()->IgnoreParens())) {
      offset += base_part(record, twin_.within, base, true).offset;  // It may have no vptr yet.
    } else {
      virtual_base = base;  // Clang starts the path with the last one.
    }
    record = base;
  }
  if (virtual_base != nullptr) {
    twin_.traits |= NeedsHost;  // For a comptime object.
    const Code object = hold(pointer);
    const auto find_base = [&] {
      return at_offset(with_scope("virtual_base", object, quote(virtual_base_name(virtual_base))),
                       offset);
    };
    if (!may_be_null) return hold(find_base());
    return hold(
        values_.choose(with_scope("compare_pointers", "Op::NotEqual", object, "null_pointer()"),
                       find_base, [] { return "null_pointer()"; }));
  }
  if (to_derived) offset = -offset;
  return may_be_null && offset != 0 ? with_scope("member_or_null", pointer, offset)
                                    : at_offset(pointer, offset);
}

}  // namespace cube::plugin
