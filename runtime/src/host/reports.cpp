// Checks and prints.
#include <fmt/format.h>

#include "host/effects.hpp"
#include "host/worker.hpp"

namespace cube::detail::host {

/// It makes no call, which would cost a loop its vector registers.
void check(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const Term holds = gang.number(id, 0);
  const Term fails =
      holds.is_vector() ? code.both(gang.active(), code.negate(holds)) : code.negate(holds);
  const Term rank = i64(gang.module.ranks.at(id));
  const auto field = [&](std::size_t index) {
    return gang.in_worker(offsetof(Worker, failure) + index * sizeof(std::uint64_t));
  };
  const auto record = [&] {
    const Term lane = code.first_lane(holds.is_vector() ? fails : gang.active());
    code.store(rank, field(0), worker_tag());
    for (const std::size_t operand : {1, 2}) {
      const Scalar scalar = gang.kernel[gang.kernel[id].operands[operand]].type.scalar;
      const Term number = code.lane(gang.number(id, operand), lane);
      code.store(code.resize(number, "i64", ir::is_signed(scalar)), field(operand), worker_tag());
    }
  };
  const auto record_if_first = [&] {
    code.when(code.compare("ult", rank, code.load({"i64"}, field(0), worker_tag())), record);
  };
  code.when(code.any(fails), record_if_first, Odds::Seldom);
}

/// Null, and a member of what it would point to, are all that can be told cheaply. Linux maps
/// nothing so low.
void test_address(Gang& gang, ir::Id id) {
  gang.define(id, {gang.code.compare("uge", gang.number(id, 0), 1U << 16)});
}

void print(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const ir::Instruction& instruction = gang.kernel[id];
  const std::string& format = gang.kernel.strings[instruction.text];
  std::string bytes;
  for (const unsigned char byte : format) bytes += fmt::format("\\{:02x}", byte);
  const Term text{fmt::format("@format{}", instruction.text), {"ptr"}};
  code.declare(fmt::format("{} = private constant [{} x i8] c\"{}\\00\"", text.text,
                           format.size() + 1, bytes));
  code.declare("declare i32 @printf(ptr, ...)");
  code.for_each_lane(gang.active(), [&](const Term& lane) {
    Terms arguments{text};
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      const Term number = code.lane(gang.number(id, i), lane);
      const bool is_signed = ir::is_signed(gang.kernel[instruction.operands[i]].type.scalar);
      arguments.push_back(number.kind.bits() < 32 ? code.resize(number, "i32", is_signed) : number);
    }
    code.value({"i32"}, fmt::format("call i32 (ptr, ...) @printf({})", list_of(arguments)));
  });
}

}  // namespace cube::detail::host
