// Checks a multiplication, picks its plan, and queues the kernels that the plan calls for.
#include <fmt/format.h>

#include <bit>
#include <deque>

#include "cube/std/detail/plans.hpp"
#include "cube/tune.hpp"
#include "kernels.hpp"
#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul::detail {
namespace {

using cube::detail::element_count;

constexpr std::size_t tuned_plans = 12;
constexpr std::size_t remembered_plans = 32;

bool broadcasts_to(const Dims& shape, const Dims& target) {
  if (shape.size() > target.size()) return false;
  return std::equal(shape.begin(), shape.end(), target.end() - shape.size(),
                    [](std::size_t own, std::size_t wanted) { return own == 1 || own == wanted; });
}

void require_agreement(const Geometry& a, const Geometry& b, const Geometry& out) {
  const auto refuse = [&](std::string_view problem) {
    throw Error(fmt::format("cannot multiply {} by {} into {}: {}", a.logical_shape().to_string(),
                            b.logical_shape().to_string(), out.logical_shape().to_string(),
                            problem));
  };
  if (a.columns() != b.rows()) refuse("the first must have as many columns as the second has rows");
  if (out.rows() != a.rows() || out.columns() != b.columns()) {
    refuse("the result must have the rows of the first and the columns of the second");
  }
  const Dims batch_shape = out.batch_shape();
  if (!broadcasts_to(a.batch_shape(), batch_shape) ||
      !broadcasts_to(b.batch_shape(), batch_shape)) {
    refuse("the batch axes must broadcast to those of the result");
  }
  if (std::max({a.rows(), a.columns(), b.columns(), element_count(batch_shape)}) > max_extent) {
    refuse(fmt::format("m, n, k and the number of batches may each be up to {}", max_extent));
  }
  if (!out.storage.is_view) cube::detail::require_distinct_elements({out.shape, out.strides});
}

/// Only the plainest overlap is refused, since blocks of one matrix interleave without overlapping.
template <Element T>
void require_apart(const Input<T>& input, const Output& out) {
  if (input.geometry().storage.is_view || out.geometry().storage.is_view) return;
  const auto address = with_items(out, [](const auto& items) { return items.device_address(); });
  if (input.items().device_address() != address) return;
  throw Error("matmul cannot write its result over an operand");
}

std::vector<Plan> plans_within(const Problem& problem, const DeviceProperties& device,
                               std::optional<Family> family) {
  std::vector<Plan> plans = plans_for(problem, device);
  std::erase_if(plans,
                [&](const Plan& plan) { return family && plan.blueprint.family != *family; });
  if (!plans.empty()) return plans;
  throw UnsupportedError(fmt::format("matmul has no {} kernel for these numbers on sm_{}",
                                     family ? name_of(*family) : "suitable", device.architecture));
}

/// Ranking takes longer than a launch, so each thread remembers its latest choices.
Plan best_plan(const Problem& problem, const DeviceProperties& device,
               std::optional<Family> family) {
  using Question = std::tuple<Problem, std::optional<Family>, unsigned, unsigned>;
  thread_local std::deque<std::pair<Question, Plan>> latest;
  const Question question{problem, family, device.architecture, device.multiprocessors};
  for (const auto& [asked, plan] : latest) {
    if (asked == question) return plan;
  }
  latest.emplace_front(question, plans_within(problem, device, family).front());
  if (latest.size() > remembered_plans) latest.pop_back();
  return latest.front().second;
}

/// Problems that agree in the first three bits of each size share their tuning.
Problem rounded(Problem problem) {
  for (std::size_t* size : {&problem.batches, &problem.m, &problem.n, &problem.k}) {
    *size = round_up(*size, std::max<std::size_t>(std::bit_floor(*size) / 4, 1));
  }
  return problem;
}

std::string tuning_key(const Problem& problem, bool has_epilogue) {
  const auto of = [](const Storage& storage) {
    return fmt::format("{}{}/{}", storage.order == MatrixOrder::RowMajor ? 'r' : 'c',
                       storage.alignment, storage.line_width);
  };
  return fmt::format("matmul {}x{}x{}x{} type {} to {} bytes, {} {} {}{}{}", problem.batches,
                     problem.m, problem.n, problem.k, static_cast<int>(problem.element),
                     problem.result_bytes, of(problem.lhs), of(problem.rhs), of(problem.out),
                     problem.fast_accumulation ? ", fast" : "", has_epilogue ? ", fused" : "");
}

bool has_mappable_batches(const Geometry& geometry, const Dims& batch_shape) {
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
    const std::uint32_t widest = plan_.transposes ? 1 : run_width(plan_.blueprint.family);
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
    const bool is_usable = plan_.blueprint.family != Family::Hopper ||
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
    const Destination destination{
        std::move(epilogues),      writer_for(out), work.m, work.n, has_epilogues && is_transposed_,
        has_epilogues && is_ragged};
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
    return line_writer(out, run_width(plan_.blueprint.family), plan_.transposes);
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

template <Element T>
Input<f16> widened(const Input<T>& input) {
  const Geometry& narrow = input.geometry();
  Geometry wide = Geometry::of_view(narrow.shape, narrow.storage.line_width);
  wide.storage.order = narrow.storage.order;
  return {wide, input.lines(narrow.batch_shape()).map([](const Line<T>& line) {
            return Line<f16>(line);
          })};
}

}  // namespace

Problem describe(Scalar element, std::uint32_t element_bytes, const Geometry& a, const Geometry& b,
                 const Output& out, const Options& options) {
  const Geometry& result = out.geometry();
  require_agreement(a, b, result);
  Geometry rhs = b;
  rhs.transpose();
  Problem problem{.element = element == Scalar::F32 && options.allow_tf32 ? Scalar::TF32 : element,
                  .element_bytes = element_bytes,
                  .result_bytes = element_bytes_of(out),
                  .batches = element_count(result.batch_shape()),
                  .m = result.stored_rows(),
                  .n = result.stored_columns(),
                  .k = a.columns(),
                  .lhs = a.storage,
                  .rhs = rhs.storage,
                  .out = result.storage,
                  .fast_accumulation = options.fast_accumulation};
  if (!result.is_row_major()) std::swap(problem.lhs, problem.rhs);
  problem.out.order = MatrixOrder::RowMajor;
  return problem;
}

template <class T>
void multiply(const Client& client, const Input<T>& a, const Input<T>& b, const Request& request,
              std::type_identity_t<Launcher<T>> launcher) {
  const Options& options = request.options;
  const DeviceProperties& device = client.properties();
  const Problem problem =
      describe(scalar_of<T>(), sizeof(T), a.geometry(), b.geometry(), request.out, options);
  if (options.beta != 0 && problem.out.is_view) {
    throw Error("beta needs a tensor as the result; with a view, add the old value in an epilogue");
  }
  if (launcher != nullptr && !options.family && !options.plan) {
    throw Error("launch_with needs options that name a family or a plan");
  }
  if (problem.batches == 0 || problem.m == 0 || problem.n == 0) return;
  if (problem.k == 0) {
    const Dims no_splits{0, problem.batches, problem.m, round_up(problem.n, 8)};
    add_splits(client, client.empty_tensor<float>(no_splits), request, options.checked);
    return;
  }
  require_apart(a, request.out);
  require_apart(b, request.out);
  if constexpr (sizeof(T) == 1) {
    if (launcher == nullptr && needs_widening(problem.element, device)) {
      multiply<f16>(client, widened(a), widened(b), request);
      return;
    }
  }

  const auto follow = [&](const Plan& plan) {
    Execution<T>(client, a, b, request, problem, plan, launcher ? launcher : launch_product<T>)
        .run();
  };
  if (options.plan) {
    require_valid(*options.plan, problem, device);
    follow(*options.plan);
  } else if (options.tune) {
    // Every plan is right for every problem, so what is kept for a similar one is safe.
    std::vector<Candidate> candidates;
    for (const Plan& plan : plans_within(rounded(problem), device, options.family)) {
      if (candidates.size() == tuned_plans) break;
      candidates.push_back({plan.to_string(), [&follow, plan] { follow(plan); }});
    }
    tune(client, tuning_key(rounded(problem), request.epilogue != nullptr), candidates);
  } else {
    follow(best_plan(problem, device, options.family));
  }
}

#define CUBE_INSTANTIATE(T)                                                                  \
  template void multiply<T>(const Client&, const Input<T>&, const Input<T>&, const Request&, \
                            Launcher<T>);
CUBE_MATMUL_EACH_ELEMENT(CUBE_INSTANTIATE)
#undef CUBE_INSTANTIATE

}  // namespace cube::matmul::detail
