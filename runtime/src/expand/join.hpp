// Where paths meet: what differs between them becomes a value on the device.
#pragma once

#include <optional>
#include <set>
#include <span>

#include "expand/flow.hpp"
#include "expand/places.hpp"

namespace cube::detail {

class Join {
 public:
  enum class Kind : std::uint8_t {
    Branches,
    /// The first edge enters a loop; the others show how iterations change things.
    LoopEntry,
    /// The first edge is the state at the top of a loop, which the second must fit.
    BackEdge,
  };

  /// Makes one number of those that the edges bring. An edge that brings none has no id.
  using Unite =
      FunctionRef<Value(ir::Type, std::span<const std::optional<ir::Id>>, const char* name)>;

  /// The roots must be as they were where the paths parted.
  Join(Scope& scope, Kind kind, std::span<const Edge> edges, Unite unite)
      : scope_(scope), kind_(kind), edges_(edges), unite_(unite) {}

  /// The cells after the join.
  Changes cells();
  Value result();

  /// What an edge has in each cell that is joined, whether or not that edge changed it.
  [[nodiscard]] Changes cells_on(const Edge& edge) const;

  /// Whether anything has another form after the join than on the first edge.
  [[nodiscard]] bool reshaped() const { return reshaped_; }

 private:
  using Values = InlineVector<Value, 2>;
  struct Group;

  [[nodiscard]] std::vector<CellAddress> changed_addresses() const;
  [[nodiscard]] Cell cell_on(const Edge& edge, CellAddress at) const;
  std::size_t join_cells_at(std::span<const CellAddress> addresses, Changes& joined);
  void keep_unset(Values& values, CellAddress at, const char* name);
  std::size_t join_in_memory(std::span<const CellAddress> addresses, std::size_t size,
                             Changes& joined);
  Value join(const Values& values, const char* name);
  Value join_numbers(const Values& values, const char* name);
  Value join_pointers(const Values& values, const char* name);
  Value add_to_groups(std::vector<Group>& groups, std::size_t edge, Value pointer);
  Place join_group(const Group& group, const char* name);

  Scope& scope_;
  Kind kind_;
  std::span<const Edge> edges_;
  Unite unite_;
  bool reshaped_ = false;
  /// Of the pointers that start within another.
  std::set<CellAddress> lost_ends_;
};

/// Declares a variable here, and assigns to it on each edge that brings a value.
Value unite_in_variable(Scope& scope, std::span<const Edge> edges, ir::Type type,
                        std::span<const std::optional<ir::Id>> values, const char* name);

/// Joins the edges through variables, and continues with their joined state.
Value join_edges(Scope& scope, std::span<const Edge> edges);

/// The same without branches: the first edge whose condition holds is taken, or else the last.
/// The code of every edge must already have been appended.
Value select_edge(Scope& scope, std::span<const Edge> edges, std::span<const ir::Id> conditions);

/// Whether the code is short, and can run on paths that do not need it.
bool is_cheap(const Scope& scope, std::span<const ir::Id> code);

/// Whether the edges can be joined by `select_edge`: no cell of theirs is spilled on only some.
bool can_select(std::span<const Edge> edges);

}  // namespace cube::detail
