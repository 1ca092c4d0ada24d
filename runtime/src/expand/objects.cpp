// Making, reading, writing and copying objects.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "cube/detail/lowering.hpp"
#include "cube/line.hpp"
#include "expand/access.hpp"
#include "expand/limits.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

using Leaves = FunctionRef<void(PartVisitor)>;

/// From this size on, an object that is in memory is copied by a loop.
constexpr std::size_t looped_copy_bytes = 2048;

Root root_for(Scope& scope, const char* name, const TypeInfo& type) {
  if (type.size > limits::object_bytes) {
    twin::refuse(scope, fmt::format("a local {} takes {} bytes, and the limit is {}", type.name,
                                    type.size, limits::object_bytes));
  }
  const bool is_shown = scope.calls.depth() == 0 || scope.calls.in_users_code();
  return {.kind = Root::Kind::Cells,
          .name = is_shown ? name : "",
          .type = &type,
          .size = type.size,
          .route = scope.calls.route_to(*name == '\0' ? static_cast<const void*>(&type) : name)};
}

Value access_pointer(Scope& scope, Value pointer, std::uint64_t size, Intent intent, Use use) {
  return branch_on_place(scope, pointer, [&](const Place& place) {
    return access(scope, place, size, intent, [&](Target target) {
      target.comptime = pointer.comptime;
      return use(target);
    });
  });
}

void write_value(Scope& scope, const Target& target, std::uint64_t offset, Value value,
                 std::size_t size) {
  std::array<Cell, 8> cells;
  split(value, std::span(cells).first(size));
  write(scope, target, offset, std::span(cells).first(size));
}

Value lane_at(Scope& scope, Value line, Value lane) {
  const unsigned width = type_of(scope, line).lanes;
  Value result = known(line.scalar, 0);
  for (unsigned i = 0; i < width; ++i) {
    result = select(scope, equal(scope, lane, known_index(i)), lane_of(scope, line, i), result);
  }
  return result;
}

void check_lane(Scope& scope, Value line, Value lane) {
  const Value width = known_index(type_of(scope, line).lanes);
  guard(scope, less(scope, lane, width), "lane {} is out of range for width {}", lane, width);
}

std::size_t bit_field_bytes(const Place& place) { return (place.first_bit + place.bits + 7U) / 8; }

/// The bytes of a bit-field are read one at a time, since their neighbours may be other objects.
Value read_bit_field(Scope& scope, const Target& source, const Place& place, Scalar scalar) {
  Value bits = known_index(0);
  for (unsigned i = 0; i < bit_field_bytes(place); ++i) {
    const Value byte = twin::cast(scope, read(scope, source, i, type::u8), Scalar::U64);
    bits = either(scope, bits,
                  i == 0 ? twin::apply(scope, Op::Shr, byte, lit(unsigned{place.first_bit}))
                         : twin::apply(scope, Op::Shl, byte, lit(8 * i - place.first_bit)));
  }
  const Value spare = lit(64U - place.bits);
  bits = twin::apply(scope, Op::Shl, bits, spare);
  if (ir::is_signed(scalar)) bits = twin::cast(scope, bits, Scalar::I64);
  return twin::cast(scope, twin::apply(scope, Op::Shr, bits, spare), scalar);
}

void write_bit_field(Scope& scope, const Target& target, const Place& place, Value value) {
  const auto byte_of_field = [&](Value bits, unsigned i) {
    return twin::cast(scope,
                      i == 0 ? twin::apply(scope, Op::Shl, bits, lit(unsigned{place.first_bit}))
                             : twin::apply(scope, Op::Shr, bits, lit(8 * i - place.first_bit)),
                      Scalar::U8);
  };
  value = twin::cast(scope, value, Scalar::U64);
  for (unsigned i = 0; i < bit_field_bytes(place); ++i) {
    const Value mask = byte_of_field(known_index(~0ULL >> (64 - place.bits)), i);
    Value byte = both(scope, byte_of_field(value, i), mask);
    const Value before = mask.bits == 0xff ? Value{} : read(scope, target, i, type::u8);
    if (!is_unset(before)) byte = either(scope, byte, both(scope, before, negate(scope, mask)));
    write_value(scope, target, i, byte, 1);
  }
}

unsigned width_at(const Place& place, const TypeInfo& type) {
  return type.kind == TypeKind::Line ? place.width : 1;
}

std::uint64_t size_at(const Place& place, const TypeInfo& type) {
  return place.bits != 0 ? bit_field_bytes(place) : cell_size(type) * width_at(place, type);
}

Value load_from(Scope& scope, const Target& source, const Place& place, const TypeInfo& type) {
  if (place.bits != 0) return read_bit_field(scope, source, place, type.scalar);
  const Value value = read(scope, source, 0, type, width_at(place, type));
  if (place.has_lane) {
    check_lane(scope, value, place.lane);
    return lane_at(scope, value, place.lane);
  }
  if (type.kind == TypeKind::Number && type_of(scope, value).lanes != 1) {
    twin::refuse(scope, "the bytes of a line cannot be reached; index its lanes");
  }
  return value;
}

void store_to(Scope& scope, const Target& target, const Place& place, const TypeInfo& type,
              Value value) {
  if (place.bits != 0) {
    write_bit_field(scope, target, place, value);
  } else if (target.memory && (type.kind == TypeKind::Number || type.kind == TypeKind::Line)) {
    store_memory(scope, *target.memory, broadcast(scope, value, width_at(place, type)));
  } else if (place.has_lane) {
    const Value line = read(scope, target, 0, type);
    check_lane(scope, line, place.lane);
    const Value changed = line_of(scope, type_of(scope, line).lanes, [&](unsigned i) {
      return select(scope, equal(scope, place.lane, known_index(i)), value,
                    lane_of(scope, line, i));
    });
    write_value(scope, target, 0, changed, type.size);
  } else {
    const Root& root = scope.roots[target.root];
    if (root.kind == Root::Kind::Cells && *root.name != '\0' && !is_known(value)) {
      named(scope, path_to(root.name, *root.type, target.byte).c_str(), value);
    }
    write_value(scope, target, 0, value, cell_size(type));
  }
}

std::vector<Cell> read_all(Scope& scope, const Target& source, std::size_t size, Leaves leaves) {
  const Root& root = scope.roots[source.root];
  std::vector<Cell> cells(size);
  if (root.kind == Root::Kind::Cells && !source.memory) {
    std::ranges::copy(std::span(root.cells).subspan(source.byte, size), cells.begin());
    for (Cell& cell : cells) cell.value.comptime |= is_known(cell.value) && source.comptime;
    if (std::ranges::none_of(cells, is_spilled)) return cells;
  }
  leaves([&](std::size_t offset, const TypeInfo& leaf) {
    const auto part = std::span(cells).subspan(offset, cell_size(leaf));
    if (std::ranges::any_of(part, is_spilled) || root.kind != Root::Kind::Cells || source.memory) {
      split(read(scope, source, offset, leaf), part);
    }
  });
  std::ranges::replace_if(cells, is_spilled, Cell{});  // Padding.
  return cells;
}

void copy_cells(Scope& scope, Value target, Value source, std::size_t size, Leaves leaves) {
  if (size == 0) return;
  access_pointer(scope, source, size, Intent::Read, [&](const Target& from) {
    const std::vector<Cell> cells = read_all(scope, from, size, leaves);
    return access_pointer(scope, target, size, Intent::Write, [&](const Target& to) {
      write(scope, to, 0, cells);
      return Value{};
    });
  });
}

const TypeInfo& array_type(Scope& scope, const TypeInfo& item, std::uint64_t count) {
  const TypeInfo array{.name = "array",
                       .kind = TypeKind::Array,
                       .size = count * item.size,
                       .alignment = item.alignment,
                       .element = &item};
  return scope.array_types.try_emplace({&item, count}, array).first->second;
}

bool is_in_memory(Scope& scope, Value object, std::size_t size) {
  return std::ranges::all_of(places_of(scope, object).places, [&](const Place& place) {
    const Root& root = scope.roots[place.root];
    if (root.kind != Root::Kind::Cells) return root.kind == Root::Kind::Buffer;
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

Value variable(Scope& scope, const char* name, const TypeInfo& type) {
  return pointer_to(scope.roots.push(root_for(scope, name, type)));
}

Value variable(Scope& scope, const char* name, const TypeInfo& type, Value value) {
  return store(scope, variable(scope, name, type), type, value);
}

Value temporary(Scope& scope, const TypeInfo& type) { return variable(scope, "", type); }

Value temporary(Scope& scope, const TypeInfo& type, Value value) {
  return variable(scope, "", type, value);
}

Value lasting_object(Scope& scope, const TypeInfo& type) {
  Root root = root_for(scope, "", type);
  root.route = scope.calls.depth() == 0 ? 0 : scope.calls.next_route();
  return pointer_to(scope.roots.add(std::move(root)));
}

Value lasting_array(Scope& scope, const TypeInfo& item, Value count) {
  const std::uint64_t items = require_known(scope, count, "the length of a local array");
  if (items > limits::object_bytes / item.size) {
    twin::refuse(scope,
                 fmt::format("a local array of {} items of {} bytes is over the limit of {} bytes",
                             items, item.size, limits::object_bytes));
  }
  const TypeInfo& type = array_type(scope, item, items);
  return decay(scope, lasting_object(scope, type), type);
}

Value rebuilt_constant(Scope& scope, Value (*identity)(Scope&), const TypeInfo& type,
                       FunctionRef<void(Value)> build) {
  const auto [entry, is_new] =
      scope.code_roots.try_emplace({reinterpret_cast<const void*>(identity), 0});
  if (is_new) {
    Root root = root_for(scope, "", type);
    root.route = 0;
    entry->second = scope.roots.add(std::move(root));
    build(pointer_to(entry->second));
  }
  return pointer_to(entry->second);
}

Value host_constant(Scope& scope, const void* address, const TypeInfo& type, bool plain) {
  return scope.host.constant(address, type, !plain);
}

Value load(Scope& scope, Value place, const TypeInfo& type) {
  if (!is_one_cell(type)) return place;
  return branch_on_place(scope, place, [&](const Place& one) {
    return access(scope, one, size_at(one, type), Intent::Read, [&](Target source) {
      source.comptime = place.comptime;
      return load_from(scope, source, one, type);
    });
  });
}

Value store(Scope& scope, Value place, const TypeInfo& type, Value value) {
  if (!is_one_cell(type)) return copy(scope, place, value, type);
  branch_on_place(scope, place, [&](const Place& one) {
    return access(scope, one, size_at(one, type), Intent::Write, [&](const Target& target) {
      store_to(scope, target, one, type, value);
      return Value{};
    });
  });
  return place;
}

Value copy(Scope& scope, Value target, Value source, const TypeInfo& type) {
  if (is_one_cell(type)) return store(scope, target, type, load(scope, source, type));
  if (type.data_size > looped_copy_bytes && !holds_handles(type, {0, type.size}) &&
      is_in_memory(scope, source, type.data_size)) {
    copy_in_loop(scope, target, source, type);
  } else {
    copy_cells(scope, target, source, type.data_size,
               [&](PartVisitor visit) { for_each_leaf(type, visit); });
  }
  return target;
}

Value copy_bytes(Scope& scope, Value target, Value source, std::size_t size) {
  std::uint64_t alignment = 8;
  for (const Value pointer : {target, source}) {
    for (const Place& place : places_of(scope, pointer).places) {
      alignment = std::min(alignment, place.alignment());
    }
  }
  copy_cells(scope, target, source, size,
             [&](PartVisitor visit) { for_each_word(size, alignment, visit); });
  return target;
}

Value zero(Scope& scope, Value place, const TypeInfo& type) {
  const auto zero_of = [](const TypeInfo& leaf) {
    return known(is_pointer_like(leaf) ? Scalar::U64 : leaf.scalar, 0);
  };
  if (is_one_cell(type)) return store(scope, place, type, zero_of(type));
  if (type.data_size == 0) return place;
  std::vector<Cell> cells(type.data_size, Cell{known(Scalar::U8, 0)});
  for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
    split(zero_of(leaf), std::span(cells).subspan(offset, cell_size(leaf)));
  });
  access_pointer(scope, place, cells.size(), Intent::Write, [&](const Target& target) {
    write(scope, target, 0, cells);
    return Value{};
  });
  return place;
}

Value line_lane(Scope& scope, Value line, Value lane) {
  check_lane(scope, line, lane);
  return lane_at(scope, line, lane);
}

}  // namespace cube::detail
