#include "client/expand_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "client/argument_walk.hpp"
#include "client/keep_loaded.hpp"
#include "cube/error.hpp"
#include "expand/numbers.hpp"
#include "ir/default_float_mode.hpp"
#include "ir/passes.hpp"

namespace cube::detail {
namespace {

constexpr std::uint64_t widest_access = 16;

/// Builds the kernel's copy of an argument, in which each slot is a parameter of the IR.
class Binder {
 public:
  using Place = Value;

  explicit Binder(Scope& scope) : scope_(scope) {}

  std::vector<Value> bind(const KernelInfo& kernel, HostArguments arguments) {
    ArgumentWalk walk(kernel, *this);
    first_parameter_ = kernel.parameters.data();
    for (const ParameterInfo& parameter : kernel.parameters) {
      const auto* bytes = static_cast<const std::byte*>(arguments.begin()[bound_.size()]);
      const TypeInfo& type = *parameter.type;
      name_ = parameter.name;
      Value place = parameter.comptime ? scope_.host.constant(bytes, type, true)
                                       : variable(scope_, parameter.name, type);
      if (!parameter.comptime) {
        walk.walk_argument(parameter, place, bytes);
      } else if (!parameter.by_reference && type.trivially_copyable && type.overriders.empty()) {
        place = comptime_variable(scope_, name_,
                                  copy(scope_, variable(scope_, name_, type), place, type), type);
      }
      bound_.push_back(parameter.by_value ? load(scope_, place, type) : place);
    }
    walk.find_aliases();
    return std::move(bound_);
  }

  void alias(const auto& object, const auto& whole, std::size_t offset) {
    const Value shared = member(whole.place, offset);
    if (object.is_argument) {
      bound_[static_cast<std::size_t>(object.parameter - first_parameter_)] = shared;
    } else {
      store(scope_, object.reference, type::pointer, shared);
    }
  }

  static Value member(Value place, std::size_t offset) {
    return detail::member(place, static_cast<std::ptrdiff_t>(offset));
  }
  void vptrs(Value place, const TypeInfo& type) { set_dynamic_type(scope_, place, type); }

  Value referent(Value place, const TypeInfo& type, std::ptrdiff_t offset) {
    keep_loaded(&type);
    const Value object = variable(scope_, name_, type);
    store(scope_, place, type::pointer, detail::member(object, offset));
    return object;
  }

  Value sequence(Value place, const TypeInfo& type, std::size_t len) {
    const Value items = lasting_array(scope_, *type.item_types[0], known_index(len));
    store(scope_, member(place, type.fields[0].offset), type::pointer, items);
    for (const FieldInfo& length : type.fields.subspan(1)) {
      store(scope_, member(place, length.offset), type::u64, known_index(len));
    }
    return pointer_to(places_of(scope_, items).places[0].root);
  }

  void number(Value place, const TypeInfo& type, const std::byte* /*bytes*/) {
    store(scope_, place, type, parameter(type.scalar, ir::mask_of(type.scalar), name_of(place)));
  }

  void buffer(Value place, const TypeInfo& type, const BufferView& view) {
    const std::uint64_t stride = type.item_size * view.width;
    const std::string name = name_of(place);
    const auto alignment =
        static_cast<std::uint32_t>(std::min(stride & (0 - stride), widest_access));
    const ir::Id memory = scope_.builder.memory(
        {.item = {type.scalar}, .alignment = alignment, .position = slots_++}, name);
    const Value len = view.len < narrow_limit
                          ? parameter(Scalar::U32, narrow_limit - 1, name + "_len")
                          : parameter(Scalar::U64, ~0ULL, name + "_len");
    const detail::Place items{
        .root = scope_.roots.add({.kind = Root::Kind::Buffer, .memory = memory}),
        .count = twin::cast(scope_, len, Scalar::U64),
        .in_array = true,
        .width = static_cast<std::uint16_t>(view.width),
        .stride = stride};
    store(scope_, place, type, pointer_to(scope_, {{items}}));
  }

  /// Containers point into themselves, so native calls on this field use the caller's object.
  void comptime(Value place, const TypeInfo& type, const std::byte* bytes) {
    if (!type.trivially_copyable) scope_.host.borrow(place.id, bytes - place.bits);
    scope_.host.add_containers(bytes, type, no_root);
    for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
      store(scope_, member(place, offset), leaf,
            scope_.host.read(bytes + offset, leaf, no_root, true));
    });
  }

 private:
  Value parameter(Scalar scalar, std::uint64_t bound, const std::string& name) {
    const ir::Id id = scope_.builder.leaf(Op::Parameter, scalar, slots_++, bound);
    scope_.kernel[id].text = scope_.builder.intern(name);
    return from_ir(scope_, id);
  }

  [[nodiscard]] std::string name_of(Value place) const {
    return path_to(name_, *scope_.roots[place.id].type, place.bits);
  }

  Scope& scope_;
  const ParameterInfo* first_parameter_ = nullptr;
  std::vector<Value> bound_;
  const char* name_ = "";
  std::uint64_t slots_ = 0;
};

ir::Kernel expand_in(Scope& scope, const KernelInfo& kernel, HostArguments arguments) {
  kernel.twin(scope, Binder(scope).bind(kernel, arguments).data());

  ir::Kernel expanded = std::move(scope.kernel);
  expanded.name = kernel.source.function;
  expanded.cluster_dim = scope.declared.cluster_dim;
  expanded.resident_cubes = scope.declared.resident_cubes;
  expanded.shared_bytes = scope.shared.bytes;
  ir::remove_dead_code(expanded);
  ir::structure_exits(expanded);
  ir::remove_dead_code(expanded);
  if (scope.declared.overlaps_launches) ir::await_previous_kernel(expanded);
  ir::compact(expanded);
  try {
    ir::verify(expanded);
  } catch (const Error& error) {
    throw InternalError(error.what());
  }
  return expanded;
}

}  // namespace

ir::Kernel expand_kernel(const KernelInfo& kernel, HostArguments arguments,
                         const DeviceProperties& properties, const ExpansionOptions& options) {
  const DefaultFloatMode float_mode;
  for (Hindsight hindsight{.tracks_unset = options.always_checked};;) {
    Scope scope(properties, options, hindsight);
    try {
      return expand_in(scope, kernel, arguments);
    } catch (const Error&) {
      if (scope.if_refused == hindsight) throw;
      // Pointers in memory are a sure cause, so tracking goes only when there is no other.
      if (scope.if_refused.raw_storage == hindsight.raw_storage) hindsight.tracks_unset = false;
      hindsight.raw_storage = scope.if_refused.raw_storage;
    }
  }
}

}  // namespace cube::detail
