// Writes a test that compares random functions in a kernel against their native calls.
//
// Usage: generate <first seed> <count> <file>. The functions are free of undefined behaviour, and
// each depends on its seed alone.
#include <fmt/format.h>

#include <array>
#include <fstream>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace {

using fmt::format;
using Text = std::string;

struct Type {
  const char* name;
  int bits;
  bool is_signed;
};

constexpr std::array<Type, 9> types{{{"u64", 64, false},
                                     {"i64", 64, true},
                                     {"u32", 32, false},
                                     {"i32", 32, true},
                                     {"u16", 16, false},
                                     {"i16", 16, true},
                                     {"u8", 8, false},
                                     {"i8", 8, true},
                                     {"bool", 1, false}}};
constexpr const Type* u64 = types.data();
constexpr const Type* i32 = &types[3];
constexpr const Type* boolean = &types[8];

struct Expression {
  Text text;
  const Type* type;
};

/// Something that can be assigned to. Each `@` in the text takes a random index.
struct Variable {
  Text text;
  const Type* type;
  bool is_addressable = true;
};

const Type* promoted(const Type* type) { return type->bits < 32 ? i32 : type; }

const Type* common(const Type* a, const Type* b) {
  a = promoted(a);
  b = promoted(b);
  if (a->bits != b->bits) return a->bits > b->bits ? a : b;
  return a->is_signed ? b : a;
}

class Generator {
 public:
  explicit Generator(unsigned seed) : seed_(seed), random_(seed) {}

  Text run() {
    for (Type const*& field : fields_) field = any_type();
    Text text = format(
        "namespace f{} {{\nstruct Record {{\n{} a;\n{} b[3];\n{} c : {};\n"
        "u64 digest() const {{ return mix(a, b[0], b[1], b[2], c); }}\n}};\n",
        seed_, fields_[0]->name, fields_[1]->name, fields_[2]->name, 1 + below(fields_[2]->bits));
    text += function("Record helper(Record in, u64& x, u64 y)", "in", 4);
    has_helper_ = true;
    return text + function("u64 run(u64 x, u64 y)", "", 10) + "}\n\n";
  }

 private:
  struct Names {
    std::vector<Variable> variables;
    std::vector<Text> records;
    std::vector<Variable> pointers;
    std::vector<Expression> counters;
    bool can_break = false;
    bool can_continue = false;
  };

  unsigned below(std::size_t count) { return static_cast<unsigned>(random_() % count); }
  bool one_in(unsigned count) { return below(count) == 0; }
  const Type* any_type() { return &types[below(types.size())]; }
  Text fresh(char letter) { return format("{}{}", letter, ++last_name_); }
  template <class List>
  auto pick(const List& list) {
    return list[below(list.size())];
  }
  Text pick_word(std::initializer_list<const char*> words) {
    return words.begin()[below(words.size())];
  }

  Text function(const Text& head, const Text& record, int statements) {
    names_ = {.variables = {{"x", u64}, {"y", u64}}};
    returned_ = record;
    if (!record.empty()) add_record(record);
    budget_ = 3 * statements;
    Text body;
    for (int i = 0; i < statements; ++i) body += statement(3);
    return format("{} {{\n{}{}}}\n", head, body, return_statement());
  }

  void add_record(const Text& name) {
    names_.records.push_back(name);
    names_.variables.insert(names_.variables.end(), {{name + ".a", fields_[0]},
                                                     {name + ".b[@]", fields_[1]},
                                                     {name + ".c", fields_[2], false}});
  }

  Text index(int depth) {
    return depth <= 0 || one_in(3) ? format("{}", below(3))
                                   : format("u32({}) % 3", value(depth - 1).text);
  }

  Expression spell(Variable variable, int depth) {
    for (std::size_t at = 0; (at = variable.text.find('@')) != Text::npos;) {
      variable.text.replace(at, 1, index(depth));
    }
    return {variable.text, variable.type};
  }

  /// An object of this type, perhaps one of two.
  Text object(const Variable& first) {
    Text text = spell(first, 1).text;
    for (int tries = 0; tries < 4; ++tries) {
      const Variable other = pick(names_.variables);
      if (other.type != first.type || !other.is_addressable) continue;
      const Text test = condition();
      text = format("({} ? {} : {})", test, text, spell(other, 1).text);
      if (one_in(2)) break;
    }
    return text;
  }

  Variable addressable() {
    const Variable variable = pick(names_.variables);
    return variable.is_addressable ? variable : addressable();
  }

  Expression leaf(int depth) {
    if (!names_.counters.empty() && one_in(4)) return pick(names_.counters);
    if (!one_in(4)) {
      // A bit-field's own promotion depends on its width.
      const Variable variable = pick(names_.variables);
      const Expression read = spell(variable, depth);
      return variable.is_addressable
                 ? read
                 : Expression{format("{}({})", read.type->name, read.text), read.type};
    }
    const Type* type = any_type();
    const std::uint64_t bits = one_in(2) ? below(5) - std::uint64_t{1} : random_();
    return {format("{}({:#x}U)", type->name, bits >> (one_in(2) ? below(64) : 0)), type};
  }

  /// A divisor that is neither 0 nor -1.
  Text divisor(const Expression& any) {
    return format(fmt::runtime(one_in(3) ? "(-2 - i32({} & 63))" : "(1 + i32({} & 255))"),
                  any.text);
  }

  Expression value(int depth) {
    if (depth <= 0 || one_in(5)) return leaf(depth);
    Expression a = value(depth - 1);
    const Expression b = value(depth - 1);
    const auto binary = [&](const Text& symbol, const Text& right, const Type* type) {
      return Expression{format("({} {} {})", a.text, symbol, right), type};
    };
    switch (below(10)) {
      case 0:
      case 1:
      case 2: {
        const Type* type = common(a.type, b.type);
        if (type->is_signed && a.type->bits + b.type->bits > 24) {
          --type;  // Its unsigned twin, which wraps.
          a.text = format("{}({})", type->name, a.text);
        }
        return binary(pick_word({"+", "-", "*"}), b.text, type);
      }
      case 3: return binary(pick_word({"&", "|", "^"}), b.text, common(a.type, b.type));
      case 4: {
        const Text symbol = pick_word({"/", "%"});
        return binary(symbol, divisor(b), promoted(a.type));
      }
      case 5:
        return binary(pick_word({"<<", ">>"}),
                      format("({} & {})", b.text, promoted(a.type)->bits - 1), promoted(a.type));
      case 6:
        return binary(pick_word({"<", "<=", ">", ">=", "==", "!=", "&&", "||"}), b.text, boolean);
      case 7:
        return {format("({} ? +{} : +{})", condition(), a.text, b.text), common(a.type, b.type)};
      case 8: return {format("(~{})", a.text), promoted(a.type)};
      default: {
        const Type* type = any_type();
        return {format("{}({})", type->name, a.text), type};
      }
    }
  }

  /// Holds often, and fails often.
  Text condition() {
    const Text a = value(1).text;
    if (one_in(2)) return format("{} % {} == 0", a, 2 + below(3));
    return format("{} < {}", a, leaf(0).text);
  }

  Text return_statement() {
    if (!returned_.empty()) return format("return {};\n", pick(names_.records));
    Text all = "0";
    for (const Variable& variable : names_.variables) all += ", " + spell(variable, 0).text;
    for (const Text& record : names_.records) all += format(", {}.digest()", record);
    return format("return mix({});\n", all);
  }

  Text list(const Type* type, unsigned count) {
    Text items;
    for (unsigned i = 0; i < count; ++i) items += format("{}({}), ", type->name, value(1).text);
    return "{" + items + "}";
  }

  Text record_value() {
    if (names_.records.empty() || one_in(3)) {
      const Text a = value(1).text;
      return format("Record{{{}({}), {}}}", fields_[0]->name, a, list(fields_[1], below(4)));
    }
    const Text first = pick(names_.records);
    if (has_helper_ && one_in(2)) return format("helper({}, y, x)", first);
    const Text test = condition();
    return format("({} ? {} : {})", test, first, pick(names_.records));
  }

  Text declaration() {
    const Text name = fresh('v');
    const Type* type = any_type();
    const auto declare = [&](const Text& text, Variable variable) {
      names_.variables.push_back(std::move(variable));
      return text + ";\n";
    };
    switch (below(8)) {
      case 0:
        return declare(format("{} {}[3] = {}", type->name, name, list(type, below(4))),
                       {name + "[@]", type});
      case 1:
        return declare(format("{} {}[3][3] = {{{}}}", type->name, name, list(type, 2)),
                       {name + "[@][@]", type});
      case 2: {
        const Text text = format("Record {} = {};\n", name, record_value());
        add_record(name);
        return text;
      }
      case 3: {
        const Variable target = addressable();
        return declare(format("auto& {} = {}", name, object(target)), {name, target.type});
      }
      case 4: {
        const Variable target = addressable();
        names_.pointers.push_back({name, target.type});
        pointees_[name] = names_.variables;
        return declare(format("auto* {} = &{}", name, object(target)),
                       {"(*" + name + ")", target.type});
      }
      default: return declare(format("{} {} = {}", type->name, name, value(2).text), {name, type});
    }
  }

  /// Points a pointer at something else that lives as long as it does.
  Text retarget() {
    const Variable pointer = pick(names_.pointers);
    std::vector<Variable> fitting;
    for (const Variable& variable : pointees_[pointer.text]) {
      if (variable.type == pointer.type && variable.is_addressable && variable.text[0] != '(') {
        fitting.push_back(variable);
      }
    }
    return fitting.empty() ? "" : format("{} = &{};\n", pointer.text, spell(pick(fitting), 1).text);
  }

  Text assignment() {
    if (!names_.pointers.empty() && one_in(4)) return retarget();
    if (!names_.records.empty() && one_in(6)) {
      const Text record = record_value();
      return format("{} = {};\n", pick(names_.records), record);
    }
    const Variable variable = pick(names_.variables);
    const Text target =
        variable.is_addressable && one_in(6) ? object(variable) : spell(variable, 2).text;
    const Expression right = value(3);
    switch (below(6)) {
      case 0: return format("{} {}= u64({});\n", target, pick_word({"+", "-", "*"}), right.text);
      case 1:
        return format("{} {}= {};\n", target, pick_word({"^", "|", ">>"}),
                      format("({} & 7)", right.text));
      case 2: return format("{} /= {};\n", target, divisor(right));
      case 3: return format("{} && ({} ^= {});\n", condition(), target, right.text);
      default: return format("{} = {};\n", target, right.text);
    }
  }

  Text block(int depth, const std::function<void()>& enter = [] {}) {
    const Names outer = names_;
    enter();
    Text body;
    for (unsigned count = 1 + below(3); count != 0; --count) body += statement(depth - 1);
    names_ = outer;
    return "{\n" + body + "}\n";
  }

  Text loop(int depth) {
    const Text counter = fresh('n');
    const Text limit = one_in(2) ? format("{}", below(5)) : format("{} & 3", value(1).text);
    const Text body = block(depth, [&] {
      names_.counters.push_back({counter, i32});
      names_.can_break = names_.can_continue = true;
    });
    switch (below(4)) {
      case 0:
        return format("{{\nint {0} = 0;\ndo {1} while (++{0} < i32({2}));\n}}\n", counter, body,
                      limit);
      case 1: return format("{{\nint {0} = {1};\nwhile ({0}-- > 0) {2}}}\n", counter, limit, body);
      case 2: return format("for (int {} : cube::unroll({})) {}", counter, below(3), body);
      default: return format("for (int {0} = 0; {0} < i32({1}); ++{0}) {2}", counter, limit, body);
    }
  }

  Text selection(int depth) {
    Text text = format("switch ({} % 4) {{\n", value(1).text);
    for (const char* label : {"case 1", "default", "case 0"}) {
      if (one_in(4)) continue;
      text += format("{}: {}", label, block(depth, [&] { names_.can_break = true; }));
      if (!one_in(3)) text += "break;\n";
    }
    return text + "}\n";
  }

  Text jump() {
    const Text test = condition();
    if (names_.can_continue && one_in(2)) return format("if ({}) continue;\n", test);
    if (names_.can_break && !one_in(4)) return format("if ({}) break;\n", test);
    return format("if ({} && {}) {}", test, condition(), return_statement());
  }

  Text statement(int depth) {
    const bool may_nest = depth > 0 && --budget_ > 0;
    switch (below(may_nest ? 14 : 8)) {
      case 0:
      case 1:
      case 2: return declaration();
      case 3: return names_.can_break ? jump() : assignment();
      case 8:
      case 9: {
        const Text test = condition();
        const Text then = block(depth);
        return format("if ({}) {}{}", test, then, one_in(2) ? "else " + block(depth) : "");
      }
      case 10:
      case 11: return loop(depth);
      case 12: return one_in(2) ? selection(depth) : jump();
      case 13: {
        const Text name = fresh('g');
        const Text action = assignment();
        return format("const OnExit {}{{[&] {{ {} }}}};\n", name, action);
      }
      default: return assignment();
    }
  }

  unsigned seed_;
  std::mt19937_64 random_;
  std::array<const Type*, 3> fields_{};
  Names names_;
  std::map<Text, std::vector<Variable>> pointees_;
  /// The record that the helper takes, while the helper is being written.
  Text returned_;
  bool has_helper_ = false;
  int budget_ = 0;
  unsigned last_name_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto first = static_cast<unsigned>(std::stoul(argv[1]));
  const auto count = static_cast<unsigned>(std::stoul(argv[2]));
  Text functions;
  Text cases;
  for (unsigned seed = first; seed < first + count; ++seed) {
    functions += Generator(seed).run();
    cases += format("case {0}: return f{0}::run(x, y);\n", seed);
  }
  std::ofstream file(argv[3]);
  file << format(R"(#include "random/prelude.hpp"

namespace {{

using namespace random_functions;

{0}struct Chosen {{
[[cube::comptime]] unsigned seed;
u64 operator()(u64 x, u64 y) const {{
switch (seed) {{
{1}}}
}}
}};

TEST(RandomFunctions, From{2}AreTheSameAsNative) {{
for (unsigned seed = {2}; seed < {3}; ++seed) EXPECT_TRUE(agrees(Chosen{{seed}})) << "seed " << seed;
}}

}}
)",
                 functions, cases, first, first + count);
  return file.flush() ? 0 : 1;
}
