// Computing a call during expansion, so that its results are known.
//
// The twin is tried first, with its loops run at once. It has the kernel's own objects, makes every
// check, and can be undone, so it is safe on a path that may never run and on a loop's guess. It
// leaves only a library's use of the heap to native code. A call that it cannot finish is undone,
// rehearsed, and made natively as a whole.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cube/detail/lowering.hpp"
#include "expand/roots.hpp"
#include "ir/builder.hpp"

namespace cube::detail {

struct KnownCall {
  const NativeCall& native;
  Elements arguments;

  /// Whether native code can make it with no rehearsal.
  [[nodiscard]] bool is_safe_natively() const {
    return native.is_host_code && native.is_trusted && !native.runs_users_code;
  }
  /// Whether the first argument is where it builds its result.
  [[nodiscard]] bool builds_object() const {
    return !native.parameters.empty() &&
           native.parameters[0].passing == NativeParameter::Passing::Result;
  }
};

class Evaluation {
 public:
  /// A twin's try at one call.
  struct Attempt {
    RootId first_root;
    /// The object that the call builds, unless another argument leads there too.
    RootId result;
    ir::Builder::State start;
    std::size_t steps_left;
    /// The locals whose addresses it has made integers.
    std::set<RootId> shown = {};

    /// Whether the object is dropped if the attempt is, so that changes to it need no undoing.
    [[nodiscard]] bool owns(RootId root) const {
      return root >= first_root || (root == result && root != no_root);
    }
  };

  [[nodiscard]] bool is_under_way() const { return is_demanded || attempt.has_value(); }

  /// Comes before a twin changes host memory.
  void before_writing(RootId owner, std::span<std::byte> bytes);
  void keep_attempt();

  /// Going back to this ends an attempt, and undoes its writes to host memory.
  using State = std::optional<std::string>;
  [[nodiscard]] State save() const { return last_failure; }
  void restore(const State& state);

  std::optional<Attempt> attempt;
  /// Whether everything has to be known, as in a comptime initialiser.
  bool is_demanded = false;
  /// Why a call was left to the device, which may be the cause of a later refusal.
  std::optional<std::string> last_failure;
  std::size_t steps = 0, global_writes = 0;
  bool has_met_endless_call = false;
  /// Whether native code has made a call that the device could have.
  bool has_spared_device = false;

 private:
  std::vector<std::pair<std::byte*, std::byte>> overwritten_;
};

/// The call's result, if it can be computed now. If not, it is to be expanded as usual.
std::optional<Value> evaluate(Scope& scope, const KnownCall& call, Expression expand);

// These end an attempt.

/// If it has taken too long, or has met a device value.
void count_evaluated_step(Scope& scope);
[[noreturn]] void leave_to_host();
[[noreturn]] void leave_to_device();
/// A check has failed.
[[noreturn]] void fail_attempt(Scope& scope, std::string message);

/// Refuses a change, which native code then must not make either.
[[noreturn]] void forbid(Scope& scope, const std::string& message);
[[noreturn]] void forbid_contested(Scope& scope, RootId root);

}  // namespace cube::detail
