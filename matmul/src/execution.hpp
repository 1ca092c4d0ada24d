// Queues the kernels that a plan calls for.
#pragma once

#include "kernels.hpp"
#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul::detail {

/// With the library's own levels.
template <Element T>
void launch_product(const Client& client, const Job<T>& job) {
  if (job.blueprint.family == Family::Hopper) {
    launch_levels<HopperLevels<T>>(client, job);
  } else if (job.blueprint.family == Family::Ampere) {
    launch_levels<AmpereLevels<T>>(client, job);
  } else if (job.blueprint.family == Family::Host) {
    launch_levels<HostLevels<T>>(client, job);
  } else if constexpr (std::is_same_v<T, float>) {
    launch_levels<RegisterLevels>(client, job);
  }
}

inline bool has_mappable_batches(const Geometry& geometry, const Dims& batch_shape) {
  return BatchAxes(geometry, batch_shape).axes.len() + 2 <= max_tensor_map_rank;
}

/// Follows one plan. Its kernel computes `lhs × rhsᵀ`.
template <Element T>
class Execution {
 public:
  Execution(const Client& client, const Input<T>& a, const Input<T>& b, const Request& request,
            const Problem& problem, const Plan& plan, Launcher<T> launcher)
      : client_(client),
        request_(request),
        plan_(plan),
        problem_(oriented(problem, plan)),
        batch_shape_(request.out.geometry().batch_shape()),
        is_transposed_(plan.transposes == request.out.geometry().is_row_major()),
        lhs_(supplied(StageIdent::Lhs, is_transposed_ ? b.transposed() : a)),
        rhs_(supplied(StageIdent::Rhs, is_transposed_ ? a : b.transposed())),
        launcher_(launcher) {}

  void run() const {
    const Output& out = request_.out;
    const Storage& storage = problem_.out;
    const std::uint32_t widest = plan_.transposes ? 1 : traits_of(plan_.blueprint.family).run_width;
    if (extents().splits != 1 || (storage.is_view && storage.line_width > widest)) {
      run_through_partials();
    } else if (delivery_of(problem_, plan_.blueprint) == Delivery::BoxesThenCopy) {
      const Output aligned = aligned_like(client_, out);
      multiply_into(aligned, epilogues_for(request_));
      copy_back(client_, aligned, out);
    } else {
      multiply_into(out, epilogues_for(request_));
    }
  }

 private:
  [[nodiscard]] Input<T> supplied(StageIdent ident, const Input<T>& input) const {
    const Supply supply = supply_of(ident, problem_, plan_.blueprint);
    const bool is_usable = !traits_of(plan_.blueprint.family).loads_boxes ||
                           has_mappable_batches(input.geometry(), batch_shape_);
    if (!supply.is_copied && is_usable) return input;
    return aligned_copy(client_, input, supply.order, request_.options.checked);
  }

  [[nodiscard]] Extents extents() const {
    const auto steps = divide_up(static_cast<std::uint32_t>(problem_.k), plan_.blueprint.block_k());
    const std::uint32_t steps_per_split = divide_up(steps, std::min(plan_.splits, steps));
    return {static_cast<std::uint32_t>(problem_.batches),
            static_cast<std::uint32_t>(problem_.m),
            static_cast<std::uint32_t>(problem_.n),
            steps,
            steps_per_split,
            divide_up(steps, steps_per_split)};
  }

  void run_through_partials() const {
    const Geometry& geometry = request_.out.geometry();
    const Tensor<float> partials =
        client_.empty_tensor<float>({extents().splits, problem_.batches, geometry.stored_rows(),
                                     round_up(geometry.stored_columns(), 8)});
    multiply_into(partials, {});
    add_splits(client_, partials, request_, checks());
  }

  void multiply_into(const Output& out, Sequence<Epilogue> epilogues) const {
    const Blueprint& blueprint = plan_.blueprint;
    const Extents work = extents();
    const bool is_ragged = work.m % (blueprint.block_m() * blueprint.cluster_m) != 0 ||
                           work.n % (blueprint.block_n() * blueprint.cluster_n) != 0;
    // Without epilogues the flags change nothing, and must not make the kernel a new one.
    const bool has_epilogues = epilogues.len() != 0;
    Destination destination{
        std::move(epilogues),      writer_for(out), work.m, work.n, has_epilogues && is_transposed_,
        has_epilogues && is_ragged};
    destination.is_partial = work.splits != 1;
    // Levels of a user's own may know nothing of relays.
    if (blueprint.relays && launcher_ == launch_product<T>) {
      const std::uint32_t units = blueprint.teams() * wgmma::group_units;
      destination.relay = {client_, shares_of(problem_, blueprint, client_.properties()), units,
                           blueprint.block_m() * blueprint.block_n() / units,
                           blueprint.cluster_cubes()};
    }
    launcher_(client_, {lhs_, rhs_, batch_shape_, destination, blueprint, work, checks()});
  }

  [[nodiscard]] Box<Writer> writer_for(const Output& out) const {
    const Geometry& geometry = out.geometry();
    Problem written = problem_;
    written.result_bytes = element_bytes_of(out);
    written.out = geometry.storage;
    written.out.order = problem_.out.order;
    if (delivery_of(written, plan_.blueprint) == Delivery::Boxes &&
        has_mappable_batches(geometry, geometry.batch_shape())) {
      return box_writer(out, plan_);
    }
    return line_writer(out, traits_of(plan_.blueprint.family).run_width, plan_.transposes);
  }

  /// The library's own code needs no checks.
  [[nodiscard]] bool checks() const {
    return request_.options.checked &&
           (request_.epilogue != nullptr || problem_.lhs.is_view || problem_.rhs.is_view ||
            problem_.out.is_view || launcher_ != launch_product<T>);
  }

  const Client& client_;
  const Request& request_;
  Plan plan_;
  Problem problem_;
  Dims batch_shape_;
  /// Whether the kernel's rows are the result's columns.
  bool is_transposed_;
  Input<T> lhs_, rhs_;
  Launcher<T> launcher_;
};

}  // namespace cube::matmul::detail
