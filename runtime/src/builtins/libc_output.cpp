// `printf` and `assert`.
#include <fmt/format.h>

#include <utility>

#include "cube/detail/libc.hpp"
#include "expand/access.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "ir/print_format.hpp"

namespace cube::detail::libc {
namespace {

/// What a GPU's printf takes.
constexpr std::size_t max_print_arguments = 32;

/// Rewrites a call so that the device needs only numbers, each of the type its conversion names.
class Print {
 public:
  Print(Scope& scope, std::span<const Value> arguments) : scope_(scope), rest_(arguments) {}

  void expand() {
    const std::string format = required_text(scope_, next(), "the format of printf");
    for (const ir::PrintPiece& piece : ir::split_print_format(format)) {
      if (piece.conversion == '\0') {
        add_text(piece.text);
      } else {
        add_conversion(piece);
      }
    }
    if (operands_.size() > max_print_arguments) {
      twin::refuse(scope_, fmt::format("printf takes at most {} numbers", max_print_arguments));
    }
    scope_.builder.append(
        {.op = Op::Print, .operands = operands_, .text = scope_.builder.intern(format_)});
  }

 private:
  Value next() {
    if (rest_.empty()) twin::refuse(scope_, "printf has fewer arguments than its format needs");
    return std::exchange(rest_, rest_.subspan(1)).front();
  }

  void add_text(std::string_view text) {
    for (const char letter : text) format_.append(letter == '%' ? 2 : 1, letter);
  }

  void add_conversion(const ir::PrintPiece& piece) {
    std::string options;
    for (const char letter : piece.text) {
      if (letter != '*') {
        options += letter;
      } else {
        options +=
            std::to_string(static_cast<int>(require_known(scope_, next(), "a '*' of printf")));
      }
    }
    Value value = next();
    if (piece.conversion == 's') {
      add_text(
          ir::format_c("%" + options + "s", required_text(scope_, value, "a string of printf")));
      return;
    }
    const auto scalar = ir::scalar_of(piece);
    if (!scalar)
      twin::refuse(scope_, fmt::format("printf has no %{} in kernels", piece.conversion));
    if (piece.conversion == 'p') value = pointer_to_integer(scope_, value);
    const Scalar passed = ir::is_float(*scalar) ? Scalar::F64
                                                : integer_scalar(std::max(4U, ir::size_of(*scalar)),
                                                                 ir::is_signed(*scalar));
    operands_.push_back(
        to_ir(scope_, twin::cast(scope_, twin::cast(scope_, value, *scalar), passed)));
    const bool is_long = ir::is_integer(passed) && ir::size_of(passed) == 8;
    format_ += piece.conversion == 'p'
                   ? "%#" + options + "llx"
                   : fmt::format("%{}{}{}", options, is_long ? "ll" : "", piece.conversion);
  }

  Scope& scope_;
  std::span<const Value> rest_;
  std::string format_;
  ir::Ids operands_;
};

}  // namespace

Value print(Scope& scope, Elements arguments) {
  Print(scope, arguments).expand();
  return {.scalar = Scalar::I32};  // A GPU does not count what it prints.
}

Value __expand___assert_fail(Scope& scope, Value condition, Value /*file*/, Value /*line*/,
                             Value /*function*/) {
  const std::string text = known_text(scope, condition).value_or("");
  return fail(scope, fmt::format("assertion failed: {}", text).c_str());
}

}  // namespace cube::detail::libc
