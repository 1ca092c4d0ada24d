// Takes a multiplication from its operands to the plan that it follows.
#include "choice.hpp"
#include "execution.hpp"

namespace cube::matmul::detail {
namespace {

/// Only the plainest overlap is refused, since blocks of one matrix interleave without overlapping.
template <Element T>
void require_apart(const Input<T>& input, const Output& out) {
  if (input.geometry().storage.is_view || out.geometry().storage.is_view) return;
  const auto address = with_items(out, [](const auto& items) { return items.device_address(); });
  if (input.items().device_address() != address) return;
  throw Error("matmul cannot write its result over an operand");
}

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
  const Temporaries temporaries(client);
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
    Plan plan = *options.plan;
    if (plan.blueprint.family == Family::Ampere)
      plan.blueprint.promotes |= must_promote(Family::Ampere, problem, device);
    follow(plan);
  } else if (options.tune) {
    follow_fastest(client, problem, request, follow);
  } else {
    follow(best_plan(problem, request, device));
  }
}

#define CUBE_INSTANTIATE(T)                                                                  \
  template void multiply<T>(const Client&, const Input<T>&, const Input<T>&, const Request&, \
                            Launcher<T>);
CUBE_MATMUL_EACH_ELEMENT(CUBE_INSTANTIATE)
#undef CUBE_INSTANTIATE

}  // namespace cube::matmul::detail
