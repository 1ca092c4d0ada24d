#include "cube/kernel/collective.hpp"

#include <bit>
#include <limits>

#include "builtins/operands.hpp"
#include "cube/kernel/plane_part.hpp"
#include "cube/kernel/topology.hpp"

namespace cube::detail {
namespace {

constexpr unsigned named_barriers = 16;

Value exchange(Scope& scope, Op op, Value value, Value lane) {
  return perform(scope, op, {value.scalar}, {to_ir(scope, value), to_ir(scope, lane)});
}

/// Whether the plane has a unit at this lane. Only the cube's last plane may lack some.
Value exists(Scope& scope, Value lane) {
  if (scope.kernel.units() % scope.properties.plane_units == 0) return lit(true);
  const Value first = multiply(scope, __expand_plane_pos(scope), lit(scope.properties.plane_units));
  return less(scope, add(scope, first, lane), __expand_cube_dim(scope));
}

Value shuffle_number(Scope& scope, Partner partner, Value value, Value number) {
  if (partner == Partner::Given) return exchange(scope, Op::Shuffle, value, number);
  if (partner == Partner::Xor) return exchange(scope, Op::ShuffleXor, value, number);
  const Value own = __expand_unit_pos_plane(scope);
  const bool below = partner == Partner::Below;
  const Value other = below ? subtract(scope, own, number) : add(scope, own, number);
  const Value is_there =
      below ? negate(scope, less(scope, own, number))
            : both(scope,
                   less(scope, number, subtract(scope, lit(scope.properties.plane_units), own)),
                   exists(scope, other));
  return exchange(scope, Op::Shuffle, value, select(scope, is_there, other, own));
}

Value combine_two(Scope& scope, Combination how, Value a, Value b) {
  if (how == Combination::Sum) return add(scope, a, b);
  if (how == Combination::Product) return multiply(scope, a, b);
  const bool is_min = how == Combination::Min;
  if (ir::is_float(a.scalar)) return twin::apply(scope, is_min ? Op::Fmin : Op::Fmax, a, b);
  return select(scope, less(scope, a, b), is_min ? a : b, is_min ? b : a);
}

/// What an exclusive scan gives the first unit.
Value identity(Scope& scope, Combination how, Scalar scalar) {
  if (how == Combination::Sum) return known(scalar, 0);
  if (how == Combination::Product) return twin::cast(scope, lit(1), scalar);
  const bool is_min = how == Combination::Min;
  if (ir::is_float(scalar)) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    return twin::cast(scope, lit(is_min ? infinity : -infinity), scalar);
  }
  const std::uint64_t largest = ir::mask_of(scalar) >> (ir::is_signed(scalar) ? 1 : 0);
  return known(scalar, is_min ? largest : ~largest & ir::mask_of(scalar));
}

/// A butterfly: each unit combines the same values in the same order, so all get the same bits.
Value reduce(Scope& scope, Combination how, Value value) {
  for (unsigned distance = 1; distance < scope.properties.plane_units; distance *= 2) {
    const Value combined =
        combine_two(scope, how, value, exchange(scope, Op::ShuffleXor, value, lit(distance)));
    const Value partner =
        twin::apply(scope, Op::Xor, __expand_unit_pos_plane(scope), lit(distance));
    value = select(scope, exists(scope, partner), combined, value);
  }
  // With units missing, only the first has heard from all the others.
  const bool planes_are_whole = scope.kernel.units() % scope.properties.plane_units == 0;
  return planes_are_whole ? value : exchange(scope, Op::Shuffle, value, lit(0U));
}

Value scan(Scope& scope, Combination how, Coverage coverage, Value value) {
  const Value own = __expand_unit_pos_plane(scope);
  for (unsigned distance = 1; distance < scope.properties.plane_units; distance *= 2) {
    const Value before = shuffle_number(scope, Partner::Below, value, lit(distance));
    value = select(scope, less(scope, own, lit(distance)), value,
                   combine_two(scope, how, before, value));
  }
  if (coverage == Coverage::Inclusive) return value;
  return select(scope, equal(scope, own, lit(0U)), identity(scope, how, value.scalar),
                shuffle_number(scope, Partner::Below, value, lit(1U)));
}

Value combine_number(Scope& scope, Combination how, Coverage coverage, Value value) {
  const auto none = [&](Value condition) {
    return equal(scope, __expand_plane_ballot(scope, condition), lit(0U));
  };
  if (how == Combination::All) return none(negate(scope, value));
  if (how == Combination::Any) return negate(scope, none(value));
  return coverage == Coverage::Whole ? reduce(scope, how, value)
                                     : scan(scope, how, coverage, value);
}

}  // namespace

Value combine_plane(Scope& scope, Combination how, Coverage coverage, Value value) {
  return line_of(scope, type_of(scope, value).lanes, [&](unsigned lane) {
    return combine_number(scope, how, coverage, lane_of(scope, value, lane));
  });
}

Value shuffle_plane(Scope& scope, Partner partner, Value value, Value number) {
  return line_of(scope, type_of(scope, value).lanes, [&](unsigned lane) {
    return shuffle_number(scope, partner, lane_of(scope, value, lane), number);
  });
}

Value among_units(Scope& scope, Op op, Scalar result, Elements operands) {
  ir::Ids ids;
  for (const Value operand : operands) ids.push_back(to_ir(scope, operand));
  const int bits = op == Op::MatchAmong ? std::bit_width(scope.builder.upper_bound(ids[0])) : 0;
  if (op != Op::SyncAmong) return perform(scope, op, {result}, std::move(ids), bits);
  perform(scope, op, ir::no_type, std::move(ids));
  return lit(true);
}

void named_barrier(bool /*waits*/, std::uint32_t /*id*/, std::uint32_t /*units*/) {
  device_only("NamedBarrier");
}

void __expand_named_barrier(Scope& scope, Value waits, Value id, Value units) {
  require_teams(scope, scope.properties.plane_units, "a named barrier");
  const auto is_from_one_to = [&](Value number, unsigned most) {
    return less(scope, subtract(scope, number, lit(1U)), lit(most));
  };
  const Value has_id = demand(scope, is_from_one_to(id, named_barriers - 1),
                              "the id of a named barrier must be from 1 to 15, and is {}", id);
  const Value has_units =
      demand(scope,
             both(scope, is_multiple(scope, units, scope.properties.plane_units),
                  is_from_one_to(units, scope.kernel.units())),
             "a named barrier for {} units needs a multiple of 32, up to the cube's {}", units,
             lit(scope.kernel.units()));
  twin::if_(scope, both(scope, has_id, has_units), [&] {
    perform(scope, waits.bits != 0 ? Op::NamedSync : Op::NamedArrive, ir::no_type,
            {to_ir(scope, id), to_ir(scope, units)});
  });
}

}  // namespace cube::detail

namespace cube {

void sync_cube() { detail::device_only("sync_cube"); }
void __expand_sync_cube(Scope& scope) { detail::perform(scope, Op::SyncCube); }

void sync_plane() { detail::device_only("sync_plane"); }
void __expand_sync_plane(Scope& scope) { detail::perform(scope, Op::SyncPlane); }

bool plane_elect() { detail::device_only("plane_elect"); }
ExpandElementTyped<bool> __expand_plane_elect(Scope& scope) {
  return detail::perform(scope, Op::Elect, {Scalar::Bool});
}

std::uint32_t plane_ballot(bool /*condition*/) { detail::device_only("plane_ballot"); }
ExpandElementTyped<std::uint32_t> __expand_plane_ballot(Scope& scope,
                                                        ExpandElementTyped<bool> condition) {
  return detail::perform(scope, Op::Ballot, {Scalar::U32}, {detail::to_ir(scope, condition)});
}

}  // namespace cube
