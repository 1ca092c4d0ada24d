#include "cube/gpu/ptx.hpp"

#include <optional>

#include "builtins/operands.hpp"
#include "expand/access.hpp"

namespace cube::detail {
namespace {

Value address_in_space(Scope& scope, const Place& place) {
  const Root& root = scope.roots[place.root];
  if (root.kind == Root::Kind::Buffer &&
      scope.kernel.memory(*root.memory).space == ir::Space::Global) {
    return pointer_to_integer(scope, pointer_to(scope, {{place}}));
  }
  memory_of(scope, place, {"what is not global and is passed to PTX", ir::Space::Shared, 0, 1});
  const ir::Ids access = byte_operands(scope, place, lit(true));
  return add(scope, perform(scope, Op::SharedAddress, {Scalar::U32}, {access[0]}),
             twin::cast(scope, from_ir(scope, access[1]), Scalar::U32));
}

Value address_operand(Scope& scope, Value pointer) {
  std::optional<Scalar> width;
  return select_place(scope, pointer, [&](const Place& place) {
    const Value address = address_in_space(scope, place);
    if (width.value_or(address.scalar) != address.scalar) {
      twin::refuse(scope, "a pointer for PTX cannot lead to both global and shared memory");
    }
    width = address.scalar;
    return address;
  });
}

}  // namespace

Value inline_ptx(Scope& scope, Value text, Value size, Scalar result, unsigned results,
                 Elements operands) {
  require_feature(scope, Feature::InlinePtx, "inline PTX");
  const auto code = known_text(scope, text, require_known(scope, size, "the text of PTX"));
  if (!code) twin::refuse(scope, "the text of PTX must be comptime");
  ir::Instruction instruction{
      .op = Op::InlinePtx,
      .type = results == 0 ? ir::no_type : ir::Type{result, static_cast<std::uint16_t>(results)},
      .text = scope.builder.intern(*code)};
  for (const Value operand : operands) {
    instruction.operands.push_back(
        to_ir(scope, is_pointer(operand) ? address_operand(scope, operand) : operand));
  }
  const ir::Id id = scope.builder.append(std::move(instruction));
  return results == 0 ? Value{} : from_ir(scope, id);
}

}  // namespace cube::detail
