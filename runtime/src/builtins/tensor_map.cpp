#include "cube/gpu/tensor_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>

#include "builtins/operands.hpp"
#include "cube/client/error.hpp"
#include "ir/forms.hpp"

namespace cube {
namespace detail {
namespace {

constexpr std::uint64_t chunk_bytes = 16;
constexpr std::uint64_t max_box_side = 256;
/// Coordinates are signed 32-bit numbers.
constexpr std::uint64_t max_extent = std::uint64_t{1} << 31;
constexpr std::uint64_t stride_limit = std::uint64_t{1} << 40;

/// What keeps the hardware from describing this tensor and box. Empty if nothing does.
std::string find_problem(const BufferView& items, std::uint64_t size, const Dims& shape,
                         const Dims& strides, const Dims& box, SwizzleMode swizzle) {
  const std::size_t rank = shape.size();
  if (rank == 0 || rank > max_tensor_map_rank) return "it must have from 1 to 5 axes";
  if (box.size() != rank) return "the box must have as many axes as the tensor";
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 0 || shape[axis] > max_extent) return "each extent must be from 1 to 2^31";
    if (box[axis] == 0 || box[axis] > max_box_side)
      return "each side of the box must be from 1 to 256";
    if (shape[axis] == 1) continue;
    if (axis + 1 == rank) {
      if (strides[axis] != 1) return "its last axis must be contiguous";
    } else if (strides[axis] * size % chunk_bytes != 0 || strides[axis] >= stride_limit / size) {
      return fmt::format(
          "axis {} has a stride of {} bytes, which must be a multiple of 16 below 2^40", axis,
          strides[axis] * size);
    }
  }
  if (items.address % chunk_bytes != 0) return "it must start at a multiple of 16 bytes";
  const std::uint64_t row = box[rank - 1] * size;
  if (row % chunk_bytes != 0) {
    return fmt::format("the box's rows have {} bytes, which must be a multiple of 16", row);
  }
  if (swizzle != SwizzleMode::None && row != swizzle_span(swizzle)) {
    return fmt::format("the box's rows have {} bytes, and the swizzle needs {}", row,
                       swizzle_span(swizzle));
  }
  return "";
}

struct Map {
  ir::Id id;
  ir::TensorMapForm form;

  [[nodiscard]] Footprint box() const {
    return {"the box", ir::Space::Shared, form.box_bytes(), swizzle_period(form.swizzle)};
  }
};

/// The instruction for the map whose fields are at `fields`.
Map read_map(Scope& scope, Value fields) {
  const auto field = [&](std::size_t offset, const TypeInfo& type, std::size_t index = 0) {
    return load(scope, member(fields, static_cast<std::ptrdiff_t>(offset + index * type.size)),
                type);
  };
  const auto require_from_host = [&](bool holds) {
    if (holds) return;
    twin::refuse(scope,
                 "a tensor map must be made on the host and passed to the launch; to choose "
                 "between maps on the device, choose a reference");
  };
  const auto known_field = [&](std::size_t offset, const TypeInfo& type, std::size_t index = 0) {
    const Value value = field(offset, type, index);
    require_from_host(is_known(value));
    return value.bits;
  };
  ir::TensorMapForm form{
      .rank = static_cast<std::uint8_t>(known_field(offsetof(TensorMapFields, rank), type::u32)),
      .element = static_cast<Scalar>(known_field(offsetof(TensorMapFields, element), type::u8)),
      .swizzle =
          static_cast<SwizzleMode>(known_field(offsetof(TensorMapFields, swizzle), type::u8))};
  if (form.rank == 0) twin::refuse(scope, "this tensor map describes no tensor");

  const Pointer bytes = places_of(scope, field(offsetof(TensorMapFields, bytes), type::pointer));
  require_from_host(bytes.places.size() == 1);
  ir::Ids operands{memory_of(scope, bytes.places[0], {"a mapped tensor", ir::Space::Global, 0, 1})};
  const auto add_parameter = [&](std::size_t offset, unsigned axis) {
    operands.push_back(to_ir(scope, field(offset, type::u64, axis)));
    require_from_host(scope.kernel[operands.back()].op == Op::Parameter);
  };
  for (unsigned axis = 0; axis < form.rank; ++axis) {
    form.last[axis] =
        static_cast<std::uint8_t>(known_field(offsetof(TensorMapFields, box), type::u32, axis) - 1);
    add_parameter(offsetof(TensorMapFields, shape), axis);
  }
  for (unsigned axis = 0; axis + 1 < form.rank; ++axis) {
    add_parameter(offsetof(TensorMapFields, strides), axis);
  }
  return {perform(scope, Op::TensorMap, {Scalar::U64}, std::move(operands), ir::pack(form)).id,
          form};
}

/// Expands `use` for each map that the pointer may lead to.
void for_each_map(Scope& scope, Value fields, FunctionRef<void(const Map&)> use) {
  require_feature(scope, Feature::TensorMaps, "a tensor map");
  branch_on_place(scope, fields, [&](const Place& place) {
    use(read_map(scope, pointer_to(scope, {{place}})));
    return Value{};
  });
}

struct Coordinates {
  ir::Ids ids;
  Value valid = lit(true);
};

Coordinates read_position(Scope& scope, const Map& map, Value position, Value rank, bool stores) {
  if (require_known(scope, rank, "the number of coordinates") != map.form.rank) {
    twin::refuse(scope, fmt::format("the tensor map has {} axes, and the position has {}",
                                    map.form.rank, rank.bits));
  }
  Coordinates coordinates;
  const auto require = [&](Value condition, std::string_view message, Value coordinate) {
    coordinates.valid =
        both(scope, coordinates.valid, demand(scope, condition, message, coordinate));
  };
  for (unsigned axis = 0; axis < map.form.rank; ++axis) {
    const Value coordinate = load(scope, advance(scope, position, lit(axis), type::i32), type::i32);
    coordinates.ids.push_back(to_ir(scope, coordinate));
    const Value shown = twin::cast(scope, coordinate, Scalar::I64);
    if (stores) {
      require(negate(scope, less(scope, coordinate, lit(0))),
              "a box cannot be stored at the negative coordinate {}", shown);
    }
    if (axis + 1 == map.form.rank) {
      require(is_multiple(scope, coordinate, chunk_bytes / ir::size_of(map.form.element)),
              "the box's last coordinate, {}, is no multiple of 16 bytes", shown);
    }
  }
  return coordinates;
}

Value check_cubes(Scope& scope, Value cubes) {
  if (is_known(cubes) && cubes.bits == 0) return lit(true);
  const Value count = __expand_cluster_dim(scope);
  return demand(scope, less(scope, subtract(scope, cubes, lit(1U)), lit((1U << count.bits) - 1)),
                "the mask {} names no cube, or one beyond a cluster of {}", cubes, count);
}

}  // namespace

TensorMapFields map_tensor(const BufferView& items, Scalar element, const Dims& shape,
                           const Dims& strides, const Dims& box, SwizzleMode swizzle) {
  const std::uint64_t size = ir::size_of(element);
  if (const auto problem = find_problem(items, size, shape, strides, box, swizzle);
      !problem.empty()) {
    throw Error(fmt::format("cannot map a tensor of shape {} and strides {} with a box of {}: {}",
                            shape.to_string(), strides.to_string(), box.to_string(), problem));
  }
  TensorMapFields fields{
      .bytes = Slice<std::byte>({items.allocation, items.address, items.len * size}),
      .rank = static_cast<std::uint32_t>(shape.size()),
      .element = element,
      .swizzle = swizzle};
  for (std::size_t axis = 0; axis < fields.rank; ++axis) {
    fields.shape[axis] = shape[axis];
    fields.box[axis] = static_cast<std::uint32_t>(box[axis]);
    if (axis + 1 == fields.rank) break;
    // The stride of an axis with one position is never used, but the driver still checks it.
    fields.strides[axis] = shape[axis] == 1 ? chunk_bytes : strides[axis] * size;
  }
  return fields;
}

void tensor_load(const TensorMapFields* /*map*/, Barrier* /*barrier*/, void* /*shared*/,
                 const std::int32_t* /*position*/, std::uint32_t /*rank*/,
                 std::uint32_t /*cubes*/) {
  device_only("TensorMap::load");
}

void __expand_tensor_load(Scope& scope, Value fields, Value barrier, Value shared, Value position,
                          Value rank, Value cubes) {
  for_each_map(scope, fields, [&](const Map& map) {
    const Coordinates coordinates = read_position(scope, map, position, rank, false);
    const Value valid = both(scope, coordinates.valid, check_cubes(scope, cubes));
    branch_on_place(scope, shared, [&](const Place& box) {
      return branch_on_place(scope, barrier, [&](const Place& state) {
        ir::Ids operands = byte_access(scope, box, map.box(), valid);
        operands.append(byte_access(scope, state, {"a Barrier", ir::Space::Shared, 8, 8}));
        operands.append(ir::Ids{map.id, to_ir(scope, cubes)});
        operands.append(coordinates.ids);
        return perform(scope, Op::TensorLoad, ir::no_type, std::move(operands));
      });
    });
  });
}

void tensor_store(Op /*op*/, const TensorMapFields* /*map*/, const void* /*shared*/,
                  const std::int32_t* /*position*/, std::uint32_t /*rank*/) {
  device_only("TensorMap::store");
}

void __expand_tensor_store(Scope& scope, Value op, Value fields, Value shared, Value position,
                           Value rank) {
  for_each_map(scope, fields, [&](const Map& map) {
    const Coordinates coordinates = read_position(scope, map, position, rank, true);
    branch_on_place(scope, shared, [&](const Place& box) {
      ir::Ids operands = byte_access(scope, box, map.box(), coordinates.valid);
      operands.push_back(map.id);
      operands.append(coordinates.ids);
      return perform(scope, static_cast<Op>(op.bits), ir::no_type, std::move(operands));
    });
  });
}

void tensor_prefetch(const TensorMapFields* /*map*/) { device_only("TensorMap::prefetch"); }

void __expand_tensor_prefetch(Scope& scope, Value fields) {
  for_each_map(scope, fields,
               [&](const Map& map) { perform(scope, Op::TensorPrefetch, ir::no_type, {map.id}); });
}

}  // namespace detail

void commit_stores() { detail::device_only("commit_stores"); }
void __expand_commit_stores(Scope& scope) {
  detail::require_feature(scope, Feature::TensorMaps, "commit_stores");
  detail::perform(scope, Op::StoreCommit);
}

void wait_stores_read(std::uint32_t /*pending*/) { detail::device_only("wait_stores_read"); }
void __expand_wait_stores_read(Scope& scope, ExpandElement pending) {
  detail::require_feature(scope, Feature::TensorMaps, "wait_stores_read");
  detail::perform_wait(scope, Op::StoreWaitRead, pending);
}

void wait_stores(std::uint32_t /*pending*/) { detail::device_only("wait_stores"); }
void __expand_wait_stores(Scope& scope, ExpandElement pending) {
  detail::require_feature(scope, Feature::TensorMaps, "wait_stores");
  detail::perform_wait(scope, Op::StoreWait, pending);
}

void fence_async() { detail::device_only("fence_async"); }
void __expand_fence_async(Scope& scope) {
  detail::require_feature(scope, Feature::TensorMaps, "fence_async");
  detail::perform(scope, Op::FenceAsync);
}

void fence_async_shared() { detail::device_only("fence_async_shared"); }
void __expand_fence_async_shared(Scope& scope) {
  detail::require_feature(scope, Feature::TensorMaps, "fence_async_shared");
  detail::perform(scope, Op::FenceAsyncShared);
}

}  // namespace cube
