#include "client/expand_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "client/argument_walk.hpp"
#include "client/keep_loaded.hpp"
#include "cube/client/error.hpp"
#include "expand/host_words.hpp"
#include "expand/numbers.hpp"
#include "ir/default_float_mode.hpp"
#include "ir/passes.hpp"

namespace cube::detail {
namespace {

/// Each has learnt something, so only a fault of ours could lead to this many.
constexpr unsigned max_expansions = 200;

/// Builds the kernel's copy of an argument, in which each slot is a parameter of the IR.
class Binder {
 public:
  using Place = Value;

  explicit Binder(Scope& scope) : scope_(scope) {}

  std::vector<Value> bind(const KernelInfo& kernel, HostArguments arguments) {
    ArgumentWalk walk(kernel, *this);
    first_parameter_ = kernel.parameters.begin();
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
    scope_.roots[object.id].is_referent = true;
    store(scope_, place, type::pointer, detail::member(object, offset));
    return object;
  }

  Value sequence(Value place, const TypeInfo& type, std::size_t len) {
    const Value items = lasting_array(scope_, *type.item_types[0], known_index(len));
    store(scope_, member(place, type.fields[0].offset), type::pointer, items);
    for (const FieldInfo& length : std::span(type.fields).subspan(1)) {
      store(scope_, member(place, length.offset), type::u64, known_index(len));
    }
    return pointer_to(places_of(scope_, items).places[0].root);
  }

  void number(Value place, const TypeInfo& type, const std::byte* /*bytes*/) {
    store(scope_, place, type,
          parameter(scope_, type.scalar, ir::mask_of(type.scalar), name_of(place)));
  }

  void buffer(Value place, const TypeInfo& type, const BufferView& view) {
    store(scope_, place, type,
          array_parameter(scope_, type, view.width, view.len < narrow_limit, name_of(place)));
  }

  void pointer(Value place, const TypeInfo& type, const std::byte* /*bytes*/) {
    store(scope_, place, type,
          pointer_at(scope_, parameter(scope_, Scalar::U64, ~0ULL, name_of(place))));
  }

  /// Its items get bounds, as those of an `Array` have.
  void span(Value place, const TypeInfo& type, const std::byte* bytes) {
    const TypeInfo& item = *type.item_types[0];
    const bool is_short = type.storage(bytes).size() / item.size < narrow_limit;
    const Value items = array_parameter(scope_, {.scalar = item.scalar, .item_size = item.size}, 1,
                                        is_short, name_of(place));
    const detail::Place first = places_of(scope_, items).places[0];
    ir::Memory& memory =
        scope_.kernel.memories[scope_.kernel[*scope_.roots[first.root].memory].immediate];
    memory.alignment = std::min<std::uint32_t>(memory.alignment, item.alignment);
    for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
      store(scope_, member(place, offset), leaf, is_pointer_like(leaf) ? items : first.count);
    });
  }

  /// Containers point into themselves, so native calls on this field use the caller's object.
  void comptime(Value place, const TypeInfo& type, const std::byte* bytes) {
    if (!type.trivially_copyable) scope_.host.borrow(place.id, bytes - place.bits);
    scope_.host.add_containers(bytes, type, no_root);
    for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
      store(scope_, member(place, offset), leaf,
            read_native_leaf(scope_, bytes, type, offset, leaf, no_root));
    });
  }

 private:
  [[nodiscard]] std::string name_of(Value place) const {
    return path_to(name_, *scope_.roots[place.id].type, place.bits);
  }

  Scope& scope_;
  const ParameterInfo* first_parameter_ = nullptr;
  std::vector<Value> bound_;
  const char* name_ = "";
};

void run_twin(Scope& scope, const KernelInfo& kernel, HostArguments arguments) {
  scope.dynamic_types = kernel.dynamic_types;
  kernel.twin(scope, Binder(scope).bind(kernel, arguments).data());

  Hindsight& learnt = scope.learnt;
  learnt.shows_addresses |= scope.addresses.has_shown_stand_in && scope.addresses.has_shown_address;
  if (!learnt.large.empty() && !can_stand_in_function(scope.kernel, scope.kernel.body)) {
    learnt.large.clear();
    learnt.inlines_large = true;
  }
}

ir::Kernel finish(Scope& scope, const KernelInfo& kernel) {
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
  for (ir::Instruction& instruction : expanded.instructions) {
    if (instruction.op == Op::CallLimit) instruction.immediate = scope.functions.asked_limit;
  }
  try {
    ir::verify(expanded);
  } catch (const Error& error) {
    throw InternalError(error.what());
  }
  return expanded;
}

/// Gives up one of the choices that may have caused a refusal. False if none is left.
bool fall_back(Scope& scope) {
  Hindsight& learnt = scope.learnt;
  if (scope.has_hidden_known_value) {
    learnt.tracks_unset = false;
  } else if (scope.functions.has_been_tried && !learnt.large.empty()) {
    learnt.large.clear();
    learnt.inlines_large = true;
  } else if (scope.functions.has_been_tried) {
    learnt.inlines_all = true;
  }
  const bool takes_addresses =
      learnt.shows_addresses || learnt.loses_pieces || !learnt.born_in_memory.empty();
  if (learnt == scope.hindsight && takes_addresses && !learnt.spares_addresses) {
    learnt.shows_addresses = false;
    learnt.born_in_memory.clear();
    learnt.spares_addresses = true;
  }
  if (learnt == scope.hindsight && scope.evaluation.has_spared_device)
    learnt = {.tracks_unset = scope.options.always_checked, .avoids_native_calls = true};
  return learnt != scope.hindsight;
}

}  // namespace

ir::Kernel expand_kernel(const KernelInfo& kernel, HostArguments arguments,
                         const DeviceProperties& properties, const ExpansionOptions& options,
                         HostInputs* inputs) {
  const DefaultFloatMode float_mode;
  Hindsight hindsight{.tracks_unset = options.always_checked};
  std::exception_ptr refusal;
  for (unsigned round = 0; round < max_expansions; ++round) {
    Scope scope(properties, options, hindsight);
    try {
      run_twin(scope, kernel, arguments);
    } catch (const Error&) {
      // With everything inlined, a recursion is refused only for being too deep. With no native
      // calls, the kernel may be refused only for what those would have made known.
      if ((!hindsight.inlines_all || hindsight.recursive.empty()) && !hindsight.avoids_native_calls)
        refusal = std::current_exception();
      if (scope.learnt == hindsight && !fall_back(scope)) std::rethrow_exception(refusal);
    }
    if (scope.learnt == hindsight) {
      ir::Kernel expanded = finish(scope, kernel);
      if (inputs != nullptr) *inputs = inputs_of(expanded, std::move(scope.host_reads));
      return expanded;
    }
    hindsight = scope.learnt;
  }
  throw InternalError(fmt::format("the expansion of '{}' does not settle", kernel.source.function));
}

}  // namespace cube::detail
