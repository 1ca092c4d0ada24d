#include "expand/pointer_pieces.hpp"

#include <algorithm>

#include "expand/cells.hpp"
#include "expand/memory.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

bool is_in_whole_pointer(std::span<const Cell> cells, std::size_t byte) {
  const Cell& cell = cells[byte];
  if (!is_pointer(cell.value) || cell.part > byte) return false;
  const auto pointer = cells.subspan(byte - cell.part);
  return starts_pointer(pointer.front()) && starts_whole(pointer);
}

/// Empty if the access is not to cells.
std::span<const Cell> cells_around(const Scope& scope, const Site& site) {
  return site.memory ? std::span<const Cell>() : scope.roots[site.root].cells;
}

/// Whether byte `i` of the `size` there belongs to a pointer that goes on outside them.
bool is_cut(const Scope& scope, const Site& site, std::size_t size, std::size_t i) {
  const auto cells = cells_around(scope, site);
  if (cells.empty()) return false;
  const std::size_t part = cells[site.byte + i].part;
  return (part > i || i - part + sizeof(void*) > size) && is_in_whole_pointer(cells, site.byte + i);
}

/// An evaluated call has no memory, and no joins.
bool keeps_pieces(const Scope& scope) {
  return !scope.hindsight.loses_pieces || scope.evaluation.is_under_way();
}

bool is_number_variable(Scope& scope, Value object) {
  return std::ranges::all_of(places_of(scope, object).places, [&](const Place& place) {
    const Root& root = scope.roots[place.root];
    return root.kind == Root::Kind::Cells && root.type->kind == TypeKind::Number;
  });
}

}  // namespace

void spill_cut_pointers(Scope& scope, const Site& site, std::size_t size, Value other_end) {
  const Root& root = scope.roots[site.root];
  if (keeps_pieces(scope) || scope.hindsight.spares_addresses || root.comptime || root.is_constant)
    return;
  // That is how storage for any type gives and takes a number, on paths where it has no pointer.
  if (is_number_variable(scope, other_end)) return;
  for (const std::size_t i : {std::size_t{0}, size - 1}) {
    if (is_cut(scope, site, size, i)) spill(scope, site.root, {site.byte + i, site.byte + i + 1});
  }
}

void take_pieces(Scope& scope, const Site& source, std::span<Cell> cells, bool is_untyped) {
  const std::size_t size = cells.size();
  if (!is_cut(scope, source, size, 0) && !is_cut(scope, source, size, size - 1)) return;
  // A member of a union may leave bytes unset, over the pointer of another member.
  const Extent bytes{source.byte, source.byte + size};
  if (!is_untyped && holds_handles(*scope.roots[source.root].type, bytes)) return;
  for (std::size_t i = 0; i < size; ++i) {
    if (!is_cut(scope, source, size, i)) continue;
    if (keeps_pieces(scope)) {
      cells[i].is_cut = true;
    } else {
      cells[i] = {read(scope, source, i, type::u8)};
    }
  }
}

void mend_pieces(Scope& scope, const Site& target, std::size_t size) {
  const auto cells = cells_around(scope, target);
  const std::size_t end = std::min(target.byte + size + sizeof(void*), cells.size());
  for (std::size_t byte = target.byte - std::min(target.byte, sizeof(void*)); byte < end; ++byte) {
    if (!cells[byte].is_cut || !is_in_whole_pointer(cells, byte)) continue;
    scope.roots.write({target.root, static_cast<std::uint32_t>(byte)},
                      {cells[byte].value, cells[byte].part});
  }
}

}  // namespace cube::detail
