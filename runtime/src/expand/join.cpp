#include "expand/join.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "expand/memory.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"
#include "scoped_value.hpp"

namespace cube::detail {
namespace {

/// Up to this many, places in one object stay apart, which keeps it out of local memory.
constexpr std::size_t max_separate_places = 8;
constexpr std::size_t max_cheap_instructions = 12;
constexpr std::size_t max_cell_size = 8;

bool is_conflict(Value value) { return value.kind == ValueKind::Conflict; }

/// Whether the byte is sure to be 0 or 1, if it is set.
bool fits_bool(const Cell& cell) {
  const Value value = cell.value;
  return is_unset(value) || value.scalar == Scalar::Bool ||
         (is_known(value) && (value.bits >> (8 * cell.part) & 0xff) <= 1);
}

}  // namespace

/// The places of the edges that become one place.
struct Join::Group {
  Place form;
  std::vector<std::optional<Place>> by_edge;
};

Cell Join::cell_on(const Edge& edge, CellAddress at) const {
  const auto change = std::ranges::lower_bound(edge.changes, at, {}, &Change::address);
  return change != edge.changes.end() && change->address == at ? change->cell
                                                               : scope_.roots.cell(at);
}

std::vector<CellAddress> Join::changed_addresses() const {
  std::vector<CellAddress> addresses;
  for (const Edge& edge : edges_) {
    for (const auto& [address, cell] : edge.changes) {
      addresses.push_back(address);
      // Pointers, and a loop's variables, are joined as a whole, though only a part has changed.
      const Cell& before = scope_.roots.cell(address);
      const bool is_variable = kind_ == Kind::BackEdge && before.value.kind == ValueKind::Device;
      if (!is_variable && !is_pointer(before.value)) continue;
      for (std::uint32_t i = 0; i < size_of(before.value); ++i) {
        const std::uint32_t byte = address.byte - before.part + i;
        if (byte < scope_.roots[address.root].size) addresses.push_back({address.root, byte});
      }
    }
  }
  std::ranges::sort(addresses);
  addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
  return addresses;
}

Changes Join::cells_on(const Edge& edge) const {
  Changes cells;
  for (const CellAddress at : changed_addresses()) cells.push_back({at, cell_on(edge, at)});
  return cells;
}

Changes Join::cells() {
  const std::vector<CellAddress> addresses = changed_addresses();
  Changes joined;
  for (std::size_t i = 0; i < addresses.size();) {
    i += join_cells_at(std::span(addresses).subspan(i), joined);
  }
  return joined;
}

/// Joins the value at the first address, and gives its size.
std::size_t Join::join_cells_at(std::span<const CellAddress> addresses, Changes& joined) {
  const auto [root, byte] = addresses.front();
  const Root& object = scope_.roots[root];
  std::vector<std::array<Cell, max_cell_size>> cells(edges_.size());
  const auto pointer_starts_at = [&](std::uint32_t i) {
    return std::ranges::any_of(cells, [&](const auto& bytes) { return starts_pointer(bytes[i]); });
  };
  std::uint32_t adjacent = 0;
  while (adjacent < std::min(addresses.size(), max_cell_size) &&
         addresses[adjacent] == CellAddress{root, byte + adjacent}) {
    for (std::size_t e = 0; e < edges_.size(); ++e)
      cells[e][adjacent] = cell_on(edges_[e], addresses[adjacent]);
    if (adjacent != 0 && pointer_starts_at(adjacent)) {
      // A number can be taken apart. Of two pointers that overlap, cells keep only the first.
      if (!pointer_starts_at(0)) break;
      if (object.route != 0 && !scope_.hindsight.spares_addresses) {
        scope_.learnt.born_in_memory.insert(object.route);
      } else {
        lost_ends_.insert({root, byte + adjacent + std::uint32_t{sizeof(void*) - 1}});
      }
    }
    ++adjacent;
  }

  // The widest value that starts here on any edge gives the form.
  Value form = known(Scalar::U8, 0);
  bool form_is_settled = false;
  for (std::size_t e = 0; e < edges_.size(); ++e) {
    const Value value = cells[e][0].value;
    if (form_is_settled || !starts_whole(std::span(cells[e]).first(adjacent))) continue;
    if (size_of(value) > size_of(form) || is_pointer(value) ||
        (size_of(value) == size_of(form) && is_known(form))) {
      form = value;
    }
    form_is_settled = kind_ == Kind::BackEdge && e == 0 && !is_known(value);
  }
  // Any other type keeps all the bits of what it is read from.
  if (form.scalar == Scalar::Bool &&
      !std::ranges::all_of(cells, [](const auto& bytes) { return fits_bool(bytes[0]); })) {
    form = known(Scalar::U8, 0);
  }
  const std::size_t size = size_of(form);
  const auto bytes_on = [&](std::size_t e) { return std::span(cells[e]).first(size); };

  for (std::size_t e = 0; e < edges_.size(); ++e) {
    if (std::ranges::any_of(bytes_on(e), is_spilled))
      return join_in_memory(addresses, size, joined);
  }
  Values values;
  for (std::size_t e = 0; e < edges_.size(); ++e) {
    const ir::Builder::Nested on_edge(scope_.builder, *edges_[e].region);
    values.push_back(assemble(scope_, bytes_on(e), form.scalar));
    if (is_pointer(form) && is_known(values[e]))
      values[e].is_number = holds_number(object, byte, bytes_on(e));
  }
  const std::string name = *object.name == '\0' ? "" : path_to(object.name, *object.type, byte);
  if (kind_ == Kind::Branches && scope_.hindsight.tracks_unset)
    keep_unset(values, {root, byte}, name.c_str());
  const Value value = join(values, name.c_str());
  for (std::uint32_t i = 0; i < size; ++i) {
    Cell cell{value, static_cast<std::uint8_t>(i)};
    cell.ends_lost_pointer =
        lost_ends_.contains({root, byte + i}) ||
        std::ranges::any_of(cells, [&](const auto& bytes) { return bytes[i].ends_lost_pointer; });
    reshaped_ |= cell.ends_lost_pointer && !cells[0][i].ends_lost_pointer;
    joined.push_back({{root, byte + i}, cell});
  }
  return size;
}

/// Left alone, a path that set nothing takes the value of the others, and nothing finds its use.
void Join::keep_unset(Values& values, CellAddress at, const char* name) {
  const auto set = std::ranges::find_if_not(values, is_unset);
  if (set == values.end() || std::ranges::none_of(values, is_unset)) return;
  const Root& object = scope_.roots[at.root];
  const bool points = is_plain_pointer(*object.type, at.byte) && size_of(*set) == sizeof(void*);
  if (!points && (object.comptime || needs_known(*object.type, at.byte) ||
                  std::ranges::any_of(values, is_pointer))) {
    return;
  }
  if (set->kind != ValueKind::Device) scope_.has_hidden_known_value = true;
  const ir::Type type = type_of(scope_, *set);
  for (std::size_t e = 0; e < values.size(); ++e) {
    if (!is_unset(values[e])) continue;
    const ir::Builder::Nested on_edge(scope_.builder, *edges_[e].region);
    values[e] = points ? null_pointer() : never_set(scope_, type, name);
  }
}

/// Spills `size` bytes on every edge, and those after them that any edge has spilled. Gives how
/// many.
std::size_t Join::join_in_memory(std::span<const CellAddress> addresses, std::size_t size,
                                 Changes& joined) {
  const auto [root, byte] = addresses.front();
  const auto continues = [&](CellAddress at) {
    return at.root == root && at.byte == byte + size &&
           std::ranges::any_of(edges_, [&](const Edge& edge) {
             const Cell cell = cell_on(edge, at);
             return is_spilled(cell) || continues_pointer(cell);
           });
  };
  while (size < addresses.size() && continues(addresses[size])) ++size;

  std::vector<Cell> cells(size);
  const ScopedValue joining(scope_.addresses.is_joining, true);
  for (const Edge& edge : edges_) {
    for (std::size_t i = 0; i < size; ++i) cells[i] = cell_on(edge, addresses[i]);
    reshaped_ |= &edge == edges_.data() && !std::ranges::all_of(cells, is_spilled);
    const ir::Builder::Nested on_edge(scope_.builder, *edge.region);
    store_cells(scope_, root, byte, cells);
  }
  for (const CellAddress at : addresses.first(size))
    joined.push_back({at, {{.kind = ValueKind::Spilled}}});
  return size;
}

Value Join::result() {
  Values results;
  for (const Edge& edge : edges_) results.push_back(edge.result);
  return join(results, "");
}

Value Join::join(const Values& values, const char* name) {
  // After a branch, a path that set nothing may as well have any value. Not so around a loop.
  const auto set = std::ranges::find_if_not(values, is_unset);
  if (set == values.end()) return values.front();
  const bool unset_matters = kind_ != Kind::Branches && set != values.begin();
  const auto agrees = [&](Value value) { return is_unset(value) || same(value, *set); };
  if (!unset_matters && std::ranges::all_of(values, agrees)) return *set;

  Value joined{.kind = ValueKind::Conflict, .scalar = set->scalar};
  if (std::ranges::none_of(values, is_conflict)) {
    joined = std::ranges::any_of(values, is_pointer) ? join_pointers(values, name)
                                                     : join_numbers(values, name);
  }
  reshaped_ |= is_conflict(joined) && !is_conflict(values.front());
  return joined;
}

Value Join::join_numbers(const Values& values, const char* name) {
  ir::Type type{std::ranges::find_if_not(values, is_unset)->scalar};
  for (const Value value : values) {
    const std::uint16_t lanes = type_of(scope_, value).lanes;
    if (lanes != 1 && type.lanes != 1 && lanes != type.lanes) return {.kind = ValueKind::Conflict};
    type.lanes = std::max(type.lanes, lanes);
  }
  std::vector<std::optional<ir::Id>> ids(values.size());
  for (std::size_t e = 0; e < values.size(); ++e) {
    if (is_unset(values[e])) continue;
    const ir::Builder::Nested on_edge(scope_.builder, *edges_[e].region);
    ids[e] = to_ir(scope_, broadcast(scope_, values[e], type.lanes));
  }
  return unite_(type, ids, name);
}

/// Files each place of the pointer in a group, and gives the pointer's selector among the groups.
Value Join::add_to_groups(std::vector<Group>& groups, std::size_t edge, Value pointer) {
  const ir::Builder::Nested on_edge(scope_.builder, *edges_[edge].region);
  if (is_known(pointer) && pointer.comptime && !pointer.is_number)
    pointer = scope_.host.pointer(pointer.bits, no_root);
  const auto [places, old_selector, no_number] =
      places_of(scope_, is_pointer(pointer) ? pointer : null_pointer());
  const bool keeps_its_form = kind_ == Kind::BackEdge && edge == 0;

  std::vector<unsigned> numbers;
  bool is_renumbered = false;
  for (const Place& place : places) {
    const auto fits = [&](const Group& group) {
      const Place& form = group.form;
      if (keeps_its_form || form.root != place.root || form.stride != place.stride ||
          form.offset != place.offset || form.width != place.width ||
          form.has_lane != place.has_lane || form.bits != place.bits ||
          form.first_bit != place.first_bit || form.has_bounds != place.has_bounds ||
          form.is_packed != place.is_packed) {
        return false;
      }
      const bool has_cells = scope_.roots[place.root].kind == Root::Kind::Cells;
      if (!has_cells || groups.size() >= max_separate_places) return true;
      const bool walks_array = kind_ != Kind::Branches && place.in_array;
      const bool apart = form.modulus == 0 && place.modulus == 0 && form.residue != place.residue;
      return form.extent == place.extent && (walks_array || !apart);
    };
    auto group = std::ranges::find_if(groups, fits);
    if (group == groups.end()) {
      group = groups.insert(group, {place, std::vector<std::optional<Place>>(edges_.size())});
      reshaped_ |= edge != 0;
    }
    const Place before = group->form;
    cover(group->form, place);
    reshaped_ |= before.modulus != group->form.modulus || before.extent != group->form.extent;

    const Value chosen = equal(scope_, old_selector, lit(static_cast<unsigned>(numbers.size())));
    if (std::optional<Place>& filed = group->by_edge[edge]) {
      for (const auto part : device_parts) {
        (*filed).*part = select(scope_, chosen, place.*part, (*filed).*part);
      }
    } else {
      filed = place;
    }
    numbers.push_back(static_cast<unsigned>(group - groups.begin()));
    is_renumbered |= numbers.back() != numbers.size() - 1;
  }
  if (!is_renumbered) return old_selector;
  return select_by_index(scope_, old_selector, numbers.size(),
                         [&](std::size_t i) { return lit(numbers[i]); });
}

Place Join::join_group(const Group& group, const char* name) {
  Place place = group.form;
  for (const auto part : device_parts) {
    Values values;
    for (const auto& filed : group.by_edge) values.push_back(filed ? (*filed).*part : Value{});
    // A loop's entry does not use this place, so it may agree with the iterations.
    const Value first = *std::ranges::find_if_not(values, is_unset);
    if (kind_ == Kind::LoopEntry && is_unset(values[0]) && is_known(first)) values[0] = first;
    place.*part = join(values, part == &Place::index ? name : "");
  }
  return place;
}

Value Join::join_pointers(const Values& values, const char* name) {
  std::vector<Group> groups;
  Values selectors;
  for (std::size_t e = 0; e < values.size(); ++e) {
    selectors.push_back(is_unset(values[e]) ? Value{} : add_to_groups(groups, e, values[e]));
  }
  Pointer joined;
  for (const Group& group : groups) joined.places.push_back(join_group(group, name));
  if (groups.size() > 1) joined.selector = join(selectors, "");

  Values numbers;
  for (const Value value : values) numbers.push_back(number_in(scope_, value));
  // The null pointer is a number too, and on its own needs no variable, even in a loop.
  const auto is_other = [](Value number) {
    return !is_unset(number) && !same(number, null_pointer());
  };
  if (std::ranges::any_of(numbers, is_other)) {
    std::ranges::replace_if(numbers, is_unset, null_pointer());
    joined.number = join(numbers, name);
  }
  return pointer_to(scope_, std::move(joined));
}

Value unite_in_variable(Scope& scope, std::span<const Edge> edges, ir::Type type,
                        std::span<const std::optional<ir::Id>> values, const char* name) {
  ir::Builder& builder = scope.builder;
  const ir::Id variable =
      builder.append({.op = Op::Variable, .type = type, .text = builder.intern(name)});
  for (std::size_t e = 0; e < edges.size(); ++e) {
    const std::optional<ir::Id>& value = values[e];
    if (!value) continue;
    const ir::Builder::Nested on_edge(builder, *edges[e].region);
    builder.append({.op = Op::Assign, .operands = {variable, *value}});
  }
  return from_ir(scope, variable);
}

namespace {

Value join_and_continue(Scope& scope, std::span<const Edge> edges, Join::Unite unite) {
  if (edges.size() == 1) {
    scope.roots.apply(edges[0].changes);
    return edges[0].result;
  }
  Join join(scope, Join::Kind::Branches, edges, unite);
  scope.roots.apply(join.cells());
  return join.result();
}

}  // namespace

Value join_edges(Scope& scope, std::span<const Edge> edges) {
  return join_and_continue(scope, edges, [&](ir::Type type, auto values, const char* name) {
    return unite_in_variable(scope, edges, type, values, name);
  });
}

Value select_edge(Scope& scope, std::span<const Edge> edges, std::span<const ir::Id> conditions) {
  std::vector<Edge> in_line(edges.begin(), edges.end());
  for (Edge& edge : in_line) edge.region = &scope.builder.region();
  return join_and_continue(scope, in_line, [&](ir::Type type, auto values, const char* name) {
    std::optional<ir::Id> chosen;
    for (std::size_t e = values.size(); e-- > 0;) {
      if (!values[e]) continue;
      chosen = chosen ? scope.builder.pure(Op::Select, type, {conditions[e], *values[e], *chosen})
                      : values[e];
    }
    return named(scope, name, from_ir(scope, chosen.value()));
  });
}

bool is_cheap(const Scope& scope, std::span<const ir::Id> code) {
  return code.size() <= max_cheap_instructions && std::ranges::all_of(code, [&](ir::Id id) {
           return ir::info(scope.kernel[id].op).effect == ir::Effect::Pure;
         });
}

bool can_select(std::span<const Edge> edges) {
  return std::ranges::none_of(edges, [](const Edge& edge) {
    return edge.is_step || std::ranges::any_of(edge.changes, is_spilled, &Change::cell);
  });
}

}  // namespace cube::detail
