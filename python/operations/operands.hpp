// The operands of products, as `cube/_products.py` passes them.
#pragma once

#include <cube/products.hpp>
#include <optional>

#include "support.hpp"

namespace products = cube::products;

using Floats = TensorOf<float, cube::f16, cube::bf16>;

enum class Kind : std::uint8_t { integers, fp8, code_book, nf4, mxfp4 };

struct Packing {
  Kind kind;
  std::uint32_t bits, run;
  bool has_zeros, is_f16;
};

struct Operand {
  /// Those of `int` are the words of packed weights, since PyTorch hardly knows unsigned ones.
  TensorOf<float, cube::f16, cube::bf16, cube::e4m3, cube::e5m2, std::int8_t, int> values;
  std::optional<cube::Tensor<float>> scales;
  std::optional<cube::Array<int>> order;
  std::optional<cube::Array<float>> code_book;
};

template <class T>
products::Format<T> format_of(const Packing& packing,
                              const std::optional<cube::Array<float>>& code_book) {
  using Format = products::Format<T>;
  switch (packing.kind) {
    case Kind::fp8: return Format::fp8(packing.run);
    case Kind::code_book:
      return Format::code_book(code_book.value_or(cube::Array<float>()), packing.run);
    case Kind::nf4: return Format::nf4(packing.run);
    case Kind::mxfp4: return Format::mxfp4();
    default: return Format::integers({packing.bits, packing.run, packing.has_zeros});
  }
}

template <class T>
products::Packed<T> packed_of(const Operand& operand, const Packing& packing,
                              const cube::Dims& shape) {
  const auto* words = std::get_if<cube::Tensor<int>>(&operand.values);
  if (words == nullptr) throw TypeError("the words of packed weights hold int32");
  return {format_of<T>(packing, operand.code_book), shape, bits_as<std::uint32_t>(*words),
          operand.order};
}

/// Runs `work()`, with the library's refusals as Python's.
auto refusing_as(const char* function, const auto& work) {
  try {
    return work();
  } catch (const products::ArgumentError& error) {
    if (std::string_view(error.what()).starts_with(function))
      throw std::invalid_argument(error.what());
    refuse(function, error.what());
  }
}
