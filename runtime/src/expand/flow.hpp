// Where expansion stands in the kernel's control flow.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string_view>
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
  /// Whether the changes are instead against the edge before it.
  bool is_step = false;
  /// Where the log of writes stood, if the next edge is to be a step from this one.
  std::optional<std::size_t> log_position = {};
};

/// An open branch or label. Each has a journal in `Roots`, at the same level.
struct Frame {
  enum class Kind : std::uint8_t { Arm, Return, Break, Continue, Chain, Jump, Repeat };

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
  /// Of a chain: whether something comptime has had a say in which link is taken.
  bool is_comptime = false;
  /// Of a region that a `goto` leaves.
  unsigned tag = 0;
};

/// An object whose destructor is still to run.
struct Destruction {
  Value object;
  Destructor destructor;
  /// The arms that it was built in, as of `?:`, the innermost first. Each condition has a value
  /// only within those after it.
  struct Arm {
    Value condition;
    bool holds;
  };
  std::vector<Arm> arms = {};
  /// Whether the destructor has been started on some path.
  bool is_done = false;
};

struct Flow {
  /// An exit that has ended the current path. It gets code only if other paths go on.
  struct Exit {
    std::size_t level;
    Value result;
  };

  std::deque<Frame> frames;
  bool exited = false;
  /// Whether the path has ended where twins expect no exit, in the middle of an expression perhaps.
  bool is_cut = false;
  std::optional<Exit> pending_exit;
  std::vector<Destruction> locals;
  std::vector<Destruction> temporaries;
  std::uint64_t labels = ir::kernel_label;
  /// Whether some path has left the kernel before this point.
  bool has_returned = false;

  struct State {
    /// For each frame.
    std::vector<std::size_t> edges;
    std::size_t locals, temporaries;
    bool has_returned;
  };
  [[nodiscard]] State save() const;
  void restore(const State& state);
};

void open_frame(Scope& scope, Frame::Kind kind, bool conditional);

/// Gives the pending exit, if there is one, its instruction and its edge.
void emit_pending_exit(Scope& scope);

/// Closes the innermost frame, a label, and joins the paths to it. Gives their result.
Value close_label(Scope& scope);

/// The edge by which the current path reaches the label at `level`.
Edge edge_to(Scope& scope, std::size_t level, Value result);

/// Appends the block or loop that the edges leave, and continues with their joined state.
Value join_exits(Scope& scope, std::span<const Edge> edges,
                 FunctionRef<ir::Instruction()> labelled);

/// Runs the destructors of the list from `keep` on, the last first.
void run_destructors(Scope& scope, std::vector<Destruction>& pending, std::size_t keep,
                     Value spared = {});

struct UndoneFrame {
  Frame frame;
  ir::Region code;
};

/// Closes the innermost frame, takes its code out of the current region, and undoes what that did.
UndoneFrame undo_frame(Scope& scope);

/// Leaves the innermost frame of this kind, destroying the locals within it but for `spared`.
void exit_to(Scope& scope, Frame::Kind kind, Value result = {}, Value spared = {});

/// Reports a failed check, whatever the launch, and ends the unit. `message` is as for `guard`.
///
/// Nothing more of this path is expanded: an exception leaves the twins, up to the next `follow`.
[[noreturn]] void end_unit(Scope& scope, std::string_view message, Value number = lit(0U));
/// For what no device can do: refuses it if every unit gets here, and else ends those that do.
[[noreturn]] void dead_end(Scope& scope, std::string_view message);
/// Expands `path` for as far as it goes.
void follow(Scope& scope, Body path);
/// The same, and destroys the locals that it declares.
void follow_block(Scope& scope, Body path);
/// Comes last in whatever twins call that has followed a path.
void stop_if_cut(Scope& scope);

/// Counts a call or an iteration against the limit.
void count_step(Scope& scope);

/// Whether a write to the root now would happen on some of the device's paths and not on others.
bool is_contested(const Scope& scope, RootId root);

/// Whether a device has had a say in getting here from the frame at `level`.
bool is_conditional_since(const Scope& scope, std::size_t level);

/// Whether every unit is sure to get here.
bool is_certain(const Scope& scope);

/// Expands `use` for each of `count` values that `index` may have, under a branch on it.
Value branch_on_index(Scope& scope, Value index, std::size_t count,
                      FunctionRef<Value(std::size_t)> use);

/// The same without branches, for a `get` that has no effects.
Value select_by_index(Scope& scope, Value index, std::size_t count,
                      FunctionRef<Value(std::size_t)> get);

}  // namespace cube::detail
