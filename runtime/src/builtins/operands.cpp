#include "builtins/operands.hpp"

#include <fmt/format.h>

#include "expand/memory.hpp"

namespace cube::detail {
namespace {

/// What the hardware's counters of pending groups can hold.
constexpr std::uint64_t max_pending = 63;
constexpr std::uint64_t max_pending_products = 7;

struct FeatureInfo {
  std::string_view name, needs;
};

FeatureInfo info_of(Feature feature) {
  switch (feature) {
    case Feature::Fp8Mma: return {"Fp8Mma", "sm_89 or later, and NVRTC 12.4 or later"};
    case Feature::PreciseFp8Mma: return {"PreciseFp8Mma", "sm_90 or later"};
    case Feature::OverlappingLaunches: return {"OverlappingLaunches", "sm_90 or later"};
    case Feature::TensorMaps: return {"TensorMaps", "sm_90 or later"};
    case Feature::StoreMatrices: return {"StoreMatrices", "sm_90 or later"};
    case Feature::Clusters: return {"Clusters", "sm_90 or later"};
    case Feature::Wgmma: return {"Wgmma", "sm_90"};
    case Feature::RegisterHandover: return {"RegisterHandover", "sm_90"};
    case Feature::TensorCores: return {"TensorCores", "any GPU"};
    case Feature::InlinePtx: break;
  }
  return {"InlinePtx", "any GPU"};
}

/// A number that has the same low bits as the place's address.
Value address_bits(Scope& scope, const Place& place, const ir::Memory& memory,
                   std::uint64_t alignment) {
  if (memory.alignment >= alignment) {
    return place.alignment() >= alignment ? known_index(0) : byte_of(scope, place);
  }
  if (memory.space == ir::Space::Global) {
    return pointer_to_integer(scope, pointer_to(scope, {{place}}));
  }
  return add(scope, byte_of(scope, place), known_index(memory.position));
}

}  // namespace

void require_feature(Scope& scope, Feature feature, std::string_view what) {
  if (scope.properties.has(feature)) return;
  const auto [name, needs] = info_of(feature);
  const DeviceProperties& device = scope.properties;
  const std::string gpu =
      fmt::format("{}sm_{}", device.is_cpu ? "the CPU, standing in for " : "", device.architecture);
  twin::refuse_for_device(
      scope, fmt::format("{} needs Feature::{} ({}), and the device is {}", what, name, needs,
                         device.is_host() ? "the host" : gpu));
}

void require_tensor_cores(Scope& scope, std::string_view what) {
  require_feature(scope, Feature::TensorCores, what);
  require_teams(scope, ir::plane_units, what);
}

void require_teams(Scope& scope, unsigned units, std::string_view what) {
  if (scope.kernel.units() % units == 0) return;
  twin::refuse(scope, fmt::format("{} needs a cube whose units are a multiple of {}, and it has {}",
                                  what, units, scope.kernel.units()));
}

Value is_multiple(Scope& scope, Value number, std::uint64_t divisor) {
  return equal(scope, both(scope, number, known(number.scalar, divisor - 1)),
               known(number.scalar, 0));
}

Value demand(Scope& scope, Value condition, std::string_view message, Value first, Value second) {
  if (is_known(condition) && condition.bits == 0 && is_known(first) && is_known(second)) {
    twin::refuse(scope,
                 fmt::format(fmt::runtime(message), ir::sign_extend(first.bits, first.scalar),
                             ir::sign_extend(second.bits, second.scalar)));
  }
  return guard(scope, condition, message, first, second);
}

ir::Id memory_of(Scope& scope, const Place& place, const Footprint& footprint) {
  const Root& root = scope.roots[place.root];
  if (root.kind == Root::Kind::Buffer) {
    const ir::Space space = scope.kernel.memory(*root.memory).space;
    if (space == footprint.space ||
        (space == ir::Space::Cluster && footprint.anywhere_in_cluster)) {
      return *root.memory;
    }
  }
  twin::refuse(scope,
               fmt::format("{} must be in {} memory", footprint.what,
                           footprint.space == ir::Space::Global ? "global" : "this cube's shared"));
}

Value check_footprint(Scope& scope, const Place& place, const Footprint& footprint, Value needed) {
  const ir::Memory memory = scope.kernel.memory(memory_of(scope, place, footprint));
  const auto [what, space, bytes, alignment, anywhere] = footprint;
  if (space == ir::Space::Shared && bytes > memory.size) {
    twin::refuse(scope, fmt::format("{} takes {} bytes, and this shared memory has {}", what, bytes,
                                    memory.size));
  }
  const auto unless_needless = [&](Value condition) {
    return either(scope, negate(scope, needed), condition);
  };
  const Value fits =
      guard(scope, unless_needless(both(scope, place.valid, in_bounds(scope, place, bytes))),
            bytes <= place.stride
                ? std::string("index {} is out of range for length {}")
                : fmt::format("{} takes {} bytes from index {{}} on, out of range for length {{}}",
                              what, bytes),
            place.index, place.count);
  const Value address = address_bits(scope, place, memory, alignment);
  return both(scope, fits,
              demand(scope, unless_needless(is_multiple(scope, address, alignment)),
                     fmt::format("{} does not start at a multiple of {} bytes", what, alignment)));
}

ir::Ids byte_operands(Scope& scope, const Place& place, Value guard) {
  return access_operands(scope, {scope.roots[place.root].memory.value(), place, guard}, 1);
}

ir::Ids byte_access(Scope& scope, const Place& place, const Footprint& footprint, Value also) {
  return byte_operands(scope, place, both(scope, check_footprint(scope, place, footprint), also));
}

Value perform(Scope& scope, Op op, ir::Type type, ir::Ids operands, std::uint64_t immediate) {
  const ir::Id id = scope.builder.append(
      {.op = op, .type = type, .operands = std::move(operands), .immediate = immediate});
  return type == ir::no_type ? Value{} : from_ir(scope, id);
}

void perform_wait(Scope& scope, Op op, Value pending) {
  const std::uint64_t groups = require_known(scope, pending, "the number of pending groups");
  const std::uint64_t most = op == Op::GroupWait ? max_pending_products : max_pending;
  if (groups > most) {
    twin::refuse(scope, fmt::format("at most {} groups can be left pending, not {}", most, groups));
  }
  perform(scope, op, ir::no_type, {}, groups);
}

}  // namespace cube::detail
