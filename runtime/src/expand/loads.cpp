// Reading and writing what is one cell: numbers, bit-fields, pointers, lines and their lanes.
#include <array>

#include "cube/data/line.hpp"
#include "cube/detail/lowering.hpp"
#include "expand/access.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

void write_value(Scope& scope, const Site& target, std::uint64_t offset, Value value,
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
Value read_bit_field(Scope& scope, const Site& source, const Place& place, Scalar scalar) {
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

void write_bit_field(Scope& scope, const Site& target, const Place& place, Value value) {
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

Value load_from(Scope& scope, const Site& source, const Place& place, const TypeInfo& type) {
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

void store_to(Scope& scope, const Site& target, const Place& place, const TypeInfo& type,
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

}  // namespace

Value load(Scope& scope, const Value& source, const TypeInfo& type) {
  const Value place = source;  // It may lie in a table of the scope, which is about to grow.
  if (!is_one_cell(type)) return place;
  return branch_on_place(scope, place, [&](const Place& one) {
    return access(scope, one, size_at(one, type), Intent::Read, [&](Site site) {
      site.comptime = place.comptime;
      trust_type(scope, site, one.bits != 0 ? type::u8 : type);
      return load_from(scope, site, one, type);
    });
  });
}

void store(Scope& scope, const Value& target, const TypeInfo& type, const Value& stored) {
  if (!is_one_cell(type)) {
    copy(scope, target, stored, type);
    return;
  }
  Value value = stored;
  value.is_number |= is_declared_number(type);
  branch_on_place(scope, target, [&](const Place& one) {
    return access(scope, one, size_at(one, type), Intent::Write, [&](Site site) {
      trust_type(scope, site, one.bits != 0 ? type::u8 : type);
      const bool is_bare = scope.roots[site.root].kind == Root::Kind::Anywhere;
      if (site.memory && holds_unstorable(type) && (is_bare || type.kind != TypeKind::Line))
        refuse_in_memory(scope, type);
      store_to(scope, site, one, type, value);
      return Value{};
    });
  });
}

Value line_lane(Scope& scope, Value line, Value lane) {
  check_lane(scope, line, lane);
  return lane_at(scope, line, lane);
}

}  // namespace cube::detail
