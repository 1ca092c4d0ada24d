#include "cube/inspect.hpp"

#include "client/device.hpp"
#include "cuda/cubin_cache.hpp"
#include "cuda/emit.hpp"
#include "cuda/nvrtc.hpp"
#include "ir/text.hpp"

namespace cube {

Expansion Expansion::from_json(std::string_view text, std::string_view architecture) {
  detail::properties_of(architecture);
  return {std::make_shared<const detail::ir::Kernel>(detail::ir::from_json(text)),
          std::string(architecture)};
}

std::string Expansion::ir() const { return detail::ir::print(*kernel_); }
std::string Expansion::json() const { return detail::ir::to_json(*kernel_); }
std::string Expansion::cuda() const { return detail::cuda::emit(*kernel_).text; }

std::string Expansion::ptx() const {
  return detail::cuda::compile(detail::cuda::emit(*kernel_), architecture_).ptx;
}

std::string Expansion::cubin() const {
  return detail::cuda::find_cubin(detail::cuda::emit(*kernel_), architecture_).bytes;
}

}  // namespace cube
