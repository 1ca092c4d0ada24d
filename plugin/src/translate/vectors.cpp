#include "callees.hpp"
#include "queries.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

QualType lane_type(QualType type) {
  const auto* vector = type->getAs<VectorType>();
  return vector != nullptr ? vector->getElementType() : type;
}

/// A comparison gives all ones or all zeros, in a signed integer as wide as its operands.
QualType mask_for(const ASTContext& context, QualType lane) {
  return context.getIntTypeForBitwidth(context.getTypeSize(lane), 1);
}

}  // namespace

Code Vectors::lanewise(QualType vector, function_ref<Code(unsigned)> compute_lane) {
  const QualType item = lane_type(vector);
  Code result = hold(with_scope("temporary", type(vector)), "lanes");
  for (unsigned i = 0; i < vector->castAs<VectorType>()->getNumElements(); ++i) {
    perform("store", at_offset(result, i * size_of(context_, item)), type(item), compute_lane(i));
  }
  return result;
}

/// A number is its own every lane.
Code Vectors::lane(const Code& vector, QualType vector_type, unsigned index) {
  const QualType item = lane_type(vector_type);
  return vector_type->isVectorType()
             ? values_.load(at_offset(vector, index * size_of(context_, item)), item)
             : vector;
}

Code Vectors::vector_arithmetic(BinaryOperatorKind kind, const Code& a, QualType a_type,
                                const Code& b, QualType b_type, SourceLocation location) {
  const QualType vector = a_type->isVectorType() ? a_type : b_type;
  const QualType item = lane_type(vector);
  const Code x = hold(a);
  const Code y = hold(b);
  const bool compares = BinaryOperator::isComparisonOp(kind);
  const QualType mask = mask_for(context_, item);
  // Signed lanes wrap.
  const bool wraps =
      item->isSignedIntegerType() && (kind == BO_Add || kind == BO_Sub || kind == BO_Mul);
  const QualType computed =
      wraps ? context_.getIntTypeForBitwidth(context_.getTypeSize(item), 0) : item;
  const unsigned lanes = vector->castAs<VectorType>()->getNumElements();
  return lanewise(compares ? context_.getExtVectorType(mask, lanes) : vector, [&](unsigned i) {
    const Code result = operators_.arithmetic(
        kind, values_.convert(lane(x, a_type, i), lane_type(a_type), computed, location), computed,
        values_.convert(lane(y, b_type, i), lane_type(b_type), computed, location), computed,
        location);
    if (!compares) return values_.convert(result, computed, item, location);
    return with_scope("twin::apply", "Op::Neg",
                      values_.convert(result, context_.BoolTy, mask, location));
  });
}

Code Vectors::reinterpreted(const Code& operand, QualType from, QualType to) {
  const Code source = form(from) == Form::Object
                          ? hold(operand)
                          : hold(with_scope("temporary", type(from), operand));
  const Code bytes = hold(with_scope("temporary", type(to)));
  perform("copy_bytes", bytes, source, size_of(context_, to));
  return with_scope("load", bytes, type(to));
}

Code Vectors::swizzle(const ExtVectorElementExpr* access) {
  const QualType source = access->isArrow() ? access->getBase()->getType()->getPointeeType()
                                            : access->getBase()->getType();
  const Code vector = hold(values_.argument(access->getBase()));
  SmallVector<std::uint32_t> indices;
  access->getEncodedElementAccess(indices);
  if (indices.size() == 1)
    return at_offset(vector, indices[0] * size_of(context_, access->getType()));
  return lanewise(access->getType(), [&](unsigned i) { return lane(vector, source, indices[i]); });
}

/// Clang leaves the operands of some built-ins as lvalues.
Code Vectors::held_operand(const Expr* operand) {
  return hold(operand->isGLValue() ? values_.load(places_.place(operand), operand->getType())
                                   : values_.value(operand));
}

std::optional<Code> Vectors::vector_value(const Expr* expression) {
  const QualType result = expression->getType();
  const SourceLocation location = expression->getExprLoc();
  if (const auto* access = dyn_cast<ExtVectorElementExpr>(expression))
    return values_.load(swizzle(access), result);
  if (const auto* subscript = dyn_cast<ArraySubscriptExpr>(expression))
    return values_.load(places_.item_place(subscript, false), result);
  if (!result->isVectorType()) return std::nullopt;
  if (result->isExtVectorBoolType())
    return refuse(location, "a kernel cannot use a vector of bits");

  const QualType item = lane_type(result);
  const Code zero = values_.convert("lit(0)", context_.IntTy, item, location);
  const auto* conversion = dyn_cast<CastExpr>(expression);
  const auto* converted = dyn_cast<ConvertVectorExpr>(expression);
  if (converted != nullptr ||
      (conversion != nullptr && conversion->getCastKind() == CK_VectorSplat)) {
    const Expr* source = converted != nullptr ? converted->getSrcExpr() : conversion->getSubExpr();
    const Code operand = held_operand(source);
    return lanewise(result, [&](unsigned i) {
      return values_.convert(lane(operand, source->getType(), i), lane_type(source->getType()),
                             item, location);
    });
  }
  if (isa<InitListExpr, ImplicitValueInitExpr, CXXScalarValueInitExpr>(expression)) {
    std::vector<Code> lanes;
    for (const Stmt* child : expression->children()) {
      const QualType given = cast<Expr>(child)->getType();
      const Code part = held_operand(cast<Expr>(child));
      const unsigned count =
          given->isVectorType() ? given->castAs<VectorType>()->getNumElements() : 1;
      for (unsigned i = 0; i < count; ++i) lanes.push_back(lane(part, given, i));
    }
    return lanewise(result, [&](unsigned i) { return i < lanes.size() ? lanes[i] : zero; });
  }
  if (const auto* shuffle = dyn_cast<ShuffleVectorExpr>(expression);
      shuffle && shuffle->getNumSubExprs() > 2) {
    const QualType source = shuffle->getExpr(0)->getType();
    const unsigned count = source->castAs<VectorType>()->getNumElements();
    const std::array operands{held_operand(shuffle->getExpr(0)), held_operand(shuffle->getExpr(1))};
    return lanewise(result, [&](unsigned i) {
      const std::int64_t index =
          shuffle->getExpr(i + 2)->EvaluateKnownConstInt(context_).getExtValue();
      return index < 0 ? zero : lane(operands[index / count], source, index % count);
    });
  }
  return vector_logic(expression);
}

std::optional<Code> Vectors::vector_logic(const Expr* expression) {
  const QualType result = expression->getType();
  const SourceLocation location = expression->getExprLoc();
  const auto is_set = [&](const Code& vector, const Expr* operand, unsigned i) {
    return values_.convert(lane(vector, operand->getType(), i), lane_type(operand->getType()),
                           context_.BoolTy, location);
  };
  const auto as_mask = [&](const Code& condition) {
    return with_scope("twin::apply", "Op::Neg",
                      values_.convert(condition, context_.BoolTy, lane_type(result), location));
  };
  if (const auto* one = dyn_cast<UnaryOperator>(expression);
      one && llvm::is_contained({UO_Minus, UO_Not, UO_LNot}, one->getOpcode())) {
    const Code operand = held_operand(one->getSubExpr());
    return lanewise(result, [&](unsigned i) {
      if (one->getOpcode() == UO_LNot)
        return as_mask(with_scope("twin::apply", "Op::Not", is_set(operand, one->getSubExpr(), i)));
      return with_scope("twin::apply", one->getOpcode() == UO_Minus ? "Op::Neg" : "Op::Not",
                        lane(operand, result, i));
    });
  }
  if (const auto* two = dyn_cast<BinaryOperator>(expression); two && two->isLogicalOp()) {
    const std::array operands{held_operand(two->getLHS()), held_operand(two->getRHS())};
    return lanewise(result, [&](unsigned i) {
      return as_mask(with_scope("twin::apply", two->getOpcode() == BO_LAnd ? "Op::And" : "Op::Or",
                                is_set(operands[0], two->getLHS(), i),
                                is_set(operands[1], two->getRHS(), i)));
    });
  }
  const auto* choice = dyn_cast<ConditionalOperator>(expression);
  if (choice == nullptr || !choice->getCond()->getType()->isVectorType()) return std::nullopt;
  const QualType tested = choice->getCond()->getType();
  const std::array operands{held_operand(choice->getCond()), held_operand(choice->getTrueExpr()),
                            held_operand(choice->getFalseExpr())};
  return lanewise(result, [&](unsigned i) {
    // OpenCL's vectors choose by the highest bit.
    const QualType mask = mask_for(context_, lane_type(tested));
    const Code is_negative =
        with_scope("twin::apply", "Op::Less",
                   values_.convert(lane(operands[0], tested, i), lane_type(tested), mask, location),
                   values_.convert("lit(0)", context_.IntTy, mask, location));
    return with_scope(
        "twin::apply", "Op::Select",
        tested->isExtVectorType() ? is_negative : is_set(operands[0], choice->getCond(), i),
        lane(operands[1], result, i), lane(operands[2], result, i));
  });
}

std::optional<Code> Vectors::call_simd(const CallExpr* expression, StringRef name) {
  if (name == "nontemporal_load")
    return values_.load(values_.value(expression->getArg(0)), expression->getType());
  if (name == "nontemporal_store") {
    std::vector<Code> operands{values_.value(expression->getArg(0))};
    add_operand(operands, [&] { return values_.value(expression->getArg(1)); });
    perform("store", operands[1], type(expression->getArg(0)->getType()), operands[0]);
    return "";
  }
  if (!name.consume_front("ia32_") && !name.starts_with("elementwise_")) return std::nullopt;
  if (find<FunctionDecl>(find<NamespaceDecl>(unit_.detail, "libc"), concat("ia32_", name)))
    return std::nullopt;
  twin_.traits |= Repeats;  // So that it can run natively, if the runtime lacks the instruction.
  std::vector<Code> operands;
  for (const Expr* passed : expression->arguments())
    add_operand(operands, [&] { return values_.value(passed); });
  for (const auto [operand, passed] : llvm::zip(operands, expression->arguments())) {
    operand = concat("{", operand, ", &", type(passed->getType()), "}");
  }
  mark_line(expression->getExprLoc());
  const QualType result = expression->getType();
  return declare("lanes", with_scope("libc::simd", quote(name),
                                     result->isVoidType() ? "type::u8" : type(result),
                                     concat("{", comma_list(operands), "}")));
}

/// Libraries spell `minps` and `maxps` so, to keep the order of the operands.
bool Vectors::simd_assembly(const GCCAsmStmt* statement) {
  const std::string text = statement->generateAsmString(context_);
  auto [name, order] = StringRef(text).trim().split(' ');
  const bool has_three = name.consume_front("v");
  const bool fits = (name.starts_with("min") || name.starts_with("max")) &&
                    statement->getNumOutputs() == 1 &&
                    order == (has_three ? "$1, $2, $0" : "$1, $0") &&
                    statement->getNumInputs() == (has_three ? 2 : 1) &&
                    statement->getOutputExpr(0)->getType()->isVectorType();
  if (!fits) return false;
  const QualType vector = statement->getOutputExpr(0)->getType();
  const Code target = hold(places_.place(statement->getOutputExpr(0)));
  const Code second = hold(values_.argument(statement->getInputExpr(0)));
  const Code first = has_three ? hold(values_.argument(statement->getInputExpr(1))) : target;
  const Code described = type(vector);
  perform(
      "store", target, described,
      with_scope("libc::simd", quote(name), described,
                 concat("{{", first, ", &", described, "}, {", second, ", &", described, "}}")));
  return true;
}

}  // namespace cube::plugin
