#include "cpu/cpu_device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "client/environment.hpp"
#include "client/queue.hpp"
#include "cpu/interpreter.hpp"
#include "cpu/live_memory.hpp"
#include "cube/error.hpp"

namespace cube::detail {
namespace {

using Owner = std::shared_ptr<const void>;

void* pointer(std::uint64_t address) { return std::bit_cast<void*>(address); }

struct Interpreted final : Executable {
  explicit Interpreted(std::shared_ptr<const ir::Kernel> source)
      : kernel(std::move(source)), program(*kernel) {}

  std::shared_ptr<const ir::Kernel> kernel;
  cpu::Program program;
};

/// Work is done before the call that queues it returns, so memory can go as soon as it is dropped.
class CpuAllocation final : public Allocation {
 public:
  CpuAllocation(Device& device, cpu::LiveMemory& live, std::uint64_t address, std::size_t size,
                Owner owner)
      : Allocation(device, address),
        device_(device.shared_from_this()),
        live_(live),
        owner_(std::move(owner)) {
    live.add(*this, size);
  }
  CpuAllocation(const CpuAllocation&) = delete;
  CpuAllocation& operator=(const CpuAllocation&) = delete;
  ~CpuAllocation() override { live_.remove(*this); }

 private:
  std::shared_ptr<Device> device_;
  cpu::LiveMemory& live_;
  Owner owner_;
};

/// A graph, as its work in an order that respects every event.
struct Recording {
  std::vector<std::function<void()>> steps;
  std::vector<Queue::Handle> arrays;
};

/// A capture that is under way.
struct Capture {
  /// For each queue that has added steps, the number of its last one that comes before some point.
  using Progress = std::map<const Queue*, std::size_t>;

  Recording recording;
  /// For each queue in the capture, what its next step comes after.
  std::map<const Queue*, Progress> progress;

  /// Whether every step comes before the next one of `queue`.
  [[nodiscard]] bool is_joined_in(const Queue* queue) {
    Progress& reached = progress[queue];
    return std::ranges::all_of(
        progress, [&](auto& other) { return reached[other.first] == other.second[other.first]; });
  }
};

struct CpuMarker final : Marker {
  [[nodiscard]] bool is_done() const override { return true; }
  void sync() const override {}
  [[nodiscard]] double seconds_since(const Marker& start) const override {
    return std::chrono::duration<double>(time - static_cast<const CpuMarker&>(start).time).count();
  }

  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
  Capture::Progress progress;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(std::shared_ptr<const Target> target)
      : target_(std::move(target)), properties_(target_->properties()) {
    properties_.is_cpu = true;
  }

  [[nodiscard]] std::string name() const override { return "CPU"; }
  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] const Target& target() const override { return *target_; }
  [[nodiscard]] int gpu_index() const override { return -1; }
  [[nodiscard]] bool always_checks() const override { return !optimizes_; }

  [[nodiscard]] MemoryUsage memory_usage() const override {
    const std::scoped_lock lock(usage_mutex_);
    return usage_;
  }

  [[nodiscard]] bool reaches(std::uint64_t address) const override {
    return live_.holds(address, 0, false);
  }
  [[nodiscard]] const cpu::LiveMemory& live_memory() const { return live_; }

  std::shared_ptr<Queue> new_queue() override;

  std::shared_ptr<Queue> queue_on(void* /*native_stream*/) override {
    throw Error("the CPU device cannot run on a CUDA stream");
  }

  std::unique_ptr<Executable> compile(std::shared_ptr<const ir::Kernel> kernel) override {
    return std::make_unique<Interpreted>(std::move(kernel));
  }

  /// `counted_size` is what it adds to the figures of usage.
  Queue::Handle allocate(std::size_t size, std::size_t counted_size) {
    constexpr std::align_val_t alignment{allocation_alignment};
    void* memory = operator new(size, alignment, std::nothrow);
    if (memory == nullptr) {
      throw Error(fmt::format("cannot allocate {} bytes: out of memory", size));
    }
    count(counted_size, 0);
    Owner owner(memory, [this, counted_size](void* freed) {
      operator delete(freed, alignment);
      count(0, counted_size);
    });
    return adopt(std::bit_cast<std::uintptr_t>(memory), size, std::move(owner));
  }

  Queue::Handle adopt(std::uint64_t address, std::size_t size, Owner owner) {
    return std::make_shared<CpuAllocation>(*this, live_, address, size, std::move(owner));
  }

  /// Held for each piece of work, so that the queues of all threads take turns.
  std::mutex work_mutex;

 private:
  void count(std::size_t allocated, std::size_t freed) {
    const std::scoped_lock lock(usage_mutex_);
    usage_.reserved_bytes = usage_.used_bytes += allocated - freed;
    usage_.peak_used_bytes = std::max(usage_.peak_used_bytes, usage_.used_bytes);
  }

  std::shared_ptr<const Target> target_;
  DeviceProperties properties_;
  /// For testing the passes, which only kernels for a GPU otherwise go through.
  bool optimizes_ = environment("CUBE_CPU_OPTIMIZE") == "1";
  mutable std::mutex usage_mutex_;
  MemoryUsage usage_;
  cpu::LiveMemory live_;
};

/// Runs each launch before it returns, but like a GPU keeps its failure for the next sync.
class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(CpuDevice& cpu) : Queue(cpu), cpu_(cpu.shared_from_this(), &cpu) {}
  CpuQueue(const CpuQueue&) = delete;
  CpuQueue& operator=(const CpuQueue&) = delete;
  ~CpuQueue() override {
    try {
      sync();
    } catch (const Error& error) {
      warn(fmt::format("no sync followed this failure: {}", error.what()));
    }
  }

  [[nodiscard]] void* native_stream() const override { return nullptr; }
  Handle allocate(std::size_t size) override { return cpu_->allocate(size, size); }
  Handle allocate_pinned(std::size_t size) override { return cpu_->allocate(size, 0); }
  Handle upload(std::span<const std::byte> bytes) override {
    Handle copy = allocate(bytes.size());
    std::memcpy(pointer(copy->address()), bytes.data(), bytes.size());
    copy->make_read_only();
    return copy;
  }
  Handle adopt(std::uint64_t address, std::size_t size, Owner owner) override {
    return cpu_->adopt(address, size, std::move(owner));
  }
  void expose(const BufferView& /*view*/) override {}
  void trim_memory() override {}

  void launch(const Launch& launch) override {
    submit(launch.arrays, [&code = static_cast<const Interpreted&>(launch.executable),
                           &device = *cpu_, cubes = launch.cubes, site = launch.call_site,
                           slots = std::vector(launch.slots.begin(), launch.slots.end())] {
      try {
        cpu::interpret(*code.kernel, code.program, device.properties(), device.live_memory(), cubes,
                       slots);
      } catch (const Error& error) {
        const std::string message = at_call_site(error.what(), {&site, 1});
        if (message == error.what()) throw;
        throw Error(message);
      }
    });
  }

  void copy(const BufferView& target, const BufferView& source, std::size_t size) override {
    submit(std::array{&target, &source}, [to = target.address, from = source.address, size] {
      std::memcpy(pointer(to), pointer(from), size);
    });
  }

  void clear(const BufferView& target, std::size_t size) override {
    submit(std::array{&target}, [to = target.address, size] { std::memset(pointer(to), 0, size); });
  }

  void write(const BufferView& target, std::span<const std::byte> bytes) override {
    submit({}, [&] { std::memmove(pointer(target.address), bytes.data(), bytes.size()); });
  }

  void read(const BufferView& source, std::span<std::byte> bytes) override {
    submit({}, [&] { std::memcpy(bytes.data(), pointer(source.address), bytes.size()); });
  }

  std::shared_ptr<const Marker> record() override {
    const std::scoped_lock lock(cpu_->work_mutex);
    auto marker = std::make_shared<CpuMarker>();
    marker->device = cpu_.get();
    if (const std::shared_ptr<Capture> capture = capture_.lock()) {
      marker->is_captured = true;
      marker->capture = capture;
      marker->progress = capture->progress[this];
    }
    return marker;
  }

  /// As on a GPU, a queue joins a capture by waiting for one of its events.
  void wait(const Marker& marker) override {
    const std::scoped_lock lock(cpu_->work_mutex);
    const auto capture = std::static_pointer_cast<Capture>(marker.capture.lock());
    if (capture == nullptr) return;
    if (marker.device != cpu_.get()) throw Error("cannot join the capture of another client");
    capture_ = capture;
    Capture::Progress& reached = capture->progress[this];
    for (const auto& [queue, step] : static_cast<const CpuMarker&>(marker).progress) {
      reached[queue] = std::max(reached[queue], step);
    }
  }

  void sync() override {
    const std::scoped_lock lock(cpu_->work_mutex);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  [[nodiscard]] bool is_capturing() const override {
    const std::scoped_lock lock(cpu_->work_mutex);
    return !capture_.expired();
  }

  Handle capture(Body work) override {
    auto capture = std::make_shared<Capture>();
    std::unique_lock lock(cpu_->work_mutex);
    capture_ = capture;
    lock.unlock();
    work();
    lock.lock();
    const bool is_joined = capture->is_joined_in(this);
    const auto recording = std::make_shared<Recording>(std::move(capture->recording));
    capture.reset();
    lock.unlock();
    if (!is_joined) throw Error("a capture ended before it had waited for a stream that joined it");
    return cpu_->adopt(std::bit_cast<std::uintptr_t>(recording.get()), 0, recording);
  }

  void replay(const Handle& graph) override {
    const std::scoped_lock lock(cpu_->work_mutex);
    for (const auto& step : std::bit_cast<const Recording*>(graph->address())->steps) run(step);
  }

 private:
  void submit(std::span<const BufferView* const> arrays, std::function<void()> step) {
    const std::scoped_lock lock(cpu_->work_mutex);
    const std::shared_ptr<Capture> capture = capture_.lock();
    if (capture == nullptr) return run(step);
    Recording& recording = capture->recording;
    for (const BufferView* array : arrays) recording.arrays.push_back(array->allocation);
    recording.steps.push_back(std::move(step));
    capture->progress[this][this] = recording.steps.size();
  }

  void run(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error&) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  std::shared_ptr<CpuDevice> cpu_;
  std::weak_ptr<Capture> capture_;
  std::exception_ptr failure_;
};

std::shared_ptr<Queue> CpuDevice::new_queue() { return std::make_shared<CpuQueue>(*this); }

}  // namespace

std::shared_ptr<Device> open_cpu_device(std::shared_ptr<const Target> target) {
  return std::make_shared<CpuDevice>(std::move(target));
}

}  // namespace cube::detail
