#include "cuda/cuda_device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "cuda/driver.hpp"
#include "cuda/nvrtc.hpp"

namespace cube::detail::cuda {
namespace {

constexpr unsigned oldest_architecture = 80;
/// Pinned memory is slow to allocate, so kernels share slabs of this many records.
constexpr std::size_t slab_records = 4096;

class CudaKernel;

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(unsigned ordinal);
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override;

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] void* native_stream() const override { return stream_; }

  std::uint64_t allocate(std::size_t size) override;
  void free(std::uint64_t address) noexcept override;
  void write(std::uint64_t address, std::span<const std::byte> bytes) override;
  void read(std::uint64_t address, std::span<std::byte> bytes) override;
  void sync() override;
  std::unique_ptr<Executable> compile(std::shared_ptr<const ir::Kernel> kernel) override;

 private:
  friend CudaKernel;

  /// Zeroed records in host memory that the GPU can write, so that a sync needs no copy.
  std::span<FailureRecord> new_records(std::size_t count);

  const Driver& api_ = driver();
  std::string name_;
  DeviceProperties properties_;
  Context context_ = nullptr;
  Stream stream_ = nullptr;

  std::mutex mutex_;
  std::vector<void*> slabs_;
  std::span<FailureRecord> free_records_;
  /// The kernels with checks that have been launched since the last sync, in that order.
  std::vector<CudaKernel*> watched_;
};

class CudaKernel final : public Executable {
 public:
  CudaKernel(CudaDevice& device, std::shared_ptr<const ir::Kernel> kernel)
      : device_(device), kernel_(std::move(kernel)), source_(emit(*kernel_)) {
    const Binary binary =
        cuda::compile(source_, architecture_name(device.properties_.architecture));
    source_.text = {};
    const CurrentContext current(device.context_);
    records_ = device.new_records(source_.checks.size());
    device.api_.ModuleLoadData(&module_, binary.cubin.data());
    device.api_.ModuleGetFunction(&function_, module_, source_.entry.c_str());
    device.api_.FuncSetAttribute(function_, FunctionAttribute::MaxDynamicSharedSizeBytes,
                                 static_cast<int>(kernel_->shared_bytes));
  }
  CudaKernel(const CudaKernel&) = delete;
  CudaKernel& operator=(const CudaKernel&) = delete;

  ~CudaKernel() override {
    const CurrentContext current(device_.context_);
    const std::scoped_lock lock(device_.mutex_);
    std::erase(device_.watched_, this);
    device_.api_.StreamSynchronize.unchecked(device_.stream_);
    device_.api_.ModuleUnload.unchecked(module_);
  }

  void launch(const Grid& cubes, std::span<const std::uint64_t> slots) override {
    const CurrentContext current(device_.context_);
    const std::scoped_lock lock(device_.mutex_);
    // Each number is in the low bytes of its slot.
    parameters_.clear();
    for (const std::uint64_t slot : source_.slots)
      parameters_.push_back(const_cast<std::uint64_t*>(&slots[slot]));
    FailureRecord* records = records_.data();
    parameters_.push_back(static_cast<void*>(&records));
    const auto [x, y, z] = kernel_->cube_dim;
    try {
      device_.api_.LaunchKernel(function_, cubes[0], cubes[1], cubes[2], x, y, z,
                                static_cast<unsigned>(kernel_->shared_bytes), device_.stream_,
                                parameters_.data(), nullptr);
    } catch (const Error& error) {
      throw Error(fmt::format("cannot launch kernel '{}': {}", kernel_->name, error.what()));
    }
    if (!records_.empty() && !std::exchange(is_watched_, true)) device_.watched_.push_back(this);
  }

  /// Clears the records, and describes the first that was set. The stream must be idle.
  std::optional<std::string> take_failure() {
    is_watched_ = false;
    const auto failed = std::ranges::find_if(records_, &FailureRecord::inverted_second);
    if (failed == records_.end()) return std::nullopt;
    const ir::Id check = source_.checks[static_cast<std::size_t>(failed - records_.begin())];
    std::string message =
        describe_failure(*kernel_, check, failed->first, ~failed->inverted_second);
    std::ranges::fill(records_, FailureRecord{});
    return message;
  }

 private:
  CudaDevice& device_;
  std::shared_ptr<const ir::Kernel> kernel_;
  Source source_;
  std::span<FailureRecord> records_;
  Module module_ = nullptr;
  Function function_ = nullptr;
  std::vector<void*> parameters_;
  bool is_watched_ = false;
};

CudaDevice::CudaDevice(unsigned ordinal) {
  api_.Init(0);
  int count = 0;
  api_.DeviceGetCount(&count);
  if (ordinal >= static_cast<unsigned>(count)) {
    throw Error(fmt::format("there is no GPU cuda:{}: the driver sees {}", ordinal, count));
  }
  int device = 0;
  api_.DeviceGet(&device, static_cast<int>(ordinal));
  std::array<char, 256> name{};
  api_.DeviceGetName(name.data(), name.size(), device);
  name_ = name.data();

  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    api_.DeviceGetAttribute(&value, which, device);
    return static_cast<unsigned>(value);
  };
  properties_ = {.architecture = 10 * attribute(DeviceAttribute::ComputeCapabilityMajor) +
                                 attribute(DeviceAttribute::ComputeCapabilityMinor),
                 .multiprocessors = attribute(DeviceAttribute::MultiprocessorCount),
                 .max_cube_units = attribute(DeviceAttribute::MaxThreadsPerBlock),
                 .max_shared_bytes = attribute(DeviceAttribute::MaxSharedMemoryPerBlockOptin)};
  if (properties_.architecture < oldest_architecture) {
    throw Error(fmt::format("{} is sm_{}, and Cube needs sm_{} or later", name_,
                            properties_.architecture, oldest_architecture));
  }
  require_nvrtc();

  // Never released: making the context again would cost the next client a large part of a second.
  api_.DevicePrimaryCtxRetain(&context_, device);
  const CurrentContext current(context_);
  api_.StreamCreate(&stream_, stream_non_blocking);
}

CudaDevice::~CudaDevice() {
  const CurrentContext current(context_);
  api_.StreamSynchronize.unchecked(stream_);
  for (void* slab : slabs_) api_.MemFreeHost.unchecked(slab);
  api_.StreamDestroy.unchecked(stream_);
}

std::uint64_t CudaDevice::allocate(std::size_t size) {
  const CurrentContext current(context_);
  Address address = 0;
  try {
    api_.MemAllocAsync(&address, size, stream_);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot allocate {} bytes on {}: {}", size, name_, error.what()));
  }
  return address;
}

void CudaDevice::free(std::uint64_t address) noexcept {
  const CurrentContext current(context_);
  api_.MemFreeAsync.unchecked(address, stream_);
}

void CudaDevice::write(std::uint64_t address, std::span<const std::byte> bytes) {
  const CurrentContext current(context_);
  api_.MemcpyHtoDAsync(address, bytes.data(), bytes.size(), stream_);
  // If the bytes happen to be pinned, the copy has not read them yet.
  api_.StreamSynchronize(stream_);
}

void CudaDevice::read(std::uint64_t address, std::span<std::byte> bytes) {
  const CurrentContext current(context_);
  api_.MemcpyDtoHAsync(bytes.data(), address, bytes.size(), stream_);
  api_.StreamSynchronize(stream_);
}

void CudaDevice::sync() {
  const CurrentContext current(context_);
  const std::scoped_lock lock(mutex_);
  api_.StreamSynchronize(stream_);
  std::optional<std::string> first;
  for (CudaKernel* kernel : watched_) {
    auto failure = kernel->take_failure();
    if (!first) first = std::move(failure);
  }
  watched_.clear();
  if (first) throw Error(*first);
}

std::unique_ptr<Executable> CudaDevice::compile(std::shared_ptr<const ir::Kernel> kernel) {
  return std::make_unique<CudaKernel>(*this, std::move(kernel));
}

std::span<FailureRecord> CudaDevice::new_records(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  if (count > free_records_.size()) {
    const std::size_t records = std::max(count, slab_records);
    void* slab = nullptr;
    api_.MemHostAlloc(&slab, records * sizeof(FailureRecord), host_memory_mapped);
    slabs_.push_back(slab);
    free_records_ = {static_cast<FailureRecord*>(slab), records};
    std::ranges::fill(free_records_, FailureRecord{});
  }
  return std::exchange(free_records_, free_records_.subspan(count)).first(count);
}

}  // namespace
}  // namespace cube::detail::cuda

std::shared_ptr<cube::detail::Device> cube::detail::open_cuda_device(unsigned ordinal) {
  return std::make_shared<cuda::CudaDevice>(ordinal);
}
