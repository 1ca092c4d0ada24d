// How each op is written in CUDA C++.
#pragma once

#include <cstdint>
#include <string_view>

#include "cube/twin/op.hpp"

namespace cube::detail::cuda {

struct Spelling {
  enum class Form : std::uint8_t {
    /// The emitter has code for it.
    Own,
    /// A built-in variable, whose member is the immediate's axis.
    Axis,
    Operator,
    /// A function of CUDA's, with an `f` added for `float`.
    Math,
    /// A function of CUDA's, or one of the prelude's helpers.
    Call,
    /// PTX for one `float`, without its type.
    FloatPtx,
    /// PTX with no operands, in which `{}` is the immediate.
    BarePtx,
    /// PTX that instructions.cpp puts together.
    OwnPtx,
  };

  Form form;
  std::string_view text = {};
};

Spelling spelling_of(Op op);

}  // namespace cube::detail::cuda
