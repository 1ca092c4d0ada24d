#include "host/code.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace cube::detail::host {
namespace {

Term vector_of(Kind kind, FunctionRef<std::uint64_t(unsigned)> lane) {
  Terms lanes;
  for (unsigned i = 0; i < kind.lanes; ++i) lanes.push_back(constant(kind.one(), lane(i)));
  return {fmt::format("<{}>", list_of(lanes)), kind};
}

}  // namespace

unsigned Kind::bits() const {
  if (element == "half") return 16;
  if (element == "float") return 32;
  return element[0] == 'i' ? std::stoi(std::string(element.substr(1))) : 64;
}

std::string Kind::text() const {
  return lanes == 0 ? std::string(element) : fmt::format("<{} x {}>", lanes, element);
}

std::string Kind::suffix() const {
  const std::string one =
      element == "ptr" ? "p0" : fmt::format("{}{}", is_float() ? 'f' : 'i', bits());
  return lanes == 0 ? one : fmt::format("v{}{}", lanes, one);
}

std::string_view integer_element(unsigned bits) {
  constexpr std::array names{"i1", "i2", "i4", "i8", "i16", "i32", "i64", "i128"};
  return names.at(std::countr_zero(bits));
}

Term constant(Kind kind, std::uint64_t bits) {
  const unsigned spare = 64 - std::min(kind.bits(), 64U);
  const std::int64_t number = static_cast<std::int64_t>(bits << spare) >> spare;
  if (number == 0) return {"zeroinitializer", kind};
  std::string text = kind.bits() == 1 ? "true" : std::to_string(number);
  if (kind.is_float())
    text = fmt::format("bitcast (i{} {} to {})", kind.bits(), text, kind.element);
  return {kind.lanes == 0 ? text : fmt::format("splat ({} {})", kind.element, text), kind};
}

Term real(Kind kind, double value) {
  return constant(kind, kind.bits() == 64
                            ? std::bit_cast<std::uint64_t>(value)
                            : std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

Term steps(Kind kind, std::int64_t step) {
  if (kind.lanes == 0) return constant(kind, 0);
  return vector_of(kind, [&](unsigned lane) { return lane * static_cast<std::uint64_t>(step); });
}

std::string list_of(const Terms& terms) {
  std::string text;
  for (const Term& term : terms) text += (text.empty() ? "" : ", ") + term.typed();
  return text;
}

void Code::statement(std::string_view text) {
  if (!is_open_) place(label());
  body_.append("  ").append(text).append("\n");
}

Term Code::value(Kind kind, std::string_view text) {
  Term term{fmt::format("%v{}", count_++), kind};
  statement(fmt::format("{} = {}", term.text, text));
  return term;
}

Term Code::spread(const Term& term, unsigned lanes) {
  if (term.is_vector() || lanes == 0) return term;
  const Kind kind{term.kind.element, lanes};
  if (term.is_constant()) return {fmt::format("splat ({})", term.typed()), kind};
  const Term first = with_lane({"poison", kind}, i32(0), term);
  return value(kind, fmt::format("shufflevector {}, {} poison, <{} x i32> zeroinitializer",
                                 first.typed(), kind.text(), lanes));
}

Term Code::apply(std::string_view op, const Term& a, const Term& b) {
  const Term left = spread(a, b.kind.lanes);
  return value(left.kind, fmt::format("{} {}, {}", op, left.typed(), spread(b, a.kind.lanes).text));
}

Term Code::apply(std::string_view op, const Term& a, std::uint64_t b) {
  return apply(op, a, constant(a.kind, b));
}

Term Code::compare(std::string_view predicate, const Term& a, const Term& b) {
  const Term term = apply(fmt::format("{}cmp {}", a.kind.is_float() ? 'f' : 'i', predicate), a, b);
  return {term.text, term.kind.of("i1")};
}

Term Code::compare(std::string_view predicate, const Term& a, std::uint64_t b) {
  return compare(predicate, a, constant(a.kind, b));
}

Term Code::select(const Term& condition, const Term& a, const Term& b) {
  const unsigned lanes = std::max({condition.kind.lanes, a.kind.lanes, b.kind.lanes});
  if (condition.is_true()) return spread(a, lanes);
  const Terms operands{condition, spread(a, lanes), spread(b, lanes)};
  return value(operands[1].kind, "select " + list_of(operands));
}

Term Code::convert(std::string_view op, const Term& term, std::string_view element) {
  if (term.kind.element == element) return term;
  const Kind kind = term.kind.of(element);
  return value(kind, fmt::format("{} {} to {}", op, term.typed(), kind.text()));
}

Term Code::resize(const Term& term, std::string_view element, bool is_signed) {
  const char* widen = is_signed ? "sext" : "zext";
  return convert(Kind{element}.bits() < term.kind.bits() ? "trunc" : widen, term, element);
}

Term Code::bits_of(const Term& term) {
  return convert("bitcast", term, integer_element(term.kind.bits()));
}

Term Code::both(const Term& a, const Term& b) {
  if (a.is_true()) return spread(b, a.kind.lanes);
  return b.is_true() ? spread(a, b.kind.lanes) : apply("and", a, b);
}

Term Code::packed(const Term& mask) {
  if (!mask.is_vector()) return mask;
  const Kind kind{integer_element(mask.kind.lanes)};
  return value(kind, fmt::format("bitcast {} to {}", mask.typed(), kind.text()));
}

Term Code::any(const Term& mask) {
  return mask.is_true() ? constant({"i1"}, 1) : compare("ne", packed(mask), 0);
}

Term Code::all(const Term& mask) {
  return mask.is_true() ? constant({"i1"}, 1) : compare("eq", packed(mask), ~0ULL);
}

Term Code::first_lane(const Term& mask) {
  const Term bits = resize(packed(mask), "i32", false);
  return call(bits.kind, "llvm.cttz.i32", {bits, constant({"i1"}, 1)});
}

Term Code::last_lane(const Term& mask) {
  const Term bits = resize(packed(mask), "i32", false);
  return apply("xor", call(bits.kind, "llvm.ctlz.i32", {bits, constant({"i1"}, 1)}), 31);
}

Term Code::lane(const Term& term, const Term& index) {
  if (!term.is_vector()) return term;
  return value(term.kind.one(), "extractelement " + list_of({term, index}));
}

Term Code::with_lane(const Term& vector, const Term& index, const Term& term) {
  if (!vector.is_vector()) return term;
  return value(vector.kind, "insertelement " + list_of({vector, term, index}));
}

Term Code::shuffle(Terms vectors, unsigned lanes, FunctionRef<unsigned(unsigned)> source) {
  const auto of_two = [&](const Term& a, const Term& b, const Term& indices) {
    return value(indices.kind.of(a.kind.element), "shufflevector " + list_of({a, b, indices}));
  };
  vectors.resize(std::bit_ceil(std::max<std::size_t>(vectors.size(), 2)),
                 {"poison", vectors[0].kind});
  while (vectors.size() > 2) {
    const Term joined = steps({"i32", 2 * vectors[0].kind.lanes});
    for (std::size_t i = 0; i < vectors.size(); i += 2)
      vectors[i / 2] = of_two(vectors[i], vectors[i + 1], joined);
    vectors.resize(vectors.size() / 2);
  }
  return of_two(vectors[0], vectors[1], vector_of({"i32", lanes}, source));
}

Term Code::call(Kind result, std::string_view name, const Terms& arguments,
                std::string_view attributes, std::string_view tag) {
  std::vector<std::string> kinds;
  for (const Term& argument : arguments) kinds.push_back(argument.kind.text());
  declare(fmt::format("declare {} @{}({}) {}", result.text(), name, fmt::join(kinds, ", "),
                      attributes));
  const std::string text =
      fmt::format("call {} @{}({}){}", result.text(), name, list_of(arguments), tag);
  if (result != Kind{}) return value(result, text);
  statement(text);
  return {};
}

Term Code::intrinsic(std::string_view name, Terms operands) {
  unsigned lanes = 0;
  for (const Term& operand : operands) lanes = std::max(lanes, operand.kind.lanes);
  for (Term& operand : operands) operand = spread(operand, lanes);
  const Kind kind = operands[0].kind;
  return call(kind, fmt::format("llvm.{}.{}", name, kind.suffix()), operands);
}

Term Code::offset(const Term& pointer, const Term& index, std::uint64_t item_size) {
  return value({"ptr", std::max(pointer.kind.lanes, index.kind.lanes)},
               fmt::format("getelementptr [{} x i8], {}", item_size, list_of({pointer, index})));
}

Term Code::load(Kind kind, const Term& pointer, std::string_view tag) {
  return value(kind, fmt::format("load {}, {}, align {}{}", kind.text(), pointer.typed(),
                                 std::max(kind.bits() / 8, 1U), tag));
}

void Code::store(const Term& term, const Term& pointer, std::string_view tag) {
  statement(fmt::format("store {}, align {}{}", list_of({term, pointer}),
                        std::max(term.kind.bits() / 8, 1U), tag));
}

void Code::store_past_caches(const Term& term, const Term& pointer, std::string_view tag) {
  statement(fmt::format("store {}, align 64, !nontemporal !2{}", list_of({term, pointer}), tag));
}

Term Code::allocate(std::uint64_t bytes, unsigned alignment) {
  Term pointer{fmt::format("%v{}", count_++), {"ptr"}};
  allocations_ +=
      fmt::format("  {} = alloca [{} x i8], align {}\n", pointer.text, bytes, alignment);
  return pointer;
}

Slot Code::slot(Kind kind) {
  Slot slot{{fmt::format("%v{}", count_++), {"ptr"}}, kind};
  allocations_ += fmt::format("  {0} = alloca {1}\n  store {1} zeroinitializer, ptr {0}\n",
                              slot.pointer.text, kind.text());
  return slot;
}

Term Code::get(const Slot& slot) {
  return value(slot.kind, fmt::format("load {}, {}", slot.kind.text(), slot.pointer.typed()));
}

void Code::set(const Slot& slot, const Term& term) {
  statement("store " + list_of({spread(term, slot.kind.lanes), slot.pointer}));
}

void Code::place(const Label& label) {
  if (is_open_) jump(label);
  body_.append(label).append(":\n");
  is_open_ = true;
}

void Code::finish(std::string_view terminator) {
  statement(terminator);
  is_open_ = false;
}

void Code::branch(const Term& condition, const Label& then, const Label& otherwise, Odds odds) {
  constexpr std::array weights{"", ", !prof !0", ", !prof !1"};
  finish(fmt::format("br {}, label %{}, label %{}{}", condition.typed(), then, otherwise,
                     weights.at(static_cast<std::size_t>(odds))));
}

void Code::jump_if(const Term& condition, const Label& target, Odds odds) {
  const Label next = label();
  branch(condition, target, next, odds);
  place(next);
}

void Code::when(const Term& condition, Body then, Odds odds) {
  when(condition, then, [] {}, odds);
}

void Code::when(const Term& condition, Body then, Body otherwise, Odds odds) {
  if (condition.is_true()) return then();
  const std::array labels{label(), label(), label()};
  branch(condition, labels[0], labels[1], odds);
  place(labels[0]);
  then();
  if (is_open_) jump(labels[2]);
  place(labels[1]);
  otherwise();
  place(labels[2]);
}

void Code::for_each_lane(const Term& mask, FunctionRef<void(const Term&)> body) {
  if (!mask.is_vector()) return when(mask, [&] { body(i32(0)); });
  const Slot left = slot({"i32"});
  const std::array labels{label(), label()};
  set(left, resize(packed(mask), "i32", false));
  place(labels[0]);
  const Term bits = get(left);
  jump_if(compare("eq", bits, 0), labels[1]);
  body(first_lane(bits));
  set(left, apply("and", bits, apply("sub", bits, 1)));
  jump(labels[0]);
  place(labels[1]);
}

}  // namespace cube::detail::host
