#include "cpu/cpu_device.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "cpu/interpreter.hpp"
#include "cube/error.hpp"

namespace cube::detail {
namespace {

/// Runs each launch before it returns, but like a GPU keeps its failure for the next sync.
class CpuDevice final : public Device {
 public:
  [[nodiscard]] std::string name() const override { return "CPU"; }
  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] bool always_checks() const override { return true; }

  std::uint64_t allocate(std::size_t size) override {
    void* memory = operator new(size, std::align_val_t{allocation_alignment}, std::nothrow);
    if (memory == nullptr)
      throw Error(fmt::format("cannot allocate {} bytes: out of memory", size));
    return std::bit_cast<std::uintptr_t>(memory);
  }

  void free(std::uint64_t address) noexcept override {
    operator delete(std::bit_cast<void*>(address), std::align_val_t{allocation_alignment});
  }

  void write(std::uint64_t address, std::span<const std::byte> bytes) override {
    const std::scoped_lock lock(mutex_);
    std::memcpy(std::bit_cast<void*>(address), bytes.data(), bytes.size());
  }

  void read(std::uint64_t address, std::span<std::byte> bytes) override {
    const std::scoped_lock lock(mutex_);
    std::memcpy(bytes.data(), std::bit_cast<const void*>(address), bytes.size());
  }

  void sync() override {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  std::unique_ptr<Executable> compile(std::shared_ptr<const ir::Kernel> kernel) override {
    return std::make_unique<Interpreted>(*this, std::move(kernel));
  }

 private:
  class Interpreted final : public Executable {
   public:
    Interpreted(CpuDevice& device, std::shared_ptr<const ir::Kernel> kernel)
        : device_(device), kernel_(std::move(kernel)), program_(*kernel_) {}

    void launch(const Grid& cubes, std::span<const std::uint64_t> slots) override {
      const std::scoped_lock lock(device_.mutex_);
      try {
        cpu::interpret(*kernel_, program_, cubes, slots);
      } catch (const Error&) {
        if (!device_.failure_) device_.failure_ = std::current_exception();
      }
    }

   private:
    CpuDevice& device_;
    std::shared_ptr<const ir::Kernel> kernel_;
    cpu::Program program_;
  };

  DeviceProperties properties_ = properties_of("sm_90");
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace

std::shared_ptr<Device> open_cpu_device() { return std::make_shared<CpuDevice>(); }

}  // namespace cube::detail
