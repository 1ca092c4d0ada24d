#include "cuda/functions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace cube::detail::cuda {

Functions::Functions(const ir::Kernel& kernel, Prelude& prelude, Names& names)
    : kernel_(kernel), prelude_(prelude), leaves_(ir::leaves_in(kernel, kernel.functions)) {
  ir::walk(kernel, kernel.functions,
           [&](ir::Id id) { make_checks_ |= kernel[id].op == Op::Check; });
  for (std::size_t i = 0; i < kernel.functions.size(); ++i) {
    // The suffix keeps clear of every function that CUDA has.
    const std::string stem = as_identifier(kernel.strings[kernel[kernel.functions[i]].text]);
    names_.push_back(names.fresh(stem + "_function"));
    if (results(i).size() > 1) {
      result_types_.push_back(names.fresh(stem + "_results"));
    } else {
      result_types_.push_back(results(i).empty() ? "void"
                                                 : prelude.type(kernel[results(i)[0]].type));
    }
  }
}

const ir::Ids& Functions::results(std::size_t index) const {
  return ir::results_of(kernel_, kernel_[kernel_.functions[index]]);
}

bool Functions::use(ir::Id leaf) const { return std::ranges::binary_search(leaves_, leaf); }

Text Functions::share(const std::string& type, const std::string& name) {
  fields_ += fmt::format("  {} {};\n", type, name);
  shared_.push_back(name);
  return {"context." + name};
}

std::string Functions::context_definition() const {
  return fmt::format("const Context context{{{}}};", fmt::join(shared_, ", "));
}

std::string Functions::declarations() const {
  if (names_.empty()) return "";
  std::string text = fmt::format("\nstruct Context {{\n{}}};\n", fields_);
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (results(i).size() > 1) {
      text += fmt::format("struct {} {{", result_types_[i]);
      for (std::size_t r = 0; r < results(i).size(); ++r) {
        text += fmt::format(" {} r{};", prelude_.type(kernel_[results(i)[r]].type), r);
      }
      text += " };\n";
    }
    text += signature(i, {}) + ";\n";
  }
  return text;
}

std::string Functions::addresses(Names& names) const {
  std::string text;
  for (const std::string& name : names_) {
    text += fmt::format("__device__ auto* {} = &{};\n", names.fresh(name + "_address"), name);
  }
  return text;
}

std::string Functions::signature(std::size_t index, std::span<const Text> names) const {
  std::vector<std::string> parameters{"const Context& context"};
  const auto arguments = ir::arguments_of(kernel_, kernel_[kernel_.functions[index]]);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    parameters.push_back(prelude_.type(kernel_[arguments[i]].type) +
                         (names.empty() ? "" : " " + names[i].code));
  }
  return fmt::format("static __device__ __noinline__ {} {}({})", result_types_[index],
                     names_[index], fmt::join(parameters, ", "));
}

Text Functions::call(const ir::Instruction& call, std::vector<Text> operands) const {
  operands.insert(operands.begin(), {"context"});
  return cuda::call(names_[call.immediate], operands);
}

bool Functions::has_results(const ir::Instruction& call) const {
  return !results(call.immediate).empty();
}

Text Functions::result(const ir::Instruction& result, const Text& call) const {
  const bool is_only = results(kernel_[result.operands[0]].immediate).size() == 1;
  return is_only ? call : Text{fmt::format("{}.r{}", call.code, result.immediate)};
}

std::string Functions::return_statement(std::span<const Text> results) {
  std::string list;
  for (const Text& result : results) list += (list.empty() ? "" : ", ") + result.code;
  if (results.empty()) return "return";
  return results.size() == 1 ? "return " + list : fmt::format("return {{{}}}", list);
}

}  // namespace cube::detail::cuda
