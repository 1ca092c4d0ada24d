#include "host/host_device.hpp"

#include <fmt/format.h>

#include "client/environment.hpp"
#include "client/in_process.hpp"
#include "cube/client/error.hpp"
#include "host/host_target.hpp"
#include "host/launch.hpp"
#include "host/llvm.hpp"

namespace cube::detail {
namespace host {
namespace {

struct NativeKernel final : Executable {
  NativeKernel(std::shared_ptr<const ir::Kernel> ir, const HostTarget& target)
      : kernel(std::move(ir)), source(emit(*kernel, target.processor())) {
    const HostTarget::Object object = target.find_object(source);
    from_disk = object.from_disk;
    entry = reinterpret_cast<Entry>(link(object.bytes, source.entry));
    source.text = std::string();
    log(fmt::format("kernel '{}': runs {} units at a time", kernel->name, source.width));
  }

  [[nodiscard]] Resources resources() const override { return {.from_disk = from_disk}; }

  std::shared_ptr<const ir::Kernel> kernel;
  Source source;
  Entry entry;
  bool from_disk;
};

class HostDevice final : public InProcessDevice {
 public:
  explicit HostDevice(std::string_view set)
      : target_(set), pool_(properties().multiprocessors), stations_(properties().multiprocessors) {
    if (!target_.processor().is_at_hand())
      throw Error(fmt::format("this processor cannot run code for {}", target_.name()));
    for (auto& station : stations_) station = std::make_unique_for_overwrite<Station>();
  }

  [[nodiscard]] std::string name() const override {
    const Processor& processor = target_.processor();
    return fmt::format("Host ({}, {})", processor.model, processor.set.name);
  }
  [[nodiscard]] const DeviceProperties& properties() const override { return target_.properties(); }
  [[nodiscard]] const Target& target() const override { return target_; }
  [[nodiscard]] bool takes_host_pointers() const override { return true; }

  std::unique_ptr<Executable> compile(std::shared_ptr<const ir::Kernel> kernel) override {
    return std::make_unique<NativeKernel>(std::move(kernel), target_);
  }

  void run(const Executable& executable, const Grid& cubes,
           std::span<const std::uint64_t> slots) override {
    const auto& kernel = static_cast<const NativeKernel&>(executable);
    const auto failure = Run(kernel.source, kernel.entry, cubes, slots).run(pool_, stations_);
    if (!failure) return;
    throw Error(describe_failure(*kernel.kernel, kernel.source.checks[failure->rank],
                                 failure->first, failure->second));
  }

 private:
  HostTarget target_;
  Pool pool_;
  std::vector<std::unique_ptr<Station>> stations_;
};

}  // namespace
}  // namespace host

std::shared_ptr<Device> open_host_device(std::string_view set) {
  return std::make_shared<host::HostDevice>(set);
}

std::shared_ptr<const Target> find_host_target(std::string_view set) {
  return std::make_shared<host::HostTarget>(set);
}

}  // namespace cube::detail
