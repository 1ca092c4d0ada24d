// Joining the exits to one label.
//
// Each exit assigns a variable for everything that any of them has changed. An unrolled loop that
// fills an array and may break has as many exits as items, which makes that quadratic. So once the
// exits are many and their changes large, each records just its step from the one before, and only
// says which it is. After the label, a search by halves for that number makes the changes again.
#include <algorithm>

#include "expand/join.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

constexpr std::size_t many_exits = 16;
constexpr std::size_t many_cells = 512;

bool is_costly_to_join(std::span<const Edge> edges) {
  if (edges.size() <= many_exits) return false;
  if (edges.back().is_step) return true;
  std::vector<CellAddress> addresses;
  for (const Edge& edge : edges) {
    for (const Change& change : edge.changes) addresses.push_back(change.address);
  }
  std::ranges::sort(addresses);
  return addresses.size() - std::ranges::unique(addresses).size() > many_cells;
}

/// Continues with the state of the edge whose index is `taken`, from `first` to before `end`. The
/// roots are as the first one's changes expect them.
Value replay(Scope& scope, std::span<const Edge> edges, Value taken, std::size_t first,
             std::size_t end) {
  if (end - first == 1) {
    scope.roots.apply(edges[first].changes);
    return edges[first].result;
  }
  const std::size_t middle = first + (end - first) / 2;
  const auto second_half = [&] {
    std::size_t start = middle;
    while (start > first && edges[start].is_step) --start;
    for (; start < middle; ++start) scope.roots.apply(edges[start].changes);
    return replay(scope, edges, taken, middle, end);
  };
  return choose(
      scope, less(scope, taken, known(Scalar::U32, middle)),
      [&] { return replay(scope, edges, taken, first, middle); }, second_half);
}

}  // namespace

Edge edge_to(Scope& scope, std::size_t level, Value result) {
  Roots& roots = scope.roots;
  const std::vector<Edge>& earlier = scope.flow.frames[level].edges;
  const auto position = earlier.empty() ? std::nullopt : earlier.back().log_position;
  Edge edge{.changes = position ? roots.changes_logged_since(*position, level)
                                : roots.changes_since(level),
            .result = result,
            .is_step = position.has_value()};
  if (edge.is_step || (earlier.size() >= many_exits && edge.changes.size() > many_cells)) {
    edge.log_position = roots.log_position();
  }
  return edge;
}

Value join_exits(Scope& scope, std::span<const Edge> edges,
                 FunctionRef<ir::Instruction()> labelled) {
  if (!is_costly_to_join(edges)) {
    const Value result = edges.empty() ? Value{} : join_edges(scope, edges);
    scope.builder.append(labelled());
    return result;
  }
  std::vector<std::optional<ir::Id>> numbers;
  for (std::size_t e = 0; e < edges.size(); ++e) {
    numbers.emplace_back(scope.builder.constant(Scalar::U32, e));
  }
  const Value taken = unite_in_variable(scope, edges, {Scalar::U32}, numbers, "exit");
  scope.builder.append(labelled());
  return replay(scope, edges, taken, 0, edges.size());
}

}  // namespace cube::detail
