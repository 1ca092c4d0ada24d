#include "cpu/cpu_device.hpp"

#include <utility>

#include "client/environment.hpp"
#include "client/in_process.hpp"
#include "cpu/interpreter.hpp"

namespace cube::detail {
namespace {

struct Interpreted final : Executable {
  explicit Interpreted(std::shared_ptr<const ir::Kernel> source)
      : kernel(std::move(source)), program(*kernel) {}

  std::shared_ptr<const ir::Kernel> kernel;
  cpu::Program program;
};

class CpuDevice final : public InProcessDevice {
 public:
  explicit CpuDevice(std::shared_ptr<const Target> target)
      : target_(std::move(target)), properties_(target_->properties()) {
    properties_.is_cpu = true;
  }

  [[nodiscard]] std::string name() const override { return "CPU"; }
  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] const Target& target() const override { return *target_; }
  [[nodiscard]] bool always_checks() const override { return !optimizes_; }

  std::unique_ptr<Executable> compile(std::shared_ptr<const ir::Kernel> kernel) override {
    return std::make_unique<Interpreted>(std::move(kernel));
  }

  void run(const Executable& executable, const Grid& cubes,
           std::span<const std::uint64_t> slots) override {
    const auto& code = static_cast<const Interpreted&>(executable);
    cpu::interpret(*code.kernel, code.program, properties_, live_memory(), cubes, slots, seed_);
  }

 private:
  std::shared_ptr<const Target> target_;
  DeviceProperties properties_;
  /// For testing the passes, which only kernels for a GPU otherwise go through.
  bool optimizes_ = environment("CUBE_CPU_OPTIMIZE") == "1";
  std::uint32_t seed_ = environment("CUBE_CPU_SEED") == "0"
                            ? 0
                            : count_in_environment("CUBE_CPU_SEED", ~0U).value_or(1);
};

}  // namespace

std::shared_ptr<Device> open_cpu_device(std::shared_ptr<const Target> target) {
  return std::make_shared<CpuDevice>(std::move(target));
}

}  // namespace cube::detail
