// Shows what a kernel becomes, with no GPU.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "cube/client/launch.hpp"

namespace cube {
namespace detail::ir {

struct Kernel;

}  // namespace detail::ir

/// A kernel, expanded for one architecture.
class Expansion {
 public:
  Expansion(std::shared_ptr<const detail::ir::Kernel> kernel, std::string architecture)
      : kernel_(std::move(kernel)), architecture_(std::move(architecture)) {}

  /// Reads what `json` wrote.
  static Expansion from_json(std::string_view text, std::string_view architecture);

  [[nodiscard]] std::string ir() const;
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string cuda() const;

  // These two need NVRTC.
  [[nodiscard]] std::string ptx() const;
  [[nodiscard]] std::string cubin() const;

 private:
  std::shared_ptr<const detail::ir::Kernel> kernel_;
  std::string architecture_;
};

/// Whether NVRTC is installed.
bool has_nvrtc();

namespace detail {

Expansion inspect(std::string_view architecture, const KernelInfo& kernel, const CubeCount& count,
                  const CubeDim& dim, bool checked, HostArguments arguments);

template <auto Kernel, bool Checked, class Signature = decltype(Kernel)>
struct Inspector;

template <auto Kernel, bool Checked, class... Parameters, bool Noexcept>
struct Inspector<Kernel, Checked, void (*)(Parameters...) noexcept(Noexcept)> {
  [[gnu::visibility("hidden")]] Expansion operator()(std::string_view architecture,
                                                     const CubeCount& count, const CubeDim& dim,
                                                     Argument<Parameters>... arguments) const {
    return inspect(architecture, kernel_info<Kernel>(), count, dim, Checked,
                   {__builtin_addressof(arguments)...});
  }
};

}  // namespace detail

/// `inspect<kernel>("sm_90a", count, dim, arguments...)` expands what `launch` would run on such a
/// GPU. The arrays among the arguments may be on any device.
template <auto Kernel>
inline constexpr detail::Inspector<Kernel, true> inspect{};

template <auto Kernel>
inline constexpr detail::Inspector<Kernel, false> inspect_unchecked{};

}  // namespace cube
