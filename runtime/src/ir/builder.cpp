#include "ir/builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/simplify.hpp"

namespace cube::detail::ir {
namespace {

/// The largest value of the type that reads the same as signed and as unsigned.
std::uint64_t largest_positive(Scalar scalar) {
  return is_signed(scalar) ? mask_of(scalar) >> 1 : mask_of(scalar);
}

}  // namespace

Builder::Builder(Kernel& kernel) : kernel_(kernel), region_(&kernel.body) {
  for (StringId id = 0; id < kernel.strings.size(); ++id) strings_.emplace(kernel.strings[id], id);
  for (Id id = 0; id < next_id(); ++id) {
    const Instruction& made = kernel[id];
    const std::uint64_t least = made.op == Op::Constant ? made.immediate : 0;
    if (made.op == Op::Constant) leaves_.find_or_add({made.op, made.type, {}, made.immediate}, id);
    ranges_.push_back({least, std::min(made.bound, mask_of(made.type.scalar))});
    zero_bits_.push_back(0);
  }
}

StringId Builder::intern(std::string_view text) {
  const auto [entry, added] = strings_.try_emplace(std::string(text), kernel_.strings.size());
  if (added) kernel_.strings.emplace_back(text);
  return entry->second;
}

Id Builder::create(Instruction&& instruction, Range range) {
  zero_bits_.push_back(static_cast<std::uint8_t>(std::min(count_zero_bits(instruction), 64U)));
  kernel_.instructions.push_back(std::move(instruction));
  ranges_.push_back(range);
  return next_id() - 1;
}

Id Builder::shared_leaf(const Key& key, Range range) {
  const Id id = leaves_.find_or_add(key, next_id());
  if (id == next_id())
    create({.op = key.op, .type = key.type, .immediate = key.immediate, .bound = range.high},
           range);
  return id;
}

Id Builder::constant(Scalar scalar, std::uint64_t bits) {
  bits &= mask_of(scalar);
  return shared_leaf({Op::Constant, {scalar}, {}, bits}, {bits, bits});
}

Id Builder::leaf(Op op, Scalar scalar, std::uint64_t immediate, std::uint64_t bound) {
  return bound == 0 ? constant(scalar, 0) : shared_leaf({op, {scalar}, {}, immediate}, {0, bound});
}

Id Builder::memory(Memory memory, std::string_view name) {
  kernel_.memories.push_back(std::move(memory));
  return create({.op = Op::Memory, .immediate = kernel_.memories.size() - 1, .text = intern(name)},
                {0, 1});
}

Id Builder::append(Instruction instruction) {
  if (instruction.location == Location{}) instruction.location = location_;
  const Range any{0, mask_of(instruction.type.scalar)};
  region_->push_back(create(std::move(instruction), any));
  return region_->back();
}

Id Builder::reuse_or_append(const Key& key) {
  const Id id = available_.find_or_add(key, next_id());
  if (id == next_id())
    append({.op = key.op, .type = key.type, .operands = key.operands, .immediate = key.immediate});
  return id;
}

Id Builder::pure(Op op, Type type, Ids operands, std::uint64_t immediate) {
  if (const auto simpler = simplify(*this, op, type, operands, immediate)) return *simpler;
  const Key key{op, type, std::move(operands), immediate};
  const Range range = range_of(key);
  if (range.low == range.high) return constant(type.scalar, range.low);
  const Id first_new = next_id();
  const Id id = reuse_or_append(key);
  if (id == first_new) ranges_[id] = range;
  // Only conditions: were integers to fold here, what is comptime would depend on the branch.
  const auto value = type == Type{Scalar::Bool} ? constant_value(id) : std::nullopt;
  return value ? constant(Scalar::Bool, *value) : id;
}

void Builder::check(Id condition, Id first, Id second, std::string_view message) {
  if (constant_value(condition) == 1U) return;
  const Id first_new = next_id();
  // A check that always fails is the same as another only if it says the same.
  const StringId text = intern(message);
  const Id id = reuse_or_append({Op::Check, no_type, {condition, first, second}, text});
  if (id != first_new) return;
  kernel_[id].immediate = 0;
  kernel_[id].text = text;
}

std::optional<std::uint64_t> Builder::constant_value(Id id) const {
  const Instruction& value = kernel_[id];
  if (value.op == Op::Constant) return value.immediate;
  if (value.type == Type{Scalar::Bool} && ranges_[id].low == ranges_[id].high) {
    return ranges_[id].low;
  }
  return std::nullopt;
}

std::uint64_t Builder::upper_bound(Id id) const { return ranges_[id].high; }

Builder::Range Builder::range_of(const Key& key) const {
  const Range any{0, mask_of(key.type.scalar)};
  if (key.type.lanes != 1 || is_float(key.type.scalar)) return any;
  if (key.op == Op::Select) {
    return {0, std::max(upper_bound(key.operands[1]), upper_bound(key.operands[2]))};
  }
  const bool all_positive = std::ranges::all_of(key.operands, [&](Id id) {
    const Type operand = type(id);
    return operand.lanes == 1 && !is_float(operand.scalar) &&
           upper_bound(id) <= largest_positive(operand.scalar);
  });
  const Range a = ranges_[key.operands.front()];
  const Range b = ranges_[key.operands.back()];
  if (key.op == Op::And) return {0, std::min(a.high, b.high)};
  if (!all_positive) return any;

  std::uint64_t high = any.high;
  bool overflows = false;
  switch (key.op) {
    case Op::Less: return {a.high < b.low ? 1U : 0U, a.low >= b.high ? 0U : 1U};
    case Op::Equal: return {0, a.high < b.low || b.high < a.low ? 0U : 1U};
    case Op::Cast: high = a.high; break;
    case Op::Add: overflows = __builtin_add_overflow(a.high, b.high, &high); break;
    case Op::Mul: overflows = __builtin_mul_overflow(a.high, b.high, &high); break;
    case Op::Div: high = b.low == 0 ? any.high : a.high / b.low; break;
    case Op::Rem: high = b.low == 0 ? any.high : std::min(a.high, b.high - 1); break;
    case Op::Shl:
      overflows = b.high >= 64 || __builtin_mul_overflow(a.high, std::uint64_t{1} << b.high, &high);
      break;
    case Op::Shr: high = a.high >> std::min<std::uint64_t>(b.low, 63); break;
    case Op::Or:
    case Op::Xor: high = any.high & ~0ULL >> std::countl_zero(a.high | b.high | 1); break;
    default: break;
  }
  return overflows || high > largest_positive(key.type.scalar) ? any : Range{0, high};
}

unsigned Builder::count_zero_bits(const Instruction& value) const {
  if (value.type.lanes != 1 || !is_integer(value.type.scalar)) return 0;
  const auto of = [&](std::size_t i) { return zero_bits(value.operands[i]); };
  switch (value.op) {
    case Op::Constant: return static_cast<unsigned>(std::countr_zero(value.immediate));
    case Op::Cast: return of(0);
    case Op::Add:
    case Op::Sub:
    case Op::Or:
    case Op::Xor: return std::min(of(0), of(1));
    case Op::Select: return std::min(of(1), of(2));
    case Op::And: return std::max(of(0), of(1));
    case Op::Mul: return of(0) + of(1);
    case Op::Shl: {
      const std::uint64_t count = constant_value(value.operands[1]).value_or(0);
      return of(0) + (count < 8 * value.type.size() ? static_cast<unsigned>(count) : 0);
    }
    default: return 0;
  }
}

void Builder::narrow(Id id, Range range) {
  if (kernel_[id].op == Op::Constant) return;
  lessons_.push_back({id, ranges_[id]});
  ranges_[id] = {std::max(range.low, ranges_[id].low), std::min(range.high, ranges_[id].high)};
}

void Builder::assume(Id condition, bool holds) {
  if (constant_value(condition)) return;
  const std::uint64_t bit = holds ? 1 : 0;
  narrow(condition, {bit, bit});
  const Instruction& test = kernel_[condition];
  if (test.op == Op::Not) {
    assume(test.operands[0], !holds);
  } else if (test.op == (holds ? Op::And : Op::Or)) {
    for (const Id part : test.operands) assume(part, holds);
  } else if (test.op == Op::Less && holds && is_unsigned(type(test.operands[0]).scalar)) {
    narrow(test.operands[0], {0, upper_bound(test.operands[1]) - 1});
  }
}

void Builder::forget(Mark mark) {
  available_.truncate(mark.values);
  for (; lessons_.size() > mark.lessons; lessons_.pop_back())
    ranges_[lessons_.back().id] = lessons_.back().range;
}

Builder::Isolated::Isolated(Builder& builder, Region& body)
    : builder_(builder),
      outer_(std::exchange(builder.region_, &body)),
      location_(builder.location_) {
  std::swap(available_, builder.available_);
  lessons_.swap(builder.lessons_);
  std::for_each(lessons_.rbegin(), lessons_.rend(),
                [&](Lesson& lesson) { exchange_range(lesson); });
}

Builder::Isolated::~Isolated() {
  builder_.forget({});
  for (Lesson& lesson : lessons_) exchange_range(lesson);
  std::swap(available_, builder_.available_);
  lessons_.swap(builder_.lessons_);
  builder_.region_ = outer_;
  builder_.location_ = location_;
}

void Builder::Isolated::exchange_range(Lesson& lesson) const {
  std::swap(lesson.range, builder_.ranges_[lesson.id]);
}

Id Builder::divide_exactly(Id id, std::uint64_t divisor) {
  if (divisor == 1) return id;
  const Type index = type(id);
  const Instruction& value = kernel_[id];
  const auto last = value.operands.size() == 2 ? constant_value(value.operands[1]) : std::nullopt;
  if (last && *last % divisor == 0 && (value.op == Op::Mul || value.op == Op::Add)) {
    const Id rest =
        value.op == Op::Mul ? value.operands[0] : divide_exactly(value.operands[0], divisor);
    return pure(value.op, index, {rest, constant(index.scalar, *last / divisor)});
  }
  return pure(Op::Div, index, {id, constant(index.scalar, divisor)});
}

}  // namespace cube::detail::ir
