// The instructions of SSE, SSE2 and SSE3 that clang's headers do not write with operators, and the
// forms of those that AVX widens. Each works lane by lane on numbers.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "cube/detail/libc.hpp"
#include "expand/cells.hpp"
#include "expand/numbers.hpp"
#include "expand/places.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"

namespace cube::detail::libc {
namespace {

using Lanes = std::vector<Value>;

bool strip_front(std::string_view& name, std::string_view front) {
  if (!name.starts_with(front)) return false;
  name.remove_prefix(front.size());
  return true;
}

bool strip_back(std::string_view& name, std::string_view back) {
  if (!name.ends_with(back)) return false;
  name.remove_suffix(back.size());
  return true;
}

class SimdCall {
 public:
  SimdCall(Scope& scope, const TypeInfo& result, std::span<const SimdOperand> operands)
      : scope_(scope),
        item_(result.element != nullptr ? *result.element : result),
        scalar_(item_.scalar),
        count_(result.size / item_.size) {
    for (const auto [value, type] : operands) {
      Lanes& lanes = operands_.emplace_back();
      if (type->element == nullptr) lanes.push_back(value);
      for (std::size_t at = 0; type->element != nullptr && at < type->size;
           at += type->element->size) {
        lanes.push_back(
            load(scope, member(value, static_cast<std::ptrdiff_t>(at)), *type->element));
      }
    }
  }

  /// Nothing if there is no such instruction here.
  std::optional<Lanes> run(std::string_view name) {
    strip_back(name, "_byteshift");
    if (!strip_back(name, "128")) strip_back(name, "256");
    if (strip_front(name, "elementwise_")) return elementwise(name);
    if (auto moved = move(name)) return moved;
    if (strip_front(name, "cvt")) return convert(name);
    if (strip_front(name, "comi") || strip_front(name, "ucomi")) {
      strip_front(name, "sd");
      const auto holds = compare(name, a(0), b(0));
      return holds ? std::optional(Lanes{twin::cast(scope_, *holds, scalar_)}) : std::nullopt;
    }
    if (name.starts_with('p')) return on_integers(name.substr(1));
    const bool is_single = name.ends_with("ss") || name.ends_with("sd");
    auto lanes = on_floats(name.substr(0, name.size() - 2));
    if (lanes && is_single)
      std::copy(operands_[0].begin() + 1, operands_[0].end(), lanes->begin() + 1);
    return lanes;
  }

 private:
  [[nodiscard]] Value a(std::size_t lane) const { return operands_[0][lane]; }
  [[nodiscard]] Value b(std::size_t lane) const { return operands_[1][lane]; }
  [[nodiscard]] std::uint64_t immediate() const { return operands_.back()[0].bits; }
  /// Wider forms do the same in each 16 bytes.
  [[nodiscard]] std::size_t per_group() const { return 16 / item_.size; }

  template <class Compute>
  [[nodiscard]] Lanes each(const Compute& compute) const {
    Lanes lanes;
    while (lanes.size() < count_) lanes.push_back(compute(lanes.size()));
    return lanes;
  }

  Value apply(Op op, auto... operands) { return twin::apply(scope_, op, operands...); }
  Value as(Value value, Scalar to) { return twin::cast(scope_, value, to); }
  Value as_unsigned(Value value) {
    return reinterpret(scope_, value, ir::unsigned_of(ir::size_of(value.scalar)));
  }
  Value wide(Value value) { return as(value, Scalar::I64); }
  Value lesser(Value x, Value y) { return select(scope_, less(scope_, x, y), x, y); }
  Value greater(Value x, Value y) { return select(scope_, less(scope_, y, x), x, y); }

  Value saturated(Value value, Scalar to) {
    const auto most = static_cast<std::int64_t>(ir::mask_of(to) >> (ir::is_signed(to) ? 1 : 0));
    return as(lesser(greater(value, lit(ir::is_signed(to) ? -most - 1 : 0L)), lit(most)), scalar_);
  }

  std::optional<Lanes> elementwise(std::string_view name) {
    const bool is_float = ir::is_float(scalar_);
    if (!is_float && (name == "min" || name == "max")) {
      return each(
          [&](std::size_t i) { return name == "min" ? lesser(a(i), b(i)) : greater(a(i), b(i)); });
    }
    if (!is_float && name == "abs") {
      return each([&](std::size_t i) {
        return greater(a(i), as(apply(Op::Neg, as_unsigned(a(i))), scalar_));
      });
    }
    if (item_.size < 8 && (name == "add_sat" || name == "sub_sat")) {
      return each([&](std::size_t i) {
        return saturated(apply(name == "add_sat" ? Op::Add : Op::Sub, wide(a(i)), wide(b(i))),
                         scalar_);
      });
    }
    static const std::map<std::string_view, Op> ops{
        {"abs", Op::Fabs},       {"min", Op::Fmin},          {"max", Op::Fmax},
        {"roundeven", Op::Rint}, {"copysign", Op::CopySign},
#define CUBE_MATH(op, name, operands) {#name, Op::op},
#include "cube/detail/math.def"
    };
    const auto op = ops.find(name);
    if (op == ops.end() || !is_float) return std::nullopt;
    return each([&](std::size_t i) {
      if (operands_.size() == 3) return apply(op->second, a(i), b(i), operands_[2][i]);
      return operands_.size() == 2 ? apply(op->second, a(i), b(i)) : apply(op->second, a(i));
    });
  }

  std::optional<Lanes> move(std::string_view name) {
    if (name == "undef") return each([&](std::size_t) { return known(scalar_, 0); });
    if (name.starts_with("vec_ext")) return Lanes{a(immediate() % operands_[0].size())};
    if (name.starts_with("vec_set"))
      return each([&](std::size_t i) { return i == immediate() % count_ ? b(0) : a(i); });
    if (name.starts_with("vextractf128"))
      return each([&](std::size_t i) { return a(i + immediate() % 2 * count_); });
    if (name.starts_with("vinsertf128")) {
      return each([&](std::size_t i) {
        return i / per_group() == immediate() % 2 ? b(i % per_group()) : a(i);
      });
    }
    if (name.starts_with("vperm2f128")) {
      return each([&](std::size_t i) {
        const std::uint64_t choice = immediate() >> 4 * (i / per_group());
        return (choice & 8) != 0
                   ? known(scalar_, 0)
                   : operands_[choice >> 1 & 1][choice % 2 * per_group() + i % per_group()];
      });
    }
    if (name == "blendps" || name == "blendpd")
      return each([&](std::size_t i) { return operands_[immediate() >> i & 1][i]; });
    if (name == "pslldqi" || name == "psrldqi") return shift_bytes(name == "pslldqi");
    if (name.starts_with("movmsk") || name == "pmovmskb") return Lanes{sign_bits()};
    return shuffle(name);
  }

  std::optional<Lanes> shuffle(std::string_view name) {
    const bool has_two = name == "shufps" || name == "shufpd";
    const bool is_half = name == "pshuflw" || name == "pshufhw";
    if (!has_two && !is_half && name != "pshufd" && name != "vpermilps" && name != "vpermilpd")
      return std::nullopt;
    // It chooses among each two lanes by one bit, or among each four by two.
    const std::size_t span = item_.size == 8 ? 2 : 4;
    return each([&](std::size_t i) {
      if (is_half && (i / span % 2 == 0) != (name == "pshuflw")) return a(i);
      const std::size_t choice =
          span == 2 ? immediate() >> i & 1 : immediate() >> 2 * (i % span) & 3;
      return operands_[has_two ? 2 * (i % span) / span : 0][i - i % span + choice];
    });
  }

  Lanes shift_bytes(bool is_left) {
    return each([&](std::size_t i) {
      std::vector<Cell> bytes(item_.size);
      for (std::size_t at = 0; at < bytes.size(); ++at) {
        const std::size_t from =
            i % per_group() * item_.size + at + (is_left ? -immediate() : immediate());
        bytes[at] = from >= 16 ? Cell{known(Scalar::U8, 0)}
                               : Cell{a(i - i % per_group() + from / item_.size),
                                      static_cast<std::uint8_t>(from % item_.size)};
      }
      return assemble(scope_, bytes, scalar_);
    });
  }

  Value sign_bits() {
    Value bits = lit(0U);
    for (unsigned i = 0; i < operands_[0].size(); ++i) {
      const Value sign = apply(Op::Shr, as_unsigned(a(i)), lit(8 * ir::size_of(a(i).scalar) - 1));
      bits = either(scope_, bits, apply(Op::Shl, as(sign, Scalar::U32), lit(i)));
    }
    return as(bits, scalar_);
  }

  /// What does not fit becomes the least integer.
  Value to_integer(Value x, bool truncates) {
    const Value whole = apply(truncates ? Op::Trunc : Op::Rint, x);
    const Value bound = as(lit(std::ldexp(1.0, 8 * static_cast<int>(item_.size) - 1)), x.scalar);
    return select(scope_, less(scope_, apply(Op::Fabs, whole), bound), as(whole, scalar_),
                  known(scalar_, ir::mask_of(scalar_) / 2 + 1));
  }

  Lanes convert(std::string_view name) {
    return each([&](std::size_t i) {
      if (name == "sd2ss") return i == 0 ? as(b(0), scalar_) : a(i);
      if (i >= operands_[0].size()) return known(scalar_, 0);
      return ir::is_float(scalar_) ? as(a(i), scalar_) : to_integer(a(i), name.starts_with('t'));
    });
  }

  std::optional<Value> compare(std::string_view name, Value x, Value y) {
    // By the bits for less, equal, greater and unordered, in the order of `cmpps`.
    constexpr std::array<std::pair<std::string_view, unsigned>, 16> tests{{{"eq", 2},
                                                                           {"lt", 1},
                                                                           {"le", 3},
                                                                           {"unord", 8},
                                                                           {"neq", 13},
                                                                           {"nlt", 14},
                                                                           {"nle", 12},
                                                                           {"ord", 7},
                                                                           {"-", 10},
                                                                           {"-", 9},
                                                                           {"-", 11},
                                                                           {"-", 0},
                                                                           {"-", 5},
                                                                           {"ge", 6},
                                                                           {"gt", 4},
                                                                           {"-", 15}}};
    const auto* test =
        name.empty() ? &tests[immediate() % 16]
                     : std::ranges::find(tests, name, [](const auto& one) { return one.first; });
    if (test == tests.end()) return std::nullopt;
    const std::array outcomes{less(scope_, x, y), equal(scope_, x, y), less(scope_, y, x)};
    const bool if_unordered = (test->second & 8) != 0;
    Value differs = lit(false);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (((test->second >> i & 1) != 0) != if_unordered)
        differs = either(scope_, differs, outcomes[i]);
    }
    return if_unordered ? negate(scope_, differs) : differs;
  }

  std::optional<Lanes> on_floats(std::string_view name) {
    if (!ir::is_float(scalar_)) return std::nullopt;
    const Scalar word = ir::unsigned_of(item_.size);
    const Value one = as(lit(1), scalar_);
    if (name == "min") return each([&](std::size_t i) { return lesser(a(i), b(i)); });
    if (name == "max") return each([&](std::size_t i) { return greater(a(i), b(i)); });
    if (name == "sqrt") return each([&](std::size_t i) { return apply(Op::Sqrt, a(i)); });
    if (name == "rcp") return each([&](std::size_t i) { return apply(Op::Div, one, a(i)); });
    if (name == "rsqrt")
      return each([&](std::size_t i) { return apply(Op::Div, one, apply(Op::Sqrt, a(i))); });
    if (name == "vfmadd") return elementwise("fma");
    if (name == "addsub")
      return each([&](std::size_t i) { return apply(i % 2 == 0 ? Op::Sub : Op::Add, a(i), b(i)); });
    if (name == "round") {
      constexpr std::array modes{Op::Rint, Op::Floor, Op::Ceil, Op::Trunc};
      const Op op = (immediate() & 4) != 0 ? Op::Rint : modes[immediate() % 4];
      return each([&](std::size_t i) { return apply(op, operands_[operands_.size() - 2][i]); });
    }
    if (name == "blendv") {
      return each([&](std::size_t i) {
        const Value sign =
            apply(Op::Shr, as_unsigned(operands_[2][i]), lit(8 * ir::size_of(scalar_) - 1));
        return select(scope_, as(sign, Scalar::Bool), b(i), a(i));
      });
    }
    if (name == "hadd" || name == "hsub") {
      return each([&](std::size_t i) {
        const std::size_t pair = 2 * (i % per_group());
        const Value* both =
            &operands_[pair / per_group()][i - i % per_group() + pair % per_group()];
        return apply(name == "hadd" ? Op::Add : Op::Sub, both[0], both[1]);
      });
    }
    if (!strip_front(name, "cmp") || !compare(name, a(0), b(0))) return std::nullopt;
    return each([&](std::size_t i) {
      return reinterpret(scope_, apply(Op::Neg, as(compare(name, a(i), b(i)).value(), word)),
                         scalar_);
    });
  }

  /// A count past the width shifts everything out.
  Lanes shift(std::string_view name) {
    Value count = as(as_unsigned(b(0)), Scalar::U64);
    for (std::size_t i = 1; operands_[1].size() > 1 && i * item_.size < 8; ++i) {
      count = either(
          scope_, count,
          apply(Op::Shl, as(as_unsigned(b(i)), Scalar::U64), known_index(8 * i * item_.size)));
    }
    const Value last = known_index(8 * item_.size - 1);
    return each([&](std::size_t i) {
      if (name.starts_with("sra")) return apply(Op::Shr, a(i), lesser(count, last));
      const Value moved = apply(name.starts_with("sll") ? Op::Shl : Op::Shr, as_unsigned(a(i)),
                                lesser(count, last));
      return select(scope_, less(scope_, last, count), known(scalar_, 0), as(moved, scalar_));
    });
  }

  std::optional<Lanes> on_integers(std::string_view name) {
    const auto plain = [&](Value x) { return wide(as_unsigned(x)); };
    const auto computed = [&](const auto& compute) {
      return each([&](std::size_t i) { return as(compute(i), scalar_); });
    };
    const bool shifts =
        name.starts_with("sll") || name.starts_with("srl") || name.starts_with("sra");
    if (shifts && name[3] != 'v') return shift(name);
    if (strip_front(name, "ack")) {
      const Scalar to = integer_scalar(item_.size, name.starts_with('s'));
      const std::size_t half = per_group() / 2;
      return each([&](std::size_t i) {
        return saturated(wide(operands_[i / half % 2][i / per_group() * half + i % half]), to);
      });
    }
    if (name == "avgb" || name == "avgw") {
      return computed([&](std::size_t i) {
        return apply(Op::Shr, add(scope_, add(scope_, plain(a(i)), plain(b(i))), lit(1L)), lit(1));
      });
    }
    if (name == "mulhw")
      return computed([&](std::size_t i) { return apply(Op::MulHigh, a(i), b(i)); });
    if (name == "mulhuw")
      return computed(
          [&](std::size_t i) { return apply(Op::MulHigh, as_unsigned(a(i)), as_unsigned(b(i))); });
    if (name == "muludq") {
      return computed([&](std::size_t i) {
        return multiply(scope_, as_unsigned(plain(a(2 * i))), as_unsigned(plain(b(2 * i))));
      });
    }
    if (name == "muldq")
      return computed(
          [&](std::size_t i) { return multiply(scope_, wide(a(2 * i)), wide(b(2 * i))); });
    if (name != "maddwd" && name != "sadbw") return std::nullopt;
    const std::size_t terms = operands_[0].size() / count_;
    return computed([&](std::size_t i) {
      Value sum = lit(0L);
      for (std::size_t k = i * terms; k < (i + 1) * terms; ++k) {
        const Value gap = subtract(scope_, plain(a(k)), plain(b(k)));
        sum = add(scope_, sum,
                  name == "maddwd" ? multiply(scope_, wide(a(k)), wide(b(k)))
                                   : greater(gap, apply(Op::Neg, gap)));
      }
      return sum;
    });
  }

  Scope& scope_;
  const TypeInfo& item_;
  Scalar scalar_;
  std::size_t count_;
  std::vector<Lanes> operands_;
};

}  // namespace

Value simd(Scope& scope, const char* name, const TypeInfo& declared,
           std::initializer_list<SimdOperand> operands) {
  // Clang declares this one with lanes that are twice too wide.
  const TypeInfo& result =
      std::string_view(name) == "cvtpd2dq" ? array_type(scope, type::i32, 4) : declared;
  // MMX's vectors have 8 bytes, and instructions of the same names.
  const auto is_other = [](const SimdOperand& operand) {
    return operand.type->kind == TypeKind::Pointer ||
           (operand.type->element != nullptr && operand.type->size < 16);
  };
  const bool is_known =
      std::string_view(name).starts_with("elementwise") || std::ranges::none_of(operands, is_other);
  const auto lanes = is_known ? SimdCall(scope, result, operands).run(name) : std::nullopt;
  if (!lanes) {
    dead_end(scope,
             fmt::format("a kernel cannot use the host's instruction '{}'; compile this file "
                         "for plain SSE2, or turn off the library's SIMD",
                         name));
  }
  if (result.element == nullptr) return lanes->front();
  const Value vector = temporary(scope, result);
  for (std::size_t i = 0; i < lanes->size(); ++i) {
    store(scope, member(vector, static_cast<std::ptrdiff_t>(i * result.element->size)),
          *result.element, (*lanes)[i]);
  }
  return vector;
}

}  // namespace cube::detail::libc
