#include <algorithm>

#include "optimize/integers.hpp"
#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {

bool narrow_checks(Draft& draft) {
  ir::Builder& builder = draft.builder;
  ir::Kernel& kernel = draft.kernel;
  const auto compares_widened_int = [&](const ir::Instruction& less) {
    if (less.op != Op::Less) return false;
    const ir::Instruction& cast = kernel[less.operands[0]];
    return cast.op == Op::Cast && cast.type.scalar == Scalar::U64 &&
           builder.type(cast.operands[0]).scalar == Scalar::I32;
  };
  if (std::ranges::none_of(kernel.instructions, compares_widened_int)) return false;

  const Survey& survey = draft.survey();
  Integers integers(kernel, survey);
  const auto int_behind = [&](Id less) { return kernel[kernel[less].operands[0]].operands[0]; };
  const auto narrowed = [&](Id id) { return builder.pure(Op::Cast, {Scalar::U32}, {id}); };
  // NVRTC may step such an index in 64 bits, where an overflow would lead elsewhere than in 32.
  const auto may_be_stepped = [&](Id index) {
    const auto is_stepped = [&](Atom atom) {
      return integers.step(Integers::id_of(atom)).has_value();
    };
    return std::ranges::any_of(integers.unwrapped(index).terms(), [&](const auto& term) {
      return std::ranges::any_of(term.atoms, is_stepped);
    });
  };
  const auto can_narrow = [&](Id id) {
    const ir::Instruction& less = kernel[id];
    return compares_widened_int(less) && survey.is_transparent(id) &&
           survey.is_transparent(less.operands[0]) &&
           integers.interval(integers.value(less.operands[1])).high <= Wide{1} << 31 &&
           !may_be_stepped(int_behind(id));
  };
  return rewrite_each(builder, can_narrow, [&](Id id) {
    ir::Instruction& less = kernel[id];
    builder.set_location(less.location);
    less.operands = {narrowed(int_behind(id)), narrowed(less.operands[1])};
    builder.region().push_back(id);
  });
}

}  // namespace cube::detail::optimize
