#include <algorithm>

#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {

bool take_high_products(Draft& draft) {
  ir::Builder& builder = draft.builder;
  ir::Kernel& kernel = draft.kernel;
  const auto is = [&](Id id, Op op, Scalar scalar) {
    return kernel[id].op == op && kernel[id].type == ir::Type{scalar};
  };
  const auto is_narrow = [&](Id id) {
    if (kernel[id].op == Op::Constant) return kernel[id].immediate <= ir::mask_of(Scalar::U32);
    return kernel[id].op == Op::Cast && builder.type(kernel[id].operands[0]).scalar == Scalar::U32;
  };
  const auto narrowed = [&](Id id) {
    if (kernel[id].op == Op::Constant) return builder.constant(Scalar::U32, kernel[id].immediate);
    const Id source = kernel[id].operands[0];
    // A variable may have changed since it was widened.
    if (kernel[source].op != Op::Variable) return source;
    return builder.append({.op = Op::Cast, .type = {Scalar::U32}, .operands = {id}});
  };
  const auto first_operand = [&](Id id) { return kernel[id].operands[0]; };
  const auto is_high_half = [&](Id id) {
    if (!is(id, Op::Cast, Scalar::U32) || !is(first_operand(id), Op::Shr, Scalar::U64))
      return false;
    const ir::Ids& shift = kernel[first_operand(id)].operands;
    return is(shift[0], Op::Mul, Scalar::U64) && builder.constant_value(shift[1]) == 32U &&
           std::ranges::all_of(kernel[shift[0]].operands, is_narrow);
  };
  return rewrite_each(builder, is_high_half, [&](Id id) {
    const ir::Ids& factors = kernel[first_operand(first_operand(id))].operands;
    builder.set_location(kernel[id].location);
    kernel[id].operands = {narrowed(factors[0]), narrowed(factors[1])};
    kernel[id].op = Op::MulHigh;
    builder.region().push_back(id);
  });
}

}  // namespace cube::detail::optimize
