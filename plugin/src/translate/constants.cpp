#include <charconv>

#include "attributes.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

template <class Float>
Code float_literal(Float number, StringRef suffix) {
  std::array<char, 32> digits{};
  const StringRef text(digits.data(),
                       std::to_chars(digits.begin(), digits.end(), number).ptr - digits.data());
  return concat("lit(", text, text.find_first_of(".e") == StringRef::npos ? ".0" : "", suffix, ")");
}

Code number_literal(const APValue& constant, StringRef scalar) {
  const llvm::APInt bits =
      constant.isInt() ? llvm::APInt(constant.getInt()) : constant.getFloat().bitcastToAPInt();
  if (constant.isFloat() && constant.getFloat().isFinite() && !scalar.ends_with("16")) {
    return scalar == "F32" ? float_literal(constant.getFloat().convertToFloat(), "F")
                           : float_literal(constant.getFloat().convertToDouble(), "");
  }
  if (scalar == "Bool") return bits.isZero() ? "lit(false)" : "lit(true)";
  const bool has_literal = constant.isInt() && (scalar.ends_with("32") || scalar.ends_with("64")) &&
                           !(scalar.starts_with("I") && bits.isMinSignedValue());
  if (!has_literal) {
    return concat("known(Scalar::", scalar, ", 0x", llvm::utohexstr(bits.getZExtValue()), ")");
  }
  return concat("lit(", llvm::APSInt(bits, scalar.starts_with("U")),
                scalar.starts_with("U") ? "U" : "", scalar.ends_with("64") ? "L" : "", ")");
}

}  // namespace

bool Constants::is_closed(const Stmt* expression) {
  if (expression == nullptr || isa<UnaryExprOrTypeTraitExpr, CXXNoexceptExpr, ConstantExpr,
                                   RequiresExpr, ConceptSpecializationExpr>(expression)) {
    return true;
  }
  if (isa<CXXThisExpr, LambdaExpr, StmtExpr, OpaqueValueExpr, ArrayInitIndexExpr>(expression)) {
    return false;
  }
  if (const auto* reference = dyn_cast<DeclRefExpr>(expression)) {
    const auto* variable = dyn_cast<VarDecl>(reference->getDecl());
    if (variable == nullptr) return !isa<BindingDecl>(reference->getDecl());
    const bool is_marked = is_comptime(variable) && (bound_.variables.contains(variable) ||
                                                     bound_.captures.contains(variable));
    return !is_marked && variable->isUsableInConstantExpressions(context_);
  }
  if (const auto known = closed_.find(expression); known != closed_.end()) return known->second;

  bool closed = true;
  if (isa<CXXDefaultArgExpr, CXXDefaultInitExpr>(expression)) {
    closed = is_closed(unwrap(cast<Expr>(expression)));
  } else if (const auto* invocation = dyn_cast<CallExpr>(expression)) {
    // A function with parameters may reach a hand-written twin, so the runtime folds those calls.
    const FunctionDecl* callee = invocation->getDirectCallee();
    closed = callee != nullptr && (callee->param_empty() || callee->getBuiltinID() != 0) &&
             !find_hand_written_twin(callee);
  }
  closed = closed && llvm::all_of(expression->children(),
                                  [&](const Stmt* child) { return is_closed(child); });
  return closed_[expression] = closed;
}

std::optional<APValue> Constants::constant_of(const Expr* expression) {
  const QualType result = expression->getType();
  Expr::EvalResult evaluated;
  if (!result->isScalarType() || !is_closed(expression) ||
      !expression->EvaluateAsRValue(evaluated, context_) || evaluated.HasSideEffects ||
      evaluated.HasUndefinedBehavior) {
    return std::nullopt;
  }
  // A pointer into an object is better built from its expression, which has the bounds.
  const APValue& constant = evaluated.Val;
  if (constant.isLValue() && !constant.isNullPointer() &&
      (!result->isPointerType() || !isa<SourceLocExpr>(unwrap(expression)))) {
    return std::nullopt;
  }
  return constant;
}

Code Constants::literal(const APValue& constant, QualType literal_type, SourceLocation location) {
  if (constant.isLValue()) return constant_pointer(constant, location);
  if (constant.isMemberPointer()) {
    const ValueDecl* member = constant.getMemberPointerDecl();
    if (member == nullptr) {
      return literal_type->isMemberDataPointerType() ? "lit(-1L)" : "null_pointer()";
    }
    const std::int64_t adjustment = context_.getMemberPointerPathAdjustment(constant).getQuantity();
    const auto* method = dyn_cast<CXXMethodDecl>(member);
    if (method == nullptr) return concat("lit(", bit_offset_of(member) / 8 + adjustment, "L)");
    if (adjustment == 0) return variables_.function_pointer(method);
    return refuse(location, "a kernel cannot convert a pointer to a method to another class");
  }
  if (form(literal_type) == Form::Object) return constant_object(constant, literal_type, location);
  return number_literal(constant, scalar_name(context_, literal_type));
}

Code Constants::constant_pointer(const APValue& pointer, SourceLocation location) {
  const APValue::LValueBase base = pointer.getLValueBase();
  if (pointer.isNullPointer()) return "null_pointer()";
  const auto* declaration = base.dyn_cast<const ValueDecl*>();
  const auto* expression = base.dyn_cast<const Expr*>();
  Code object;
  if (const auto* function = dyn_cast_or_null<FunctionDecl>(declaration)) {
    return variables_.function_pointer(function);
  }
  if (const auto* variable = dyn_cast_or_null<VarDecl>(declaration);
      variable != nullptr && !variable->hasLocalStorage()) {
    object = globals_.global_place(variable, location);
  } else if (const auto* made = dyn_cast_or_null<MaterializeTemporaryExpr>(expression)) {
    object = constant_object(*made->getOrCreateValue(false), made->getType(), location);
  } else if (isa_and_nonnull<StringLiteral, PredefinedExpr>(expression)) {
    object = places_.place(expression);
  } else if (isa_and_nonnull<TemplateParamObjectDecl, UnnamedGlobalConstantDecl>(declaration)) {
    object = with_scope("host_constant", unit_.aliases.address(declaration), type(base.getType()),
                        "true");
  } else {
    return refuse(location, "a kernel cannot use this constant pointer");
  }
  return at_offset(object, pointer.getLValueOffset().getQuantity());
}

Code Constants::constant_object(const APValue& constant, QualType object, SourceLocation location) {
  if (form(object) == Form::Object) {
    const auto* table = context_.getUnnamedGlobalConstantDecl(object.withConst(), constant);
    // Only the host has the <cmath> of a long double, and it runs calls on what is comptime.
    return with_scope("host_constant", unit_.aliases.address(table), type(object),
                      object->isRealFloatingType() ? "false" : "true");
  }
  const Code cell = hold(with_scope("lasting_object", type(object)));
  perform("store", cell, type(object), literal(constant, object, location));
  return cell;
}

void Constants::store_constant(const Code& target, const APValue& constant, QualType stored,
                               SourceLocation location) {
  const CXXRecordDecl* record = stored->getAsCXXRecordDecl();
  if (!constant.hasValue()) return;
  if (is_opaque(record) && record->getNumBases() == 1) {
    store_constant(target, constant.getStructBase(0), record->bases_begin()->getType(), location);
  } else if (is_opaque(record) && record->getName() == "NarrowFloat") {
    const APValue& bits = constant.getStructField(0);
    if (!bits.hasValue()) return;
    perform("store", target, type(stored),
            concat("known(", type(stored), ".scalar, ", bits.getInt().getZExtValue(), "U)"));
  } else if (is_opaque(record)) {
    objects_.zero(target, stored, location);  // Only its default constructor is constexpr.
  } else if (constant.isArray()) {
    const QualType item = context_.getAsArrayType(stored)->getElementType();
    for (unsigned i = 0; i < constant.getArraySize(); ++i) {
      store_constant(at_offset(target, i * size_of(context_, item)),
                     i < constant.getArrayInitializedElts() ? constant.getArrayInitializedElt(i)
                                                            : constant.getArrayFiller(),
                     item, location);
    }
  } else if (constant.isUnion()) {
    const FieldDecl* active = constant.getUnionField();
    if (active == nullptr) return;
    store_constant(places_.field_place(target, active), constant.getUnionValue(), active->getType(),
                   location);
  } else if (constant.isStruct()) {
    for (const auto [index, base] : llvm::enumerate(record->bases())) {
      store_constant(
          at_offset(target, offset_of_base(record, base.getType()->getAsCXXRecordDecl())),
          constant.getStructBase(index), base.getType(), location);
    }
    if (record->isDynamicClass())
      perform("set_dynamic_type", target, unit_.dynamic_type(record, {}));
    for (const FieldDecl* field : fields_of(record)) {
      store_constant(places_.field_place(target, field),
                     constant.getStructField(field->getFieldIndex()), field->getType(), location);
    }
  } else {
    perform("store", target, stored->isReferenceType() ? "type::pointer" : type(stored),
            literal(constant, stored, location));
  }
}

Code Constants::string_place(const StringLiteral* text) {
  return with_scope("host_constant", unit_.aliases.address(text), type(text->getType()), "true");
}

}  // namespace cube::plugin
