// Matrix products. Each sum is taken in doubles and rounded once, which a GPU comes close to,
// but for the sums of fp8 in those tensor cores that keep few bits of them.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "cpu/memory.hpp"
#include "cpu/operations.hpp"
#include "cpu/report.hpp"
#include "cube/gpu/mma.hpp"
#include "ir/forms.hpp"

namespace cube::detail::cpu {
namespace {

constexpr unsigned depth_bytes = 32;

// The tensor cores that lose bits of fp8 add a run of products to the sum at once. They cut every
// term, and then the result, this many bits below the largest exponent.
constexpr int fp8_sum_bits = 13;
constexpr unsigned fp8_run_of_mma = 16, fp8_run_of_wgmma = 32;

bool is_fp8(Scalar element) { return element == Scalar::E4M3 || element == Scalar::E5M2; }

double cut_below(double number, int exponent) {
  return std::ldexp(std::trunc(std::ldexp(number, fp8_sum_bits - exponent)),
                    exponent - fp8_sum_bits);
}

/// A, or B transposed: each row runs along K.
class Factor {
 public:
  Factor(Scalar element, unsigned rows, unsigned depth)
      : depth_(depth),
        least_fp8_exponent_(element == Scalar::E4M3 ? -6 : -14),
        widen_(ir::evaluator(Op::Cast, Scalar::F64, element)),
        // Tensor cores do not look at the last bits of a tf32.
        mask_(element == Scalar::TF32 ? ~std::uint64_t{0x1fff} : ~std::uint64_t{0}),
        numbers_(std::size_t{rows} * depth),
        gaps_(rows) {}

  void set(unsigned row, unsigned k, const Number& number) {
    numbers_[row * depth_ + k] = std::bit_cast<double>(widen_(number.bits & mask_, 0, 0));
    if (number.unset != 0) gaps_[row] = number;
  }

  [[nodiscard]] double dot(unsigned row, const Factor& other, unsigned other_row) const {
    const double* a = &numbers_[row * depth_];
    const double* b = &other.numbers_[other_row * depth_];
    double sum = 0;
    for (unsigned k = 0; k < depth_; k += 4) {
      sum += (a[k] * b[k] + a[k + 1] * b[k + 1]) + (a[k + 2] * b[k + 2] + a[k + 3] * b[k + 3]);
    }
    return sum;
  }

  /// `sum` and the dot product, as tensor cores that lose bits add them. All must be finite.
  [[nodiscard]] double lossy_dot(unsigned row, const Factor& other, unsigned other_row, double sum,
                                 unsigned run) const {
    const double* a = &numbers_[row * depth_];
    const double* b = &other.numbers_[other_row * depth_];
    for (unsigned first = 0; first < depth_; first += run) {
      int largest = std::max(std::ilogb(sum), FLT_MIN_EXP - 1);
      for (unsigned k = first; k < first + run; ++k) {
        if (a[k] * b[k] != 0)
          largest = std::max(largest, fp8_exponent(a[k]) + other.fp8_exponent(b[k]));
      }
      sum = cut_below(sum, largest);
      for (unsigned k = first; k < first + run; ++k) sum += cut_below(a[k] * b[k], largest);
      if (sum != 0) sum = cut_below(sum, std::ilogb(sum));
    }
    return sum;
  }

  /// A number of the row that has no value, if there is one.
  [[nodiscard]] const Number& gap(unsigned row) const { return gaps_[row]; }

 private:
  [[nodiscard]] int fp8_exponent(double number) const {
    return std::max(std::ilogb(number), least_fp8_exponent_);
  }

  unsigned depth_;
  int least_fp8_exponent_;
  ir::Evaluator widen_;
  std::uint64_t mask_;
  std::vector<double> numbers_;
  std::vector<Number> gaps_;
};

struct Product {
  Product(Factor left, Factor right, Scalar sum_type, unsigned run = 0)
      : a(std::move(left)),
        b(std::move(right)),
        type(sum_type),
        lossy_run(run),
        // Integers wrap around.
        narrow(ir::evaluator(Op::Cast, type == Scalar::I32 ? Scalar::I64 : type, Scalar::F64)),
        widen(ir::evaluator(Op::Cast, Scalar::F64, type)) {}

  [[nodiscard]] Number at(unsigned row, unsigned column, const Number& before) const {
    for (const Number* input : {&before, &a.gap(row), &b.gap(column)}) {
      if (input->unset != 0) return {.unset = ir::mask_of(type), .origin = input->origin};
    }
    const auto start = std::bit_cast<double>(widen(before.bits, 0, 0));
    double sum = start + a.dot(row, b, column);
    if (lossy_run != 0 && std::isfinite(sum)) sum = a.lossy_dot(row, b, column, start, lossy_run);
    return {narrow(std::bit_cast<std::uint64_t>(sum), 0, 0) & ir::mask_of(type)};
  }

  Factor a, b;
  Scalar type;
  /// Zero where no bits are lost.
  unsigned lossy_run;
  ir::Evaluator narrow, widen;
};

Scalar element_of(const Unit& unit, std::size_t operand) {
  return launch_of(unit).kernel[unit.instruction().operands[operand]].type.scalar;
}

/// The matrix whose rows the planes hold in an operand, `rows` each: 16 of A, or 8 of B.
Factor from_registers(std::span<Unit> units, std::size_t operand, unsigned rows) {
  const Scalar element = element_of(units[0], operand);
  const unsigned run = 4 / ir::size_of(element);
  const unsigned halves = rows / 8;
  Factor factor(element, static_cast<unsigned>(units.size()) / ir::plane_units * rows, 8 * run);
  for (unsigned u = 0; u < units.size(); ++u) {
    for (unsigned lane = 0; lane < 2 * halves * run; ++lane) {
      const unsigned word = lane / run;
      factor.set(u / ir::plane_units * rows + u % ir::plane_units / 4 + word % halves * 8,
                 (word / halves * 4 + u % 4) * run + lane % run, units[u].operand(operand)[lane]);
    }
  }
  return factor;
}

/// One unit for each view of the others that the group has. A unit also sees its own writes, so
/// two are taken where they share a view.
std::vector<const Unit*> observers_in(std::span<Unit> group) {
  std::vector<const Unit*> observers;
  for (const Unit& unit : group) {
    if (std::ranges::count(observers, unit.seen, &Unit::seen) < 2) observers.push_back(&unit);
  }
  return observers;
}

Factor from_tile(std::span<Unit> group, std::size_t operand, ir::TileForm tile, unsigned rows) {
  const unsigned size = ir::size_of(tile.element);
  const unsigned depth = depth_bytes / size;
  Factor factor(tile.element, rows, depth);
  for (const Unit& unit : group) {
    if (unit.value(operand + 1) == group[0].value(operand + 1)) continue;
    report(unit, "gives wgmma another operand than the rest of its group");
  }
  if (!is_allowed(group[0], operand)) return factor;

  const std::vector<const Unit*> observers = observers_in(group);
  const Stamp stamp = group[0].timeline(Work::Products).stamp();
  const Address start(group[0], operand);
  const bool by_k = tile.major == wgmma::Major::K;
  const unsigned span = swizzle_span(tile.swizzle);
  for (unsigned across = 0; across < (by_k ? rows : depth); ++across) {
    for (unsigned byte = 0; byte < (by_k ? depth : rows) * size; byte += chunk_bytes) {
      const Address chunk = (start + (byte / span * tile.box_bytes() + across * span + byte % span))
                                .swizzled(tile.swizzle);
      for (const Unit* unit : observers) chunk.check(chunk_bytes, Access::Kind::Read, *unit, true);
      chunk.record(chunk_bytes, Access::Kind::Read, stamp);
      for (unsigned at = 0; at < chunk_bytes; at += size) {
        const unsigned along = (byte + at) / size;
        factor.set(by_k ? across : along, by_k ? along : across, (chunk + at).get(tile.element));
      }
    }
  }
  return factor;
}

/// Gives each unit its lanes of the product, added to those of `sums` unless that is null.
void deal_sums(const Product& product, unsigned u, Unit& unit, const Number* sums) {
  const unsigned lanes = unit.instruction().type.lanes;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    const unsigned row = u / ir::plane_units * 16 + u % ir::plane_units / 4 + lane / 2 % 2 * 8;
    const unsigned column = lane / 4 * 8 + u % 4 * 2 + lane % 2;
    unit.result()[lane] = product.at(row, column, sums == nullptr ? Number{} : sums[lane]);
  }
}

}  // namespace

void multiply_fragments(std::span<Unit> plane) {
  const FragmentForm form = ir::unpack<FragmentForm>(plane[0].instruction());
  const unsigned m = form.m, n = form.n, k = form.k;
  const auto element = [&](std::size_t operand, unsigned elements, unsigned i) {
    const unsigned share = elements / ir::plane_units;
    return plane[i / share].operand(operand)[i % share];
  };
  Product product({form.element, m, k}, {form.element, n, k}, element_of(plane[0], 2));
  for (unsigned i = 0; i < m * k; ++i) product.a.set(i / k, i % k, element(0, m * k, i));
  for (unsigned i = 0; i < k * n; ++i) product.b.set(i % n, i / n, element(1, k * n, i));
  const unsigned share = m * n / ir::plane_units;
  for (unsigned i = 0; i < m * n; ++i) {
    plane[i / share].result()[i % share] = product.at(i / n, i % n, element(2, m * n, i));
  }
}

void multiply_in_plane(std::span<Unit> plane) {
  const bool loses_bits =
      is_fp8(element_of(plane[0], 0)) && !launch_of(plane[0]).device.has(Feature::PreciseFp8Mma);
  const Product product(from_registers(plane, 0, mma::rows), from_registers(plane, 1, mma::columns),
                        element_of(plane[0], 2), loses_bits ? fp8_run_of_mma : 0);
  for (unsigned u = 0; u < plane.size(); ++u) deal_sums(product, u, plane[u], plane[u].operand(2));
}

void multiply_in_group(std::span<Unit> group) {
  constexpr std::size_t sums = 3, accumulate = 4, left = 5;
  const ir::Instruction& instruction = group[0].instruction();
  const auto [a, b] = ir::unpack<ir::GroupForm>(instruction);
  const Product product(instruction.operands.size() == left + 1
                            ? from_registers(group, left, mma::rows)
                            : from_tile(group, left, a, wgmma::rows),
                        from_tile(group, 0, b, 2U * instruction.type.lanes),
                        instruction.type.scalar, is_fp8(b.element) ? fp8_run_of_wgmma : 0);
  for (unsigned u = 0; u < group.size(); ++u) {
    Unit& unit = group[u];
    deal_sums(product, u, unit, unit.value(accumulate) != 0 ? unit.operand(sums) : nullptr);
    const std::uint32_t now = unit.timeline(Work::Products).now;
    for (Number& sum : std::span(unit.result(), instruction.type.lanes)) sum.ready_at = now;
    unit.last_product = unit.step().id;
  }
}

void settle(Unit& unit) {
  for (unsigned lane = 0; lane < unit.instruction().type.lanes; ++lane) {
    const Number& number = unit.operand(0)[lane];
    if (number.ready_at != 0 && number.ready_at > unit.timeline(Work::Products).progress.done) {
      const ir::Kernel& kernel = launch_of(unit).kernel;
      report(unit, fmt::format(
                       "touches an accumulator before the wait for the wgmma that it started at {}",
                       kernel.describe(kernel[unit.last_product].location)));
    }
    unit.result()[lane] = number;
  }
}

}  // namespace cube::detail::cpu
