#include "signatures.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// The class in `libc` that does the arithmetic of a type, or nothing.
StringRef emulator_of(const ASTContext& context, QualType type) {
  if (type->isSpecificBuiltinType(BuiltinType::Int128)) return "Int128";
  if (type->isSpecificBuiltinType(BuiltinType::UInt128)) return "UInt128";
  if (is_long_float(context, type)) {
    return &context.getFloatTypeSemantics(type) == &llvm::APFloat::IEEEquad() ? "Binary128"
                                                                              : "X87Float";
  }
  const auto* complex = type->getAs<ComplexType>();
  if (complex == nullptr) return "";
  if (complex->getElementType()->isSpecificBuiltinType(BuiltinType::Float)) return "ComplexFloat";
  return complex->getElementType()->isSpecificBuiltinType(BuiltinType::Double) ? "ComplexDouble"
                                                                               : "";
}

bool passes_its_argument_on(const FunctionDecl* function) {
  switch (function->getBuiltinID()) {
    case Builtin::BImove:
    case Builtin::BImove_if_noexcept:
    case Builtin::BIforward:
    case Builtin::BIforward_like:
    case Builtin::BIas_const:
    case Builtin::BIaddressof:
    case Builtin::BI__addressof:
    case Builtin::BI__builtin_addressof:
    case Builtin::BI__builtin_launder:
    case Builtin::BI__builtin_assume_aligned:
    case Builtin::BI__builtin_unpredictable:
    case Builtin::BI__builtin_expect:
    case Builtin::BI__builtin_expect_with_probability: return true;
    default: return false;
  }
}

/// The built-ins that take an unsigned integer of any width, and perhaps a result for zero.
bool counts_bits(StringRef name) { return llvm::is_contained({"clzg", "ctzg", "popcountg"}, name); }

bool uses_the_heap(const FunctionDecl* function) {
  if (!is_c_function(function)) return function->isReplaceableGlobalAllocationFunction();
  const StringRef name = c_name(function);
  return name.starts_with("operator_") ||
         llvm::is_contained({"malloc", "calloc", "realloc", "free"}, name);
}

}  // namespace

/// The calls that depend on their expressions, and not only on the values of those.
std::optional<Code> Builtins::call_intrinsic(const CallExpr* expression,
                                             const FunctionDecl* callee) {
  const SourceLocation location = expression->getExprLoc();
  if (passes_its_argument_on(callee)) {
    Code first = values_.argument(expression->getArg(0));
    if (expression->getNumArgs() > 1) first = hold(first);
    for (const Expr* hint : llvm::drop_begin(expression->arguments())) values_.discard(hint);
    return first;
  }
  const bool is_c = is_c_function(callee);
  if (callee->isNoReturn() && (is_c || is_library(callee)) && !find_hand_written_twin(callee) &&
      !(is_c && c_name(callee) == "__assert_fail")) {
    failures_.fail_by(expression);
    return calls_.typed_if_number(no_value, callee->getReturnType());
  }
  if (uses_the_heap(callee)) {
    return refuse(location,
                  "a kernel cannot use 'new' or the heap; use std::array, cube::Sequence, or a "
                  "[[cube::comptime]] container that changes under no device condition");
  }
  if (!is_c) return std::nullopt;

  const StringRef name = c_name(callee);
  if (name == "__assert_fail") twin_.traits |= Asserts;
  if (llvm::is_contained({"assume", "prefetch", "_mm_prefetch", "_mm_pause", "ia32_pause",
                          "__atomic_signal_fence"},
                         name))
    return "";
  if (auto lanes = vectors_.call_simd(expression, name)) return lanes;
  if (name == "constant_p") return "lit(0)";
  for (const Expr* passed : expression->arguments()) {
    const QualType given = passed->getType();
    if (passed->isPRValue() && form(given) == Form::Object && !given->isAnyComplexType() &&
        !given->isRecordType() && !counts_bits(name) && !is_long_float(context_, given)) {
      return refuse(location, concat("a kernel cannot call '", name, "' on '",
                                     describe(context_, given), "'"));
    }
  }
  if (counts_bits(name) && form(expression->getArg(0)->getType()) == Form::Object) {
    std::vector<Code> operands;
    for (const Expr* passed : expression->arguments()) {
      add_operand(operands, [&] { return values_.argument(passed); });
    }
    const char* suffix = operands.size() == 2 ? "_or" : "";
    return emulate(expression->getArg(0)->getType(), concat(name, suffix), operands, location);
  }
  if (!name.ends_with("_overflow") || expression->getNumArgs() != 3) return std::nullopt;
  const QualType result = expression->getArg(2)->getType()->getPointeeType();
  if (form(result) != Form::Number) return refuse_construct(expression);
  std::vector<Code> operands;
  for (const Expr* passed : expression->arguments()) {
    add_operand(operands, [&] { return values_.value(passed); });
  }
  const StringRef op = name.contains("add") ? "Op::Add" : "Op::Sub";
  return declare("overflows", with_scope("libc::overflows", name.contains("mul") ? "Op::Mul" : op,
                                         comma_list(operands), type(result)));
}

std::optional<Code> Builtins::invoke_c_function(const Call& call) {
  const FunctionDecl* callee = call.callee;
  const auto* libc = find<NamespaceDecl>(unit_.detail, "libc");
  if (callee->isInStdNamespace() && callee->getIdentifier() != nullptr &&
      callee->getName() == "_Hash_bytes") {
    return calls_.invoke(
        {find<FunctionDecl>(libc, "hash_bytes"), call.location, {}, {}, call.arguments});
  }
  if (!is_c_function(callee)) return std::nullopt;
  if (!call.long_float.isNull()) return call_long_math(call);
  StringRef name = c_name(callee);
  if (name == "printf" || name == "__printf_chk") {
    twin_.traits |= UsesDevice;
    const ArrayRef<Code> arguments = ArrayRef(call.arguments).drop_front(name == "printf" ? 0 : 1);
    return declare("printed", with_scope("libc::print", concat("{", comma_list(arguments), "}")));
  }
  if (!callee->param_empty() && callee->getParamDecl(0)->getType()->isAnyComplexType()) {
    const QualType complex = callee->getParamDecl(0)->getType();
    if (emulator_of(context_, complex) == "ComplexFloat") name.consume_back("f");
    Code result = emulate(complex, name, call.arguments, call.location);
    if (call.result.empty()) return result;
    perform("store", call.result, type(complex), result);
    return "";
  }

  if (const FunctionDecl* stand_in = find_stand_in(libc, callee, call.arguments.size())) {
    if (!stand_in->getName().starts_with("__expand_")) {
      return calls_.invoke({stand_in, call.location, call.result, {}, call.arguments});
    }
    return calls_.finish_call(
        with_scope(concat("libc::", stand_in->getName()), comma_list(call.arguments)),
        callee->getReturnType(), name);
  }
  if (!callee->isImplicit()) return std::nullopt;
  return refuse(call.location, concat("a kernel cannot call '", callee->getName(), "'"));
}

/// What is exact has a function in the type's own class. The rest is done in binary128.
Code Builtins::call_long_math(const Call& call) {
  const QualType number = call.long_float;
  const QualType returned = call.callee->getReturnType();
  StringRef name = c_name(call.callee);
  const auto knows = [&](StringRef candidate) {
    return find_emulation(emulator_of(context_, number), candidate) ||
           find_emulation("QuadMath", candidate);
  };
  if (!knows(name) && !name.consume_back("l")) name.consume_back("f128");
  const FunctionDecl* function = find_emulation("QuadMath", name);
  Code result;
  if (find_emulation(emulator_of(context_, number), name) != nullptr) {
    result = emulate(number, name, call.arguments, call.location);
  } else if (function != nullptr) {
    // With comptime arguments it is the host's own, as for a `double`.
    twin_.traits |= NeedsHost | (is_stock(function_) ? IsHostCode : 0);
    perform("libc::prefer_host");
    const QualType quad = context_.Float128Ty;
    std::vector<Code> operands;
    for (const auto [operand, parameter] : llvm::zip(call.arguments, call.callee->parameters())) {
      const bool is_long = is_long_float(context_, parameter->getType());
      add_operand(operands, [&] {
        return is_long ? values_.convert(operand, number, quad, call.location) : operand;
      });
    }
    const Code wide = returns_in_place(function) ? hold(with_scope("temporary", type(quad))) : "";
    result = calls_.invoke({function, call.location, wide, {}, operands});
    if (!wide.empty()) result = values_.convert(wide, quad, number, call.location);
  } else {
    return refuse(call.location, concat("a kernel cannot call '", c_name(call.callee), "' on '",
                                        describe(context_, number), "'; use 'double'"));
  }
  if (call.result.empty()) return result;
  perform("store", call.result, type(returned), result);
  return "";
}

const FunctionDecl* Builtins::find_emulation(StringRef emulator, StringRef name) {
  const auto* alias = find<TypedefNameDecl>(find<NamespaceDecl>(unit_.detail, "libc"), emulator);
  if (alias == nullptr ||
      !unit_.sema.isCompleteType(alias->getLocation(), alias->getUnderlyingType()))
    return nullptr;
  const auto* function = find<FunctionDecl>(alias->getUnderlyingType()->getAsCXXRecordDecl(), name);
  return function != nullptr && function->getAccess() == AS_public ? function : nullptr;
}

Code Builtins::emulate(QualType emulated, StringRef name, std::vector<Code> operands,
                       SourceLocation location, QualType result) {
  const FunctionDecl* function = find_emulation(emulator_of(context_, emulated), name);
  if (function == nullptr) {
    return refuse(location, concat("a kernel cannot do this arithmetic on '",
                                   describe(context_, emulated), "'"));
  }
  Code object;
  if (returns_in_place(function))
    object = hold(with_scope("temporary", type(result.isNull() ? emulated : result)));
  const Code number = calls_.invoke({function, location, object, {}, std::move(operands)});
  return object.empty() ? number : object;
}

}  // namespace cube::plugin
