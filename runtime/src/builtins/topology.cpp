#include "cube/kernel/topology.hpp"

#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

enum Axis : std::uint8_t { x, y, z };

/// Each built-in by its own name, in the narrowest type that the launch allows.
class Topology {
 public:
  explicit Topology(Scope& scope) : scope_(scope) {}

#define CUBE_AXES(name)                \
  Value name##_x() { return name(x); } \
  Value name##_y() { return name(y); } \
  Value name##_z() { return name(z); }
  CUBE_AXES(unit_pos)
  CUBE_AXES(cube_dim)
  CUBE_AXES(cube_pos)
  CUBE_AXES(cube_count)
  CUBE_AXES(absolute_pos)
#undef CUBE_AXES

  Value unit_pos() {
    return in_rows(in_rows(unit_pos(z), cube_dim(y), unit_pos(y)), cube_dim(x), unit_pos(x));
  }
  Value cube_dim() { return lit(scope_.kernel.units()); }
  Value cube_pos() {
    const Value row = in_rows(wide(cube_pos(z)), wide(cube_count(y)), wide(cube_pos(y)));
    return in_rows(row, wide(cube_count(x)), wide(cube_pos(x)));
  }
  Value cube_count() {
    return multiply(scope_, multiply(scope_, wide(cube_count(x)), wide(cube_count(y))),
                    wide(cube_count(z)));
  }
  Value absolute_pos() {
    return in_rows(in_rows(absolute_pos(z), units_along(y), absolute_pos(y)), units_along(x),
                   absolute_pos(x));
  }
  Value plane_dim() { return lit(scope_.properties.plane_units); }
  Value plane_pos() { return twin::apply(scope_, Op::Div, unit_pos(), plane_dim()); }
  Value unit_pos_plane() { return twin::apply(scope_, Op::Rem, unit_pos(), plane_dim()); }

 private:
  Value leaf(Op op, Axis axis, std::uint64_t bound) {
    return from_ir(scope_, scope_.builder.leaf(op, Scalar::U32, axis, bound));
  }
  [[nodiscard]] std::uint64_t most_cubes(Axis axis) const {
    const std::uint64_t most = scope_.properties.max_cube_count[axis];
    if (axis != x) return scope_.options.flat_grid ? 1 : most;
    return most / (scope_.options.narrow_grid ? scope_.kernel.units() : 1);
  }
  Value wide(Value value) {
    return scope_.options.narrow_grid ? value : twin::cast(scope_, value, Scalar::U64);
  }
  Value in_rows(Value row, Value length, Value column) {
    return add(scope_, multiply(scope_, row, length), column);
  }

  Value unit_pos(Axis axis) { return leaf(Op::UnitPos, axis, scope_.kernel.cube_dim[axis] - 1); }
  Value cube_dim(Axis axis) { return lit(scope_.kernel.cube_dim[axis]); }
  Value cube_pos(Axis axis) { return leaf(Op::CubePos, axis, most_cubes(axis) - 1); }
  Value cube_count(Axis axis) {
    const bool is_one = axis != x && scope_.options.flat_grid;
    return is_one ? lit(1U) : leaf(Op::CubeCount, axis, most_cubes(axis));
  }
  Value units_along(Axis axis) {
    return multiply(scope_, wide(cube_count(axis)), wide(cube_dim(axis)));
  }
  Value absolute_pos(Axis axis) {
    return in_rows(wide(cube_pos(axis)), wide(cube_dim(axis)), wide(unit_pos(axis)));
  }

  Scope& scope_;
};

/// Only the dimensions are comptime. A position that happens to be known must not unroll a loop.
Value finish(Scope& scope, std::string_view name, Value value, Scalar result) {
  value = twin::cast(scope, value, result);
  value.comptime = name.find("_dim") != std::string_view::npos;
  return value;
}

}  // namespace
}  // namespace cube::detail

namespace cube {

#define CUBE_TOPOLOGY(Result, name)                                                           \
  Result name() { detail::device_only(#name); }                                               \
  ExpandElementTyped<Result> __expand_##name(Scope& scope) {                                  \
    return detail::finish(scope, #name, detail::Topology(scope).name(), scalar_of<Result>()); \
  }
#include "cube/detail/topology.def"

}  // namespace cube
