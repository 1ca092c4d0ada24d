#include <algorithm>

#include "optimize/integers.hpp"
#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {

void narrow_checks(ir::Builder& builder, const Survey& survey) {
  ir::Kernel& kernel = builder.kernel();
  Integers integers(kernel, survey);
  const auto int_behind = [&](Id id) {
    const bool widens = kernel[id].op == Op::Cast && survey.is_transparent(id) &&
                        builder.type(kernel[id].operands[0]).scalar == Scalar::I32;
    return widens ? std::optional(kernel[id].operands[0]) : std::nullopt;
  };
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
  for_each_region(kernel, [&](ir::Region& region) {
    rebuild(builder, region, [&](Id id) {
      ir::Instruction& less = kernel[id];
      const bool is_wide = less.op == Op::Less && survey.is_transparent(id) &&
                           builder.type(less.operands[0]).scalar == Scalar::U64;
      const auto index = is_wide ? int_behind(less.operands[0]) : std::nullopt;
      if (index && integers.interval(integers.value(less.operands[1])).high <= Wide{1} << 31 &&
          !may_be_stepped(*index)) {
        builder.set_location(less.location);
        less.operands = {narrowed(*index), narrowed(less.operands[1])};
      }
      region.push_back(id);
    });
  });
}

}  // namespace cube::detail::optimize
