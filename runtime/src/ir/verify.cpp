#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "cube/client/error.hpp"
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
    leaves_ = first_visible_ = next_;
    verify(kernel_.body);
    for (const Id function : kernel_.functions) verify_function(function);
    require(next_ == count, next_, "stands in no region");
    for (Id id = 0; id < count; ++id) verify_against_callee(id);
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

  void verify_function(Id id) {
    require(id == next_ && id < kernel_.instructions.size() && kernel_[id].op == Op::Function, id,
            "is not the next function");
    first_visible_ = next_++;
    verify(id);
    const Region& body = kernel_[id].body;
    require(!body.empty(), id, "does not return");
    last_ = body.back();
    verify(body);
    require(kernel_[last_].op == Op::Return, id, "does not return");
  }

  /// Whether an op that belongs to functions and calls stands where it must.
  [[nodiscard]] bool is_in_place(Id id, const Region& region) const {
    const Instruction& instruction = kernel_[id];
    const auto position = std::ranges::lower_bound(region, id);
    const Id before = position == region.begin() || position == region.end() ? id : *(position - 1);
    switch (instruction.op) {
      case Op::Function: return false;
      case Op::Return: return id == last_;
      case Op::Argument:
        return last_ != 0 && (id == first_visible_ + 1 ||
                              (before == id - 1 && kernel_[before].op == Op::Argument));
      case Op::Result:
        return before == id - 1 && kernel_[instruction.operands[0]].op == Op::Call &&
               (before == instruction.operands[0] ||
                (kernel_[before].op == Op::Result &&
                 kernel_[before].operands == instruction.operands));
      case Op::Call: return instruction.immediate < kernel_.functions.size();
      default: return last_ == 0 || !has_flag(instruction.op, OpInfo::Inline);
    }
  }

  void verify_against_callee(Id id) const {
    const Instruction& instruction = kernel_[id];
    const auto type = [&](Id value) { return kernel_[value].type; };
    if (instruction.op == Op::Call) {
      const auto arguments =
          arguments_of(kernel_, kernel_[kernel_.functions[instruction.immediate]]);
      require(std::ranges::equal(instruction.operands, arguments, {}, type, type), id,
              "does not pass what its function takes");
    } else if (instruction.op == Op::Result) {
      const Id function = kernel_.functions[kernel_[instruction.operands[0]].immediate];
      const Ids& results = results_of(kernel_, kernel_[function]);
      require(instruction.immediate < results.size() &&
                  type(results[instruction.immediate]) == instruction.type,
              id, "is nothing that its function returns");
    }
  }

  /// Each call has local memory of its own.
  [[nodiscard]] bool can_see(Id operand) {
    if (operand >= leaves_) return operand >= first_visible_;
    return kernel_[operand].op != Op::Memory || kernel_.memory(operand).space != Space::Local ||
           local_owners_.try_emplace(operand, last_).first->second == last_;
  }

  void verify(const Region& region) {
    for (const Id id : region) {
      require(id < kernel_.instructions.size(), id, "does not exist");
      require(id == next_++, id, "is not numbered in text order");
      const Instruction& instruction = kernel_[id];
      require(info(instruction.op).effect != Effect::Leaf, id, "is a leaf, but stands in a region");
      require(instruction.op != Op::Exit || id == region.back(), id, "is an exit, but not last");
      verify(id);
      require(is_in_place(id, region), id, "is out of place");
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
      require(operand < id && can_see(operand), id, "has an undefined operand");
    }
    require(std::max(instruction.text, instruction.location.file) < kernel_.strings.size(), id,
            "names a string that does not exist");
    if (!fits_signature(instruction)) {
      fail("instruction", id, fmt::format("does not fit the signature of {}", name_of(op)));
    }
    if (!keeps_rules_of_op(kernel_, instruction)) {
      fail("instruction", id, fmt::format("is no valid {}", name_of(op)));
    }
    require(
        has_label(instruction) || op == Op::If || op == Op::Function || instruction.body.empty(),
        id, "has a body");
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
  /// Operands are below the first, or from the second on.
  Id leaves_ = 0, first_visible_ = 0;
  /// The last instruction of the function that is being verified, or zero in the kernel's body.
  Id last_ = 0;
  std::unordered_map<Id, Id> local_owners_;
  std::unordered_set<std::uint64_t> labels_{kernel_label}, open_labels_{kernel_label};
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace cube::detail::ir
