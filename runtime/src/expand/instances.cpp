// The callee's side of a call that is not inlined.
//
// What a function changes in the objects that it is handed comes back as results, or else is put in
// memory before the call. Neither is known until its body has been expanded, and a recursive call
// needs both before that. So, as with a loop, a pass that finds something new is dropped.
#include <fmt/format.h>

#include <algorithm>

#include "expand/addresses.hpp"
#include "expand/cells.hpp"
#include "expand/checkpoint.hpp"
#include "expand/functions.hpp"
#include "expand/numbers.hpp"
#include "expand/types.hpp"
#include "scoped_value.hpp"

namespace cube::detail {
namespace {

/// With more, the object that would add one is changed in memory.
constexpr std::size_t max_outputs = 32;

class InstancePass {
 public:
  InstancePass(Scope& scope, const FunctionInfo& callee, Family& family, Instance& instance)
      : scope_(scope),
        builder_(scope.builder),
        callee_(callee),
        family_(family),
        instance_(instance),
        outputs_(instance.specialisation.outputs) {}

  /// False if the pass is of no use.
  bool expand(ir::Region& body, std::span<const Value> arguments) {
    const ir::Builder::Isolated isolated(builder_, body);
    const ScopedValue own_loops(scope_.loops, {});
    const ScopedValue own_calls(scope_.functions.outer_calls, scope_.calls.depth());
    const ScopedValue own_depth(scope_.functions.depth, argument({Scalar::U32}, "depth"));
    const Pattern own = receive(arguments);
    objects_ = own.objects;
    for (std::size_t i = 0; i < own.arguments.size() && i < 64; ++i) {
      const Value copy = own.arguments[i];
      if ((callee_.copies >> i & 1) != 0 && copy.kind == ValueKind::Object)
        copies_.push_back(copy.id);
    }

    const std::size_t outputs_before = outputs_.size();
    const Value result = run_body(own.arguments);
    if (!can_stand_in_function(scope_.kernel, body))
      refuse("use tensor cores, barrier objects or PTX");
    ir::Ids returned = finish(result);
    builder_.append({.op = Op::Return, .operands = std::move(returned)});
    if (family_.widest->outputs.size() < outputs_.size()) family_.widest->outputs = outputs_;
    return family_.in_memory.empty() &&
           !(instance_.has_recursed && outputs_.size() != outputs_before);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    twin::refuse(scope_, fmt::format("'{}' is not inlined, and so cannot {}",
                                     callee_.source.function, what));
  }

  Value argument(ir::Type type, const char* name) {
    return from_ir(
        scope_, builder_.append({.op = Op::Argument, .type = type, .text = builder_.intern(name)}));
  }

  Pattern receive(std::span<const Value> arguments) {
    // Walking the caller's side makes instructions on its values, which nothing here will use.
    ir::Region unused;
    const auto walk = [&](auto... replacements) {
      const ir::Builder::Nested aside(builder_, unused);
      return Pattern(scope_, arguments, replacements...);
    };
    std::vector<Value> numbers = walk().numbers;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const std::optional<Value>& constant = instance_.specialisation.constants[i];
      numbers[i] = constant ? *constant : argument(type_of(scope_, numbers[i]), "");
    }
    return walk(std::span<const Value>(numbers), &instance_.specialisation.places);
  }

  Value run_body(std::span<const Value> arguments) {
    const Declarations declared = scope_.declared;
    const std::pair shared(scope_.shared.taken.size(), scope_.shared.freed.size());
    open_frame(scope_, Frame::Kind::Arm, true);
    first_own_root_ = scope_.roots.next_id();
    for (const RootId object : objects_) {
      if (scope_.hindsight.born_in_memory.contains(scope_.roots[object].route))
        move_to_memory(scope_, object);
    }
    Value result;
    follow(scope_, [&] { result = inline_call(scope_, callee_, arguments); });
    if (scope_.flow.pending_exit) {
      // An exit must end its region, and the `Return` is still to come.
      ir::Instruction always{.op = Op::If, .operands = {to_ir(scope_, lit(true))}};
      {
        const ir::Builder::Nested within(builder_, always.body);
        emit_pending_exit(scope_);
      }
      builder_.append(std::move(always));
    }
    scope_.flow.exited = scope_.flow.is_cut = false;
    if (declared != scope_.declared) refuse("say how the kernel is launched");
    if (shared != std::pair(scope_.shared.taken.size(), scope_.shared.freed.size()))
      refuse("declare or free shared memory");
    return result;
  }

  /// The changes to the caller's objects.
  [[nodiscard]] Changes changes() const {
    Changes all = scope_.roots.changes_since(scope_.flow.frames.size() - 1);
    std::erase_if(all, [&](const Change& change) {
      return std::ranges::count(copies_, change.address.root) != 0;
    });
    return all;
  }

  [[nodiscard]] std::size_t position_of(RootId object) const {
    const auto found = std::ranges::find(objects_, object);
    if (found == objects_.end()) refuse("change a constant");
    return static_cast<std::size_t>(found - objects_.begin());
  }

  void need_in_memory(std::size_t object, Extent bytes) {
    const auto holds_bytes = [&](Extent storable) {
      return storable.begin <= bytes.begin && bytes.end <= storable.end;
    };
    if (std::ranges::none_of(storable_extents(*scope_.roots[objects_[object]].type), holds_bytes))
      refuse("hand back so many lines");
    auto& needed = family_.in_memory;
    if (!needed.empty() && needed.back().first == object &&
        needed.back().second.begin <= bytes.begin && bytes.begin <= needed.back().second.end) {
      needed.back().second.end = std::max(needed.back().second.end, bytes.end);
    } else {
      needed.emplace_back(object, bytes);
    }
  }

  [[nodiscard]] bool is_array_at(const Root& root, std::uint64_t byte) const {
    bool is_array = false;
    if (!holds_unstorable(*root.type)) return false;
    for_each_leaf(*root.type, [&](std::size_t offset, const TypeInfo& leaf) {
      is_array |= offset == byte && leaf.kind == TypeKind::Buffer;
    });
    return is_array;
  }

  /// Finds an output for the value that a changed cell is part of.
  void add_output(const Change& change) {
    const std::size_t object = position_of(change.address.root);
    const Root& root = scope_.roots[change.address.root];
    const Cell& cell = change.cell;
    if (is_unset(cell.value) || is_spilled(cell)) return;
    if (cell.value.kind == ValueKind::Conflict) refuse_conflict(scope_);
    const std::uint64_t start =
        change.address.byte - std::min<std::uint64_t>(cell.part, change.address.byte);
    const bool is_whole = same(root.cells[start].value, cell.value) &&
                          starts_whole(std::span(root.cells).subspan(start));
    const Output wanted =
        is_whole ? Output{object, start, type_of(scope_, cell.value), is_pointer(cell.value)}
                 : Output{object, change.address.byte, {Scalar::U8}, false};
    if (wanted.is_pointer && is_array_at(root, wanted.byte))
      refuse("hand back an Array or a Slice");
    const auto known = std::ranges::find_if(outputs_, [&](const Output& output) {
      return output.object == object && output.byte < wanted.end() && wanted.byte < output.end();
    });
    if (known == outputs_.end() && outputs_.size() < max_outputs) {
      outputs_.push_back(wanted);
      return;
    }
    const bool fits = known != outputs_.end() && known->byte <= wanted.byte &&
                      wanted.end() <= known->end() && known->type.lanes >= wanted.type.lanes &&
                      (known->type.scalar != Scalar::Bool || wanted.type == known->type) &&
                      (!wanted.is_pointer || known->end() - known->byte == sizeof(void*));
    if (!fits) need_in_memory(object, {wanted.byte, wanted.end()});
  }

  ir::Id as_result(Value value, ir::Type type) {
    if (is_unset(value)) return to_ir(scope_, never_set(scope_, type, ""));
    if (is_pointer(value)) {
      for (const Place& place : places_of(scope_, value).places) {
        const Root& root = scope_.roots[place.root];
        const bool is_own =
            place.root >= first_own_root_ || std::ranges::count(copies_, place.root) != 0;
        if (is_own && root.kind == Root::Kind::Cells && !root.is_constant && !root.is_on_stack)
          refuse("hand back a pointer into a LocalArray or a Sequence of its own");
      }
    }
    return to_ir(scope_, broadcast(scope_, address_of(scope_, value), type.lanes));
  }

  ir::Ids finish(Value result) {
    for (const Change& change : changes()) add_output(change);
    ir::Ids returned;
    for (const Output& output : outputs_) {
      const auto cells = std::span(scope_.roots[objects_[output.object]].cells)
                             .subspan(output.byte, output.end() - output.byte);
      const bool is_lost = std::ranges::any_of(cells, is_spilled);
      returned.push_back(
          as_result(is_lost ? Value{} : assemble(scope_, cells, output.type.scalar), output.type));
    }
    if (callee_.result != nullptr) {
      const bool is_number = callee_.result->kind == TypeKind::Number;
      returned.push_back(as_result(result, {is_number ? callee_.result->scalar : Scalar::U64}));
    }
    // Last, since handing back a pointer moves what it leads to.
    for (const auto& [address, cell] : changes()) {
      if (is_spilled(cell))
        need_in_memory(position_of(address.root), {address.byte, address.byte + 1});
    }
    return returned;
  }

  Scope& scope_;
  ir::Builder& builder_;
  const FunctionInfo& callee_;
  Family& family_;
  Instance& instance_;
  std::vector<Output>& outputs_;
  std::vector<RootId> objects_, copies_;
  RootId first_own_root_ = no_root;
};

}  // namespace

void expand_instance(Scope& scope, const FunctionInfo& callee, Family& family,
                     const std::string& context, std::span<const Value> arguments) {
  const std::size_t index = scope.functions.instances.size();
  Instance& instance =
      scope.functions.instances.emplace_back(&callee, &family, context, *family.widest);
  {
    const ir::Builder::Nested among_functions(scope.builder, scope.kernel.functions);
    scope.builder.append(
        {.op = Op::Function, .text = scope.builder.intern(callee.source.function)});
  }
  // Those within it go too, since they may call it.
  const auto drop = [&] {
    scope.functions.instances.resize(index);
    scope.kernel.functions.truncate(index);
  };

  Checkpoint checkpoint(scope);
  try {
    ir::Region& body = scope.kernel[scope.kernel.functions.back()].body;
    const bool is_good = InstancePass(scope, callee, family, instance).expand(body, arguments);
    instance.is_open = false;
    if (!is_good) drop();
  } catch (...) {
    drop();
    checkpoint.restore();
    throw;
  }
  checkpoint.restore();
}

}  // namespace cube::detail
