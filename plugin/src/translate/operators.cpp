#include "attributes.hpp"
#include "float_rules.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// The enumerator of `cube::Op`, or nothing.
StringRef op_name(BinaryOperatorKind kind) {
  switch (kind) {
    case BO_Add: return "Add";
    case BO_Sub: return "Sub";
    case BO_Mul: return "Mul";
    case BO_Div: return "Div";
    case BO_Rem: return "Rem";
    case BO_And: return "And";
    case BO_Or: return "Or";
    case BO_Xor: return "Xor";
    case BO_Shl: return "Shl";
    case BO_Shr: return "Shr";
    case BO_EQ: return "Equal";
    case BO_NE: return "NotEqual";
    case BO_LT: return "Less";
    case BO_LE: return "LessEqual";
    case BO_GT: return "Greater";
    case BO_GE: return "GreaterEqual";
    default: return "";
  }
}

template <class... Operands>
Code apply_op(StringRef op, const Operands&... operands) {
  return with_scope("twin::apply", concat("Op::", op), operands...);
}

Code negated_if(bool negates, const Code& number) {
  return negates ? apply_op("Neg", number) : number;
}

/// Under `-fwrapv`. NVRTC has no such option, so the arithmetic is then done unsigned.
bool wraps_when_signed(const ASTContext& context, QualType type) {
  return type->isSignedIntegerType() && context.getLangOpts().isSignedOverflowDefined();
}

bool has_excess_precision(const ASTContext& context, QualType type) {
  return type->isRealFloatingType() && type.UseExcessPrecision(context);
}

/// A term without the minus in front of it, if it has one.
const Expr* without_minus(const Expr* term) {
  const auto* minus = dyn_cast<UnaryOperator>(unwrap(term));
  return unwrap(minus != nullptr && minus->getOpcode() == UO_Minus ? minus->getSubExpr() : term);
}

bool has_minus(const Expr* term) { return without_minus(term) != unwrap(term); }

}  // namespace

Code Operators::unary(const UnaryOperator* operation) {
  const Expr* operand = operation->getSubExpr();
  const QualType result = operation->getType();
  const SourceLocation location = operation->getExprLoc();
  switch (operation->getOpcode()) {
    case UO_AddrOf: {
      const auto* subscript = dyn_cast<ArraySubscriptExpr>(unwrap(operand));
      return subscript != nullptr ? places_.item_place(subscript, true) : places_.place(operand);
    }
    case UO_Plus: return values_.value(operand);
    case UO_PostInc:
    case UO_PostDec: return increment(operation);
    case UO_Real:
    case UO_Imag: return values_.load(places_.operator_place(operation), result);
    case UO_Minus:
    case UO_Not:
    case UO_LNot: {
      const StringRef op = operation->getOpcode() == UO_Minus ? "Neg" : "Not";
      if (op == "Neg" && form(result) == Form::Number && wraps_when_signed(context_, result)) {
        const Code zero =
            constants_.literal(APValue(context_.MakeIntValue(0, result)), result, location);
        return arithmetic(BO_Sub, zero, result, values_.value(operand), result, location);
      }
      if (form(result) == Form::Number) return apply_op(op, values_.value(operand));
      return builtins_.emulate(result, op, {values_.value(operand)}, location);
    }
    default: return refuse_construct(operation);
  }
}

Code Operators::binary(const BinaryOperator* operation) {
  const Expr* left = operation->getLHS();
  const Expr* right = operation->getRHS();
  const auto second = [&] { return values_.value(right); };
  switch (operation->getOpcode()) {
    case BO_Comma: values_.discard(left); return values_.value(right);
    case BO_LAnd: return values_.choose(values_.value(left), second, [] { return "lit(false)"; });
    case BO_LOr: return values_.choose(values_.value(left), [] { return "lit(true)"; }, second);
    default: break;
  }
  if (op_name(operation->getOpcode()).empty()) return refuse_construct(operation);
  if (has_excess_precision(context_, operation->getType())) {
    return values_.convert(promoted(operation), context_.FloatTy, operation->getType(),
                           operation->getExprLoc());
  }
  if (fusable_product(operation, left) || fusable_product(operation, right)) {
    return fused_sum(operation);
  }
  std::vector<Code> operands{values_.value(left)};
  add_operand(operands, second);
  return under_pragmas(operation, {&operands[0], &operands[1]}, [&] {
    return arithmetic(operation->getOpcode(), operands[0], left->getType(), operands[1],
                      right->getType(), operation->getExprLoc());
  });
}

Code Operators::under_pragmas(const Expr* operation, ArrayRef<Code*> operands, Produce apply) {
  const auto* compound = dyn_cast<CompoundAssignOperator>(operation);
  const QualType computed =
      compound != nullptr ? compound->getComputationResultType() : operation->getType();
  const auto rules = pragma_rules_of(operation, function_);
  if (!rules || !(isa<CallExpr>(operation) || computed->hasFloatingRepresentation()))
    return apply();
  for (Code* operand : operands) *operand = hold(*operand);
  Code result;
  Lines lines = capture([&] { result = apply(); });
  lines.push_back(concat("return ", result.empty() ? no_value : result, ";"));
  const std::string name = fresh_name("t");
  emit_lambda(concat("const Value ", name, " = under_pragmas(scope, ", rules->allowed, ", ",
                     rules->forbidden, ", "),
              std::move(lines));
  return result.empty() ? "" : name;
}

Code Operators::arithmetic(BinaryOperatorKind kind, const Code& a, QualType a_type, const Code& b,
                           QualType b_type, SourceLocation location) {
  if (a_type->isVectorType() || b_type->isVectorType()) {
    return vectors_.vector_arithmetic(kind, a, a_type, b, b_type, location);
  }
  const StringRef op = op_name(kind);
  const bool a_points = form(a_type) == Form::Pointer;
  const bool b_points = form(b_type) == Form::Pointer;
  if (a_points || b_points) {
    if (BinaryOperator::isComparisonOp(kind)) {
      return with_scope("compare_pointers", concat("Op::", op), a, b);
    }
    const QualType pointee = (a_points ? a_type : b_type)->getPointeeType();
    const Code item = pointee->isVoidType() ? "type::u8" : type(pointee);
    if (a_points && b_points) return with_scope("distance", a, b, item);
    const Code items = a_points ? b : a;
    const QualType counted = a_points ? b_type : a_type;
    if (kind == BO_Add && form(counted) == Form::Number) {
      return with_scope("advance", a_points ? a : b, items, item);
    }
    const Code wide = values_.convert(items, counted, context_.LongTy, location);
    return with_scope("advance", a_points ? a : b, negated_if(kind == BO_Sub, wide), item);
  }

  std::vector<Code> operands{a};
  if (BinaryOperator::isShiftOp(kind) &&
      (form(a_type) == Form::Object || form(b_type) == Form::Object)) {
    add_operand(operands,
                [&] { return values_.convert(b, b_type, context_.UnsignedIntTy, location); });
    if (form(a_type) == Form::Number) return apply_op(op, operands[0], operands[1]);
    return builtins_.emulate(a_type, op, operands, location);
  }
  if (form(a_type) == Form::Number && form(b_type) == Form::Number) {
    const bool may_overflow = kind == BO_Add || kind == BO_Sub || kind == BO_Mul;
    if (a_type->isRealFloatingType() && !BinaryOperator::isComparisonOp(kind))
      return with_scope("apply_float", concat("Op::", op), a, b);
    if (!may_overflow || !wraps_when_signed(context_, a_type)) return apply_op(op, a, b);
    const QualType wrapping = context_.getCorrespondingUnsignedType(a_type);
    return values_.convert(apply_op(op, values_.convert(a, a_type, wrapping, location),
                                    values_.convert(b, b_type, wrapping, location)),
                           wrapping, a_type, location);
  }
  // A real operand of complex arithmetic is not converted first, which keeps the signs of zeros.
  if (form(b_type) == Form::Number)
    return builtins_.emulate(a_type, concat(op, "Real"), {a, b}, location);
  if (form(a_type) == Form::Number)
    return builtins_.emulate(b_type, concat("Real", op), {a, b}, location);
  return builtins_.emulate(a_type, op, {a, b}, location);
}

/// The product that `term` is, or is the negative of, if `-ffp-contract` lets it fuse with `sum`.
const BinaryOperator* Operators::fusable_product(const BinaryOperator* sum, const Expr* term) {
  const BinaryOperatorKind kind = sum->getOpcode();
  if (!llvm::is_contained({BO_Add, BO_Sub, BO_AddAssign, BO_SubAssign}, kind)) return nullptr;
  const auto* product = dyn_cast<BinaryOperator>(without_minus(term));
  const FPOptions options = sum->getFPFeaturesInEffect(context_.getLangOpts());
  const bool fuses =
      product != nullptr && product->getOpcode() == BO_Mul &&
      product->getType()->isRealFloatingType() && form(product->getType()) == Form::Number &&
      !has_excess_precision(context_, product->getType()) && form(sum->getType()) == Form::Number &&
      !constants_.constant_of(product) &&
      (options.allowFPContractWithinStatement() || options.allowFPContractAcrossStatement());
  return fuses ? product : nullptr;
}

Code Operators::fused_sum(const BinaryOperator* sum) {
  const bool subtracts = sum->getOpcode() == BO_Sub;
  std::vector<Code> operands;
  const auto add = [&](const Expr* operand) {
    add_operand(operands, [&] { return values_.value(operand); });
  };
  if (const BinaryOperator* product = fusable_product(sum, sum->getLHS())) {
    llvm::for_each(std::array{product->getLHS(), product->getRHS(), sum->getRHS()}, add);
    return apply_op("Fma", negated_if(has_minus(sum->getLHS()), operands[0]), operands[1],
                    negated_if(subtracts, operands[2]));
  }
  const BinaryOperator* product = fusable_product(sum, sum->getRHS());
  llvm::for_each(std::array{sum->getLHS(), product->getLHS(), product->getRHS()}, add);
  return apply_op("Fma", negated_if(subtracts != has_minus(sum->getRHS()), operands[1]),
                  operands[2], operands[0]);
}

Code Operators::promoted(const Expr* expression) {
  expression = expression->IgnoreParens();
  const SourceLocation location = expression->getExprLoc();
  const QualType wide = context_.FloatTy;
  const auto* two = dyn_cast<BinaryOperator>(expression);
  if (two != nullptr && (two->isAdditiveOp() || two->isMultiplicativeOp())) {
    std::vector<Code> operands{promoted(two->getLHS())};
    add_operand(operands, [&] { return promoted(two->getRHS()); });
    return arithmetic(two->getOpcode(), operands[0], wide, operands[1], wide, location);
  }
  const auto* one = dyn_cast<UnaryOperator>(expression);
  if (one != nullptr && (one->getOpcode() == UO_Minus || one->getOpcode() == UO_Plus)) {
    return negated_if(one->getOpcode() == UO_Minus, promoted(one->getSubExpr()));
  }
  return values_.convert(values_.value(expression), expression->getType(), wide, location);
}

/// The right side is evaluated first, and the left is read only after that.
Code Operators::assign(const BinaryOperator* assignment) {
  const Expr* left = assignment->getLHS();
  const Expr* right = assignment->getRHS();
  const SourceLocation location = assignment->getExprLoc();
  const BinaryOperator* product = fusable_product(assignment, right);
  const auto* compound = dyn_cast<CompoundAssignOperator>(assignment);
  const bool is_promoted =
      compound != nullptr && has_excess_precision(context_, compound->getComputationResultType());
  if (isa<ExtVectorElementExpr>(unwrap(left)) && left->getType()->isVectorType()) {
    return refuse(location, "a kernel cannot assign to several lanes at once; assign to each");
  }
  globals_.note_write(left);
  std::vector<Code> operands{is_promoted
                                 ? promoted(right)
                                 : values_.value(product != nullptr ? product->getLHS() : right)};
  if (product != nullptr) add_operand(operands, [&] { return values_.value(product->getRHS()); });
  add_operand(operands, [&] { return hold(places_.accessed_place(left), "target"); });
  const Code target = operands.back();

  Code stored = operands[0];
  if (compound != nullptr) {
    const QualType computed = is_promoted ? context_.FloatTy : compound->getComputationLHSType();
    const BinaryOperatorKind kind =
        BinaryOperator::getOpForCompoundAssignment(compound->getOpcode());
    Code before =
        values_.convert(values_.load(target, left->getType()), left->getType(), computed, location);
    stored = product != nullptr
                 ? apply_op("Fma", negated_if((kind == BO_Sub) != has_minus(right), operands[0]),
                            operands[1], before)
                 : under_pragmas(assignment, {&operands[0], &before}, [&] {
                     return arithmetic(kind, before, computed, operands[0],
                                       is_promoted ? computed : right->getType(), location);
                   });
    stored = values_.convert(stored, is_promoted ? computed : compound->getComputationResultType(),
                             left->getType(), location);
  }
  const auto* access = dyn_cast<MemberExpr>(unwrap(left));
  if (access != nullptr && is_comptime(access->getMemberDecl())) {
    stored = with_scope("comptime_value", quote(access->getMemberDecl()->getName()), stored);
  }
  perform("store", target, type(left->getType()), stored);
  return target;
}

/// Gives the place for a prefix operator, and the earlier value for a postfix one.
Code Operators::increment(const UnaryOperator* operation) {
  const QualType changed = operation->getSubExpr()->getType();
  const SourceLocation location = operation->getExprLoc();
  if (changed->isVectorType())
    return refuse(location, "a kernel cannot step a whole vector; add 1");
  globals_.note_write(operation->getSubExpr());
  const Code target = hold(places_.accessed_place(operation->getSubExpr()), "target");
  Code before = values_.load(target, changed);
  if (operation->isPostfix()) before = hold(before, "before");

  const QualType step = changed->isPointerType() ? context_.IntTy : changed;
  const Code one = constants_.literal(
      step->isRealFloatingType() ? APValue(llvm::APFloat(context_.getFloatTypeSemantics(step), 1))
                                 : APValue(context_.MakeIntValue(1, step)),
      step, location);
  perform("store", target, type(changed),
          arithmetic(operation->isIncrementOp() ? BO_Add : BO_Sub, before, changed, one, step,
                     location));
  return operation->isPostfix() ? before : target;
}

void Operators::compare_three_way(const Code& target, const BinaryOperator* comparison) {
  const QualType compared = comparison->getLHS()->getType();
  const SourceLocation location = comparison->getExprLoc();
  const Code a = hold(values_.value(comparison->getLHS()));
  const Code b = hold(values_.value(comparison->getRHS()));
  const ComparisonCategoryInfo& category =
      context_.CompCategories.getInfoForType(comparison->getType());
  const FieldDecl* field = fields_of(comparison->getType()->getAsCXXRecordDecl()).front();
  const auto outcome = [&](const ComparisonCategoryInfo::ValueInfo* info) {
    return constants_.literal(APValue(info->getIntValue()), field->getType(), location);
  };
  const auto when = [&](BinaryOperatorKind test, const Code& then, const Code& otherwise) {
    return hold(
        apply_op("Select", arithmetic(test, a, compared, b, compared, location), then, otherwise));
  };
  Code ordering = outcome(category.getGreater());
  if (category.isPartial()) ordering = when(BO_GT, ordering, outcome(category.getUnordered()));
  ordering = when(BO_EQ, outcome(category.getEqualOrEquiv()), ordering);
  perform("store", target, type(field->getType()),
          when(BO_LT, outcome(category.getLess()), ordering));
}

}  // namespace cube::plugin
