#include "expand/script.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "cube/client/error.hpp"
#include "leb128.hpp"

namespace cube::detail {
namespace {

std::uint64_t read_varint(const char*& cursor) {
  return read_leb128([&] { return *cursor++; });
}

/// Numbers and addresses travel in the bits of a value.
Value holding(auto thing) {
  if constexpr (std::is_pointer_v<decltype(thing)>) {
    return {.bits = std::bit_cast<std::uintptr_t>(thing)};
  } else {
    return {.bits = static_cast<std::uint64_t>(thing)};
  }
}

class ScriptRun {
 public:
  ScriptRun(Scope& scope, const ScriptTables& tables, std::size_t slots,
            std::span<const Value> arguments)
      : scope_(scope), tables_(tables), slots_(slots) {
    std::ranges::copy(arguments.first(std::min(arguments.size(), slots)), slots_.begin());
  }

  Value run_block(const char* cursor) {
    const std::uint64_t length = read_varint(cursor);
    for (const char* end = cursor + length; cursor != end;) {
      const auto token = static_cast<Token>(*cursor);
      if (token == Token::Set) {
        const std::uint64_t slot = read_varint(++cursor);
        slots_[slot] = expression(cursor);
      } else if (token == Token::Return) {
        return expression(++cursor);
      } else if (token == Token::ReturnIf || token == Token::ReturnUnless) {
        if ((expression(++cursor).bits != 0) == (token == Token::ReturnIf)) break;
      } else {
        expression(cursor);
      }
    }
    return {};
  }

 private:
  /// Becomes whatever the parameter that it is passed to asks for.
  struct Argument {
    operator Value() const { return value; }
    operator const char*() const { return as<char>(); }
    operator const void*() const { return as<void>(); }
    operator const TypeInfo&() const { return *as<TypeInfo>(); }
    operator const FunctionInfo&() const { return *as<FunctionInfo>(); }
    operator Elements() const { return {as<Value>(), value.id}; }
    operator LoopOptions() const {
      return {as<Value>()[0].bits != 0, static_cast<unsigned>(as<Value>()[1].bits)};
    }
    operator Destructor() const { return {nullptr, &run->tables_, as<char>()}; }
    template <class T>
      requires std::is_integral_v<T> || std::is_enum_v<T>
    operator T() const {
      return static_cast<T>(value.bits);
    }

    Value operator()() const { return run->run_block(as<char>()); }
    Value operator()(Value parameter) const {
      run->slots_[value.id] = parameter;
      return (*this)();
    }

    template <class T>
    [[nodiscard]] const T* as() const {
      return std::bit_cast<const T*>(value.bits);
    }

    Value value;
    ScriptRun* run;
  };

  /// A call has one list at most, which is kept in `items`.
  Argument argument(const char*& cursor, std::vector<Value>& items) {
    if (static_cast<Token>(*cursor) != Token::List) return {expression(cursor), this};
    items.resize(read_varint(++cursor));
    for (Value& item : items) item = expression(cursor);
    Value list = holding(items.data());
    list.id = static_cast<std::uint32_t>(items.size());
    return {list, this};
  }

  /// Not inlined, or every level of a script would take the stack of all the words together.
  template <std::size_t Count, class Word>
  [[gnu::noinline]] Value call(const char*& cursor, Word word) {
    std::vector<Value> items;
    std::array<Argument, Count> arguments{};
    for (Argument& slot : arguments) slot = argument(cursor, items);
    using Result = decltype(std::apply(word, arguments));
    if constexpr (std::is_void_v<Result>) {
      std::apply(word, arguments);
      return {};
    } else if constexpr (std::is_same_v<Result, Value>) {
      return std::apply(word, arguments);
    } else {
      return holding(std::apply(word, arguments));
    }
  }

  template <class... Values>
  Value call_plainly(const void* twin, const char*& cursor, std::uint64_t left, Values... values) {
    if constexpr (sizeof...(Values) < max_plain_arguments) {
      if (left != 0) return call_plainly(twin, cursor, left - 1, values..., expression(cursor));
    }
    return reinterpret_cast<Value (*)(Scope&, Values...)>(const_cast<void*>(twin))(scope_,
                                                                                   values...);
  }

  static Value skip_block(const char*& cursor) {
    const Value start = holding(cursor);
    const std::uint64_t length = read_varint(cursor);
    cursor += length;
    return start;
  }

  Value expression(const char*& cursor) {  // NOLINT(readability-function-size): it is a table.
    using twin::apply, twin::cast, twin::if_, twin::loop_while;
    switch (static_cast<Token>(*cursor++)) {
      case Token::Slot: return slots_[read_varint(cursor)];
      case Token::Number: return holding(read_varint(cursor));
      case Token::Known: {
        const auto scalar = static_cast<Scalar>(read_varint(cursor));
        return known(scalar, read_varint(cursor));
      }
      case Token::Nothing: return {};
      case Token::Text: return holding(std::exchange(cursor, cursor + std::strlen(cursor) + 1));
      case Token::Reference: return holding(tables_.references[read_varint(cursor)]);
      case Token::Function: return holding(&tables_.functions[read_varint(cursor)]);
      case Token::Member: {
        const Value object = expression(cursor);
        return member(object, static_cast<std::ptrdiff_t>(expression(cursor).bits));
      }
      case Token::Both: {
        const bool first = expression(cursor).bits != 0;
        return holding(expression(cursor).bits != 0 && first);
      }
      case Token::Lambda: {
        const auto slot = static_cast<std::uint32_t>(read_varint(cursor));
        return {.bits = skip_block(cursor).bits, .id = slot};
      }
      case Token::Destructor: {
        const Value script = holding(cursor);
        read_varint(cursor);
        skip_block(cursor);
        return script;
      }
      case Token::PlainCall: {
        const void* twin = tables_.references[read_varint(cursor)];
        return call_plainly(twin, cursor, read_varint(cursor));
      }
#define CUBE_WORD(name, count) \
  case Token::name##count:     \
    return call<count>(cursor, \
                       [this](const auto&... arguments) { return name(scope_, arguments...); });
#include "cube/detail/script.def"
      default:
        throw InternalError("a script has no such expression: the plugin is of another Cube");
    }
  }

  Scope& scope_;
  const ScriptTables& tables_;
  std::vector<Value> slots_;
};

}  // namespace

void run_script(Scope& scope, const ScriptTables& tables, const char* script,
                std::span<const Value> arguments) {
  const std::uint64_t slots = read_varint(script);
  ScriptRun(scope, tables, slots, arguments).run_block(script);
}

}  // namespace cube::detail
