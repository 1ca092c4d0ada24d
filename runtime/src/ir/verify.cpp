#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <unordered_set>

#include "cube/error.hpp"
#include "ir/op_rules.hpp"
#include "ir/passes.hpp"

namespace cube::detail::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {}

  void run() {
    for (std::size_t i = 0; i < kernel_.memories.size(); ++i) {
      if (const char* problem = problem_with(kernel_.memories[i])) fail("memory", i, problem);
    }
    const std::size_t count = kernel_.instructions.size();
    while (next_ < count && info(kernel_[next_].op).effect == Effect::Leaf) verify(next_++);
    verify(kernel_.body);
    require(next_ == count, next_, "stands in no region");
  }

 private:
  [[noreturn]] void fail(std::string_view what, std::size_t index, std::string_view problem) const {
    throw Error(
        fmt::format("invalid IR in kernel '{}': {} {} {}", kernel_.name, what, index, problem));
  }

  void require(bool holds, Id id, std::string_view problem) const {
    if (!holds) fail("instruction", id, problem);
  }

  [[nodiscard]] const char* problem_with(const Memory& memory) const {
    const bool is_table = memory.space == Space::Constant;
    if (memory.item.lanes == 0 || (is_table && memory.item.lanes != 1)) return "has no valid item";
    if (!std::has_single_bit(memory.alignment)) return "has an alignment that is no power of two";
    if (memory.data.size() != (is_table ? memory.size : 0)) return "has data of the wrong size";
    const bool overruns = memory.position > kernel_.shared_bytes ||
                          memory.size > kernel_.shared_bytes - memory.position;
    return is_shared(memory.space) && overruns ? "lies beyond the cube's shared memory" : nullptr;
  }

  void verify(const Region& region) {
    for (const Id id : region) {
      require(id < kernel_.instructions.size(), id, "does not exist");
      require(id == next_++, id, "is not numbered in text order");
      const Instruction& instruction = kernel_[id];
      require(info(instruction.op).effect != Effect::Leaf, id, "is a leaf, but stands in a region");
      require(instruction.op != Op::Exit || id == region.back(), id, "is an exit, but not last");
      verify(id);
      const bool labelled = has_label(instruction);
      if (labelled) open_labels_.insert(instruction.immediate);
      verify(instruction.body);
      verify(instruction.otherwise);
      if (labelled) open_labels_.erase(instruction.immediate);
    }
  }

  static bool has_label(const Instruction& instruction) {
    return instruction.op == Op::Block || instruction.op == Op::Loop;
  }

  /// All but its regions.
  void verify(Id id) {
    const Instruction& instruction = kernel_[id];
    const Op op = instruction.op;
    for (const Id operand : instruction.operands) {
      require(operand < id, id, "has an undefined operand");
    }
    require(std::max(instruction.text, instruction.location.file) < kernel_.strings.size(), id,
            "names a string that does not exist");
    if (!fits_signature(instruction)) {
      fail("instruction", id, fmt::format("does not fit the signature of {}", name_of(op)));
    }
    if (!keeps_rules_of_op(kernel_, instruction)) {
      fail("instruction", id, fmt::format("is no valid {}", name_of(op)));
    }
    require(has_label(instruction) || op == Op::If || instruction.body.empty(), id, "has a body");
    require(op == Op::If || instruction.otherwise.empty(), id, "has an else");
    require(!has_label(instruction) || labels_.insert(instruction.immediate).second, id,
            "has the label of another");
    require(op != Op::Exit || open_labels_.contains(instruction.immediate), id,
            "exits from nothing that is around it");
  }

  static bool fits_letter(char letter, const Instruction& value, std::optional<Type>& common) {
    const Type type = value.type;
    const bool single = type.lanes == 1;
    switch (letter) {
      case '-': return type == no_type;
      case '?': return true;
      case 'm': return value.op == Op::Memory;
      case '*': return type != no_type;
      case 'b': return type == Type{Scalar::Bool};
      case 'i': return single && is_integer(type.scalar);
      default: break;
    }
    if (!common) common = type;
    const bool fits_class = letter == 'N' || (letter == 'F') == is_float(type.scalar);
    return type == *common && (letter == 'T' ? type != no_type : single && fits_class);
  }

  [[nodiscard]] bool fits_signature(const Instruction& instruction) const {
    const std::string_view signature = info(instruction.op).signature;
    const std::size_t fixed = signature.find_first_of("+:");
    const std::size_t count = instruction.operands.size();
    if (signature[fixed] == '+' ? count < fixed : count != fixed) return false;
    std::optional<Type> common;
    for (std::size_t i = 0; i < fixed; ++i) {
      if (!fits_letter(signature[i], kernel_[instruction.operands[i]], common)) return false;
    }
    return fits_letter(signature.back(), instruction, common);
  }

  const Kernel& kernel_;
  Id next_ = 0;
  std::unordered_set<std::uint64_t> labels_{kernel_label}, open_labels_{kernel_label};
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace cube::detail::ir
