#include <fmt/format.h>

#include "cube/client/error.hpp"
#include "cube/client/inspect.hpp"
#include "cuda/cubin.hpp"
#include "cuda/cuda_target.hpp"
#include "cuda/nvrtc.hpp"
#include "ir/text.hpp"

namespace cube {

Expansion Expansion::from_json(std::string_view text, std::string_view architecture) {
  std::string name = detail::cuda::CudaTarget(architecture).name();
  return {std::make_shared<const detail::ir::Kernel>(detail::ir::from_json(text)), std::move(name)};
}

std::string Expansion::ir() const { return detail::ir::print(*kernel_); }
std::string Expansion::json() const { return detail::ir::to_json(*kernel_); }
std::string Expansion::cuda() const { return detail::cuda::emit(*kernel_).text; }

std::string Expansion::ptx() const {
  detail::cuda::require_within_nvrtc(*kernel_);
  return detail::cuda::compile(detail::cuda::emit(*kernel_), architecture_).ptx;
}

std::string Expansion::cubin() const {
  detail::cuda::require_within_nvrtc(*kernel_);
  std::string bytes = detail::cuda::find_image(detail::cuda::emit(*kernel_), architecture_).bytes;
  if (detail::cuda::is_cubin(bytes)) return bytes;
  throw Error(
      fmt::format("a cubin for {} needs a newer NVRTC; this one can give only PTX", architecture_));
}

}  // namespace cube
