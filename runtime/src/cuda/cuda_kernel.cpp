#include "cuda/cuda_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "cube/detail/versions.hpp"
#include "cuda/cubin.hpp"
#include "cuda/image.hpp"
#include "inline_vector.hpp"
#include "ir/passes.hpp"

namespace cube::detail::cuda {
namespace {

/// The driver's own word for this is "invalid image".
void require_loadable(const Image& image) {
  const std::uint32_t major = driver_version() / 1000;
  if (image.producer / 1000 <= major) return;
  throw Error(fmt::format(
      "NVRTC {} compiled it, and the driver is of CUDA {}: install NVRTC {}, or a newer driver",
      version_name(image.producer), version_name(driver_version()), major));
}

}  // namespace

CudaKernel::CudaKernel(Context context, std::string_view architecture,
                       std::shared_ptr<const ir::Kernel> kernel)
    : context_(context),
      kernel_(std::move(kernel)),
      source_(emit(*kernel_)),
      starts_early_(ir::awaits_previous_kernel(*kernel_)) {
  const Image image = find_image(source_, architecture);
  source_.text = std::string();
  resources_.from_disk = image.from_disk;
  const DriverScope scope(context_);
  try {
    require_loadable(image);
    load(image.bytes);
    if (source_.call_limit) reserve_stack(image.bytes, *source_.call_limit);
  } catch (const Error& error) {
    if (module_ != nullptr) driver().ModuleUnload.unchecked(module_);
    throw Error(fmt::format("cannot load kernel '{}': {}", name(), error.what()));
  }
}

CudaKernel::~CudaKernel() {
  const DriverScope scope(context_);
  driver().ModuleUnload.unchecked(module_);
}

void CudaKernel::load(const std::string& image) {
  const Driver& api = driver();
  api.ModuleLoadData(&module_, image.data());
  api.ModuleGetFunction(&function_, module_, source_.entry.c_str());
  api.FuncSetAttribute(function_, FunctionAttribute::MaxDynamicSharedSizeBytes,
                       static_cast<int>(source_.dynamic_shared_bytes));
  const auto attribute = [&](FunctionAttribute which) {
    int value = 0;
    api.FuncGetAttribute(&value, which, function_);
    return static_cast<unsigned>(value);
  };
  resources_.registers = attribute(FunctionAttribute::Registers);
  resources_.local_bytes = attribute(FunctionAttribute::LocalSizeBytes);
}

/// The driver sets this much aside for every unit that the GPU can hold, so it is kept small.
void CudaKernel::reserve_stack(const std::string& image, std::uint32_t asked_depth) {
  constexpr std::size_t usual_bytes = std::size_t{16} * 1024;
  // For what has no frame in the cubin, such as printf.
  constexpr std::size_t spare_bytes = 1024;
  if (!is_cubin(image)) throw Error("it recurses, which needs an NVRTC that knows this GPU");
  const std::vector<std::uint32_t> frames = frame_sizes_in(image);
  if (frames.empty()) throw Error("it recurses, and its cubin does not describe its stack frames");
  // A function may round the stack pointer down.
  constexpr std::size_t frame_alignment = 16;
  const std::size_t frame =
      frame_alignment + std::accumulate(frames.begin() + 1, frames.end(), 0U, std::ranges::max);
  call_limit_ = asked_depth != 0
                    ? asked_depth
                    : std::clamp<std::uint32_t>(usual_bytes / frame, ir::least_call_limit,
                                                ir::usual_call_limit);
  // Only calls that close a cycle are checked, so each function may come once more.
  const std::size_t bytes =
      std::accumulate(frames.begin(), frames.end(), spare_bytes + call_limit_ * frame);

  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::size_t reserved = 0;
  driver().CtxGetLimit(&reserved, Limit::StackSize);
  if (bytes <= reserved || driver().CtxSetLimit.unchecked(Limit::StackSize, bytes) == 0) return;
  throw Error(fmt::format(
      "the GPU has no room for a stack of {} bytes in each unit, which {} calls of {} bytes take; "
      "ask for fewer with cube::recursion_limit",
      bytes, call_limit_, frame));
}

std::string CudaKernel::describe(std::size_t check, const FailureRecord& record) const {
  return describe_failure(*kernel_, source_.checks[check], record.first, ~record.inverted_second);
}

[[gnu::hot, gnu::flatten]] void CudaKernel::launch(Stream stream, const Launch& launch,
                                                   FailureRecord* records) const {
  // Each number is in the low bytes of its slot.
  InlineVector<void*, 256> parameters;
  std::ranges::transform(source_.slots, parameters.grow(source_.slots.size()),
                         [slots = const_cast<std::uint64_t*>(launch.slots.data())](auto slot) {
                           return slots + slot;
                         });
  if (!source_.tensor_maps.empty()) {
    thread_local std::vector<EncodedTensorMap> maps;
    maps.clear();
    for (const TensorMapParameter& map : source_.tensor_maps)
      maps.push_back(encode(map, launch.slots));
    for (EncodedTensorMap& map : maps) parameters.push_back(&map);
  }
  if (source_.call_limit) parameters.push_back(const_cast<std::uint32_t*>(&call_limit_));
  parameters.push_back(static_cast<void*>(&records));
  static constexpr EarlyStart early_start;
  const LaunchConfig config{.cubes = launch.cubes,
                            .units = kernel_->cube_dim,
                            .shared_bytes = static_cast<unsigned>(source_.dynamic_shared_bytes),
                            .stream = stream,
                            .attributes = &early_start,
                            .attribute_count = starts_early_ ? 1U : 0U};
  try {
    driver().LaunchKernelEx(&config, function_, parameters.data(), nullptr);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot launch kernel '{}': {}", name(), error.what()));
  }
}

}  // namespace cube::detail::cuda
