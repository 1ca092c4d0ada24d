#include "cube/gpu/cmma.hpp"

#include "builtins/operands.hpp"
#include "expand/access.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "ir/forms.hpp"

namespace cube::detail {
namespace {

constexpr std::uint64_t start_alignment = 32;
constexpr std::uint64_t stride_alignment = 16;

Value starts_aligned(Scope& scope, const Place& place, ir::Id memory) {
  const bool memory_is_aligned = scope.kernel.memory(memory).alignment >= start_alignment;
  if (memory_is_aligned && place.alignment() >= start_alignment) return lit(true);
  const Value start = memory_is_aligned ? byte_of(scope, place)
                                        : pointer_to_integer(scope, pointer_to(scope, {{place}}));
  return is_multiple(scope, start, start_alignment);
}

/// Checks the matrix at the start of a slice, and gives the operands of an access to it.
ir::Ids matrix_operands(Scope& scope, FragmentForm form, const Place& place, Value stride) {
  const std::optional<ir::Id> memory = scope.roots[place.root].memory;
  const ir::Space space = memory ? scope.kernel.memory(*memory).space : ir::Space::Local;
  if (space != ir::Space::Global && space != ir::Space::Shared) {
    twin::refuse(scope, "a fragment's matrix must be in global or this cube's shared memory");
  }
  const bool by_rows = form.layout == cmma::Layout::RowMajor;
  const unsigned runs = by_rows ? ir::rows_of(form) : ir::columns_of(form);
  const unsigned run_length = by_rows ? ir::columns_of(form) : ir::rows_of(form);
  const Value pitch = twin::cast(scope, stride, Scalar::U64);
  const Value last =
      add(scope, multiply(scope, pitch, known_index(runs - 1)), known_index(run_length - 1));
  const Value pitch_bytes = multiply(scope, pitch, known_index(place.stride));

  Value valid = guard(scope, less(scope, last, place.count),
                      "the matrix ends at index {}, out of range for length {}", last, place.count);
  valid = both(scope, valid,
               guard(scope, starts_aligned(scope, place, *memory),
                     "the matrix does not start at a multiple of 32 bytes"));
  valid = both(scope, valid,
               guard(scope, is_multiple(scope, pitch_bytes, stride_alignment),
                     "a stride of {} items is no multiple of 16 bytes", stride));
  ir::Ids operands = access_operands(scope, {*memory, place, valid}, place.stride);
  operands.push_back(to_ir(scope, stride));
  return operands;
}

/// A fragment that was value-initialised is still one number.
ir::Id fragment_operand(Scope& scope, FragmentForm form, cmma::Role role, Value fragment) {
  form.role = role;
  form.element = fragment.scalar;
  return to_ir(scope, fragment_filled(scope, form, fragment));
}

}  // namespace

Value fragment_filled(Scope& scope, FragmentForm form, Value value) {
  return broadcast(scope, value, ir::type_of(form).lanes);
}

Value fragment_load(Scope& scope, FragmentForm form, Value source, Value stride) {
  require_tensor_cores(scope, "a tensor-core fragment");
  return branch_on_place(scope, source, [&](const Place& place) {
    return perform(scope, Op::FragmentLoad, ir::type_of(form),
                   matrix_operands(scope, form, place, stride), ir::pack(form));
  });
}

void fragment_store(Scope& scope, FragmentForm form, Value target, Value stride, Value fragment) {
  require_tensor_cores(scope, "a tensor-core fragment");
  branch_on_place(scope, target, [&](const Place& place) {
    ir::Ids operands = matrix_operands(scope, form, place, stride);
    operands.push_back(fragment_operand(scope, form, form.role, fragment));
    return perform(scope, Op::FragmentStore, ir::no_type, std::move(operands), ir::pack(form));
  });
}

Value fragment_product(Scope& scope, FragmentForm form, Value a, Value b, Value c) {
  require_tensor_cores(scope, "a tensor-core fragment");
  ir::Ids operands{fragment_operand(scope, form, cmma::Role::A, a),
                   fragment_operand(scope, form, cmma::Role::B, b),
                   fragment_operand(scope, form, cmma::Role::Accumulator, c)};
  const ir::Type type = scope.builder.type(operands.back());
  return perform(scope, Op::FragmentMma, type, std::move(operands), ir::pack(form));
}

}  // namespace cube::detail
