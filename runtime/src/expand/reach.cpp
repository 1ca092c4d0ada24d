#include "expand/reach.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "expand/cells.hpp"
#include "expand/host_words.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {

std::optional<Place> fixed_place(Scope& scope, Value pointer) {
  if (!is_pointer(pointer) && !is_known(pointer)) return std::nullopt;
  const Pointer all = places_of(scope, pointer);
  const Place& place = all.places[0];
  const Root& root = scope.roots[place.root];
  const bool on_host =
      root.kind == Root::Kind::Cells || root.host != nullptr || place.root == no_root;
  if (all.places.size() != 1 || !place.is_fixed() || !on_host || place.has_lane)
    return std::nullopt;
  return place;
}

std::optional<std::uint64_t> host_address(Scope& scope, Value pointer) {
  const auto place = fixed_place(scope, pointer);
  if (!place) return std::nullopt;
  if (place->root == no_root) return 0;
  return std::bit_cast<std::uintptr_t>(scope.host.shadow(place->root)) + place->fixed_byte();
}

HostPointer as_host_pointer(Scope& scope, Value value) {
  if (is_known(value)) return {value.bits};
  const bool is_method =
      value.kind == ValueKind::Object && scope.roots[value.id].kind == Root::Kind::HostMethod;
  return {host_address(scope, value).value_or(0), is_method ? scope.roots[value.id].identity : 0};
}

RootId owner_of(Scope& scope, Value pointer) {
  const RootId id = places_of(scope, pointer).places[0].root;
  const Root& root = scope.roots[id];
  return root.kind == Root::Kind::Cells ? id : root.owner;
}

bool Reach::add(Value value, const TypeInfo* pointee) {
  comptime_ |= value.comptime;
  if (is_known(value)) return true;
  const auto place = fixed_place(scope_, value);
  if (!place) return false;
  const Root& root = scope_.roots[place->root];
  if (root.owner != no_root) heap_owners_.push_back(root.owner);
  if (root.watch != Root::Watch::None) watched_.push_back(place->root);
  if (root.kind != Root::Kind::Cells) return true;
  const std::uint64_t first = place->fixed_byte();
  return add(CellRange{
      place->root, pointee != nullptr ? Extent{first, first + pointee->data_size} : place->extent});
}

bool Reach::add(const CellRange& range) {
  const Root& root = scope_.roots[range.root];
  comptime_ |= root.comptime;
  if (range.bytes.begin > range.bytes.end || range.bytes.end > root.size) return false;
  if (std::ranges::count(ranges_, range) != 0) return true;
  ranges_.push_back(range);
  return std::ranges::all_of(cells_of(range), [&](const Cell& cell) {
    // A short string points into itself, and so reaches nothing of an object around it.
    const bool stays_inside = cell.value.kind == ValueKind::Object && cell.value.id == range.root &&
                              cell.value.bits > range.bytes.begin &&
                              cell.value.bits < range.bytes.end;
    comptime_ |= cell.value.comptime;
    return is_unset(cell.value) || continues_pointer(cell) || stays_inside || add(cell.value);
  });
}

std::span<const Cell> Reach::cells_of(const CellRange& range) const {
  return std::span(scope_.roots[range.root].cells)
      .subspan(range.bytes.begin, range.bytes.end - range.bytes.begin);
}

/// Where the cells are unset, it has the bytes that are at the host address now.
std::vector<std::byte> Reach::image_of(const CellRange& range) const {
  const auto cells = cells_of(range);
  const std::byte* current = scope_.host.shadow(range.root) + range.bytes.begin;
  std::vector<std::byte> image(current, current + cells.size());
  for_each_value(scope_, cells, [&](std::size_t offset, Value value) {
    const HostPointer words = as_host_pointer(scope_, value);
    const std::size_t size = words[1] != 0 ? sizeof(words) : size_of(value);
    std::memcpy(&image[offset], &words, std::min(size, image.size() - offset));
  });
  return image;
}

bool Reach::borrows_soundly() const {
  return std::ranges::all_of(ranges_, [&](const CellRange& range) {
    if (!scope_.host.is_borrowed(range.root)) return true;
    const auto image = image_of(range);
    return std::equal(image.begin(), image.end(),
                      scope_.roots[range.root].host + range.bytes.begin);
  });
}

void Reach::publish() {
  for (const CellRange& range : ranges_) {
    const Root& root = scope_.roots[range.root];
    if (root.is_shown && root.route != 0) scope_.learnt.shown_to_host.insert(root.route);
    published_.push_back(image_of(range));
    if (scope_.host.is_borrowed(range.root)) continue;
    std::ranges::copy(published_.back(), root.host + range.bytes.begin);
  }
}

bool Reach::has_changed(std::size_t index) const {
  const auto& [root, bytes] = ranges_[index];
  return !std::equal(published_[index].begin(), published_[index].end(),
                     scope_.roots[root].host + bytes.begin);
}

void take_back(Scope& scope, const CellRange& range) {
  const Root& root = scope.roots[range.root];
  const auto [begin, end] = range.bytes;
  std::vector<Cell> cells(end - begin);
  const auto take = [&](std::size_t offset, const TypeInfo& leaf) {
    if (offset < begin || offset + cell_size(leaf) > end) return;
    split(read_native_leaf(scope, root.host, *root.type, offset, leaf, range.root),
          std::span(cells).subspan(offset - begin, cell_size(leaf)));
  };
  for (std::size_t byte = begin; byte < end; ++byte) take(byte, type::u8);
  for_each_leaf(*root.type, take);
  for (std::size_t byte = begin; byte < end; ++byte) {
    scope.roots.write({range.root, static_cast<std::uint32_t>(byte)}, cells[byte - begin]);
  }
}

void escape(Scope& scope, Value pointer) {
  const Place place = places_of(scope, pointer).places[0];
  if (scope.roots[place.root].kind == Root::Kind::Cells)
    scope.host.escape({place.root, place.extent});
}

void learn_containers(Scope& scope, RootId variable) {
  const Root& root = scope.roots[variable];
  const bool points_to_host = std::ranges::any_of(root.cells, [&](const Cell& cell) {
    return starts_pointer(cell) &&
           scope.roots[places_of(scope, cell.value).places[0].root].kind == Root::Kind::Host;
  });
  Reach reach(scope);
  if (!points_to_host || !reach.add(CellRange{variable, {0, root.size}})) return;
  reach.publish();
  scope.host.add_containers(root.host, *root.type, variable);
}

void find_bounds(Scope& scope, RootId memory) {
  const RootId owner = scope.roots[memory].owner;
  if (scope.roots[memory].size == 0 && scope.roots[owner].comptime &&
      scope.roots[owner].kind == Root::Kind::Cells && !scope.host.has_containers(owner)) {
    learn_containers(scope, owner);
  }
}

}  // namespace cube::detail
