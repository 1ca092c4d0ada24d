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

  Value bind(const KernelInfo& kernel, const ParameterInfo& parameter, const std::byte* bytes) {
    const TypeInfo& type = *parameter.type;
    name_ = parameter.name;
    Value place = parameter.comptime ? scope_.host.constant(bytes, type, true)
                                     : variable(scope_, parameter.name, type);
    if (!parameter.comptime) {
      ArgumentWalk(kernel, parameter, *this).walk(place, type, bytes);
    } else if (!parameter.by_reference && type.trivially_copyable && type.overriders.empty()) {
      place = comptime_variable(scope_, name_,
                                copy(scope_, variable(scope_, name_, type), place, type), type);
    }
    return parameter.by_value ? load(scope_, place, type) : place;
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
  const char* name_ = "";
  std::uint64_t slots_ = 0;
};

}  // namespace

ir::Kernel expand_kernel(const KernelInfo& kernel, HostArguments arguments,
                         const DeviceProperties& properties, const ExpansionOptions& options) {
  const DefaultFloatMode float_mode;
  Scope scope(properties, options);
  scope.kernel.name = kernel.source.function;
  scope.kernel.cube_dim = options.cube_dim;

  Binder binder(scope);
  std::vector<Value> bound;
  for (const ParameterInfo& parameter : kernel.parameters) {
    const auto* bytes = static_cast<const std::byte*>(arguments.begin()[bound.size()]);
    bound.push_back(binder.bind(kernel, parameter, bytes));
  }
  kernel.twin(scope, bound.data());

  ir::Kernel expanded = std::move(scope.kernel);
  ir::remove_dead_code(expanded);
  ir::structure_exits(expanded);
  ir::remove_dead_code(expanded);
  if (scope.overlaps_launches) ir::await_previous_kernel(expanded);
  ir::compact(expanded);
  try {
    ir::verify(expanded);
  } catch (const Error& error) {
    throw InternalError(error.what());
  }
  return expanded;
}

}  // namespace cube::detail
