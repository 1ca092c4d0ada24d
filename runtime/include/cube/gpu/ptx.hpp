// Inline PTX, for what has no built-in. It needs a GPU: see `Feature::InlinePtx`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "cube/data/line.hpp"

namespace cube {
namespace detail {

Value inline_ptx(Scope& scope, Value text, Value size, Scalar result, unsigned results,
                 Elements operands);

template <class Result, class Each, unsigned Results, class... Operands>
Result run_ptx(const char* /*text*/, std::size_t /*size*/, Operands... /*operands*/) {
  device_only("ptx");
}
template <class Result, class Each, unsigned Results, class... Operands>
Value __expand_run_ptx(Scope& scope, Value text, Value size,
                       ExpandElementTyped<Operands>... operands) {
  return inline_ptx(scope, text, size, scalar_of<Each>(), Results, {operands...});
}

template <class T>
concept PtxRegister = Number<T> && sizeof(T) >= 2;
template <class T>
concept PtxOperand = PtxRegister<T> || std::is_pointer_v<T>;

}  // namespace detail

/// Runs `text`, which is comptime, as a volatile `asm` that may touch any memory.
///
/// `%0` is the result, if there is one, and the operands follow. A pointer into shared memory
/// becomes its 32-bit address there, and one into global memory its 64-bit address.
template <class Result = void, detail::PtxOperand... Operands>
  requires std::is_void_v<Result> || detail::PtxRegister<Result>
Result ptx(std::string_view text, Operands... operands) {
  constexpr bool is_void = std::is_void_v<Result>;
  using Each = std::conditional_t<is_void, int, Result>;
  return detail::run_ptx<Result, Each, is_void ? 0 : 1>(text.data(), text.size(), operands...);
}

/// The same with `Results` results, each of 4 or 8 bytes, as the lanes of a line.
template <detail::PtxRegister T, unsigned Results, detail::PtxOperand... Operands>
  requires(sizeof(T) >= 4 && Results >= 1 && Results <= 256)
Line<T> ptx(std::string_view text, Operands... operands) {
  return detail::run_ptx<Line<T>, T, Results>(text.data(), text.size(), operands...);
}

}  // namespace cube
