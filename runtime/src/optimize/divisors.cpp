#include "optimize/divisors.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {
namespace {

/// Each takes three parameters, and a division at every launch.
constexpr std::size_t max_divisors = 16;
constexpr unsigned max_divisor_depth = 3;

/// The numbers for dividing by a `T`, each as an evaluator.
template <class T>
struct Reciprocal {
  static constexpr unsigned bits = 8 * sizeof(T);
  using Unsigned = std::make_unsigned_t<T>;
  __extension__ using Double = std::conditional_t<bits == 32, std::uint64_t, unsigned __int128>;

  static bool is_negative(std::uint64_t divisor) {
    return std::cmp_less(static_cast<T>(divisor), 0);
  }
  /// Dividing by zero fails a check of its own.
  static Unsigned size(std::uint64_t divisor) {
    return std::max<Unsigned>(is_negative(divisor) ? 0 - divisor : divisor, 1);
  }
  static unsigned log(std::uint64_t divisor) { return std::bit_width(size(divisor) - 1); }

  static std::uint64_t multiplier(std::uint64_t divisor, std::uint64_t, std::uint64_t) {
    const Double dividend = std::is_signed_v<T>
                                ? Double{1} << (bits + shift(divisor, 0, 0))
                                : ((Double{1} << log(divisor)) - size(divisor)) << bits;
    return static_cast<Unsigned>(dividend / size(divisor) + 1);
  }
  static std::uint64_t shift(std::uint64_t divisor, std::uint64_t, std::uint64_t) {
    return std::max(log(divisor), 1U) - 1;
  }
  /// Of a signed divisor, its sign. Of any other, the shift that comes first.
  static std::uint64_t correction(std::uint64_t divisor, std::uint64_t, std::uint64_t) {
    if (std::is_signed_v<T>) return is_negative(divisor) ? ~Unsigned{0} : 1;
    return std::min(log(divisor), 1U);
  }
  static constexpr std::array<ir::Evaluator, 3> all{multiplier, shift, correction};
};

std::array<ir::Evaluator, 3> reciprocal_of(Scalar scalar) {
  if (ir::size_of(scalar) == 4)
    return ir::is_signed(scalar) ? Reciprocal<std::int32_t>::all : Reciprocal<std::uint32_t>::all;
  return ir::is_signed(scalar) ? Reciprocal<std::int64_t>::all : Reciprocal<std::uint64_t>::all;
}

class Divisions {
 public:
  Divisions(ir::Builder& builder, std::uint64_t first_slot)
      : builder_(builder), kernel_(builder.kernel()), first_slot_(first_slot) {}

  std::vector<ComputedSlot> run() {
    const auto is_chosen = [&](Id id) { return can_replace(kernel_[id]); };
    rewrite_each(builder_, is_chosen, [&](Id id) {
      replace(kernel_[id]);
      builder_.region().push_back(id);
    });
    return std::move(slots_);
  }

 private:
  struct Numbers {
    Id multiplier, shift, correction;
  };

  [[nodiscard]] bool can_replace(const ir::Instruction& division) const {
    if (division.op != Op::Div && division.op != Op::Rem) return false;
    const Id divisor = division.operands[1];
    return division.type.size() >= 4 && kernel_[divisor].op != Op::Constant &&
           is_of_arguments(divisor, 0) &&
           (numbers_.size() < max_divisors || numbers_.contains(divisor));
  }

  [[nodiscard]] bool is_of_arguments(Id id, unsigned depth) const {
    const ir::Instruction& value = kernel_[id];
    if (value.type.lanes != 1 || !ir::is_integer(value.type.scalar)) return false;
    if (value.op == Op::Parameter || value.op == Op::Constant) return true;
    return depth < max_divisor_depth && ir::is_pure(value.op) &&
           !ir::has_flag(value.op, ir::OpInfo::Moves) &&
           std::ranges::all_of(
               value.operands, [&](Id operand) { return is_of_arguments(operand, depth + 1); });
  }

  std::uint32_t add_slot(ComputedSlot slot) {
    slots_.push_back(slot);
    return static_cast<std::uint32_t>(first_slot_ + slots_.size() - 1);
  }

  std::uint32_t slot_of(Id id) {
    const ir::Instruction& value = kernel_[id];
    if (value.op == Op::Parameter) return static_cast<std::uint32_t>(value.immediate);
    if (value.op == Op::Constant) return add_slot({.constant = value.immediate});
    return add_slot(
        {ir::evaluator(value.op, value.type.scalar, builder_.type(value.operands[0]).scalar),
         {slot_of(value.operands.front()), slot_of(value.operands.back())}});
  }

  const Numbers& numbers_for(Id divisor) {
    const auto [entry, is_new] = numbers_.try_emplace(divisor);
    if (!is_new) return entry->second;
    const Scalar scalar = builder_.type(divisor).scalar;
    const std::uint32_t source = slot_of(divisor);
    const auto parameter = [&](std::size_t which, Scalar type, const char* name) {
      const std::uint32_t slot = add_slot({reciprocal_of(scalar)[which], {source, source}});
      const Id id = builder_.leaf(Op::Parameter, type, slot, ir::mask_of(type));
      kernel_[id].text = builder_.intern(name);
      return id;
    };
    return entry->second = {parameter(0, scalar, "reciprocal"), parameter(1, Scalar::U32, "shift"),
                            ir::is_signed(scalar) ? parameter(2, scalar, "sign")
                                                  : parameter(2, Scalar::U32, "first_shift")};
  }

  /// The instruction stays, as a cast of the result, so that its users need not be found.
  void replace(ir::Instruction& division) {
    builder_.set_location(division.location);
    const ir::Type type = division.type;
    const ir::Type wrapping{ir::unsigned_of(type.size())};
    // A variable may change between two divisions, which must then share nothing.
    if (kernel_[division.operands[0]].op == Op::Variable) {
      division.operands[0] =
          builder_.append({.op = Op::Snapshot, .type = type, .operands = {division.operands[0]}});
    }
    const Id dividend = division.operands[0];
    const auto [multiplier, shift, correction] = numbers_for(division.operands[1]);
    const auto cast = [&](ir::Type to, Id x) { return builder_.pure(Op::Cast, to, {x}); };
    const auto wrap = [&](Op op, Id a, Id b) {
      return builder_.pure(op, wrapping, {cast(wrapping, a), cast(wrapping, b)});
    };
    const auto shift_right = [&](Id x, Id count) {
      return builder_.pure(Op::Shr, type, {cast(type, x), count});
    };

    const Id high = builder_.pure(Op::MulHigh, type, {dividend, multiplier});
    Id result = 0;
    if (ir::is_signed(type.scalar)) {
      const Id sign = shift_right(dividend, builder_.constant(Scalar::U32, 8 * type.size() - 1));
      result = wrap(Op::Mul, wrap(Op::Sub, shift_right(wrap(Op::Add, high, dividend), shift), sign),
                    correction);
    } else {
      result = shift_right(
          wrap(Op::Add, high, shift_right(wrap(Op::Sub, dividend, high), correction)), shift);
    }
    if (division.op == Op::Rem)
      result = wrap(Op::Sub, dividend, wrap(Op::Mul, result, division.operands[1]));
    division.op = Op::Cast;
    division.operands = {result};
  }

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  std::uint64_t first_slot_;
  std::vector<ComputedSlot> slots_;
  std::map<Id, Numbers> numbers_;
};

}  // namespace

std::vector<ComputedSlot> multiply_by_reciprocals(ir::Builder& builder, std::uint64_t first_slot) {
  return Divisions(builder, first_slot).run();
}

}  // namespace cube::detail::optimize
