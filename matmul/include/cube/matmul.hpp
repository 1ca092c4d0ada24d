// Matrix multiplication. Calls on tensors alone need no plugin; views and epilogues do.
#pragma once

#include <optional>
#include <type_traits>

// IWYU pragma: begin_exports
#include "cube/client/client.hpp"
#include "cube/client/error.hpp"
#include "cube/matmul/epilogue.hpp"
#include "cube/matmul/operands.hpp"
#include "cube/matmul/plan.hpp"
// IWYU pragma: end_exports

namespace cube::matmul {

struct Options {
  /// The result is `alpha * A × B + beta * out`. With a `beta` of 0, `out` is not read.
  float alpha = 1;
  float beta = 0;
  /// Lets tensor cores multiply floats, which they first round to `tf32`.
  bool allow_tf32 = false;
  /// Lets the tensor cores of sm_89 and sm_90 keep the sums of fp8, to about three digits.
  bool fast_accumulation = false;
  /// Whether views and the epilogue are checked, as by `cube::launch`.
  bool checked = true;
  /// Times the likeliest plans once for problems like this, and keeps the choice on disk.
  bool tune = false;
  /// Chooses among the plans of one family only.
  std::optional<Family> family;
  /// Follows this plan, and chooses none.
  std::optional<Plan> plan;
  /// Makes a row's bits the same however many rows come with it.
  bool batch_invariant = false;
  /// Takes one of three plans, by the number of rows.
  bool few_kernels = false;
};

namespace detail {

template <Element T>
struct Job;

/// Queues the kernel that multiplies.
template <Element T>
using Launcher = void (*)(const Client& client, const Job<T>& job);

struct Request {
  const Output& out;
  /// Null if there is none.
  const Epilogue* epilogue;
  const Options& options;
};

/// With no `launcher`, it takes the library's own for the plan's family. `T` has no constraint,
/// since clang would put that in the symbol's name, where g++ would not look for it.
template <class T>
void multiply(const Client& client, const Input<T>& a, const Input<T>& b, const Request& request,
              std::type_identity_t<Launcher<T>> launcher = nullptr);

Problem describe(Scalar element, std::uint32_t element_bytes, const Geometry& a, const Geometry& b,
                 const Output& out, const Options& options);

template <class A, class B>
struct OneElement {
  using Type = Lane<typename A::value_type>;
  static_assert(Element<Type> && std::same_as<Type, Lane<typename B::value_type>>,
                "A and B must both hold float, f16, bf16, e4m3 or e5m2; cube::cast converts one");
};

template <class A, class B>
using ElementOf = typename OneElement<A, B>::Type;

}  // namespace detail

/// Queues `out = A × B`, adding up in `float`. Batch axes of A and B broadcast to those of `out`.
///
/// `a` and `b` are tensors, views or `transposed` ones, of one type of number. `out` must not
/// overlap them. Throws `Error` if the shapes do not agree.
template <class A, class B>
void launch(const library::Caller& client, const A& a, const B& b, const Output& out,
            const Options& options = {}) {
  detail::multiply<detail::ElementOf<A, B>>(client, a, b, {out, nullptr, options});
}

/// The same, storing `epilogue(sum, position)` for each sum, after `alpha` and `beta`.
template <class A, class B>
void launch(const library::Caller& client, const A& a, const B& b, const Output& out,
            const Epilogue& epilogue, const Options& options = {}) {
  detail::multiply<detail::ElementOf<A, B>>(client, a, b, {out, &epilogue, options});
}

/// What `launch` would choose a plan for. If `out` is column-major, that is the transposed product.
template <class A, class B>
Problem describe(const A& a, const B& b, const Output& out, const Options& options = {}) {
  using T = detail::ElementOf<A, B>;
  return detail::describe(scalar_of<T>(), sizeof(T), Input<T>(a).geometry(), Input<T>(b).geometry(),
                          out, options);
}

}  // namespace cube::matmul
