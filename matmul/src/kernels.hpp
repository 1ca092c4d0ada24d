// The library's kernels, each behind a function that launches it.
#pragma once

#include "cube/matmul/levels.hpp"

/// For explicit instantiations.
#define CUBE_MATMUL_EACH_ELEMENT(apply) apply(float) apply(f16) apply(bf16) apply(e4m3) apply(e5m2)

namespace cube::matmul::detail {

/// Gives `use(items)` for the array under an output that is a tensor.
template <class Use>
auto with_items(const Output& out, const Use& use) {
  return std::visit(
      [&]<class Target>(const Target& target) -> std::invoke_result_t<Use, Array<float>> {
        if constexpr (std::is_same_v<Target, Output::Sink>) {
          throw InternalError("a view has no array");
        } else {
          return use(target);
        }
      },
      out.target());
}

/// A view takes floats.
inline std::uint32_t element_bytes_of(const Output& out) {
  if (out.geometry().storage.is_view) return sizeof(float);
  return with_items(out, []<class T>(const Array<T>& /*items*/) { return sizeof(T); });
}

// copies.cpp

/// A copy that is stored in `order`, with rows that are aligned, and padded with zeros.
template <Element T>
Input<T> aligned_copy(const Client& client, const Input<T>& input, MatrixOrder order, bool checked);

/// New memory for the same matrices, stored the same way, with rows that are aligned and padded.
Output aligned_like(const Client& client, const Output& out);

/// `from` came from `aligned_like(to)`.
void copy_back(const Client& client, const Output& from, const Output& to);

// writers.cpp

/// Writes runs of `run_width` to `out`, or to its transpose as it is stored.
Box<Writer> line_writer(const Output& out, std::uint32_t run_width, bool transposes);

/// For a plan of the hopper family whose delivery is in boxes.
Box<Writer> box_writer(const Output& out, const Plan& plan);

/// The epilogues for `alpha` and `beta`, if they do anything, and then the caller's.
Sequence<Epilogue> epilogues_for(const Request& request);

/// Adds up `partials`, whose shape is [splits, batches, rows, padded columns], and writes the sums.
void add_splits(const Client& client, const Tensor<float>& partials, const Request& request,
                bool checked);

}  // namespace cube::matmul::detail
