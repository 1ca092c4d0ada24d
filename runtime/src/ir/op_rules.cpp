#include "ir/op_rules.hpp"

#include <algorithm>

#include "ir/evaluate.hpp"
#include "ir/forms.hpp"
#include "ir/print_format.hpp"

namespace cube::detail::ir {
namespace {

template <class T>
bool is_one_of(T value, std::initializer_list<std::type_identity_t<T>> allowed) {
  return std::ranges::find(allowed, value) != allowed.end();
}

bool is_valid(FragmentForm form) {
  const bool is_sum = form.role == cmma::Role::Accumulator;
  return form.k == 16 && form.m * form.n == 256 && is_one_of<int>(form.m, {8, 16, 32}) &&
         form.role <= cmma::Role::Accumulator &&
         std::max(form.layout, form.b_layout) <= cmma::Layout::ColumnMajor &&
         is_one_of(form.element, {Scalar::F16, is_sum ? Scalar::F32 : Scalar::BF16});
}

bool is_valid(TensorMapForm form) {
  return form.rank >= 1 && form.rank <= max_tensor_map_rank && form.element <= Scalar::F64 &&
         form.swizzle <= SwizzleMode::B128;
}

bool is_valid(TileForm form) {
  const bool fits_major =
      form.major == wgmma::Major::K || (form.major == wgmma::Major::MN && is_half(form.element));
  return fits_major && form.swizzle <= SwizzleMode::B128 && form.box_rows % 8 == 0;
}

class Rules {
 public:
  Rules(const Kernel& kernel, const Instruction& instruction)
      : kernel_(kernel),
        instruction_(instruction),
        type_(instruction.type),
        immediate_(instruction.immediate),
        count_(instruction.operands.size()) {}

  [[nodiscard]] bool hold() const {
    const Op op = instruction_.op;
    if (!passes_maps_only_where_taken()) return false;
    if (is_pure(op)) return hold_for_pure_op();
    if (is_atomic(op)) return hold_for_atomic();
    if (has_flag(op, OpInfo::OnBarrier)) {
      const bool only_arrives = op == Op::BarrierArrive || op == Op::BarrierExpectAndArrive;
      return space(0) == Space::Shared || (space(0) == Space::Cluster && only_arrives);
    }
    switch (op) {
      case Op::Constant: return immediate_ <= (type_.lanes == 1 ? mask_of(type_.scalar) : 0);
      case Op::Parameter: return type_.lanes == 1;
      case Op::Memory: return immediate_ < kernel_.memories.size();
      case Op::UnitPos:
      case Op::CubePos:
      case Op::CubeCount: return immediate_ < 3 && type_.scalar == Scalar::U32;
      case Op::CallLimit: return immediate_ <= most_call_limit && type_.scalar == Scalar::U32;
      case Op::Reachable: return operand(0).type.scalar == Scalar::U64;
      case Op::Call:
      case Op::Return:
        return all_from(0, [](const Instruction& each) { return each.type != no_type; });
      case Op::Load: return type_.lanes == 1 || space(0) != Space::Constant;
      case Op::Store: return space(0) != Space::Constant;
      case Op::Print: return fits_format();
      case Op::Assign: return operand(0).op == Op::Variable;
      case Op::Loop: return operand(0).op == Op::Constant;
      case Op::Ballot:
      case Op::BallotAmong:
      case Op::MatchAmong: return type_.scalar == Scalar::U32;
      case Op::FragmentLoad:
      case Op::FragmentStore:
      case Op::FragmentMma: return hold_for_fragments();
      case Op::CopyAsync:
        return space(0) == Space::Shared && space(3) == Space::Global &&
               is_one_of(immediate_, {4, 8, 16});
      case Op::CopyWait:
      case Op::StoreWait:
      case Op::StoreWaitRead: return immediate_ < 64;
      case Op::GroupWait: return immediate_ < 8;
      case Op::TensorMap: return hold_for_tensor_map();
      case Op::TensorLoad: return space(3) == Space::Shared && fits_box(8);
      case Op::TensorStore: return fits_box(4);
      case Op::TensorAdd:
        return fits_box(4) && unpack<TensorMapForm>(operand(3)).element == Scalar::F32;
      case Op::MatrixLoad: return fits_matrices(type_);
      case Op::MatrixStore: return fits_matrices(operand(3).type);
      case Op::PlaneMma: return hold_for_plane_product();
      case Op::GroupMma: return hold_for_group_product();
      case Op::GrowRegisters:
      case Op::ShrinkRegisters: return immediate_ % 8 == 0 && immediate_ >= 24 && immediate_ <= 256;
      case Op::InlinePtx:
        return all_from(0, [](const Instruction& each) { return each.type != no_type; });
      case Op::SharedAddress: return space(0) == Space::Shared;
      default: return true;
    }
  }

 private:
  [[nodiscard]] const Instruction& operand(std::size_t i) const {
    return kernel_[instruction_.operands[i]];
  }
  [[nodiscard]] Space space(std::size_t i) const {
    return kernel_.memory(instruction_.operands[i]).space;
  }
  template <class Holds>
  [[nodiscard]] bool all_from(std::size_t first, const Holds& holds) const {
    return std::ranges::all_of(std::span(instruction_.operands).subspan(first),
                               [&](Id id) { return holds(kernel_[id]); });
  }

  /// Which operand is a tensor map, or else their count.
  [[nodiscard]] std::size_t map_position() const {
    switch (instruction_.op) {
      case Op::TensorPrefetch: return 0;
      case Op::TensorStore:
      case Op::TensorAdd: return 3;
      case Op::TensorLoad: return 6;
      default: return count_;
    }
  }

  /// A map has an integer's type, but is no number.
  [[nodiscard]] bool passes_maps_only_where_taken() const {
    for (std::size_t i = 0; i < count_; ++i) {
      if ((operand(i).op == Op::TensorMap) != (i == map_position())) return false;
    }
    return true;
  }

  [[nodiscard]] bool hold_for_pure_op() const {
    const Op op = instruction_.op;
    const Type from = operand(0).type;
    switch (op) {
      case Op::Select:
      case Op::Snapshot: return true;
      case Op::Address: return type_.scalar == Scalar::U64 && space(0) != Space::Cluster;
      case Op::IsPrivate: return from.scalar == Scalar::U64;
      case Op::Cast:
        return type_.lanes == 1 && (!is_narrow(from.scalar) || type_.scalar == Scalar::F32);
      case Op::Bitcast: return type_.lanes == 1 && type_.size() == from.size();
      case Op::Extract:
        return type_ == Type{from.scalar} && from.lanes > 1 && immediate_ < from.lanes;
      case Op::Pack:
        return type_.lanes == count_ && all_from(0, [&](const Instruction& lane) {
                 return lane.type == Type{type_.scalar};
               });
      case Op::PairAdd:
      case Op::PairSub:
      case Op::PairMul:
      case Op::PairFma: return type_.lanes == 2 && is_half(type_.scalar);
      case Op::PairCast:
        return from == Type{Scalar::F32, 2} && type_.lanes == 2 && is_narrow(type_.scalar) &&
               type_.scalar != Scalar::TF32;
      default:
        // Everything else on narrow floats goes through a float.
        if (is_narrow(from.scalar) && !is_one_of(op, {Op::Add, Op::Sub, Op::Mul, Op::Fma})) {
          return false;
        }
        return evaluator(op, type_.scalar, from.scalar) != nullptr;
    }
  }

  [[nodiscard]] bool hold_for_atomic() const {
    const Scalar item = (type_ == no_type ? operand(3).type : type_).scalar;
    const bool only_moves =
        is_one_of(instruction_.op, {Op::AtomicLoad, Op::AtomicStore, Op::AtomicCompareExchange});
    const bool fits_item = is_narrow(item)
                               ? is_half(item) && instruction_.op == Op::AtomicAdd
                               : size_of(item) >= 4 || (only_moves && is_unsigned(item));
    return fits_item && space(0) != Space::Constant;
  }

  [[nodiscard]] bool fits_format() const {
    std::size_t next = 0;
    for (const PrintPiece& piece : split_print_format(kernel_.strings[instruction_.text])) {
      if (piece.conversion == '\0') continue;
      const std::optional<Scalar> scalar = scalar_of(piece);
      if (!scalar || piece.text.find('*') != std::string::npos || next == count_) return false;
      if (operand(next++).type != Type{*scalar}) return false;
    }
    return next == count_;
  }

  [[nodiscard]] bool hold_for_fragments() const {
    const auto form = unpack<FragmentForm>(instruction_);
    if (!is_valid(form)) return false;
    if (instruction_.op != Op::FragmentMma) {
      const bool loads = instruction_.op == Op::FragmentLoad;
      return is_one_of(space(0), {Space::Global, Space::Shared}) &&
             (loads ? type_ : operand(4).type) == type_of(form) &&
             (loads || form.role == cmma::Role::Accumulator);
    }
    const auto is_fragment = [&](std::size_t i, cmma::Role role, Scalar element) {
      return operand(i).type == type_of(FragmentForm{form.m, form.n, form.k, role, element});
    };
    return is_tensor_core_product(form.element, form.element, type_.scalar) &&
           is_fragment(0, cmma::Role::A, form.element) &&
           is_fragment(1, cmma::Role::B, form.element) &&
           is_fragment(2, cmma::Role::Accumulator, type_.scalar);
  }

  [[nodiscard]] bool hold_for_tensor_map() const {
    const auto form = unpack<TensorMapForm>(instruction_);
    return is_valid(form) && space(0) == Space::Global && count_ == 2U * form.rank &&
           all_from(1, [](const Instruction& size) { return size.op == Op::Parameter; });
  }

  [[nodiscard]] bool fits_box(std::size_t first_coordinate) const {
    return space(0) == Space::Shared &&
           count_ == first_coordinate + unpack<TensorMapForm>(operand(map_position())).rank &&
           all_from(first_coordinate,
                    [](const Instruction& each) { return each.type == Type{Scalar::I32}; });
  }

  [[nodiscard]] bool fits_matrices(Type lanes) const {
    return space(0) == Space::Shared && is_one_of(lanes.size(), {4, 8, 16}) &&
           size_of(lanes.scalar) <= 4 && (immediate_ == 0 || size_of(lanes.scalar) == 2);
  }

  [[nodiscard]] bool hold_for_plane_product() const {
    const Type a = operand(0).type;
    const Type b = operand(1).type;
    return is_tensor_core_product(a.scalar, b.scalar, type_.scalar) && a.size() == 16 &&
           b.size() == 8 && type_.lanes == 4;
  }

  [[nodiscard]] bool hold_for_group_product() const {
    constexpr std::size_t left = 5;
    const auto [a, b] = unpack<GroupForm>(instruction_);
    if (!is_tensor_core_product(a.element, b.element, type_.scalar)) return false;
    if (!is_valid(a) || !is_valid(b) || space(0) != Space::Shared) return false;
    const unsigned columns = 2U * type_.lanes;
    const unsigned step = type_.scalar == Scalar::I32 && columns > 32 ? 16 : 8;
    if (columns % step != 0 || columns > 256) return false;
    if (count_ == left + 1) {
      return operand(left).type.scalar == a.element && operand(left).type.size() == 16;
    }
    return count_ == left + 3 && operand(left).op == Op::Memory && space(left) == Space::Shared &&
           operand(left + 1).type.lanes == 1 && is_integer(operand(left + 1).type.scalar) &&
           operand(left + 2).type == Type{Scalar::Bool};
  }

  const Kernel& kernel_;
  const Instruction& instruction_;
  Type type_;
  std::uint64_t immediate_;
  std::size_t count_;
};

}  // namespace

bool keeps_rules_of_op(const Kernel& kernel, const Instruction& instruction) {
  return Rules(kernel, instruction).hold();
}

}  // namespace cube::detail::ir
