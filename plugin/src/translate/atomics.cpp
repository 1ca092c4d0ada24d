#include "queries.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {

Code Atomics::atomic(const AtomicExpr* operation) {
  StringRef name = operation->getOpAsString();
  const QualType item = operation->getValueType();
  if (!name.consume_front("__atomic_") || size_of(context_, item) > 8)
    return refuse_construct(operation);
  twin_.traits |= NeedsHost;  // For an object of the host's.
  // These take their values by address, unless they end in `_n`.
  const bool by_address =
      llvm::is_contained({"load", "store", "exchange", "compare_exchange"}, name);
  name.consume_back("_n");

  const auto held = [&](const Expr* operand) { return hold(values_.value(operand)); };
  const auto in_place = [&](const Expr* operand) {
    if (by_address) return held(operand);
    return hold(with_scope("temporary", type(operand->getType()), values_.value(operand)));
  };
  const Code object = held(operation->getPtr());
  Code operand = "null_pointer()";
  Code before;
  if (name == "compare_exchange") {
    before = held(operation->getVal1());
    operand = in_place(operation->getVal2());
    values_.discard(operation->getWeak());
    values_.discard(operation->getOrderFail());
  } else if (name == "load") {
    if (by_address) before = held(operation->getVal1());
  } else {
    operand = in_place(operation->getVal1());
    if (by_address && name == "exchange") before = held(operation->getVal2());
  }
  if (before.empty()) before = hold(with_scope("temporary", type(item)));
  const Code order = held(operation->getOrder());
  mark_line(operation->getExprLoc());
  Code succeeds = declare("succeeds", with_scope("libc::atomic", quote(name), type(item), object,
                                                 operand, before, order));
  if (name == "compare_exchange") return succeeds;
  return operation->getType()->isVoidType() ? "" : values_.load(before, item);
}

}  // namespace cube::plugin
