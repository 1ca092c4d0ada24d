// Indices mostly grow evenly from lane to lane. Beside such a vector the code computes its first
// lane, and a flag that says whether the rest follow. Where the flag holds, an access is one vector
// and a comparison two scalars, and LLVM moves the vector's arithmetic to the path where it does
// not.
#include "host/gang.hpp"

namespace cube::detail::host {

bool Gang::may_progress(ir::Id id) const {
  const ir::Type type = kernel[id].type;
  return divergence[id].varies && divergence[id].step && type.lanes == 1 &&
         ir::is_integer(type.scalar);
}

std::optional<Progression> Gang::progression(ir::Id user, std::size_t operand) {
  const ir::Id id = kernel[user].operands[operand];
  const auto step = divergence.step_for(user, operand);
  if (!step) return std::nullopt;
  if (kernel[id].op == Op::Variable && may_progress(id)) {
    const KeptProgression& kept = kept_progression(id);
    return Progression{code.get(kept.first), *step, code.get(kept.holds)};
  }
  if (progressions_.contains(id) && user < divergence[id].region_end) return progressions_.at(id);
  const Term vector = number(user, operand);
  if (!vector.is_vector()) return Progression{vector, 0, constant({"i1"}, 1)};
  const Term first = code.lane(vector, i32(0));
  const Term expected = code.apply("add", first, steps(vector.kind, *step));
  return Progression{first, *step, code.all(code.compare("eq", vector, expected))};
}

Progression Gang::widened(const Progression& narrow, std::string_view element, bool is_signed) {
  const Term first = code.resize(narrow.first, element, is_signed);
  const unsigned bits = narrow.first.kind.bits();
  if (narrow.step == 0 || first.kind.bits() <= bits) return {first, narrow.step, narrow.holds};
  const auto span = static_cast<std::uint64_t>(narrow.step * (lanes - 1));
  const Term last = code.resize(code.apply("add", narrow.first, span), "i64", is_signed);
  const Term unwrapped = code.apply("add", code.resize(narrow.first, "i64", is_signed), span);
  return {first, narrow.step, code.both(narrow.holds, code.compare("eq", last, unwrapped))};
}

/// Sums and multiples of progressions are progressions, which needs no test of their vectors.
void Gang::follow_progression(ir::Id id) {
  const ir::Instruction& instruction = kernel[id];
  const Op op = instruction.op;
  const Scalar from = kernel[instruction.operands[0]].type.scalar;
  if (!may_progress(id) || !ir::is_integer(from)) return;
  if (op == Op::Snapshot) progressions_.emplace(id, *progression(id, 0));
  if (op == Op::Cast) {
    progressions_.emplace(
        id, widened(*progression(id, 0), element_of(instruction.type.scalar), ir::is_signed(from)));
    return;
  }
  const bool is_linear = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Shl;
  if (!is_linear) return;
  const Progression a = *progression(id, 0);
  const Progression b = *progression(id, 1);
  const Term first =
      Arithmetic(code, layout.processor, {}).compute(op, from, from, {a.first, b.first});
  progressions_.emplace(id, Progression{first, *divergence[id].step, code.both(a.holds, b.holds)});
}

const Gang::KeptProgression& Gang::kept_progression(ir::Id variable) {
  if (!kept_progressions_.contains(variable)) {
    kept_progressions_.emplace(
        variable, KeptProgression{code.slot(kind_of(variable).one()), code.slot({"i1"})});
  }
  return kept_progressions_.at(variable);
}

void Gang::pass_progression(ir::Id assignment) {
  const ir::Id variable = kernel[assignment].operands[0];
  if (!may_progress(variable)) return;
  const Progression given = *progression(assignment, 1);
  Term holds = given.step == divergence[variable].step ? given.holds : constant({"i1"}, 0);
  if (divergence[assignment].is_partial) holds = code.both(holds, code.all(active()));
  code.set(kept_progression(variable).first, given.first);
  code.set(kept_progression(variable).holds, holds);
}

/// Narrower integers take so few registers that their vectors are as quick to compare.
std::optional<Term> Gang::compare_progressions(ir::Id id) {
  if (kernel[id].op != Op::Less) return std::nullopt;
  const Scalar scalar = kernel[kernel[id].operands[0]].type.scalar;
  const std::array steps{divergence.step_for(id, 0), divergence.step_for(id, 1)};
  const bool is_wide = ir::is_integer(scalar) && ir::size_of(scalar) == 8;
  if (!is_wide || !steps[0] || !steps[1] || (steps[0] == 0 && steps[1] == 0)) return std::nullopt;

  const auto less = [&](const Term& a, const Term& b) {
    return code.compare(ir::is_signed(scalar) ? "slt" : "ult", a, b);
  };
  Term is_plain = constant({"i1"}, 1);
  Terms firsts, lasts;
  for (const std::size_t operand : {0, 1}) {
    const auto [first, step, holds] = *progression(id, operand);
    const Term last = code.apply("add", first, static_cast<std::uint64_t>(step * (lanes - 1)));
    is_plain = code.both(is_plain, holds);
    if (step != 0) is_plain = code.both(is_plain, step > 0 ? less(first, last) : less(last, first));
    firsts.push_back(first);
    lasts.push_back(last);
  }
  const Term in_first = less(firsts[0], firsts[1]);
  const Term ends_agree = code.compare("eq", in_first, less(lasts[0], lasts[1]));
  const Slot verdict = code.slot(kind_of(id));
  code.when(
      code.both(is_plain, ends_agree), [&] { code.set(verdict, in_first); },
      [&] { code.set(verdict, compute_line(id)[0]); }, Odds::Usually);
  return code.get(verdict);
}

/// Mostly all lanes have one quotient, as when an index is split into a row and a column.
std::optional<Term> Gang::divide_progression(ir::Id id) {
  const ir::Instruction& division = kernel[id];
  const bool is_quotient = division.op == Op::Div;
  if ((!is_quotient && division.op != Op::Rem) || !may_progress(id) ||
      divergence.varies_for(id, 1) || kernel[division.operands[1]].op == Op::Constant ||
      divergence.step_for(id, 0) < 0)
    return std::nullopt;

  const Scalar scalar = division.type.scalar;
  const auto [first, step, holds] = *progression(id, 0);
  const Term divisor = number(id, 1);
  const auto span = static_cast<std::uint64_t>(step * (lanes - 1));
  if (span > ir::mask_of(scalar) / 2) return std::nullopt;
  Arithmetic arithmetic(code, layout.processor, {});
  const Term quotient = arithmetic.compute(Op::Div, scalar, scalar, {first, divisor});
  const Term remainder = code.apply("sub", first, code.apply("mul", quotient, divisor));
  // With no sign bit set, nothing wraps around and the signedness does not matter.
  const Term signs =
      code.apply("or", code.apply("or", first, divisor), code.apply("add", first, span));
  const Term fits = code.compare("ult", code.apply("add", remainder, span), divisor);
  const Term is_plain = code.both(holds, code.both(code.compare("sge", signs, 0), fits));
  const Progression result{is_quotient ? quotient : remainder, is_quotient ? 0 : step, is_plain};
  progressions_.emplace(id, result);

  const Slot vector = code.slot(kind_of(id));
  code.when(
      is_plain,
      [&] { code.set(vector, code.apply("add", result.first, steps(vector.kind, result.step))); },
      [&] { code.set(vector, compute_line(id)[0]); }, Odds::Usually);
  return code.get(vector);
}

}  // namespace cube::detail::host
