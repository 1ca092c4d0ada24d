#include "cuda/cuda_target.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cube/client/error.hpp"
#include "cube/client/inspect.hpp"
#include "cuda/cubin.hpp"
#include "cuda/nvrtc.hpp"

namespace cube::detail::cuda {
namespace {

constexpr std::uint32_t first_nvrtc_with_fp8_mma = 12'040;

DeviceProperties properties_of(std::string_view name) {
  const unsigned number = architecture_number(name);
  const Architecture& row = architecture_row(number);
  if (row.number == 0 || (row.number != number && !(has_nvrtc() && nvrtc_knows(number)))) {
    std::vector<std::string> names;
    for (const Architecture& listed : std::span(architectures).subspan(1))
      names.push_back(architecture_name(listed.number));
    throw Error(fmt::format("unknown architecture '{}': expected {}, or one that NVRTC knows", name,
                            fmt::join(names, ", ")));
  }
  return {.architecture = number,
          .multiprocessors = row.multiprocessors,
          .max_cube_units = 1024,
          .max_shared_bytes = std::size_t{row.shared_kib} * 1024};
}

}  // namespace

CudaTarget::CudaTarget(std::string_view name) : properties_(properties_of(name)) {}

std::string CudaTarget::name() const { return architecture_name(properties_.architecture); }

Resources CudaTarget::precompile(const ir::Kernel& kernel, const ir::Kernel& spare) const {
  require_within_nvrtc(kernel);
  const Source source = emit(kernel);
  const Image image = find_image(source, name());
  if (const Source other = emit(spare); other.text != source.text) keep_spare_image(other, name());
  Resources resources = is_cubin(image.bytes) ? resources_in(image.bytes) : Resources{};
  resources.from_disk = image.from_disk;
  return resources;
}

void CudaTarget::list(const ir::Kernel& kernel, Listing listing) const {
  const Source source = emit(kernel);
  listing("cu", source.text);
  if (has_nvrtc()) listing("ptx", compile(source, name()).ptx);
}

Features features_beyond_nvrtc() {
  const bool is_old = has_nvrtc() && nvrtc_version() < first_nvrtc_with_fp8_mma;
  return is_old ? features(Feature::Fp8Mma) : 0;
}

void require_within_nvrtc(const ir::Kernel& kernel) {
  const auto is_fp8_mma = [&](const ir::Instruction& instruction) {
    if (instruction.op != Op::PlaneMma) return false;
    const Scalar element = kernel[instruction.operands[0]].type.scalar;
    return element == Scalar::E4M3 || element == Scalar::E5M2;
  };
  if (features_beyond_nvrtc() == 0 || std::ranges::none_of(kernel.instructions, is_fp8_mma)) return;
  throw UnsupportedError(fmt::format(
      "kernel '{}' uses mma on fp8, which needs NVRTC {} or later, and this is {}", kernel.name,
      version_name(first_nvrtc_with_fp8_mma), version_name(nvrtc_version())));
}

}  // namespace cube::detail::cuda
