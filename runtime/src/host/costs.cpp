#include "host/costs.hpp"

#include <algorithm>

#include "host/arithmetic.hpp"

namespace cube::detail::host {
namespace {

// Each counts simple instructions.
constexpr double scalar_division = 6, vector_division = 16, scalar_math = 40, vector_math = 60;
constexpr double vector_access = 3, gathered_lane = 6, lane_by_lane = 12;
constexpr double shared_atomic = 2, contested_atomic = 20, taking_a_lane = 4;
/// A unit that loops by itself over what it shares with its neighbours meets a new cache line at
/// each step.
constexpr double strided_access = 14;
constexpr double turn = 20, masked_branch = 6, masked_call = 40;
constexpr double usual_iterations = 8;
/// How much longer a gang stays in a loop than its units need on average.
constexpr double straggling = 2;
/// Twice the lanes hide more latency, and then run short of registers.
constexpr double crowding = 1.1;

/// The loops around an instruction.
struct Within {
  bool is_loop;
  /// A gang's lanes for each that is at work.
  double idleness;
};

class Estimate {
 public:
  Estimate(const Layout& layout, const Divergence& divergence, const Divergence& neighbours)
      : layout_(layout),
        kernel_(layout.kernel),
        divergence_(divergence),
        neighbours_(neighbours),
        width_(divergence.width()),
        functions_(kernel_.functions.size()) {
    // The second pass finds what the functions call.
    for (std::size_t i = 0; i < 2 * functions_.size(); ++i) {
      const std::size_t index = i % functions_.size();
      functions_[index] = of(kernel_[kernel_.functions[index]].body);
    }
  }

  [[nodiscard]] double of(const ir::Region& region, Within within = {false, 1}) const {
    double sum = 0;
    for (const ir::Id id : region) sum += of(id, within);
    return sum;
  }

 private:
  [[nodiscard]] double of(ir::Id id, Within within) const {
    const ir::Instruction& instruction = kernel_[id];
    switch (instruction.op) {
      case Op::Block: return of(instruction.body, within);
      case Op::Loop: {
        const double longer = divergence_[id].gathers_lanes ? straggling : 1;
        return usual_iterations * longer * of(instruction.body, {true, within.idleness * longer});
      }
      case Op::If: {
        const double one = ir::is_seldom(instruction) ? 0 : of(instruction.body, within);
        const double other = of(instruction.otherwise, within);
        return divergence_.varies_for(id, 0) ? masked_branch + one + other
                                             : 1 + std::max(one, other);
      }
      case Op::Call:
        return width_ == 1
                   ? functions_[instruction.immediate]
                   : masked_call + straggling * straggling * functions_[instruction.immediate];
      case Op::SyncCube: return kernel_.units() > width_ ? turn : 0;
      case Op::Load:
      case Op::Store: return of_access(id, within);
      case Op::Assign: return divergence_[id].is_partial ? 1 : 0;
      case Op::Check: return width_ == 1 ? 0.5 : 2;
      default: break;
    }
    if (ir::is_atomic(instruction.op)) {
      const bool is_shared = kernel_.memory(instruction.operands[0]).space == ir::Space::Shared;
      const double each = is_shared ? shared_atomic : contested_atomic;
      return width_ == 1 ? each : width_ / within.idleness * (each + taking_a_lane);
    }
    const bool is_free = ir::has_flag(instruction.op, ir::OpInfo::Moves);
    return ir::is_pure(instruction.op) && !is_free ? of_arithmetic(id) : 0;
  }

  [[nodiscard]] double registers(ir::Type type) const {
    const double floats = std::max(1.0, 4.0 * width_ / layout_.processor.set.vector_bytes);
    const double own = 1.0 * type.size() * width_ / layout_.processor.set.vector_bytes;
    return std::max(1.0, own) * (floats > 1 ? crowding : 1);
  }

  [[nodiscard]] double of_access(ir::Id id, Within within) const {
    const ir::Instruction& access = kernel_[id];
    const ir::Type item = item_of(kernel_, access);
    const ir::Id memory = access.operands[0];
    const ir::Space space = kernel_.memory(memory).space;
    const auto adjacent = space == ir::Space::Anywhere ? item.size() : 1;
    const bool is_far = space == ir::Space::Global || space == ir::Space::Anywhere;
    if (width_ == 1 && within.is_loop && is_far && neighbours_.step_for(id, 1) == adjacent)
      return strided_access;
    const auto step = divergence_.step_for(id, 1);
    if (width_ == 1 || (step == 0 && space != ir::Space::Local)) return 1;
    const bool is_one_vector =
        space == ir::Space::Local ? step == 0 && layout_.woven.contains(memory) : step == adjacent;
    return is_one_vector ? vector_access * registers(item) : gathered_lane * width_ * item.lanes;
  }

  [[nodiscard]] double of_arithmetic(ir::Id id) const {
    const ir::Instruction& instruction = kernel_[id];
    const Op op = instruction.op;
    const bool divides = op == Op::Div || op == Op::Rem || op == Op::Sqrt;
    const std::string_view function = library_function(op);
    if (!divergence_[id].varies) {
      if (!function.empty()) return scalar_math;
      return divides ? scalar_division : 1;
    }
    const Scalar scalar = instruction.type.scalar;
    if (!function.empty()) {
      const bool has_vectors =
          !vector_function(layout_.processor, function, instruction.operands.size(), scalar)
               .empty();
      return has_vectors ? vector_math * registers(instruction.type) : scalar_math * width_;
    }
    if (divides && divergence_[id].step) return 2 * scalar_division;
    if ((divides || op == Op::MulHigh) && ir::is_integer(scalar) && ir::size_of(scalar) == 8)
      return lane_by_lane * width_;
    return (divides ? vector_division : 1.5) * registers(instruction.type);
  }

  const Layout& layout_;
  const ir::Kernel& kernel_;
  const Divergence& divergence_;
  const Divergence& neighbours_;
  unsigned width_;
  std::vector<double> functions_;
};

}  // namespace

double cost_of_cube(const Layout& layout, const Divergence& divergence,
                    const Divergence& neighbours) {
  const unsigned gangs = (layout.kernel.units() + divergence.width() - 1) / divergence.width();
  return gangs * Estimate(layout, divergence, neighbours).of(layout.kernel.body);
}

}  // namespace cube::detail::host
