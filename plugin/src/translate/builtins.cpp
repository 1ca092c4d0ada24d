// Clang's built-ins and the C library, which have no body to make a twin from.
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
std::optional<Code> Translator::call_intrinsic(const CallExpr* expression,
                                               const FunctionDecl* callee) {
  const SourceLocation location = expression->getExprLoc();
  if (passes_its_argument_on(callee)) {
    Code first = argument(expression->getArg(0));
    if (expression->getNumArgs() > 1) first = hold(first);
    for (const Expr* hint : llvm::drop_begin(expression->arguments())) discard(hint);
    return first;
  }
  const bool is_c = is_c_function(callee);
  if (callee->isNoReturn() && (is_c || is_library(callee)) && !find_hand_written_twin(callee) &&
      !(is_c && c_name(callee) == "__assert_fail")) {
    mark_line(location);
    perform(is_c ? "fail" : "throws", quote(concat("'", describe(callee), "' was called")));
    if (describe(callee) == "device_only") twin_.traits |= UsesDevice;
    return typed_if_number(no_value, callee->getReturnType());
  }
  if (uses_the_heap(callee)) {
    return refuse(location,
                  "a kernel cannot use 'new' or the heap; use std::array, cube::Sequence, or a "
                  "[[cube::comptime]] container that changes under no device condition");
  }
  if (!is_c) return std::nullopt;

  const StringRef name = c_name(callee);
  if (name == "__assert_fail") twin_.traits |= Asserts;
  if (name == "assume" || name == "prefetch") return "";
  if (name == "constant_p") return "lit(0)";
  for (const Expr* passed : expression->arguments()) {
    const QualType given = passed->getType();
    if (passed->isPRValue() && form(given) == Form::Object && !given->isAnyComplexType() &&
        !given->isRecordType() && !counts_bits(name)) {
      return refuse(location, concat("a kernel cannot call '", name, "' on '",
                                     describe(context_, given), "'"));
    }
  }
  if (counts_bits(name) && form(expression->getArg(0)->getType()) == Form::Object) {
    std::vector<Code> operands;
    for (const Expr* passed : expression->arguments()) {
      add_operand(operands, [&] { return argument(passed); });
    }
    const char* suffix = operands.size() == 2 ? "_or" : "";
    return emulate(expression->getArg(0)->getType(), concat(name, suffix), operands, location);
  }
  if (!name.ends_with("_overflow") || expression->getNumArgs() != 3) return std::nullopt;
  const QualType result = expression->getArg(2)->getType()->getPointeeType();
  if (form(result) != Form::Number) return refuse_construct(expression);
  std::vector<Code> operands;
  for (const Expr* passed : expression->arguments()) {
    add_operand(operands, [&] { return value(passed); });
  }
  const StringRef op = name.contains("add") ? "Op::Add" : "Op::Sub";
  return declare("overflows", with_scope("libc::overflows", name.contains("mul") ? "Op::Mul" : op,
                                         comma_list(operands), type(result)));
}

std::optional<Code> Translator::invoke_c_function(const Call& call) {
  const FunctionDecl* callee = call.callee;
  if (!is_c_function(callee)) return std::nullopt;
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

  const auto* libc = find<NamespaceDecl>(unit_.detail, "libc");
  if (const FunctionDecl* stand_in = find_stand_in(libc, callee, call.arguments.size())) {
    if (!stand_in->getName().starts_with("__expand_")) {
      return invoke({stand_in, call.location, call.result, {}, call.arguments});
    }
    return finish_call(
        with_scope(concat("libc::", stand_in->getName()), comma_list(call.arguments)),
        callee->getReturnType(), name);
  }
  if (!callee->isImplicit()) return std::nullopt;
  return refuse(call.location, concat("a kernel cannot call '", callee->getName(), "'"));
}

Code Translator::emulate(QualType emulated, StringRef name, std::vector<Code> operands,
                         SourceLocation location) {
  const auto* emulator = find<TypedefNameDecl>(find<NamespaceDecl>(unit_.detail, "libc"),
                                               emulator_of(context_, emulated));
  const FunctionDecl* function = nullptr;
  if (emulator != nullptr && unit_.sema.isCompleteType(location, emulator->getUnderlyingType())) {
    function = find<FunctionDecl>(emulator->getUnderlyingType()->getAsCXXRecordDecl(), name);
  }
  if (function == nullptr) {
    return refuse(location, concat("a kernel cannot do this arithmetic on '",
                                   describe(context_, emulated), "'"));
  }
  Code result;
  if (returns_in_place(function)) result = hold(with_scope("temporary", type(emulated)));
  const Code number = invoke({function, location, result, {}, std::move(operands)});
  return result.empty() ? number : result;
}

}  // namespace cube::plugin
