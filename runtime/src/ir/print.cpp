#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <filesystem>

#include "ir/evaluate.hpp"
#include "ir/text.hpp"

namespace cube::detail::ir {
namespace {

class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel) {}

  std::string run() {
    text_ =
        fmt::format("kernel {} cube_dim({}) {{\n", kernel_.name, fmt::join(kernel_.cube_dim, ", "));
    for (Id id = 0; id < kernel_.instructions.size(); ++id) {
      const Op op = kernel_[id].op;
      if (info(op).effect == Effect::Leaf && op != Op::Constant) print(id, 1);
    }
    for (const Id id : kernel_.body) print(id, 1);
    for (const Id id : kernel_.functions) print(id, 1);
    return text_ + "}\n";
  }

 private:
  [[nodiscard]] std::string operand(Id id) const {
    const Instruction& value = kernel_[id];
    if (value.op == Op::Constant) return print_number(value.immediate, value.type.scalar);
    const std::string& name = kernel_.strings[value.text];
    return name.empty() ? fmt::format("%{}", id) : fmt::format("%{}.{}", name, id);
  }

  [[nodiscard]] std::string details(Id id) const {
    const Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Memory: {
        const Memory& memory = kernel_.memory(id);
        const std::string items =
            memory.size == 0 ? "" : std::to_string(memory.size / memory.item.size());
        return fmt::format(" {} {}[{}]", name_of(memory.space), name_of(memory.item), items);
      }
      case Op::UnitPos:
      case Op::CubePos:
      case Op::CubeCount: return fmt::format(" {}", "xyz"[instruction.immediate]);
      case Op::Block:
      case Op::Loop:
      case Op::Exit: return fmt::format(" @{}", instruction.immediate);
      case Op::If: return is_seldom(instruction) ? " seldom" : "";
      case Op::Call: return " to " + operand(kernel_.functions[instruction.immediate]);
      case Op::Parameter:
      case Op::Result:
      case Op::Extract: return fmt::format(" #{}", instruction.immediate);
      case Op::Check:
      case Op::InlinePtx:
      case Op::Print: return " " + quote(kernel_.strings[instruction.text]);
      default:
        return instruction.immediate == 0 ? "" : fmt::format(" {:#x}", instruction.immediate);
    }
  }

  void print(Id id, std::size_t depth) {
    const Instruction& instruction = kernel_[id];
    const std::string indent(2 * depth, ' ');
    text_ += indent;
    if (instruction.op == Op::Memory || instruction.op == Op::Function ||
        instruction.op == Op::Call) {
      text_ += operand(id) + " = ";
    }
    if (instruction.type != no_type) {
      text_ += fmt::format("{}: {} = ", operand(id), name_of(instruction.type));
    }
    text_ += info(instruction.op).name;
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      text_ += (i == 0 ? " " : ", ") + operand(instruction.operands[i]);
    }
    text_ += details(id);
    const bool nests = info(instruction.op).effect == Effect::Controls &&
                       instruction.op != Op::Exit && instruction.op != Op::Return;
    if (nests) text_ += " {";
    if (instruction.location.line != 0 && instruction.location != last_location_) {
      last_location_ = instruction.location;
      const std::filesystem::path file = kernel_.strings[last_location_.file];
      text_ += fmt::format("  // {}:{}", file.filename().string(), last_location_.line);
    }
    text_ += '\n';
    for (const Id child : instruction.body) print(child, depth + 1);
    if (!instruction.otherwise.empty()) text_ += indent + "} else {\n";
    for (const Id child : instruction.otherwise) print(child, depth + 1);
    if (nests) text_ += indent + "}\n";
  }

  const Kernel& kernel_;
  std::string text_;
  Location last_location_;
};

}  // namespace

std::string print(const Kernel& kernel) { return Printer(kernel).run(); }

std::string print_number(std::uint64_t bits, Scalar scalar) {
  if (scalar == Scalar::Bool) return bits != 0 ? "true" : "false";
  if (is_signed(scalar)) return std::to_string(sign_extend(bits, scalar));
  if (is_unsigned(scalar)) return std::to_string(bits);
  const double value = to_double(bits, scalar);
  const std::string digits =
      scalar == Scalar::F64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\' || letter == '?') {
      quoted += {'\\', letter};
    } else if (letter == '\n') {
      quoted += "\\n";
    } else if (code < ' ' || code > '~') {
      quoted += fmt::format("\\{:03o}", code);
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

}  // namespace cube::detail::ir
