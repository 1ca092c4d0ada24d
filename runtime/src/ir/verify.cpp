#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "cube/error.hpp"
#include "ir/evaluate.hpp"
#include "ir/forms.hpp"
#include "ir/passes.hpp"

namespace cube::detail::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), defined_(kernel.instructions.size()) {}

  void run() {
    for (Id id = 0; id < defined_.size(); ++id) {
      if (info(kernel_[id].op).effect == Effect::Leaf) verify(id);
    }
    verify(kernel_.body);
  }

 private:
  void require(bool holds, Id id, std::string_view problem) const {
    if (holds) return;
    throw Error(
        fmt::format("invalid IR in kernel '{}': instruction {} {}", kernel_.name, id, problem));
  }

  void verify(const Region& region) {
    for (const Id id : region) {
      require(id < defined_.size(), id, "does not exist");
      require(!defined_[id], id, "is a leaf, or stands in two places");
      require(kernel_[id].op != Op::Exit || id == region.back(), id, "is an exit, but not last");
      verify(id);
    }
  }

  void verify(Id id) {
    const Instruction& instruction = kernel_[id];
    for (const Id operand : instruction.operands) {
      require(operand < defined_.size() && defined_[operand], id, "has an undefined operand");
    }
    require(std::max(instruction.text, instruction.location.file) < kernel_.strings.size(), id,
            "names a string that does not exist");
    require(fits_signature(instruction), id,
            fmt::format("does not fit the signature of {}", info(instruction.op).name));
    require(fits_op(instruction), id, fmt::format("is no valid {}", info(instruction.op).name));
    defined_[id] = true;

    const bool labelled = instruction.op == Op::Block || instruction.op == Op::Loop;
    require(labelled || instruction.op == Op::If || instruction.body.empty(), id, "has a body");
    require(instruction.op == Op::If || instruction.otherwise.empty(), id, "has an else");
    if (labelled) labels_.push_back(instruction.immediate);
    verify(instruction.body);
    verify(instruction.otherwise);
    if (labelled) labels_.pop_back();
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

  /// What a signature cannot say.
  [[nodiscard]] bool fits_op(const Instruction& instruction) const {
    const auto operand = [&](std::size_t i) -> const Instruction& {
      return kernel_[instruction.operands[i]];
    };
    const Type type = instruction.type;
    switch (instruction.op) {
      case Op::Memory: return instruction.immediate < kernel_.memories.size();
      case Op::UnitPos:
      case Op::CubePos:
      case Op::CubeCount: return instruction.immediate < 3;
      case Op::Assign: return operand(0).op == Op::Variable;
      case Op::Loop: return operand(0).op == Op::Constant;
      case Op::Exit: return std::ranges::count(labels_, instruction.immediate) != 0;
      case Op::Bitcast: return type.lanes == 1 && type.size() == operand(0).type.size();
      case Op::TensorMap:
        return std::all_of(instruction.operands.begin() + 1, instruction.operands.end(),
                           [&](Id id) { return kernel_[id].op == Op::Parameter; }) &&
               instruction.operands.size() == 2 * unpack<TensorMapForm>(instruction).rank;
      case Op::TensorLoad: return operand(6).op == Op::TensorMap;
      case Op::TensorStore: return operand(3).op == Op::TensorMap;
      case Op::Store: return kernel_.memory(instruction.operands[0]).space != Space::Constant;
      case Op::Extract:
        return type == Type{operand(0).type.scalar} &&
               instruction.immediate < operand(0).type.lanes;
      case Op::Pack:
        return type.lanes == instruction.operands.size() &&
               std::ranges::all_of(instruction.operands,
                                   [&](Id id) { return kernel_[id].type == Type{type.scalar}; });
      case Op::Address:
      case Op::Snapshot: return true;
      default:
        return !is_pure(instruction.op) ||
               evaluator(instruction.op, type.scalar, operand(0).type.scalar) != nullptr;
    }
  }

  const Kernel& kernel_;
  std::vector<bool> defined_;
  std::vector<std::uint64_t> labels_{kernel_label};
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace cube::detail::ir
