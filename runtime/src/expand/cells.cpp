#include "expand/cells.hpp"

#include <algorithm>

#include "expand/addresses.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

/// How many cells, from the first, are consecutive bytes of one value.
std::size_t run_length(std::span<const Cell> cells) {
  std::size_t length = 1;
  while (length < cells.size() && cells[length].part == cells[0].part + length &&
         same(cells[length].value, cells[0].value)) {
    ++length;
  }
  return length;
}

bool has_bytes(const Scope& scope, Value value) {
  return is_known(value) || (value.kind == ValueKind::Device && type_of(scope, value).lanes == 1);
}

/// A run of bytes, as the low bytes of a `word`.
Value extract(Scope& scope, const Cell& first, std::size_t length, Scalar word) {
  const std::size_t size = size_of(first.value);
  Value bits = reinterpret(scope, first.value, ir::unsigned_of(size));
  bits = twin::cast(scope, twin::apply(scope, Op::Shr, bits, lit(8U * first.part)), word);
  if (first.part + length == size || length == ir::size_of(word)) return bits;
  return both(scope, bits, known(word, (std::uint64_t{1} << (8 * length)) - 1));
}

}  // namespace

bool starts_whole(std::span<const Cell> cells) {
  const Cell& first = cells.front();
  const bool is_value =
      is_pointer(first.value) || is_known(first.value) || first.value.kind == ValueKind::Device;
  return is_value && first.part == 0 && run_length(cells) >= size_of(first.value);
}

Value bits_in(Scope& scope, Value value) {
  const Value number = number_in(scope, value);
  if (value.kind != ValueKind::Pointer ||
      std::ranges::all_of(scope.pointers[value.id].places, &Place::has_bounds))
    return number;
  return select_place(scope, value, [&](const Place& place) {
    if (!place.has_bounds) return peek_address(scope, place);
    return is_unset(number) ? known_index(0) : number;
  });
}

Value assemble(Scope& scope, std::span<const Cell> cells, Scalar scalar) {
  const Value first = cells.front().value;
  const Value conflict{.kind = ValueKind::Conflict, .scalar = scalar};
  if (starts_whole(cells) && size_of(first) == cells.size()) {
    if (first.scalar == scalar) return first;
    if (first.kind != ValueKind::Device && !is_known(first)) return conflict;
    return line_of(scope, type_of(scope, first).lanes, [&](unsigned i) {
      return reinterpret(scope, lane_of(scope, first, i), scalar);
    });
  }
  const auto is_piece = [](const Cell& cell) { return cell.is_cut && is_pointer(cell.value); };
  if (std::ranges::any_of(cells, is_piece)) {
    scope.learnt.loses_pieces = true;
    return conflict;
  }
  const auto has_no_number = [&](const Cell& cell) { return is_unset(bits_in(scope, cell.value)); };
  if (std::ranges::all_of(cells, has_no_number)) {
    return {.scalar = scalar};
  }

  const Scalar word = ir::unsigned_of(cells.size());
  Value bits = known(word, 0);
  for (std::size_t at = 0; at < cells.size();) {
    const std::size_t length = run_length(cells.subspan(at));
    // What is left of a pointer that was overwritten in part is padding.
    const Cell cell{bits_in(scope, cells[at].value), cells[at].part};
    if (!is_unset(cell.value)) {
      if (!has_bytes(scope, cell.value)) return conflict;
      const Value piece = extract(scope, cell, length, word);
      bits = either(scope, bits, twin::apply(scope, Op::Shl, piece, known(Scalar::U32, 8 * at)));
    }
    at += length;
  }
  return reinterpret(scope, bits, scalar);
}

bool holds_number(const Root& object, std::size_t byte, std::span<const Cell> cells) {
  const auto is_plain_byte = [](const Cell& cell) {
    return is_known(cell.value) && !cell.value.is_number;
  };
  return !std::ranges::all_of(cells, is_plain_byte) && !is_plain_pointer(*object.type, byte);
}

void split(Value value, std::span<Cell> cells) {
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = {value, static_cast<std::uint8_t>(i)};
}

void for_each_value(Scope& scope, std::span<const Cell> cells,
                    FunctionRef<void(std::size_t, Value)> visit) {
  for (std::size_t at = 0; at < cells.size();) {
    const Value value = cells[at].value;
    if (starts_whole(cells.subspan(at))) {
      visit(at, value);
      at += size_of(value);
    } else {
      if (!is_unset(value) && !is_spilled(cells[at])) {
        visit(at, assemble(scope, cells.subspan(at, 1), Scalar::U8));
      }
      ++at;
    }
  }
}

}  // namespace cube::detail
