// Shuffles and tensor cores. A fragment's elements are dealt to the units in row-major order.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cpu/unit.hpp"
#include "cube/error.hpp"
#include "ir/fragment_form.hpp"

namespace cube::detail::cpu {
namespace {

void shuffle(std::span<Unit> plane, bool by_xor) {
  for (std::size_t i = 0; i < plane.size(); ++i) {
    const std::size_t source = ((by_xor ? i : 0) ^ *plane[i].operand(1)) % ir::plane_units;
    *plane[i].result() = *plane[source < plane.size() ? source : i].operand(0);
  }
}

void require_uniform_access(const ir::Kernel& kernel, std::span<Unit> plane) {
  const auto agrees = [&](const Unit& unit) {
    return unit.address(1) == plane[0].address(1) && *unit.operand(3) == *plane[0].operand(3);
  };
  if (std::ranges::all_of(plane, agrees)) return;
  throw Error(
      fmt::format("{}: the units of a plane give different slices or strides for one "
                  "fragment, in kernel '{}'",
                  kernel.describe(plane[0].instruction().location), kernel.name));
}

void access_fragment(const ir::Kernel& kernel, std::span<Unit> plane, bool stores) {
  require_uniform_access(kernel, plane);
  const FragmentForm form = ir::form_of(plane[0].instruction());
  const unsigned columns = ir::columns_of(form);
  const unsigned share = ir::rows_of(form) * columns / ir::plane_units;
  const std::size_t size = ir::size_of(form.element);
  const std::uint64_t stride = *plane[0].operand(3);
  for (unsigned element = 0; element < share * ir::plane_units; ++element) {
    Unit& unit = plane[element / share];
    const unsigned row = element / columns;
    const unsigned column = element % columns;
    const std::uint64_t item =
        form.layout == cmma::Layout::RowMajor ? row * stride + column : column * stride + row;
    if (!stores) {
      unit.result()[element % share] =
          unit.is_allowed() ? read_number(unit.address(size) + item * size, form.element) : 0;
    } else if (unit.is_allowed()) {
      write_number(unit.address(size) + item * size, form.element,
                   unit.operand(4)[element % share]);
    }
  }
}

std::vector<double> gather(std::span<Unit> plane, std::size_t operand, unsigned elements,
                           Scalar scalar) {
  const unsigned share = elements / ir::plane_units;
  const ir::Evaluator widen = ir::evaluator(Op::Cast, Scalar::F64, scalar);
  std::vector<double> matrix(elements);
  for (unsigned i = 0; i < elements; ++i) {
    matrix[i] = std::bit_cast<double>(widen(plane[i / share].operand(operand)[i % share], 0, 0));
  }
  return matrix;
}

void multiply_fragments(std::span<Unit> plane) {
  const FragmentForm form = ir::form_of(plane[0].instruction());
  const unsigned m = form.m;
  const unsigned n = form.n;
  const unsigned k = form.k;
  const Scalar sum_type = plane[0].instruction().type.scalar;
  const std::vector<double> a = gather(plane, 0, m * k, form.element);
  const std::vector<double> b = gather(plane, 1, k * n, form.element);
  const std::vector<double> c = gather(plane, 2, m * n, sum_type);
  const ir::Evaluator narrow = ir::evaluator(Op::Cast, sum_type, Scalar::F64);
  const unsigned share = m * n / ir::plane_units;
  for (unsigned i = 0; i < m * n; ++i) {
    double sum = c[i];
    for (unsigned j = 0; j < k; ++j) sum += a[i / n * k + j] * b[j * n + i % n];
    plane[i / share].result()[i % share] = narrow(std::bit_cast<std::uint64_t>(sum), 0, 0);
  }
}

}  // namespace

void run_plane_op(const ir::Kernel& kernel, std::span<Unit> plane) {
  switch (const Op op = plane[0].instruction().op) {
    case Op::Shuffle:
    case Op::ShuffleXor: shuffle(plane, op == Op::ShuffleXor); break;
    case Op::FragmentLoad:
    case Op::FragmentStore: access_fragment(kernel, plane, op == Op::FragmentStore); break;
    case Op::FragmentMma: multiply_fragments(plane); break;
    default: break;
  }
}

}  // namespace cube::detail::cpu
