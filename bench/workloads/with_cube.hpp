// Cube's half of portable.hpp. Each pointer comes from an Array, so that it has bounds to check.
#pragma once

#include <cube/cube.hpp>
#include <utility>

#include "device_problem.hpp"
#include "workload.hpp"

#define DEVICE
#define HOST_DEVICE
#define SHARED(T, name, len) cube::SharedMemory<T> name(len)

namespace bench {

inline int global_x() { return cube::cube_pos_x() * cube::cube_dim_x() + cube::unit_pos_x(); }
inline int global_y() { return cube::cube_pos_y() * cube::cube_dim_y() + cube::unit_pos_y(); }
inline int thread_x() { return cube::unit_pos_x(); }
inline void sync_threads() { cube::sync_cube(); }

namespace {

template <class T>
T fetch_add(T* item, T value) {
  return cube::atomic_add(*item, value);
}

/// How a parameter of this type passes from the problem to the launch, and from there to the
/// kernel.
template <class Number>
struct Passing {
  using Launched = Number;
  static Number from(const DeviceProblem& device, std::size_t index) {
    return std::get<Number>(device.problem().arguments[index]);
  }
  static Number to_kernel(Number number) { return number; }
};

template <class T>
struct Passing<T*> {
  using Launched = cube::Array<std::remove_const_t<T>>;
  /// `wrap` would hide from Cube that the memory is its own.
  static Launched from(const DeviceProblem& device, std::size_t index) {
    auto view = device.memory(index).__cube_view();
    view.len /= sizeof(T);
    return {{}, cube::Slice<std::remove_const_t<T>>(view)};
  }
  static T* to_kernel(Launched& items) { return &items[0]; }
};

template <class Kernel, class... Parameters>
[[cube::kernel]] void entry(typename Passing<Parameters>::Launched... arguments) {
  Kernel{}(Passing<Parameters>::to_kernel(arguments)...);
}

template <class Kernel, class... Parameters>
std::function<void()> bind_launch(const DeviceProblem& device, bool checked) {
  const Problem& problem = device.problem();
  if (problem.arguments.size() != sizeof...(Parameters)) {
    throw cube::Error("the problem needs one argument for each parameter of the kernel");
  }
  const cube::CubeCount count(problem.blocks.x, problem.blocks.y);
  const cube::CubeDim dim(problem.threads.x, problem.threads.y);
  return [&]<std::size_t... Index>(std::index_sequence<Index...>) -> std::function<void()> {
    return [=, client = device.client(), ... arguments = Passing<Parameters>::from(device, Index)] {
      if (checked) {
        cube::launch<entry<Kernel, Parameters...>>(client, count, dim, arguments...);
      } else {
        cube::launch_unchecked<entry<Kernel, Parameters...>>(client, count, dim, arguments...);
      }
    };
  }(std::index_sequence_for<Parameters...>{});
}

template <class Kernel, class... Parameters>
void add_build(KernelPair& kernels, void (Kernel::*)(Parameters...) const) {
  kernels.cube = bind_launch<Kernel, Parameters...>;
}

}  // namespace
}  // namespace bench
