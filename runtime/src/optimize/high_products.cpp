#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {

void take_high_products(ir::Builder& builder) {
  ir::Kernel& kernel = builder.kernel();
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
  const auto take = [&](Id id) {
    if (!is(id, Op::Cast, Scalar::U32) || !is(kernel[id].operands[0], Op::Shr, Scalar::U64)) return;
    const std::vector<Id>& shift = kernel[kernel[id].operands[0]].operands;
    if (!is(shift[0], Op::Mul, Scalar::U64) || builder.constant_value(shift[1]) != 32U) return;
    const std::vector<Id>& factors = kernel[shift[0]].operands;
    if (!is_narrow(factors[0]) || !is_narrow(factors[1])) return;
    builder.set_location(kernel[id].location);
    kernel[id].operands = {narrowed(factors[0]), narrowed(factors[1])};
    kernel[id].op = Op::MulHigh;
  };
  for_each_region(kernel, [&](ir::Region& region) {
    rebuild(builder, region, [&](Id id) {
      take(id);
      region.push_back(id);
    });
  });
}

}  // namespace cube::detail::optimize
