#pragma once

#include <initializer_list>
#include <type_traits>

#include "cube/client/client.hpp"
#include "cube/kernel/topology.hpp"

namespace cube {
namespace detail {

/// The address of each argument.
using HostArguments = std::initializer_list<const void*>;

void launch(Queue& queue, const KernelInfo& kernel, const CubeCount& count, const CubeDim& dim,
            bool checked, HostArguments arguments);

template <auto Kernel>
[[gnu::visibility("hidden")]] const KernelInfo& kernel_info() {
  require_plugin();
  return generated(KernelTag<Kernel>{});
}

/// The kernel's own parameter types, so that arguments convert as in a call.
template <class Parameter>
using Argument = const std::remove_cvref_t<Parameter>&;

template <class Given, class Parameter>
concept HostItemsFor = !std::is_convertible_v<const Given&, Argument<Parameter>> &&
                       requires(const Given& items) { items.data(); };

template <auto Kernel, bool Checked, class Signature = decltype(Kernel)>
struct Launcher {
  static_assert(sizeof(Signature) == 0, "launch<K> takes a [[cube::kernel]] that returns void");
};

template <auto Kernel, bool Checked, class... Parameters, bool Noexcept>
struct Launcher<Kernel, Checked, void (*)(Parameters...) noexcept(Noexcept)> {
  [[gnu::visibility("hidden")]] void operator()(const Client& client, const CubeCount& count,
                                                const CubeDim& dim,
                                                Argument<Parameters>... arguments) const {
    launch(client.__cube_queue(), kernel_info<Kernel>(), count, dim, Checked,
           {static_cast<const void*>(__builtin_addressof(arguments))...});
  }

  // These say more of two common mistakes than overload resolution does.

  template <class... Given>
    requires(sizeof...(Given) != sizeof...(Parameters))
  void operator()(const Client&, const CubeCount&, const CubeDim&, const Given&...) const {
    static_assert(sizeof...(Given) == sizeof...(Parameters),
                  "after the client, the count and the dim, give one argument for each parameter");
  }

  template <class... Given>
    requires(sizeof...(Given) == sizeof...(Parameters) && (HostItemsFor<Given, Parameters> || ...))
  void operator()(const Client&, const CubeCount&, const CubeDim&, const Given&...) const {
    static_assert(!(HostItemsFor<Given, Parameters> || ...),
                  "an argument is in the host's memory; client.create(items) makes an Array of it");
  }
};

}  // namespace detail

/// `launch<kernel>(client, count, dim, arguments...)` queues `count` cubes of `dim` units.
///
/// The kernel gets copies of the arguments, and is compiled at the first launch with these
/// comptime values, line widths and `dim`. An index out of range touches no memory, and makes the
/// next read or sync throw.
///
/// A template needs its arguments, as in `launch<kernel<float>>`.
template <auto Kernel>
inline constexpr detail::Launcher<Kernel, true> launch{};

/// As `launch`, but a GPU makes no checks.
template <auto Kernel>
inline constexpr detail::Launcher<Kernel, false> launch_unchecked{};

}  // namespace cube
