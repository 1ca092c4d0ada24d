#include "scripts.hpp"

#include <bit>
#include <charconv>

#include "queries.hpp"

namespace cube::plugin {

/// A recursive descent, in which each method is false if the text has no script.
class Scripts::Encoder {
 public:
  Encoder(Scripts& scripts, StringRef text, unsigned arguments, FindFunction find_function)
      : scripts_(scripts), find_function_(find_function), text_(text), slot_count_(arguments) {}

  /// Up to the brace that closes it.
  std::optional<std::string> script() {
    if (!block()) return std::nullopt;
    const std::string body = std::exchange(out_, {});
    number(slot_count_);
    return out_ + body;
  }

 private:
  bool take(StringRef expected) {
    text_ = text_.ltrim();
    return text_.consume_front(expected);
  }

  StringRef name() {
    text_ = text_.ltrim();
    const StringRef word =
        text_.take_while([](char c) { return llvm::isAlnum(c) || c == '_' || c == ':'; });
    text_ = text_.drop_front(word.size());
    return word;
  }

  bool number(std::uint64_t bits) {
    llvm::raw_string_ostream stream(out_);
    llvm::encodeULEB128(bits, stream);
    return true;
  }

  bool token(StringRef enumerator) {
    out_ += static_cast<char>(scripts_.enumerators_.lookup(enumerator));
    return true;
  }

  bool token(StringRef enumerator, std::uint64_t operand) {
    return token(enumerator) && number(operand);
  }

  unsigned slot_for(StringRef variable) {
    const auto [entry, is_new] = slots_.try_emplace(variable, slot_count_);
    slot_count_ += is_new ? 1 : 0;
    return entry->second;
  }

  /// What `encode` adds, apart from all else.
  std::optional<std::string> aside(function_ref<bool()> encode) {
    std::string outer = std::exchange(out_, {});
    const bool is_encoded = encode();
    std::string inner = std::exchange(out_, std::move(outer));
    return is_encoded ? std::optional(std::move(inner)) : std::nullopt;
  }

  bool block() {
    const auto statements = aside([&] {
      while (!take("}")) {
        if (!statement() || !take(";")) return false;
      }
      return true;
    });
    if (statements && number(statements->size())) out_ += *statements;
    return statements.has_value();
  }

  bool statement() {
    if (take("const Value ") || take("const auto ")) {
      return token("Set", slot_for(name())) && take("=") && expression();
    }
    if (take("if ("))
      return token(take("!") ? "ReturnUnless" : "ReturnIf") && expression() && take(") return");
    if (take("return ")) return token("Return") && expression();
    return expression();
  }

  /// Expressions up to `end`, each after a comma if `follows` something. Gives their count.
  std::optional<std::pair<unsigned, std::string>> list(StringRef end, bool follows) {
    unsigned count = 0;
    auto items = aside([&] {
      for (; !take(end); ++count) {
        if (((follows || count != 0) && !take(",")) || !expression()) return false;
      }
      return true;
    });
    return items ? std::optional(std::pair(count, std::move(*items))) : std::nullopt;
  }

  std::optional<std::uint64_t> integer() {
    const bool is_negative = take("-");
    std::uint64_t bits = 0;
    if (text_.consumeInteger(0, bits)) return std::nullopt;
    text_ = text_.ltrim("UL");
    return is_negative ? 0 - bits : bits;
  }

  bool known(StringRef scalar, std::uint64_t bits) {
    return token("Known", scripts_.enumerators_.lookup(scalar)) && number(bits) && take(")");
  }

  template <class Float, class Bits>
  bool float_literal(StringRef digits, StringRef scalar) {
    Float value = 0;
    text_ = text_.drop_front(digits.size());
    return std::from_chars(digits.begin(), digits.end(), value).ec == std::errc() &&
           known(scalar, std::bit_cast<Bits>(value));
  }

  /// What follows `lit(`.
  bool literal() {
    const StringRef digits = text_.split(')').first;
    if (take("true") || take("false")) return known("Scalar::Bool", digits == "true" ? 1 : 0);
    if (digits.ends_with("F")) return float_literal<float, std::uint32_t>(digits, "Scalar::F32");
    if (digits.find_first_of(".e") != StringRef::npos)
      return float_literal<double, std::uint64_t>(digits, "Scalar::F64");
    const bool is_long = digits.ends_with("L");
    const auto bits = integer();
    return bits && known(concat("Scalar::", digits.contains('U') ? "U" : "I", is_long ? 64 : 32),
                         is_long ? *bits : *bits & 0xffff'ffff);
  }

  /// What follows the opening quote. A zero would end the text early, so it has no script.
  bool string() {
    token("Text");
    while (!text_.consume_front("\"")) {
      const char letter = next_in_string();
      if (letter == '\0') return false;
      out_ += letter;
    }
    out_ += '\0';
    return true;
  }

  /// Undoes `quote`.
  char next_in_string() {
    const bool is_escaped = text_.consume_front("\\");
    const StringRef written = text_.take_front(is_escaped && llvm::isDigit(text_[0]) ? 3 : 1);
    text_ = text_.drop_front(written.size());
    if (unsigned octal = 0; written.size() == 3 && !written.getAsInteger(8, octal)) {
      return static_cast<char>(octal);
    }
    if (is_escaped && written == "n") return '\n';
    return is_escaped && written == "t" ? '\t' : written[0];
  }

  /// What follows the opening brace.
  bool loop_options() {
    token("List", 2);
    if (take(".unrolled =")) {
      const auto first = aside([&] { return expression(); });
      if (!first) return false;
      const bool has_second = take("&&");
      if (has_second) token("Both");
      out_ += *first;
      if (has_second && !expression()) return false;
      take(",");
    } else {
      token("Number", 0);
    }
    return (take(".hint =") ? expression() : token("Number", 0)) && take("}");
  }

  bool destructor() {
    Encoder inner(scripts_, text_, 0, find_function_);
    inner.slot_for(inner.name());
    const auto script = inner.take(") {") ? inner.script() : std::nullopt;
    text_ = inner.text_;
    if (script && token("Destructor")) out_ += *script;
    return script && take("}");
  }

  /// What follows `(scope`.
  bool call(StringRef function) {
    const bool is_plain =
        function.starts_with("libc::__expand_") || function.starts_with("__constant_");
    if (function == "loop") {
      return token("loop2") && take(", {") && loop_options() && take(",") && expression() &&
             take(")");
    }
    const auto arguments = list(")", true);
    if (!arguments) return false;
    if (is_plain) {
      constexpr unsigned max_plain_arguments = 4;
      if (arguments->first > max_plain_arguments) return false;
      token("PlainCall", scripts_.reference(function.str()));
      number(arguments->first);
    } else {
      function.consume_front("twin::");
      const std::string word = concat(function, arguments->first);
      if (!scripts_.enumerators_.contains(word)) return false;
      token(word);
    }
    out_ += arguments->second;
    return true;
  }

  bool named_thing(StringRef word) {
    if (take("(scope")) return call(word);
    if (const auto slot = slots_.find(word); slot != slots_.end())
      return token("Slot", slot->second);
    if (word == "true" || word == "false") return token("Number", word == "true" ? 1 : 0);
    if (word.contains("::") && scripts_.enumerators_.contains(word)) {
      return token("Number", scripts_.enumerators_.lookup(word));
    }
    if (word.starts_with("type::"))
      return token("Reference", scripts_.reference(concat("&", word)));
    if (word.starts_with("host::")) return token("Reference", scripts_.reference(word.str()));
    if (!word.starts_with("__function_")) return false;
    const auto index = find_function_(word);
    return index ? token("Function", *index)
                 : token("Reference", scripts_.reference(concat("&", word)));
  }

  bool expression() {
    if (take("arguments[")) {
      const auto index = integer();
      return index && token("Slot", *index) && take("]");
    }
    if (take("lit(")) return literal();
    if (take("known(")) {
      const StringRef scalar = name();
      const auto bits = take(",") && take("") ? integer() : std::nullopt;
      return bits && scalar.starts_with("Scalar::") && known(scalar, *bits);
    }
    if (take("null_pointer(")) return known("Scalar::U64", 0);
    if (take("Value{}")) return token("Nothing");
    if (take("member("))
      return token("Member") && expression() && take(",") && expression() && take(")");
    if (take("\"")) return string();
    if (take("[&] {")) return token("Lambda", 0) && block();
    if (take("[&](Value ")) return token("Lambda", slot_for(name())) && take(") {") && block();
    if (take("{[](Scope& scope, Value ")) return destructor();
    if (take("{")) {
      const auto items = list("}", false);
      if (items && token("List", items->first)) out_ += items->second;
      return items.has_value();
    }
    take("(const void*)");
    if (text_.starts_with("-") || (!text_.empty() && llvm::isDigit(text_[0]))) {
      const auto bits = integer();
      return bits && token("Number", *bits);
    }
    return named_thing(name());
  }

  Scripts& scripts_;
  FindFunction find_function_;
  StringRef text_;
  std::string out_;
  llvm::StringMap<unsigned> slots_;
  unsigned slot_count_;
};

Scripts::Scripts(const NamespaceDecl* detail) {
  const auto add_all = [&](const DeclContext* space, StringRef enumeration, StringRef qualifier) {
    for (const EnumConstantDecl* one : find<EnumDecl>(space, enumeration)->enumerators()) {
      enumerators_[concat(qualifier, one->getName())] = one->getInitVal().getZExtValue();
    }
  };
  add_all(detail, "Token", "");
  add_all(detail->getParent(), "Op", "Op::");
  add_all(detail->getParent(), "Scalar", "Scalar::");
}

unsigned Scripts::reference(const Code& address) {
  const auto [entry, is_new] = references_.try_emplace(address, references_.size());
  if (is_new) contents_.references.push_back("(const void*)" + address);
  return entry->second;
}

std::optional<std::size_t> Scripts::add(const Lines& body, unsigned arguments,
                                        FindFunction find_function) {
  const std::string text = llvm::join(body, "\n") + "}";
  const auto script = Encoder(*this, text, arguments, find_function).script();
  if (!script) return std::nullopt;
  contents_.bytes += *script;
  return contents_.bytes.size() - script->size();
}

std::size_t Scripts::add_text(StringRef text) {
  const auto [entry, is_new] = texts_.try_emplace(text, contents_.bytes.size());
  if (is_new) contents_.bytes.append(text) += '\0';
  return entry->second;
}

Scripts::Contents Scripts::take() {
  references_.clear();
  texts_.clear();
  return std::exchange(contents_, {});
}

}  // namespace cube::plugin
