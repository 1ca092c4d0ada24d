// Where expansion stands in the kernel's control flow.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "cube/detail/lowering.hpp"
#include "expand/roots.hpp"
#include "ir/builder.hpp"

namespace cube::detail {

/// One way of arriving at a point where paths join.
struct Edge {
  /// Against the state where the paths parted.
  Changes changes = {};
  /// What a function returned, or an arm of `?:` gave.
  Value result = {};
  /// Runs last on this path. The join adds its assignments here.
  ir::Region* region = nullptr;
};

/// An open branch or label. Each has a journal in `Roots`, at the same level.
struct Frame {
  enum class Kind : std::uint8_t { Arm, Return, Break, Continue };

  Kind kind;
  /// Whether a device decides if, or how often, the code within runs.
  bool conditional;
  std::uint64_t label;
  /// Where its code starts in the current region.
  std::size_t start;
  ir::Builder::Mark lessons;
  std::size_t destructions;
  /// The exits to this label so far.
  std::vector<Edge> edges = {};
};

/// An object whose destructor is still to run.
struct Destruction {
  Value object;
  Destructor destructor;
  /// Whether it was built: a temporary may be in one arm of `?:`.
  Value condition = lit(true);
};

struct Flow {
  /// An exit that has ended the current path. It gets code only if other paths go on.
  struct Exit {
    std::size_t level;
    Value result;
  };

  std::deque<Frame> frames;
  bool exited = false;
  std::optional<Exit> pending_exit;
  std::vector<Destruction> locals;
  std::vector<Destruction> temporaries;
  std::uint64_t labels = ir::kernel_label;
};

void open_frame(Scope& scope, Frame::Kind kind, bool conditional);

/// Gives the pending exit, if there is one, its instruction and its edge.
void emit_pending_exit(Scope& scope);

/// Closes the innermost frame, a label, and joins the paths to it. Gives their result.
Value close_label(Scope& scope);

struct UndoneFrame {
  Frame frame;
  ir::Region code;
};

/// Closes the innermost frame, takes its code out of the current region, and undoes what that did.
UndoneFrame undo_frame(Scope& scope);

/// Leaves the innermost frame of this kind, destroying the locals within it but for `spared`.
void exit_to(Scope& scope, Frame::Kind kind, Value result = {}, Value spared = {});

/// Counts a call or an iteration against the limit.
void count_step(Scope& scope);

/// Whether a write to the root now would happen on some of the device's paths and not on others.
bool is_contested(const Scope& scope, RootId root);

/// Expands `use` for each of `count` values that `index` may have, under a branch on it.
Value branch_on_index(Scope& scope, Value index, std::size_t count,
                      FunctionRef<Value(std::size_t)> use);

/// The same without branches, for a `get` that has no effects.
Value select_by_index(Scope& scope, Value index, std::size_t count,
                      FunctionRef<Value(std::size_t)> get);

}  // namespace cube::detail
