#include "cuda/emit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "cube/detail/lowering.hpp"
#include "cuda/expressions.hpp"
#include "cuda/fragments.hpp"
#include "cuda/functions.hpp"
#include "cuda/instructions.hpp"
#include "cuda/leaves.hpp"
#include "cuda/spelling.hpp"
#include "ir/default_float_mode.hpp"
#include "ir/text.hpp"
#include "optimize/optimize.hpp"

namespace cube::detail::cuda {
namespace {

constexpr std::size_t max_inlined_length = 64;

std::string atomic_function(const ir::Instruction& atomic, ir::Type item) {
  const bool is_narrow = item.size() < 4;
  if (atomic.op == Op::AtomicStore && (is_narrow || atomic.immediate != 0)) return "volatile_store";
  const std::string_view name = spelling_of(atomic.op).text;
  if (!is_narrow || atomic.op == Op::AtomicLoad) return std::string(name);
  return atomic.op == Op::AtomicAdd ? fmt::format("{}_{}", name, ir::name_of(item))
                                    : fmt::format("narrow_{}", name);
}

/// NVRTC often fails to see these in a conditional, and then takes two instructions for one.
const char* extreme_chosen_by(const ir::Kernel& kernel, const ir::Instruction& select) {
  const ir::Instruction& test = kernel[select.operands[0]];
  const auto arms = std::span(select.operands).subspan(1);
  const bool is_word =
      select.type.lanes == 1 && ir::is_integer(select.type.scalar) && select.type.size() >= 4;
  if (!is_word || test.op != Op::Less || !std::ranges::is_permutation(test.operands, arms))
    return nullptr;
  return test.operands[0] == arms[0] ? "min" : "max";
}

class Emitter : Emission {
 public:
  using Emission::Emission;

  Source run() {
    const std::string stem = as_identifier(kernel.name);
    source.entry = names.fresh(stem.empty() ? "kernel" : stem + "_kernel");
    number_records();
    leaves_.declare_in_kernel();
    if (functions.make_checks()) functions.share(prelude.use("Failure") + "*", "failures");
    if (!kernel.functions.empty()) writer.line(functions.context_definition());
    emit(kernel.body);
    const std::string body = writer.take();
    for (std::size_t i = 0; i < kernel.functions.size(); ++i) emit_function(i);

    const std::vector<std::string> parameters = leaves_.parameters();
    std::string declarations = functions.declarations();
    if (source.call_limit) declarations += functions.addresses(names);
    source.text = fmt::format("{}{}{}\nextern \"C\" __global__ void {} {}(\n    {}) {{\n{}}}\n{}",
                              prelude.text(), leaves_.tables(), declarations, attributes(),
                              source.entry, fmt::join(parameters, ",\n    "), body, writer.take());
    return std::move(source);
  }

 private:
  [[nodiscard]] std::string attributes() const {
    std::string text =
        fmt::format("__launch_bounds__({}{})", kernel.units(),
                    kernel.resident_cubes == 0 ? "" : fmt::format(", {}", kernel.resident_cubes));
    if (kernel.cluster_cubes() == 1) return text;
    return fmt::format("{} __cluster_dims__({})", text, fmt::join(kernel.cluster_dim, ", "));
  }

  /// The host reports the first record that is set.
  void number_records() {
    for (ir::Id id = 0; id < texts.size(); ++id) {
      if (kernel[id].op == Op::Check) source.checks.push_back(id);
    }
    std::ranges::sort(source.checks, {},
                      [&](ir::Id id) { return std::pair(kernel[id].immediate, id); });
    for (const ir::Id id : source.checks) records_.emplace(id, records_.size());
  }

  void emit_function(std::size_t index) {
    const ir::Instruction& function = kernel[kernel.functions[index]];
    is_in_function_ = true;
    std::vector<Text> arguments;
    for (const ir::Id argument : ir::arguments_of(kernel, function)) {
      arguments.push_back(texts[argument] = {names.of(kernel, argument)});
    }
    writer.unindented(fmt::format("\n{} {{\n", functions.signature(index, arguments)));
    leaves_.declare_in_function(function);
    emit(std::span(function.body).subspan(arguments.size()));
    writer.unindented("}\n");
  }

  /// An access that may go ahead only under its guard.
  Text guarded(const ir::Instruction& access, Text action) {
    const Text& guard = texts[access.operands[2]];
    if (guard.code == "true") return action;
    if (access.type == ir::no_type) return {fmt::format("if ({}) {}", guard.code, action.code)};
    return conditional(guard, action, constant(prelude, access.type, 0));
  }

  void define_plane_mask() {
    const auto [x, y, z] = kernel.cube_dim;
    const unsigned rest = kernel.units() % ir::plane_units;
    const std::string last_plane =
        fmt::format("(threadIdx.z * {} + threadIdx.y) * {} + threadIdx.x >= {} ? {:#x}u : ", y, x,
                    kernel.units() - rest, (1U << rest) - 1);
    prelude.define("plane_mask",
                   fmt::format("\n__device__ unsigned plane_mask() {{ return {}~0u; }}",
                               rest == 0 ? "" : last_plane));
  }

  /// Unrolled loops use the same few many times, and each takes long to write.
  const std::string& function_for_fragments(const ir::Instruction& instruction) {
    const ir::Space space = instruction.op == Op::FragmentMma
                                ? ir::Space::Local
                                : kernel.memory(instruction.operands[0]).space;
    std::string& name = fragment_functions_[{instruction.op, instruction.immediate,
                                             instruction.type.scalar, space}];
    if (name.empty()) name = fragment_function(prelude, kernel, instruction);
    return name;
  }

  Text expression(const ir::Instruction& instruction) {
    std::vector<Text> operands;
    operands.reserve(instruction.operands.size());
    for (const ir::Id operand : instruction.operands) operands.push_back(texts[operand]);
    const auto call_on_item = [&](const std::string& function) {
      std::vector<Text> arguments{{"&" + leaves_.item(instruction).code}};
      arguments.insert(arguments.end(), operands.begin() + 3, operands.end());
      return guarded(instruction, call(function, arguments));
    };
    const std::string_view spelling = spelling_of(instruction.op).text;
    if (ir::is_atomic(instruction.op)) {
      return call_on_item(
          prelude.use(atomic_function(instruction, accessed_type(kernel, instruction))));
    }
    if (is_instruction(instruction.op)) {
      return instruction_expression(prelude, kernel, instruction, operands);
    }
    switch (instruction.op) {
      case Op::Address: return call(prelude.type(Scalar::U64), operands);
      case Op::Load: return guarded(instruction, leaves_.item(instruction));
      case Op::Store:
        return guarded(instruction, {leaves_.item(instruction).code + " = " + operands[3].code});
      case Op::FragmentLoad:
      case Op::FragmentStore: return call_on_item(function_for_fragments(instruction));
      case Op::FragmentMma: return call(function_for_fragments(instruction), operands);
      case Op::Select:
        if (const char* extreme = is_as_written_ ? nullptr : extreme_chosen_by(kernel, instruction))
          return call(extreme, std::span(operands).subspan(1));
        break;
      case Op::MatchAmong:
        return call(fmt::format("{}<{}>", prelude.use(spelling), instruction.immediate), operands);
      case Op::Pack: {
        const auto is_from_bits = [&](ir::Id lane) { return kernel[lane].op == Op::Bitcast; };
        if (is_packed(instruction.type) && ir::is_narrow(instruction.type.scalar) &&
            std::ranges::all_of(instruction.operands, is_from_bits))
          return call(prelude.use("join"), operands);
        break;
      }
      case Op::Assign: return {operands[0].code + " = " + operands[1].code};
      case Op::Call: return functions.call(instruction, std::move(operands));
      case Op::Result: return functions.result(instruction, operands[0]);
      case Op::Return: return {Functions::return_statement(operands)};
      case Op::Print:
        operands.insert(operands.begin(), {ir::quote(kernel.strings[instruction.text])});
        return call("printf", operands);
      default: break;
    }
    if (ir::is_pure(instruction.op)) {
      return pure_expression(prelude, instruction, kernel[instruction.operands[0]].type, operands);
    }
    if (ir::info(instruction.op).effect == ir::Effect::PlaneWide) define_plane_mask();
    return call(prelude.use(spelling), operands);
  }

  void declare(ir::Id id) {
    texts[id] = {names.of(kernel, id)};
    writer.line(fmt::format("{} {};", prelude.type(kernel[id].type), texts[id].code));
  }

  /// Gives a value its text, and says whether that is all that it needs.
  bool try_inline(ir::Id id) {
    if (!placement.can_inline[id]) return false;
    texts[id] = expression(kernel[id]);
    return texts[id].code.size() <= max_inlined_length;
  }

  void emit_value(ir::Id id, const ir::Instruction& instruction) {
    if (try_inline(id)) return;
    const std::string value = expression(instruction).code;
    if (instruction.op == Op::Call && functions.has_results(instruction)) {
      texts[id] = {names.of(kernel, id)};
      writer.statement(instruction, fmt::format("const auto {} = {};", texts[id].code, value));
    } else if (instruction.type == ir::no_type) {
      writer.statement(instruction, value + ";");
    } else if (placement.is_hoisted[id]) {
      writer.statement(instruction, fmt::format("{} = {};", texts[id].code, value));
    } else {
      texts[id] = {names.of(kernel, id)};
      writer.statement(instruction, fmt::format("const {} {} = {};", prelude.type(instruction.type),
                                                texts[id].code, value));
    }
  }

  void emit_check(ir::Id id, const ir::Instruction& check) {
    const Text& holds = texts[check.operands[0]];
    writer.statement(
        check,
        fmt::format("{}{}({}failures[{}], {}, {});",
                    holds.code == "false" ? "" : fmt::format("if ({}) ", negation(holds).code),
                    prelude.use("report"), is_in_function_ ? "context." : "", records_[id],
                    texts[check.operands[1]].code, texts[check.operands[2]].code));
  }

  std::string exit_statement(std::uint64_t label) {
    if (label == ir::kernel_label)
      return is_in_function_ ? prelude.use("end_unit") + "();" : "return;";
    if (label == innermost_loop_) return "break;";
    goto_targets_.insert(label);
    return fmt::format("goto end_{};", label);
  }

  void emit_nested(std::span<const ir::Id> region) {
    writer.indent();
    emit(region);
    writer.outdent();
  }

  /// A branch with its arms in the order that reads best.
  struct Branch {
    Text condition;
    const ir::Region *then, *otherwise;
  };

  [[nodiscard]] Branch branch_of(const ir::Instruction& branch) const {
    Text condition = texts[branch.operands[0]];
    if (ir::is_seldom(branch)) condition = {fmt::format("__builtin_expect({}, 0)", condition.code)};
    if (branch.body.empty()) return {negation(condition), &branch.otherwise, &branch.body};
    return {condition, &branch.body, &branch.otherwise};
  }

  [[nodiscard]] std::optional<std::uint64_t> only_exit(const Branch& branch) const {
    if (branch.then->size() != 1 || !branch.otherwise->empty()) return std::nullopt;
    const ir::Instruction& only = kernel[branch.then->front()];
    return only.op == Op::Exit ? std::optional(only.immediate) : std::nullopt;
  }

  void emit_if(const ir::Instruction& instruction) {
    const Branch branch = branch_of(instruction);
    if (const auto label = only_exit(branch)) {
      writer.statement(instruction,
                       fmt::format("if ({}) {}", branch.condition.code, exit_statement(*label)));
      return;
    }
    writer.statement(instruction, fmt::format("if ({}) {{", branch.condition.code));
    emit_nested(*branch.then);
    if (!branch.otherwise->empty()) writer.line("} else {");
    emit_nested(*branch.otherwise);
    writer.line("}");
  }

  void emit_loop(const ir::Instruction& loop) {
    // A loop that starts by testing whether to leave is a `while` with that test.
    std::span<const ir::Id> body = loop.body;
    std::string condition = "true";
    const auto first = std::ranges::find_if_not(body, [&](ir::Id id) { return try_inline(id); });
    if (first != body.end() && kernel[*first].op == Op::If) {
      const Branch branch = branch_of(kernel[*first]);
      if (only_exit(branch) == loop.immediate) {
        condition = negation(branch.condition).code;
        body = {first + 1, body.end()};
      }
    }
    if (const std::uint64_t hint = kernel[loop.operands[0]].immediate; hint != 0) {
      writer.line(hint == unroll_fully ? "#pragma unroll" : fmt::format("#pragma unroll {}", hint));
    }
    writer.statement(loop, fmt::format("while ({}) {{", condition));
    const std::uint64_t outer = std::exchange(innermost_loop_, loop.immediate);
    emit_nested(body);
    innermost_loop_ = outer;
  }

  void emit(std::span<const ir::Id> region) {
    for (std::size_t i = 0; i < region.size(); ++i) {
      const ir::Id id = region[i];
      const ir::Instruction& instruction = kernel[id];
      if (const auto found = placement.declared_before.find(id);
          found != placement.declared_before.end()) {
        for (const ir::Id hoisted : found->second) declare(hoisted);
      }
      switch (instruction.op) {
        case Op::Variable:
          if (!placement.is_hoisted[id] && emit_variable(id, region.subspan(i + 1))) ++i;
          break;
        case Op::TensorMap: texts[id] = leaves_.tensor_map(instruction); break;
        case Op::Check: emit_check(id, instruction); break;
        case Op::Exit: writer.statement(instruction, exit_statement(instruction.immediate)); break;
        case Op::If: emit_if(instruction); break;
        case Op::Loop:
        case Op::Block: emit_labelled(instruction); break;
        default: emit_value(id, instruction);
      }
    }
  }

  /// Declares a variable. Says whether the next instruction went into it as its initialiser.
  bool emit_variable(ir::Id id, std::span<const ir::Id> rest) {
    if (rest.empty() || kernel[rest[0]].op != Op::Assign || kernel[rest[0]].operands[0] != id) {
      declare(id);
      return false;
    }
    texts[id] = {names.of(kernel, id)};
    writer.line(
        fmt::format("{} {};", prelude.type(kernel[id].type), expression(kernel[rest[0]]).code));
    return true;
  }

  void emit_labelled(const ir::Instruction& instruction) {
    if (instruction.op == Op::Loop) {
      emit_loop(instruction);
    } else {
      writer.line("{");
      emit_nested(instruction.body);
    }
    writer.line("}");
    if (goto_targets_.contains(instruction.immediate))
      writer.line(fmt::format("end_{}:;", instruction.immediate));
  }

  Leaves leaves_{*this};
  std::map<ir::Id, std::size_t> records_;
  std::map<std::tuple<Op, std::uint64_t, Scalar, ir::Space>, std::string> fragment_functions_;
  bool is_as_written_ = optimize::is_tuned_by_hand(kernel);
  bool is_in_function_ = false;
  std::uint64_t innermost_loop_ = ir::kernel_label;
  std::set<std::uint64_t> goto_targets_;
};

}  // namespace

Source emit(const ir::Kernel& kernel) {
  const DefaultFloatMode float_mode;
  return Emitter(kernel).run();
}

}  // namespace cube::detail::cuda
