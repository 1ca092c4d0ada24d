#pragma once

#include <concepts>
#include <cstddef>

#include "cube/std/library.hpp"

namespace cube::matmul {

/// An element of the result. `batch` counts the batch axes in row-major order.
struct Position {
  std::size_t batch, row, column;
};

template <class Function>
concept EpilogueFunction =
    std::invocable<const Function&, float, Position> || std::invocable<const Function&, float>;

/// What happens to each sum before it is stored: `function(sum, position)` or `function(sum)`.
///
/// The function is inlined, even in a kernel that was compiled without sight of it. It is called
/// once for each element of the result, and may use the arrays, tensors and views that it captures.
class Epilogue {
 public:
  template <EpilogueFunction Function>
    requires(!std::same_as<Function, Epilogue>)
  Epilogue(const Function& function) : function_(function) {}

  template <class Function>
    requires(!EpilogueFunction<Function>)
  __attribute__((
      unavailable("an epilogue takes (float sum) or (float sum, Position at), and is not mutable")))
  Epilogue(const Function&);

  float operator()(float sum, const Position& position) const { return function_(sum, position); }

 private:
  library::Function<float(float, Position)> function_;
};

}  // namespace cube::matmul
