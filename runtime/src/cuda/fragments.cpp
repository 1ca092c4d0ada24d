// The ops on fragments, as inline PTX.
#include "cuda/fragments.hpp"

#include <fmt/format.h>

#include "cuda/assembly.hpp"
#include "ir/forms.hpp"

namespace cube::detail::cuda {
namespace {

std::string_view name_of(cmma::Layout layout) {
  return layout == cmma::Layout::RowMajor ? "row" : "col";
}

}  // namespace

std::string fragment_function(Prelude& prelude, const ir::Kernel& kernel,
                              const ir::Instruction& instruction) {
  const FragmentForm form = ir::unpack<FragmentForm>(instruction);
  const auto operand_type = [&](std::size_t i) { return kernel[instruction.operands[i]].type; };
  const std::string shape = fmt::format("m{}n{}k{}", form.m, form.n, form.k);
  const std::string_view element = ir::name_of(form.element);
  const bool stores = instruction.op == Op::FragmentStore;

  AsmOperands operands;
  std::vector<std::string> list;
  std::string ptx;
  std::string parameters;
  if (!stores) list.push_back(operands.add_vector(instruction.type, "d", AsmOperands::Use::Writes));
  if (instruction.op == Op::FragmentMma) {
    const std::string_view sum = ir::name_of(instruction.type.scalar);
    ptx = fmt::format("wmma.mma.sync.aligned.{}.{}.{}.{}{}.{}", name_of(form.layout),
                      name_of(form.b_layout), shape, sum,
                      form.element == Scalar::F16 ? "" : fmt::format(".{0}.{0}", element), sum);
    for (std::size_t i = 0; i < 3; ++i) {
      const std::string name(1, "abc"[i]);
      parameters += fmt::format("{}{} {}", i == 0 ? "" : ", ", prelude.type(operand_type(i)), name);
      list.push_back(operands.add_vector(operand_type(i), name));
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
      list.push_back(operands.add_vector(operand_type(4), "d"));
    }
    list.push_back(operands.add("r", "stride"));
  }

  return define_instruction(prelude, ptx, stores ? "void" : prelude.type(instruction.type),
                            parameters,
                            operands.statement(ptx, list, instruction.op != Op::FragmentMma));
}

}  // namespace cube::detail::cuda
