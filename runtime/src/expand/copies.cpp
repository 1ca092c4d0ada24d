// Copying and zeroing whole objects.
#include <algorithm>
#include <numeric>

#include "cube/detail/lowering.hpp"
#include "expand/access.hpp"
#include "expand/host_words.hpp"
#include "expand/numbers.hpp"
#include "expand/pointer_pieces.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

using Leaves = FunctionRef<void(PartVisitor)>;

/// From this size on, an object that is in memory is copied by a loop.
constexpr std::size_t looped_copy_bytes = 2048;

Value access_pointer(Scope& scope, Value pointer, const TypeInfo& type, std::uint64_t size,
                     Intent intent, Use use) {
  return branch_on_place(scope, pointer, [&](const Place& place) {
    return access(scope, place, size, intent, [&](Site target) {
      target.comptime = pointer.comptime;
      trust_type(scope, target, type);
      if (scope.roots[target.root].kind == Root::Kind::Anywhere && holds_unstorable(type))
        refuse_in_memory(scope, type);
      return use(target);
    });
  });
}

std::vector<Cell> read_all(Scope& scope, Value target, const Site& source, const TypeInfo& type,
                           std::size_t size, Leaves leaves) {
  const Root& root = scope.roots[source.root];
  std::vector<Cell> cells(size);
  if (root.kind == Root::Kind::Cells && !source.memory) {
    std::ranges::copy(std::span(root.cells).subspan(source.byte, size), cells.begin());
    for (Cell& cell : cells) cell.value.comptime |= is_known(cell.value) && source.comptime;
    if (std::ranges::none_of(cells, is_spilled)) return cells;
  }
  const bool is_on_host = root.kind == Root::Kind::Host && !source.memory;
  const bool takes_pointers = is_on_host && may_hold_pointers(scope, target);
  leaves([&](std::size_t offset, const TypeInfo& leaf) {
    const auto part = std::span(cells).subspan(offset, cell_size(leaf));
    if (is_on_host && may_hide_pointer(leaf)) {
      split(read_host_word(scope, source, offset, leaf, type, takes_pointers), part);
    } else if (std::ranges::any_of(part, is_spilled) || root.kind != Root::Kind::Cells ||
               source.memory) {
      split(read(scope, source, offset, leaf), part);
    }
  });
  std::ranges::replace_if(cells, is_spilled, Cell{});  // Padding.
  return cells;
}

/// Cells cannot join pointers that overlap in part, as those of a `memcpy` to any offset may.
bool is_at_any_offset(Scope& scope, Value target) {
  return std::ranges::any_of(places_of(scope, target).places, [](const Place& place) {
    return !place.is_fixed() && place.alignment() < sizeof(void*);
  });
}

void copy_cells(Scope& scope, Value target, Value source, const TypeInfo& type, std::size_t size,
                Leaves leaves) {
  if (size == 0) return;
  const bool is_untyped = &type == &type::u8;
  access_pointer(scope, source, type, size, Intent::Read, [&](const Site& from) {
    if (is_untyped) spill_cut_pointers(scope, from, size, target);
    std::vector<Cell> cells = read_all(scope, target, from, type, size, leaves);
    take_pieces(scope, from, cells, is_untyped);
    const auto is_known_place = [&](const Cell& cell) {
      return starts_pointer(cell) &&
             std::ranges::any_of(places_of(scope, cell.value).places, &Place::has_bounds);
    };
    if (std::ranges::any_of(cells, is_known_place) &&
        !(is_untyped && is_at_any_offset(scope, target))) {
      keep_out_of_memory(scope, target);
    }
    // An integer that is copied over a pointer becomes one with no cast.
    scope.addresses.has_shown_address |=
        is_untyped && !scope.evaluation.is_under_way() && !scope.hindsight.spares_addresses &&
        std::ranges::none_of(cells, is_pointer, &Cell::value) && may_hold_pointers(scope, target);
    return access_pointer(scope, target, type, size, Intent::Write, [&](const Site& to) {
      if (is_untyped) spill_cut_pointers(scope, to, size, source);
      write(scope, to, 0, cells);
      if (std::ranges::any_of(cells, &Cell::is_cut)) mend_pieces(scope, to, size);
      return Value{};
    });
  });
}

bool is_in_memory(Scope& scope, Value object, std::size_t size) {
  return std::ranges::all_of(places_of(scope, object).places, [&](const Place& place) {
    const Root& root = scope.roots[place.root];
    if (root.watch == Root::Watch::Passed)
      return !object.comptime && !scope.evaluation.is_under_way();
    if (root.kind != Root::Kind::Cells)
      return root.kind == Root::Kind::Buffer || root.kind == Root::Kind::Anywhere;
    return place.is_fixed() && place.fixed_byte() + size <= root.size &&
           std::ranges::any_of(std::span(root.cells).subspan(place.fixed_byte(), size), is_spilled);
  });
}

void copy_in_loop(Scope& scope, Value target, Value source, const TypeInfo& type) {
  const std::size_t word_size = std::gcd(std::gcd(type.alignment, type.data_size), std::size_t{8});
  const TypeInfo& word = type_of(ir::unsigned_of(word_size));
  const TypeInfo& words = array_type(scope, word, type.data_size / word_size);
  const Value to = decay(scope, target, words);
  const Value from = decay(scope, source, words);
  for_each_index(scope, type.data_size / word_size, [&](Value i) {
    copy_bytes(scope, advance(scope, to, i, word), advance(scope, from, i, word), word_size);
  });
}

}  // namespace

Value copy(Scope& scope, Value target, Value source, const TypeInfo& type) {
  if (is_one_cell(type)) {
    store(scope, target, type, load(scope, source, type));
  } else if (type.data_size > looped_copy_bytes && !holds_handles(type, {0, type.size}) &&
             is_in_memory(scope, source, type.data_size)) {
    copy_in_loop(scope, target, source, type);
  } else {
    copy_cells(scope, target, source, type, type.data_size,
               [&](PartVisitor visit) { for_each_leaf(type, visit); });
  }
  return target;
}

Value copy_bytes(Scope& scope, Value target, Value source, std::size_t size) {
  std::uint64_t alignment = 8;
  bool is_on_host = true;
  for (const Place& place : places_of(scope, source).places) {
    alignment = std::min(alignment, place.alignment());
    is_on_host &= place.is_fixed() && scope.roots[place.root].kind == Root::Kind::Host;
  }
  // The host's words are read whole wherever they go, since some may be pointers.
  if (!is_on_host) {
    for (const Place& place : places_of(scope, target).places)
      alignment = std::min(alignment, place.alignment());
  }
  copy_cells(scope, target, source, type::u8, size,
             [&](PartVisitor visit) { for_each_word(size, alignment, visit); });
  return target;
}

Value zero(Scope& scope, Value place, const TypeInfo& type) {
  const auto zero_of = [](const TypeInfo& leaf) {
    return known(is_pointer_like(leaf) ? Scalar::U64 : leaf.scalar, 0);
  };
  if (is_one_cell(type)) {
    store(scope, place, type, zero_of(type));
    return place;
  }
  if (type.data_size == 0) return place;
  std::vector<Cell> cells(type.data_size, Cell{known(Scalar::U8, 0)});
  for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
    split(zero_of(leaf), std::span(cells).subspan(offset, cell_size(leaf)));
  });
  access_pointer(scope, place, type, cells.size(), Intent::Write, [&](const Site& target) {
    write(scope, target, 0, cells);
    return Value{};
  });
  return place;
}

}  // namespace cube::detail
