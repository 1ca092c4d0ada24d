#pragma once

#include "ir/ir.hpp"

namespace cube::detail::ir {

using Evaluator = std::uint64_t (*)(std::uint64_t, std::uint64_t, std::uint64_t);

/// The meaning of a pure op on numbers, shared by constant folding and the CPU device.
///
/// It never traps. Where C++ leaves the result undefined, it gives what a GPU would.
/// `operand` is the type of the first operand. Null if the op does not apply to it.
Evaluator evaluator(Op op, Scalar result, Scalar operand);

/// The value of a float of any format.
double to_double(std::uint64_t bits, Scalar scalar);

}  // namespace cube::detail::ir
