#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cuda/tensor_maps.hpp"
#include "ir/ir.hpp"

namespace cube::detail::cuda {

/// Where a failed check leaves its two numbers. The second is inverted, so zero means no failure.
struct alignas(16) FailureRecord {
  std::uint64_t first;
  std::uint64_t inverted_second;
};

struct Source {
  /// CUDA C++ that needs no header.
  std::string text;
  std::string entry;
  /// The launch slot of each parameter.
  std::vector<std::uint64_t> slots;
  /// The parameters after those. If there are checks, a `FailureRecord*` comes last.
  std::vector<TensorMapParameter> tensor_maps;
  /// If the kernel recurses: the immediate of its `CallLimit`, which is the parameter after the
  /// maps.
  std::optional<std::uint32_t> call_limit;
  std::uint64_t dynamic_shared_bytes = 0;
  /// The instruction that each record is for.
  std::vector<ir::Id> checks;
};

/// The kernel must be compact and valid.
Source emit(const ir::Kernel& kernel);

/// Emitted text has a `#line` only where the user's line changes, which is easier to read. This
/// repeats it for every line, so that a profiler counts each against the right one.
std::string with_exact_lines(std::string_view text);

}  // namespace cube::detail::cuda
