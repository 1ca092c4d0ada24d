#include "expand/places.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "cube/detail/lowering.hpp"
#include "expand/addresses.hpp"
#include "expand/numbers.hpp"
#include "expand/reach.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail {
namespace {

Place whole_root(Scope& scope, RootId id, std::uint64_t byte) {
  if (scope.roots[id].kind == Root::Kind::Host) id = scope.host.enclosing(id, byte);
  const Root& root = scope.roots[id];
  if (root.kind == Root::Kind::Gone) return {};
  const bool is_host = root.kind == Root::Kind::Host;
  return {.root = id,
          .index = known_index(byte),
          .count = known_index(is_host && root.size == 0 ? ~0ULL : root.size),
          .residue = byte,
          .extent = {0, root.size}};
}

/// Counts in bytes from now on, for a step that is no multiple of the stride.
void restride_to_bytes(Scope& scope, Place& place) {
  const Value stride = known_index(place.stride);
  place.index = add(scope, multiply(scope, place.index, stride), known_index(place.offset));
  place.count = multiply(scope, place.count, stride);
  place.residue += std::exchange(place.offset, 0);
  place.stride = 1;
}

void move_by(Scope& scope, Place& place, Value items, std::uint64_t item_size) {
  if (place.has_lane) {
    place.lane = add(scope, place.lane, items);
    return;
  }
  // A step back from a member undoes its offset, which would otherwise grow each time round a loop.
  const bool leaves_member = place.stride == 1 && place.offset != 0;
  if (item_size % place.stride != 0 || leaves_member) restride_to_bytes(scope, place);
  place.index =
      add(scope, place.index, multiply(scope, items, known_index(item_size / place.stride)));
  if (is_known(items)) {
    place.residue += items.bits * item_size;
  } else {
    place.modulus = std::gcd(place.modulus, item_size);
  }
}

/// Lines in memory are as large as their width makes them.
std::uint64_t stride_at(const Place& place, const TypeInfo& item) {
  return item.kind == TypeKind::Line ? item.size * place.width : item.size;
}

/// Whether a bare address may lead to the same object as the other place.
bool may_meet_in_memory(Scope& scope, const Place& a, const Place& b) {
  const auto is_bare = [&](const Place& place) {
    return scope.roots[place.root].kind == Root::Kind::Anywhere;
  };
  return (is_bare(a) && may_be_addressed(scope, b)) || (is_bare(b) && may_be_addressed(scope, a));
}

/// A loop that walks backwards often ends one item before its array, which is then no huge index.
Value relate_offsets(Scope& scope, Op op, Value a, Value b) {
  const auto may_be_negative = [&](Value offset) {
    return (is_known(offset) ? offset.bits : scope.builder.upper_bound(to_ir(scope, offset))) >>
               63 !=
           0;
  };
  const bool orders = ir::is_comparison(op) && op != Op::Equal && op != Op::NotEqual;
  if (!orders || (!may_be_negative(a) && !may_be_negative(b))) return twin::apply(scope, op, a, b);
  return twin::apply(scope, op, twin::cast(scope, a, Scalar::I64),
                     twin::cast(scope, b, Scalar::I64));
}

/// Applies `op` to the positions of two places in units of `unit` bytes, or of the stride if 0.
Value relate(Scope& scope, Op op, const Place& a, const Place& b, std::uint64_t unit) {
  const bool one_array = a.root == b.root && same(a.base, b.base) && a.stride == b.stride &&
                         a.offset == b.offset && (unit == 0 || unit == a.stride) && a.has_bounds;
  if (one_array && a.has_lane && b.has_lane && same(a.index, b.index)) {
    return twin::apply(scope, op, a.lane, b.lane);
  }
  if (one_array) return relate_offsets(scope, op, a.index, b.index);
  const Root::Kind kinds[]{scope.roots[a.root].kind, scope.roots[b.root].kind};
  if (std::ranges::count(kinds, Root::Kind::HostMethod) != 0 &&
      std::ranges::count(kinds, Root::Kind::Function) != 0) {
    refuse_host_method(scope);
  }
  const bool in_memory = may_meet_in_memory(scope, a, b);
  const bool may_be_stand_in =
      std::ranges::count(kinds, Root::Kind::Anywhere) != 0 && !scope.addresses.shown.empty();
  const bool may_overlap = in_memory || may_be_stand_in || kinds[0] == kinds[1] ||
                           (scope.roots[a.root].host != nullptr && b.root != no_root) ||
                           (kinds[0] == Root::Kind::Anywhere && kinds[1] == Root::Kind::Host);
  if (!may_overlap && (op == Op::Equal || op == Op::NotEqual)) return lit(op == Op::NotEqual);
  const auto position = [&](const Place& place, const Place& other) {
    if (a.root == b.root) return byte_of(scope, place);
    return in_memory ? address_beside(scope, place, other) : stand_in_address(scope, place);
  };
  const Value x = position(a, b);
  const Value result = relate_offsets(scope, op, x, position(b, a));
  if (unit == 0) return result;
  return twin::apply(scope, Op::Div, twin::cast(scope, result, Scalar::I64),
                     known(Scalar::I64, unit));
}

void enter_array(Scope& scope, Place& place, const TypeInfo& type) {
  place.valid = both(scope, place.valid, in_bounds(scope, place, type.size));
  if (place.is_fixed()) place.extent = {place.fixed_byte(), place.fixed_byte() + type.size};
  rebase(scope, place, known_index(type.size / type.element->size), type.element->size);
  place.holds_rows = type.element->kind == TypeKind::Array;
}

/// Cells cannot hold pointers that overlap in part, so a device's offset must not be just any byte.
Value aligned_in_cells(Scope& scope, Value storage, std::uint64_t alignment) {
  const auto is_loose = [&](const Place& place) {
    return scope.roots[place.root].kind == Root::Kind::Cells && !place.is_fixed() &&
           place.alignment() < alignment;
  };
  const Value excess = select_place(scope, storage, [&](const Place& place) {
    return both(scope, byte_of(scope, place), known_index(is_loose(place) ? alignment - 1 : 0));
  });
  guard(scope, equal(scope, excess, known_index(0)),
        "'new' is given an address that is not aligned for its type");
  return transform(scope, storage, [&](Place& place) {
    if (!is_loose(place)) return;
    place.modulus = alignment;
    place.residue = 0 - place.offset;
  });
}

Value taint_if_known(Value result, Value a, Value b) {
  result.comptime = is_known(result) && (a.comptime || b.comptime);
  return result;
}

}  // namespace

std::uint64_t Place::alignment() const {
  const std::uint64_t ones =
      (is_fixed() && has_bounds ? fixed_byte() : modulus | (residue + offset)) | 128;
  return ones & (0 - ones);
}

void cover(Place& place, const Place& other) {
  const std::uint64_t apart =
      std::min(place.residue - other.residue, other.residue - place.residue);
  place.modulus = std::gcd(std::gcd(place.modulus, other.modulus), apart);
  place.extent = {std::min(place.extent.begin, other.extent.begin),
                  std::max(place.extent.end, other.extent.end)};
}

Value number_in(const Scope& scope, Value value) {
  if (!is_pointer(value)) return value;
  if (value.kind != ValueKind::Pointer || value.bits != 0) return Pointer{}.number;
  const Pointer& pointer = scope.pointers[value.id];
  // Zero bytes that have joined a pointer are its null.
  const bool may_be_null = std::ranges::count(pointer.places, no_root, &Place::root) != 0;
  return is_unset(pointer.number) && may_be_null ? null_pointer() : pointer.number;
}

Pointer places_of(Scope& scope, Value pointer) {
  switch (pointer.kind) {
    case ValueKind::Object: return {{whole_root(scope, pointer.id, pointer.bits)}};
    case ValueKind::Pointer: {
      Pointer moved{scope.pointers[pointer.id].places, scope.pointers[pointer.id].selector};
      for (Place& place : moved.places) {
        place.offset += pointer.bits;
        if (scope.roots[place.root].kind == Root::Kind::Gone) place = {};
      }
      return moved;
    }
    case ValueKind::Known:
    case ValueKind::Unset: return {{Place{}}};
    // Where paths join, null pointers alone become a number. Like null, it leads nowhere.
    case ValueKind::Device: return {{Place{.index = pointer}}};
    default: refuse_conflict(scope);
  }
}

Value pointer_to(Scope& scope, Pointer pointer, bool comptime) {
  comptime = comptime && pointer.places.size() == 1 && pointer.places[0].is_fixed();
  scope.pointers.push_back(std::move(pointer));
  return {.id = static_cast<std::uint32_t>(scope.pointers.size() - 1),
          .kind = ValueKind::Pointer,
          .scalar = Scalar::U64,
          .comptime = comptime};
}

Value transform(Scope& scope, Value pointer, FunctionRef<void(Place&)> change) {
  Pointer changed = places_of(scope, pointer);
  for (Place& place : changed.places) change(place);
  return pointer_to(scope, std::move(changed), pointer.comptime);
}

Value select_place(Scope& scope, Value pointer, FunctionRef<Value(const Place&)> get) {
  const Pointer all = places_of(scope, pointer);
  return select_by_index(scope, all.selector, all.places.size(),
                         [&](std::size_t i) { return get(all.places[i]); });
}

Value branch_on_place(Scope& scope, Value pointer, FunctionRef<Value(const Place&)> use) {
  const Pointer all = places_of(scope, pointer);
  return branch_on_index(scope, all.selector, all.places.size(),
                         [&](std::size_t i) { return use(all.places[i]); });
}

Value byte_of(Scope& scope, const Place& place) {
  const Value scaled = multiply(scope, place.index, known_index(place.stride));
  return add(scope, add(scope, place.base, scaled), known_index(place.offset));
}

Value in_bounds(Scope& scope, const Place& place, std::uint64_t size) {
  if (!place.has_bounds) return lit(true);
  const auto stride = static_cast<std::int64_t>(place.stride);
  const auto item_at = [&](std::uint64_t byte) {
    const auto signed_byte = static_cast<std::int64_t>(byte);
    return (signed_byte - (signed_byte < 0 ? stride - 1 : 0)) / stride;
  };
  const auto has = [&](std::int64_t item) {
    return less(scope, add(scope, place.index, known_index(static_cast<std::uint64_t>(item))),
                place.count);
  };
  const std::int64_t first = item_at(place.offset);
  const std::int64_t last = item_at(place.offset + std::max<std::uint64_t>(size, 1) - 1);
  const Value has_first = has(first);
  return first == last ? has_first : both(scope, has_first, has(last));
}

void step(Scope& scope, Place& place, Value items) { move_by(scope, place, items, place.stride); }

void rebase(Scope& scope, Place& place, Value count, std::uint64_t stride) {
  place.base = byte_of(scope, place);
  place.residue += std::exchange(place.offset, 0);
  place.index = known_index(0);
  place.count = count;
  place.stride = stride;
  place.in_array = place.has_bounds = true;
  place.holds_rows = false;
}

Value null_pointer() { return known_index(0); }

Value member(Value object, std::ptrdiff_t offset) {
  if (is_pointer(object)) object.bits += static_cast<std::uint64_t>(offset);
  return object;
}

Value member_or_null(Scope& scope, Value pointer, std::ptrdiff_t offset) {
  if (pointer.kind != ValueKind::Pointer) return member(pointer, offset);
  return transform(scope, pointer, [&](Place& place) {
    if (!place.has_bounds) {
      const Value address = byte_of(scope, place);
      const Value moved = add(scope, address, known_index(static_cast<std::uint64_t>(offset)));
      place = place_at(scope, select(scope, equal(scope, address, null_pointer()), address, moved));
    } else if (place.root != no_root) {
      place.offset += static_cast<std::uint64_t>(offset);
    }
  });
}

Value member_at(Scope& scope, Value object, Value offset) {
  if (same(object, null_pointer())) {
    // Libraries find a member's offset in this way.
    Place place = place_at(scope, twin::cast(scope, offset, Scalar::U64));
    place.valid = lit(false);
    return pointer_to(scope, {{place}});
  }
  if (is_known(offset)) return member(object, static_cast<std::ptrdiff_t>(offset.bits));
  return advance(scope, object, offset, type::u8);
}

Value comptime_member(Value object, std::ptrdiff_t offset) {
  object.comptime = true;
  return member(object, offset);
}

Value bit_field(Scope& scope, Value byte, unsigned first_bit, unsigned bits) {
  return transform(scope, byte, [&](Place& place) {
    place.first_bit = static_cast<std::uint8_t>(first_bit);
    place.bits = static_cast<std::uint8_t>(bits);
  });
}

bool may_hold_pointers(Scope& scope, Value object) {
  return std::ranges::any_of(places_of(scope, object).places, [&](const Place& place) {
    const Root& root = scope.roots[place.root];
    return root.kind == Root::Kind::Cells && holds_handles(*root.type, place.extent);
  });
}

void keep_out_of_memory(Scope& scope, Value storage) {
  for (const Place& place : places_of(scope, storage).places) {
    Root& root = scope.roots[place.root];
    if (root.kind == Root::Kind::Cells && !holds_handles(*root.type, place.extent) &&
        std::ranges::count(root.raw_storage, place.extent) == 0) {
      root.raw_storage.push_back(place.extent);
      if (root.memory && root.route != 0) {
        auto& learnt = scope.learnt.raw_storage[root.route];
        if (std::ranges::count(learnt, place.extent) == 0) learnt.push_back(place.extent);
      }
    }
  }
}

Value storage_for(Scope& scope, Value storage, const TypeInfo& type) {
  if (!holds_handles(type, {0, type.size})) return storage;
  keep_out_of_memory(scope, storage);
  return scope.hindsight.spares_addresses ? aligned_in_cells(scope, storage, type.alignment)
                                          : storage;
}

Value volatile_object(Scope& scope, Value object) {
  return transform(scope, object, [&](Place& place) {
    const Root::Kind kind = scope.roots[place.root].kind;
    place.is_volatile = kind == Root::Kind::Buffer || kind == Root::Kind::Anywhere;
  });
}

Value packed_object(Scope& scope, Value object) {
  if (object.kind != ValueKind::Pointer) return object;
  return transform(scope, object, [&](Place& place) {
    place.is_packed = scope.roots[place.root].kind == Root::Kind::Anywhere;
  });
}

Value decay(Scope& scope, Value array, const TypeInfo& type) {
  return transform(scope, array, [&](Place& place) { enter_array(scope, place, type); });
}

Value decay_row(Scope& scope, Value row, const TypeInfo& type) {
  return transform(scope, row, [&](Place& place) {
    if (!place.holds_rows || place.stride != type.size || place.offset != 0) {
      enter_array(scope, place, type);
      return;
    }
    const Value columns = known_index(type.size / type.element->size);
    place.index = multiply(scope, place.index, columns);
    place.count = multiply(scope, place.count, columns);
    place.stride = type.element->size;
    place.holds_rows = type.element->kind == TypeKind::Array;
  });
}

Value advance(Scope& scope, Value pointer, Value items, const TypeInfo& item) {
  items = twin::cast(scope, items, Scalar::U64);
  if (is_known(items) && items.bits == 0) return pointer;
  if (!is_known(items) && pointer.kind == ValueKind::Object) find_bounds(scope, pointer.id);
  return transform(scope, pointer,
                   [&](Place& place) { move_by(scope, place, items, stride_at(place, item)); });
}

Value distance(Scope& scope, Value to, Value from, const TypeInfo& item) {
  const Value items = select_place(scope, to, [&](const Place& a) {
    return select_place(scope, from, [&](const Place& b) {
      return twin::cast(scope, relate(scope, Op::Sub, a, b, stride_at(a, item)), Scalar::I64);
    });
  });
  return taint_if_known(items, to, from);
}

Value compare_pointers(Scope& scope, Op op, Value a, Value b) {
  const Value result = select_place(scope, a, [&](const Place& x) {
    return select_place(scope, b, [&](const Place& y) { return relate(scope, op, x, y, 0); });
  });
  return taint_if_known(result, a, b);
}

}  // namespace cube::detail
