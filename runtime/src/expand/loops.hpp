#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "cube/twin/twin.hpp"
#include "expand/flow.hpp"
#include "expand/roots.hpp"

namespace cube::detail {

/// What the passes over one device loop have shown.
struct LoopHistory {
  /// What an iteration changed, in each pass that was dropped for it.
  std::vector<Changes> iterations;
  /// What the whole loop changed, when it last settled.
  std::optional<Changes> effect;
};

/// The device loops around the point of expansion.
struct LoopNest {
  /// By each loop's route.
  std::unordered_map<std::uint64_t, LoopHistory> histories;
  unsigned depth = 0;
  /// How many passes over the outermost loop have been dropped.
  std::size_t round = 0;
  /// Whether an inner loop is on a pass after its first.
  bool is_retrying = false;
  /// Whether this round has left a loop out, and so cannot be the last.
  bool is_sketch = false;
  bool has_native_code = false;

  /// What has been learnt outlasts a pass that is dropped.
  using State = unsigned;
  [[nodiscard]] State save() const { return depth; }
  void restore(State state) { depth = state; }
};

void expand_iteration(Scope& scope, Body iteration);

/// Runs `body` with each index below `count`, until it gives false. Gives the index reached.
Value count_up(Scope& scope, Value count, bool unrolled, FunctionRef<Value(Value)> body);

/// Comes before native code runs. If a loop around it may have wrong values, this leaves the
/// pass by an exception, and the next pass has none.
void before_native_code(Scope& scope);

/// Expands a loop that the device runs. `hint` is its `#pragma unroll`.
void device_loop(Scope& scope, Frame::Kind kind, unsigned hint, Body iteration);

}  // namespace cube::detail
