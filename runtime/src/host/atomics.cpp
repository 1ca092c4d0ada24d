// Atomic operations, a lane at a time. One thread runs a whole cube, so on shared memory they are
// plain loads and stores.
#include <fmt/format.h>

#include "host/effects.hpp"

namespace cube::detail::host {
namespace {

class Atomic {
 public:
  Atomic(Gang& gang, const ir::Instruction& instruction)
      : code_(gang.code),
        arithmetic_(gang.code, gang.layout.processor, {}),
        op_(instruction.op),
        scalar_(item_of(gang.kernel, instruction).scalar),
        tag_(memory_tag(gang.kernel, instruction.operands[0])) {
    const ir::Space space = gang.kernel.memory(instruction.operands[0]).space;
    is_contested_ = space == ir::Space::Global || space == ir::Space::Anywhere;
  }

  /// Gives what the item held.
  Term apply(const Term& pointer, const Terms& operands) {
    if (!is_contested_) {
      Term held = code_.load(kind_, pointer, tag_);
      if (op_ != Op::AtomicLoad) code_.store(updated(held, operands), pointer, tag_);
      return held;
    }
    if (op_ == Op::AtomicLoad) return read(pointer);
    if (op_ == Op::AtomicStore) {
      code_.statement(fmt::format("store atomic {} {}", list_of({operands[0], pointer}), order()));
      return operands[0];
    }
    if (op_ == Op::AtomicCompareExchange) return exchange_if(pointer, operands[0], operands[1]);
    if (ir::is_float(scalar_) && op_ != Op::AtomicExchange) return retry(pointer, operands);
    return code_.value(kind_, fmt::format("atomicrmw {} {} {}", operation(),
                                          list_of({pointer, operands[0]}), order()));
  }

 private:
  [[nodiscard]] std::string order() const {
    return fmt::format("monotonic, align {}", ir::size_of(scalar_));
  }

  [[nodiscard]] std::string_view operation() const {
    switch (op_) {
      case Op::AtomicAdd: return "add";
      case Op::AtomicMin: return ir::is_signed(scalar_) ? "min" : "umin";
      case Op::AtomicMax: return ir::is_signed(scalar_) ? "max" : "umax";
      case Op::AtomicAnd: return "and";
      case Op::AtomicOr: return "or";
      case Op::AtomicXor: return "xor";
      default: return "xchg";
    }
  }

  Term updated(const Term& held, const Terms& operands) {
    const Term& value = operands[0];
    const auto with = [&](Op op) {
      return arithmetic_.compute(op, scalar_, scalar_, {held, value});
    };
    const bool is_float = ir::is_float(scalar_);
    switch (op_) {
      case Op::AtomicCompareExchange: return code_.select(has_bits(held, value), operands[1], held);
      case Op::AtomicAdd: return with(Op::Add);
      case Op::AtomicMin:
        return is_float ? with(Op::Fmin) : code_.select(with(Op::Less), held, value);
      case Op::AtomicMax:
        return is_float ? with(Op::Fmax) : code_.select(with(Op::Less), value, held);
      case Op::AtomicAnd:
      case Op::AtomicOr:
      case Op::AtomicXor: return code_.apply(operation(), held, value);
      default: return value;
    }
  }

  Term has_bits(const Term& a, const Term& b) {
    const Term bits = code_.bits_of(a);
    return code_.compare("eq", bits, code_.bits_of(b));
  }

  Term read(const Term& pointer) {
    return code_.value(
        kind_, fmt::format("load atomic {}, {} {}", kind_.text(), pointer.typed(), order()));
  }

  Term exchange_if(const Term& pointer, const Term& expected, const Term& next) {
    const Terms operands{pointer, code_.bits_of(expected), code_.bits_of(next)};
    const Kind word = operands[1].kind;
    const Term pair =
        code_.value({}, fmt::format("cmpxchg {} monotonic {}", list_of(operands), order()));
    const Term held =
        code_.value(word, fmt::format("extractvalue {{{}, i1}} {}, 0", word.text(), pair.text));
    return code_.convert("bitcast", held, kind_.element);
  }

  Term retry(const Term& pointer, const Terms& operands) {
    const Label again = code_.label();
    code_.place(again);
    Term expected = read(pointer);
    const Term held = exchange_if(pointer, expected, updated(expected, operands));
    code_.jump_if(code_.negate(has_bits(held, expected)), again, Odds::Seldom);
    return expected;
  }

  Code& code_;
  Arithmetic arithmetic_;
  Op op_;
  Scalar scalar_;
  Kind kind_{element_of(scalar_)};
  std::string tag_;
  bool is_contested_;
};

}  // namespace

void update_atomically(Gang& gang, ir::Id id) {
  const ir::Instruction& instruction = gang.kernel[id];
  Code& code = gang.code;
  const ir::Type item = item_of(gang.kernel, instruction);
  const Term pointers = pointer_for(gang, id, 0, item.size());
  Terms operands;
  for (std::size_t i = 3; i < instruction.operands.size(); ++i)
    operands.push_back(gang.number(id, i));
  const Slot results = code.slot({element_of(item.scalar), gang.lanes});
  code.set(results, constant(results.kind, 0));
  const Term guard = gang.number(id, 2);
  code.for_each_lane(code.both(gang.active(), guard), [&](const Term& lane) {
    Terms own;
    for (const Term& operand : operands) own.push_back(code.lane(operand, lane));
    const Term held = Atomic(gang, instruction).apply(code.lane(pointers, lane), own);
    code.set(results, code.with_lane(code.get(results), lane, held));
  });
  if (instruction.type != ir::no_type) gang.define(id, {code.get(results)});
}

void fence(Gang& gang, ir::Id id) {
  gang.code.statement(gang.kernel[id].immediate != 0 ? "fence seq_cst" : "fence acq_rel");
}

}  // namespace cube::detail::host
