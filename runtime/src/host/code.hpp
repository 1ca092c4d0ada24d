// Writes LLVM's IR as text, so that building the runtime needs none of LLVM.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cube/twin/twin.hpp"

namespace cube::detail::host {

/// One of LLVM's types.
struct Kind {
  std::string_view element = "void";
  /// Zero for a scalar.
  unsigned lanes = 0;

  [[nodiscard]] Kind of(std::string_view other) const { return {other, lanes}; }
  [[nodiscard]] Kind one() const { return {element}; }
  [[nodiscard]] bool is_float() const { return element[0] != 'i' && element != "ptr"; }
  /// Of an element.
  [[nodiscard]] unsigned bits() const;
  [[nodiscard]] std::string text() const;
  /// As the names of intrinsics spell it.
  [[nodiscard]] std::string suffix() const;

  bool operator==(const Kind&) const = default;
};

std::string_view integer_element(unsigned bits);

struct Term {
  std::string text;
  Kind kind;

  [[nodiscard]] bool is_vector() const { return kind.lanes != 0; }
  [[nodiscard]] bool is_constant() const { return !text.starts_with('%'); }
  [[nodiscard]] bool is_true() const { return text == "true" || text == "splat (i1 true)"; }
  [[nodiscard]] std::string typed() const { return kind.text() + ' ' + text; }
};
using Terms = std::vector<Term>;

/// These bits in every lane.
Term constant(Kind kind, std::uint64_t bits);
Term real(Kind kind, double value);
/// 0, `step`, `2 * step` and so on.
Term steps(Kind kind, std::int64_t step = 1);
inline Term i32(std::uint64_t value) { return constant({"i32"}, value); }
inline Term i64(std::uint64_t value) { return constant({"i64"}, value); }

/// A local variable, which LLVM turns into registers.
struct Slot {
  Term pointer;
  Kind kind;
};

using Label = std::string;
enum class Odds : std::uint8_t { Even, Usually, Seldom };

/// The body of one function. Where a scalar meets a vector, it stands for itself in every lane.
class Code {
 public:
  /// What it calls is declared in `declarations`.
  explicit Code(std::set<std::string>& declarations) : declarations_(declarations) {}

  [[nodiscard]] std::string text() const { return allocations_ + body_; }
  /// The metadata that it refers to, which has the first numbers.
  static constexpr std::string_view metadata =
      "!0 = !{!\"branch_weights\", i32 2000, i32 1}\n"
      "!1 = !{!\"branch_weights\", i32 1, i32 2000}\n"
      "!2 = !{i32 1}\n";
  static constexpr unsigned metadata_count = 3;

  void statement(std::string_view text);
  Term value(Kind kind, std::string_view text);

  Term spread(const Term& term, unsigned lanes);
  Term apply(std::string_view op, const Term& a, const Term& b);
  Term apply(std::string_view op, const Term& a, std::uint64_t b);
  Term compare(std::string_view predicate, const Term& a, const Term& b);
  Term compare(std::string_view predicate, const Term& a, std::uint64_t b);
  Term select(const Term& condition, const Term& a, const Term& b);
  Term convert(std::string_view op, const Term& term, std::string_view element);
  Term resize(const Term& term, std::string_view element, bool is_signed);
  Term bits_of(const Term& term);

  Term both(const Term& a, const Term& b);
  Term negate(const Term& condition) { return apply("xor", condition, 1); }
  Term any(const Term& mask);
  Term all(const Term& mask);
  /// An integer with a bit for each lane.
  Term packed(const Term& mask);
  Term first_lane(const Term& mask);
  Term last_lane(const Term& mask);
  Term lane(const Term& term, const Term& index);
  Term with_lane(const Term& vector, const Term& index, const Term& term);
  /// Lane `i` is lane `source(i)` of the vectors, laid end to end.
  Term shuffle(Terms vectors, unsigned lanes, FunctionRef<unsigned(unsigned)> source);

  void declare(std::string declaration) { declarations_.insert(std::move(declaration)); }
  /// To a function outside the module. `attributes` go on its declaration, and `tag` on the call.
  Term call(Kind result, std::string_view name, const Terms& arguments,
            std::string_view attributes = "", std::string_view tag = "");
  /// One whose operands and result are all of one kind.
  Term intrinsic(std::string_view name, Terms operands);

  /// `index` items of `item_size` bytes on. The index is signed.
  Term offset(const Term& pointer, const Term& index, std::uint64_t item_size = 1);
  Term load(Kind kind, const Term& pointer, std::string_view tag = "");
  void store(const Term& term, const Term& pointer, std::string_view tag = "");
  /// To whole cache lines.
  void store_past_caches(const Term& term, const Term& pointer, std::string_view tag);
  Term allocate(std::uint64_t bytes, unsigned alignment);
  /// It starts as zero.
  Slot slot(Kind kind);
  Term get(const Slot& slot);
  void set(const Slot& slot, const Term& term);

  Label label() { return "b" + std::to_string(count_++); }
  /// What came before falls through to it.
  void place(const Label& label);
  void jump(const Label& target) { finish("br label %" + target); }
  void jump_if(const Term& condition, const Label& target, Odds odds = Odds::Even);
  /// Ends the block with this statement.
  void finish(std::string_view terminator);
  void when(const Term& condition, Body then, Odds odds = Odds::Even);
  void when(const Term& condition, Body then, Body otherwise, Odds odds = Odds::Even);
  /// A loop over the numbers of the lanes that are set, in rising order.
  void for_each_lane(const Term& mask, FunctionRef<void(const Term&)> body);

 private:
  void branch(const Term& condition, const Label& then, const Label& otherwise, Odds odds);

  std::set<std::string>& declarations_;
  std::string allocations_, body_;
  unsigned count_ = 0;
  bool is_open_ = true;
};

/// As in "i32 1, ptr %p".
std::string list_of(const Terms& terms);

}  // namespace cube::detail::host
