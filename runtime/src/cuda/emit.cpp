#include "cuda/emit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "cube/detail/lowering.hpp"
#include "cuda/expressions.hpp"
#include "cuda/fragments.hpp"
#include "cuda/functions.hpp"
#include "cuda/instructions.hpp"
#include "cuda/names.hpp"
#include "cuda/placement.hpp"
#include "cuda/spelling.hpp"
#include "ir/default_float_mode.hpp"
#include "ir/text.hpp"

namespace cube::detail::cuda {
namespace {

constexpr std::size_t max_inlined_length = 64;
/// `#line` stands in the right margin, where it is out of the reader's way.
constexpr std::size_t margin = 80;

/// NVRTC copies the path into the PTX as it is, where these characters would end it.
std::string line_file(std::string path) {
  std::ranges::replace_if(
      path, [](char c) { return c == '"' || c == '\\' || c == '\n' || c == '\r'; }, '_');
  return ir::quote(path);
}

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

class Emitter {
 public:
  explicit Emitter(const ir::Kernel& kernel)
      : kernel_(kernel), placement_(kernel), texts_(kernel.instructions.size()) {}

  Source run() {
    const std::string stem = as_identifier(kernel_.name);
    source_.entry = names_.fresh(stem.empty() ? "kernel" : stem + "_kernel");
    number_records();
    declare_shared_memory();
    for (ir::Id id = 0; id < texts_.size(); ++id) {
      const bool is_leaf = ir::info(kernel_[id].op).effect == ir::Effect::Leaf;
      if (is_leaf && placement_.is_used[id] && !(is_in(id, ir::Space::Local) && functions_.use(id)))
        texts_[id] = leaf(id, kernel_[id]);
    }
    if (functions_.make_checks()) functions_.share(prelude_.use("Failure") + "*", "failures");
    if (!kernel_.functions.empty()) line(functions_.context_definition());
    emit(kernel_.body);
    const std::string body = std::exchange(body_, {});
    for (const auto& [id, text] : in_context_) texts_[id] = text;
    for (std::size_t i = 0; i < kernel_.functions.size(); ++i) emit_function(i);

    if (source_.call_limit) parameters_.push_back("unsigned " + call_limit_);
    if (!source_.checks.empty())
      parameters_.push_back(prelude_.use("Failure") + "* __restrict__ failures");
    std::string declarations = functions_.declarations();
    if (source_.call_limit) declarations += functions_.addresses(names_);
    source_.text = fmt::format("{}{}{}\nextern \"C\" __global__ void {} {}(\n    {}) {{\n{}}}\n{}",
                               prelude_.text(), tables_, declarations, attributes(), source_.entry,
                               fmt::join(parameters_, ",\n    "), body, body_);
    return std::move(source_);
  }

 private:
  [[nodiscard]] std::string attributes() const {
    std::string text =
        fmt::format("__launch_bounds__({}{})", kernel_.units(),
                    kernel_.resident_cubes == 0 ? "" : fmt::format(", {}", kernel_.resident_cubes));
    if (kernel_.cluster_cubes() == 1) return text;
    return fmt::format("{} __cluster_dims__({})", text, fmt::join(kernel_.cluster_dim, ", "));
  }

  /// The host reports the first record that is set.
  void number_records() {
    for (ir::Id id = 0; id < texts_.size(); ++id) {
      if (kernel_[id].op == Op::Check) source_.checks.push_back(id);
    }
    std::ranges::sort(source_.checks, {},
                      [&](ir::Id id) { return std::pair(kernel_[id].immediate, id); });
    for (const ir::Id id : source_.checks) records_.emplace(id, records_.size());
  }

  void declare_shared_memory() {
    if (std::ranges::none_of(kernel_.memories, ir::is_shared, &ir::Memory::space)) return;
    line(fmt::format("extern __shared__ __align__({}) unsigned char shared_memory[];",
                     ir::shared_alignment));
  }

  [[nodiscard]] bool is_in(ir::Id leaf, ir::Space space) const {
    return kernel_[leaf].op == Op::Memory && kernel_.memory(leaf).space == space;
  }

  void emit_function(std::size_t index) {
    const ir::Instruction& function = kernel_[kernel_.functions[index]];
    is_in_function_ = true;
    std::vector<Text> names;
    for (const ir::Id argument : ir::arguments_of(kernel_, function)) {
      names.push_back(texts_[argument] = {name_for(argument)});
    }
    body_ += fmt::format("\n{} {{\n", functions_.signature(index, names));
    declare_shared_memory();
    for (const ir::Id id : ir::leaves_in(kernel_, function.body)) {
      if (is_in(id, ir::Space::Local) || is_in(id, ir::Space::Shared) ||
          is_in(id, ir::Space::Cluster)) {
        texts_[id] = leaf(id, kernel_[id]);
      }
    }
    emit(std::span(function.body).subspan(names.size()));
    body_ += "}\n";
  }

  void add_parameter(ir::Id id, const std::string& type, const std::string& name,
                     std::uint64_t slot) {
    parameters_.push_back(fmt::format("{} {}", type, name));
    source_.slots.push_back(slot);
    if (functions_.use(id)) in_context_[id] = functions_.share(type, name);
  }

  Text call_limit(ir::Id id) {
    if (!source_.call_limit) call_limit_ = names_.fresh("call_limit");
    source_.call_limit = static_cast<std::uint32_t>(kernel_[id].immediate);
    if (functions_.use(id)) in_context_[id] = functions_.share("unsigned", call_limit_);
    return {call_limit_};
  }

  std::string name_for(ir::Id id) { return names_.fresh(kernel_.strings[kernel_[id].text]); }

  void line(std::string_view text) {
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find('\n', start), text.size());
      body_.append(2 * depth_, ' ').append(text, start, end - start) += '\n';
      start = end + 1;
    }
  }

  void statement(const ir::Instruction& instruction, std::string_view text) {
    const ir::Location location = instruction.location;
    if (location.line != 0 && location != presumed_) {
      const bool same_file = location.file == presumed_.file;
      body_ += fmt::format("{:{}}#line {}{}\n", "", margin, location.line,
                           same_file ? "" : " " + line_file(kernel_.strings[location.file]));
      presumed_ = location;
    }
    line(text);
  }

  Text leaf(ir::Id id, const ir::Instruction& instruction) {
    if (instruction.op == Op::Constant)
      return constant(prelude_, instruction.type, instruction.immediate);
    if (instruction.op == Op::Memory) return {declare_memory(id, kernel_.memory(id))};
    if (instruction.op == Op::CallLimit) return call_limit(id);
    if (instruction.op != Op::Parameter) {
      return {fmt::format("{}.{}", spelling_of(instruction.op).text, "xyz"[instruction.immediate])};
    }
    const std::string name = name_for(id);
    add_parameter(id, prelude_.type(instruction.type), name, instruction.immediate);
    return {name};
  }

  std::string declare_memory(ir::Id id, const ir::Memory& memory) {
    std::string name = name_for(id);
    const ir::Type item = placement_.item_types.try_emplace(id, memory.item).first->second;
    const std::string type = prelude_.type(item);
    const std::uint64_t items = (memory.size + item.size() - 1) / item.size();
    switch (memory.space) {
      case ir::Space::Global:
        add_parameter(id, type + (memory.is_exclusive ? "* __restrict__" : "*"), name,
                      memory.position);
        if (memory.alignment > item.size())
          line(fmt::format("{0} = ({1}*)__builtin_assume_aligned({0}, {2});", name, type,
                           memory.alignment));
        break;
      case ir::Space::Anywhere: return "0";
      case ir::Space::Shared:
      case ir::Space::Cluster:
        line(fmt::format("auto* const {} = {}<{}>(shared_memory + {});", name, prelude_.use("as"),
                         type, memory.position));
        break;
      case ir::Space::Local:
        line(fmt::format("{}{} {}[{}];", alignment_prefix(memory, item), type, name, items));
        break;
      case ir::Space::Constant: define_table(name, memory, placement_.item_types[id]); break;
    }
    return name;
  }

  static std::string alignment_prefix(const ir::Memory& memory, ir::Type item) {
    return memory.alignment > item.size() ? fmt::format("alignas({}) ", memory.alignment) : "";
  }

  /// As integers, since the bits of a NaN have no constant expression.
  void define_table(const std::string& name, const ir::Memory& memory, ir::Type& item) {
    if (!ir::is_integer(item.scalar)) item = {ir::unsigned_of(item.size())};
    std::string values;
    for (std::size_t at = 0; at < memory.size; at += item.size()) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &memory.data[at], std::min<std::size_t>(item.size(), memory.size - at));
      values += at / item.size() % 8 == 0 ? "\n    " : " ";
      values += constant(prelude_, item, bits).code + ",";
    }
    tables_ += fmt::format("\n{}__device__ const {} {}[] = {{{}\n}};\n",
                           alignment_prefix(memory, item), prelude_.type(item), name, values);
  }

  /// The item that an access names.
  Text item(const ir::Instruction& access) {
    const ir::Id memory = access.operands[0];
    const ir::Type type = accessed_type(kernel_, access);
    if (is_in(memory, ir::Space::Anywhere)) {
      return {fmt::format("{}<{}>({})", prelude_.use("at_address"), prelude_.type(type),
                          texts_[access.operands[1]].code)};
    }
    std::string start = texts_[memory].code;
    if (type != placement_.item_types[memory]) {
      start = fmt::format("{}<{}>({})", prelude_.use("as"), prelude_.type(type), start);
    }
    const std::string& index = texts_[access.operands[1]].code;
    if (kernel_.memory(memory).space != ir::Space::Cluster)
      return {fmt::format("{}[{}]", start, index)};
    return {fmt::format("{}({}, {})", prelude_.use("in_cluster"), start, index)};
  }

  /// Each map becomes one parameter, however often it is used.
  Text tensor_map(const ir::Instruction& map) {
    const ir::Id memory = map.operands[0];
    const auto [entry, added] = tensor_maps_.try_emplace(memory);
    if (!added) return entry->second;
    const std::string name = name_for(memory);
    parameters_.push_back(
        fmt::format("const __grid_constant__ {} {}", prelude_.use("TensorMap"), name));
    std::vector<std::uint64_t> slots{kernel_.memory(memory).position};
    for (const ir::Id id : std::span(map.operands).subspan(1))
      slots.push_back(kernel_[id].immediate);
    source_.tensor_maps.push_back({ir::unpack<ir::TensorMapForm>(map), std::move(slots)});
    return entry->second = {"&" + name, Binding::Unary};
  }

  /// An access that may go ahead only under its guard.
  Text guarded(const ir::Instruction& access, Text action) {
    const Text& guard = texts_[access.operands[2]];
    if (guard.code == "true") return action;
    if (access.type == ir::no_type) return {fmt::format("if ({}) {}", guard.code, action.code)};
    return conditional(guard, action, constant(prelude_, access.type, 0));
  }

  void define_plane_mask() {
    const auto [x, y, z] = kernel_.cube_dim;
    const unsigned rest = kernel_.units() % ir::plane_units;
    const std::string last_plane =
        fmt::format("(threadIdx.z * {} + threadIdx.y) * {} + threadIdx.x >= {} ? {:#x}u : ", y, x,
                    kernel_.units() - rest, (1U << rest) - 1);
    prelude_.define("plane_mask",
                    fmt::format("\n__device__ unsigned plane_mask() {{ return {}~0u; }}",
                                rest == 0 ? "" : last_plane));
  }

  Text expression(const ir::Instruction& instruction) {
    std::vector<Text> operands;
    for (const ir::Id operand : instruction.operands) operands.push_back(texts_[operand]);
    const auto call_on_item = [&](const std::string& function) {
      std::vector<Text> arguments{{"&" + item(instruction).code}};
      arguments.insert(arguments.end(), operands.begin() + 3, operands.end());
      return guarded(instruction, call(function, arguments));
    };
    const std::string_view spelling = spelling_of(instruction.op).text;
    if (ir::is_atomic(instruction.op)) {
      return call_on_item(
          prelude_.use(atomic_function(instruction, accessed_type(kernel_, instruction))));
    }
    if (is_instruction(instruction.op)) {
      return instruction_expression(prelude_, kernel_, instruction, operands);
    }
    switch (instruction.op) {
      case Op::Address: return call(prelude_.type(Scalar::U64), operands);
      case Op::Load: return guarded(instruction, item(instruction));
      case Op::Store:
        return guarded(instruction, {item(instruction).code + " = " + operands[3].code});
      case Op::FragmentLoad:
      case Op::FragmentStore:
        return call_on_item(fragment_function(prelude_, kernel_, instruction));
      case Op::FragmentMma:
        return call(fragment_function(prelude_, kernel_, instruction), operands);
      case Op::Select:
        if (const char* extreme = extreme_chosen_by(kernel_, instruction))
          return call(extreme, std::span(operands).subspan(1));
        break;
      case Op::Assign: return {operands[0].code + " = " + operands[1].code};
      case Op::Call: return functions_.call(instruction, std::move(operands));
      case Op::Result: return functions_.result(instruction, operands[0]);
      case Op::Return: return {Functions::return_statement(operands)};
      case Op::Print:
        operands.insert(operands.begin(), {ir::quote(kernel_.strings[instruction.text])});
        return call("printf", operands);
      default: break;
    }
    if (ir::is_pure(instruction.op)) {
      return pure_expression(prelude_, instruction, kernel_[instruction.operands[0]].type,
                             operands);
    }
    if (ir::info(instruction.op).effect == ir::Effect::PlaneWide) define_plane_mask();
    return call(prelude_.use(spelling), operands);
  }

  void declare(ir::Id id) {
    texts_[id] = {name_for(id)};
    line(fmt::format("{} {};", prelude_.type(kernel_[id].type), texts_[id].code));
  }

  /// Gives a value its text, and says whether that is all that it needs.
  bool try_inline(ir::Id id) {
    if (!placement_.can_inline[id]) return false;
    texts_[id] = expression(kernel_[id]);
    return texts_[id].code.size() <= max_inlined_length;
  }

  void emit_value(ir::Id id, const ir::Instruction& instruction) {
    if (try_inline(id)) return;
    const std::string value = expression(instruction).code;
    if (instruction.op == Op::Call && functions_.has_results(instruction)) {
      texts_[id] = {name_for(id)};
      statement(instruction, fmt::format("const auto {} = {};", texts_[id].code, value));
    } else if (instruction.type == ir::no_type) {
      statement(instruction, value + ";");
    } else if (placement_.is_hoisted[id]) {
      statement(instruction, fmt::format("{} = {};", texts_[id].code, value));
    } else {
      texts_[id] = {name_for(id)};
      statement(instruction, fmt::format("const {} {} = {};", prelude_.type(instruction.type),
                                         texts_[id].code, value));
    }
  }

  void emit_check(ir::Id id, const ir::Instruction& check) {
    const Text& holds = texts_[check.operands[0]];
    statement(check, fmt::format(
                         "{}{}({}failures[{}], {}, {});",
                         holds.code == "false" ? "" : fmt::format("if ({}) ", negation(holds).code),
                         prelude_.use("report"), is_in_function_ ? "context." : "", records_[id],
                         texts_[check.operands[1]].code, texts_[check.operands[2]].code));
  }

  std::string exit_statement(std::uint64_t label) {
    if (label == ir::kernel_label)
      return is_in_function_ ? prelude_.use("end_unit") + "();" : "return;";
    if (label == innermost_loop_) return "break;";
    goto_targets_.insert(label);
    return fmt::format("goto end_{};", label);
  }

  void emit_nested(std::span<const ir::Id> region) {
    ++depth_;
    emit(region);
    --depth_;
  }

  /// A branch with its arms in the order that reads best.
  struct Branch {
    Text condition;
    const ir::Region *then, *otherwise;
  };

  [[nodiscard]] Branch branch_of(const ir::Instruction& branch) const {
    Text condition = texts_[branch.operands[0]];
    if (ir::is_seldom(branch)) condition = {fmt::format("__builtin_expect({}, 0)", condition.code)};
    if (branch.body.empty()) return {negation(condition), &branch.otherwise, &branch.body};
    return {condition, &branch.body, &branch.otherwise};
  }

  [[nodiscard]] std::optional<std::uint64_t> only_exit(const Branch& branch) const {
    if (branch.then->size() != 1 || !branch.otherwise->empty()) return std::nullopt;
    const ir::Instruction& only = kernel_[branch.then->front()];
    return only.op == Op::Exit ? std::optional(only.immediate) : std::nullopt;
  }

  void emit_if(const ir::Instruction& instruction) {
    const Branch branch = branch_of(instruction);
    if (const auto label = only_exit(branch)) {
      statement(instruction,
                fmt::format("if ({}) {}", branch.condition.code, exit_statement(*label)));
      return;
    }
    statement(instruction, fmt::format("if ({}) {{", branch.condition.code));
    emit_nested(*branch.then);
    if (!branch.otherwise->empty()) line("} else {");
    emit_nested(*branch.otherwise);
    line("}");
  }

  void emit_loop(const ir::Instruction& loop) {
    // A loop that starts by testing whether to leave is a `while` with that test.
    std::span<const ir::Id> body = loop.body;
    std::string condition = "true";
    const auto first = std::ranges::find_if_not(body, [&](ir::Id id) { return try_inline(id); });
    if (first != body.end() && kernel_[*first].op == Op::If) {
      const Branch branch = branch_of(kernel_[*first]);
      if (only_exit(branch) == loop.immediate) {
        condition = negation(branch.condition).code;
        body = {first + 1, body.end()};
      }
    }
    if (const std::uint64_t hint = kernel_[loop.operands[0]].immediate; hint != 0) {
      line(hint == unroll_fully ? "#pragma unroll" : fmt::format("#pragma unroll {}", hint));
    }
    statement(loop, fmt::format("while ({}) {{", condition));
    const std::uint64_t outer = std::exchange(innermost_loop_, loop.immediate);
    emit_nested(body);
    innermost_loop_ = outer;
  }

  void emit(std::span<const ir::Id> region) {
    for (std::size_t i = 0; i < region.size(); ++i) {
      const ir::Id id = region[i];
      const ir::Instruction& instruction = kernel_[id];
      for (const ir::Id hoisted : placement_.declared_before[id]) declare(hoisted);
      switch (instruction.op) {
        case Op::Variable:
          if (!placement_.is_hoisted[id] && emit_variable(id, region.subspan(i + 1))) ++i;
          break;
        case Op::TensorMap: texts_[id] = tensor_map(instruction); break;
        case Op::Check: emit_check(id, instruction); break;
        case Op::Exit: statement(instruction, exit_statement(instruction.immediate)); break;
        case Op::If: emit_if(instruction); break;
        case Op::Loop:
        case Op::Block: emit_labelled(instruction); break;
        default: emit_value(id, instruction);
      }
    }
  }

  /// Declares a variable. Says whether the next instruction went into it as its initialiser.
  bool emit_variable(ir::Id id, std::span<const ir::Id> rest) {
    if (rest.empty() || kernel_[rest[0]].op != Op::Assign || kernel_[rest[0]].operands[0] != id) {
      declare(id);
      return false;
    }
    texts_[id] = {name_for(id)};
    line(fmt::format("{} {};", prelude_.type(kernel_[id].type), expression(kernel_[rest[0]]).code));
    return true;
  }

  void emit_labelled(const ir::Instruction& instruction) {
    if (instruction.op == Op::Loop) {
      emit_loop(instruction);
    } else {
      line("{");
      emit_nested(instruction.body);
    }
    line("}");
    if (goto_targets_.contains(instruction.immediate))
      line(fmt::format("end_{}:;", instruction.immediate));
  }

  const ir::Kernel& kernel_;
  Placement placement_;
  Prelude prelude_;
  Names names_;
  Functions functions_{kernel_, prelude_, names_};
  Source source_;
  std::vector<Text> texts_;
  std::vector<std::string> parameters_;
  std::map<ir::Id, Text> tensor_maps_;
  std::map<ir::Id, std::size_t> records_;
  /// What functions call the kernel's parameters.
  std::map<ir::Id, Text> in_context_;
  std::string call_limit_;
  bool is_in_function_ = false;
  std::string tables_;
  std::string body_;
  std::size_t depth_ = 1;
  /// What the latest `#line` said.
  ir::Location presumed_;
  std::uint64_t innermost_loop_ = ir::kernel_label;
  std::set<std::uint64_t> goto_targets_;
};

}  // namespace

Source emit(const ir::Kernel& kernel) {
  const DefaultFloatMode float_mode;
  return Emitter(kernel).run();
}

std::string with_exact_lines(std::string_view text) {
  std::string exact;
  std::string_view directive;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find_first_not_of(' ') == margin && line.substr(margin).starts_with("#line ")) {
      directive = line.substr(margin);
    } else {
      exact += fmt::format("{}{}{}\n", directive, directive.empty() ? "" : "\n", line);
    }
  }
  return exact;
}

}  // namespace cube::detail::cuda
