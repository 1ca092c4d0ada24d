// Tensor cores, as inline PTX.
#include <fmt/format.h>

#include <algorithm>

#include "cuda/expressions.hpp"
#include "ir/fragment_form.hpp"

namespace cube::detail::cuda {
namespace {

/// The operands of one `asm` statement.
class Operands {
 public:
  /// Adds each register of a fragment, and gives their list as PTX writes it.
  std::string add_fragment(std::string_view name, ir::Type type, bool is_output) {
    std::vector<std::string> numbers;
    for (unsigned i = 0; i < type.size() / 4; ++i) {
      numbers.push_back(is_packed(type) ? add("r", fmt::format("{}.word[{}]", name, i), is_output)
                                        : add("f", fmt::format("{}.lane[{}]", name, i), is_output));
    }
    return fmt::format("{{{}}}", fmt::join(numbers, ", "));
  }

  /// Outputs must come first.
  std::string add(std::string_view constraint, std::string_view value, bool is_output = false) {
    std::string& list = is_output ? outputs_ : inputs_;
    if (!list.empty()) list += count_ % 4 == 0 ? ",\n        " : ", ";
    list += fmt::format(R"("{}{}"({}))", is_output ? "=" : "", constraint, value);
    return fmt::format("%{}", count_++);
  }

  [[nodiscard]] std::string statement(std::string_view instruction,
                                      const std::vector<std::string>& operands,
                                      bool touches_memory) const {
    return fmt::format(
        "  asm volatile(\n      \"{} \"\n      \"{};\"\n      : {}\n      : {}{});\n", instruction,
        fmt::join(operands, ", \"\n      \""), outputs_, inputs_,
        touches_memory ? "\n      : \"memory\"" : "");
  }

 private:
  std::string outputs_, inputs_;
  unsigned count_ = 0;
};

std::string_view name_of(cmma::Layout layout) {
  return layout == cmma::Layout::RowMajor ? "row" : "col";
}

}  // namespace

std::string fragment_function(Prelude& prelude, const ir::Kernel& kernel,
                              const ir::Instruction& instruction) {
  const FragmentForm form = ir::form_of(instruction);
  const auto operand_type = [&](std::size_t i) { return kernel[instruction.operands[i]].type; };
  const std::string shape = fmt::format("m{}n{}k{}", form.m, form.n, form.k);
  const std::string_view element = ir::name_of(form.element);
  const bool stores = instruction.op == Op::FragmentStore;

  Operands operands;
  std::vector<std::string> list;
  std::string ptx;
  std::string parameters;
  if (!stores) list.push_back(operands.add_fragment("d", instruction.type, true));
  if (instruction.op == Op::FragmentMma) {
    const std::string_view sum = ir::name_of(instruction.type.scalar);
    ptx = fmt::format("wmma.mma.sync.aligned.{}.{}.{}.{}{}.{}", name_of(form.layout),
                      name_of(form.b_layout), shape, sum,
                      form.element == Scalar::F16 ? "" : fmt::format(".{0}.{0}", element), sum);
    for (std::size_t i = 0; i < 3; ++i) {
      const std::string name(1, "abc"[i]);
      parameters += fmt::format("{}{} {}", i == 0 ? "" : ", ", prelude.type(operand_type(i)), name);
      list.push_back(operands.add_fragment(name, operand_type(i), false));
    }
  } else {
    const ir::Space space = kernel.memory(instruction.operands[0]).space;
    ptx = fmt::format("wmma.{}.{}.sync.aligned.{}.{}.{}.{}", stores ? "store" : "load",
                      stores ? 'd' : "abc"[static_cast<int>(form.role)], name_of(form.layout),
                      shape, ir::name_of(space), element);
    parameters = fmt::format("const {}* start, unsigned stride", prelude.type(form.element));
    const std::string address = space == ir::Space::Shared
                                    ? operands.add("r", "unsigned(__cvta_generic_to_shared(start))")
                                    : operands.add("l", "__cvta_generic_to_global(start)");
    list.push_back("[" + address + "]");
    if (stores) {
      parameters += fmt::format(", {} d", prelude.type(operand_type(4)));
      list.push_back(operands.add_fragment("d", operand_type(4), false));
    }
    list.push_back(operands.add("r", "stride"));
  }

  std::string name = ptx;
  name.erase(name.find(".sync.aligned"), std::string_view(".sync.aligned").size());
  std::ranges::replace(name, '.', '_');
  const std::string result = stores ? "void" : prelude.type(instruction.type);
  const std::string statement = operands.statement(ptx, list, instruction.op != Op::FragmentMma);
  prelude.define(
      name,
      fmt::format("\n__device__ {} {}({}) {{\n{}}}", result, name, parameters,
                  stores ? statement : fmt::format("  {} d;\n{}  return d;\n", result, statement)));
  return name;
}

}  // namespace cube::detail::cuda
