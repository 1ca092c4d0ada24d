#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <functional>
#include <map>
#include <utility>

#include "client/environment.hpp"
#include "client/in_process.hpp"
#include "client/temporaries.hpp"
#include "cube/client/error.hpp"

namespace cube::detail {
namespace {

void* pointer(std::uint64_t address) { return std::bit_cast<void*>(address); }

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

struct InProcessMarker final : Marker {
  [[nodiscard]] bool is_done() const override { return true; }
  void sync() const override {}
  [[nodiscard]] double seconds_since(const Marker& start) const override {
    return std::chrono::duration<double>(time - static_cast<const InProcessMarker&>(start).time)
        .count();
  }

  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
  Capture::Progress progress;
};

/// Runs each launch before it returns, but like a GPU keeps its failure for the next sync.
class InProcessQueue final : public Queue {
 public:
  explicit InProcessQueue(InProcessDevice& home)
      : Queue(home), home_(home.shared_from_this(), &home) {}
  InProcessQueue(const InProcessQueue&) = delete;
  InProcessQueue& operator=(const InProcessQueue&) = delete;
  ~InProcessQueue() override {
    try {
      sync();
    } catch (const Error& error) {
      warn(fmt::format("no sync followed this failure: {}", error.what()));
    }
  }

  [[nodiscard]] void* native_stream() const override { return nullptr; }
  Handle allocate(std::size_t size) override { return home_->allocate(size, size); }
  Handle allocate_pinned(std::size_t size) override { return home_->allocate(size, 0); }
  Handle upload(std::span<const std::byte> bytes) override {
    Handle copy = allocate(bytes.size());
    std::memcpy(pointer(copy->address()), bytes.data(), bytes.size());
    copy->make_read_only();
    return copy;
  }
  Handle adopt(std::uint64_t address, std::size_t size,
               std::shared_ptr<const void> owner) override {
    return home_->adopt(address, size, std::move(owner));
  }
  void expose(const BufferView& /*view*/) override {}
  void trim_memory() override {}

  void launch(const Launch& launch) override {
    submit(launch.arrays, [&code = launch.executable, &device = *home_, cubes = launch.cubes,
                           site = launch.call_site,
                           slots = std::vector(launch.slots.begin(), launch.slots.end())] {
      try {
        device.run(code, cubes, slots);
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
    const std::scoped_lock lock(home_->work_mutex);
    auto marker = std::make_shared<InProcessMarker>();
    marker->device = home_.get();
    if (const std::shared_ptr<Capture> capture = capture_.lock()) {
      marker->is_captured = true;
      marker->capture = capture;
      marker->progress = capture->progress[this];
    }
    return marker;
  }

  /// As on a GPU, a queue joins a capture by waiting for one of its events.
  void wait(const Marker& marker) override {
    const std::scoped_lock lock(home_->work_mutex);
    const auto capture = std::static_pointer_cast<Capture>(marker.capture.lock());
    if (capture == nullptr) return;
    if (marker.device != home_.get()) throw Error("cannot join the capture of another client");
    capture_ = capture;
    Capture::Progress& reached = capture->progress[this];
    for (const auto& [queue, step] : static_cast<const InProcessMarker&>(marker).progress) {
      reached[queue] = std::max(reached[queue], step);
    }
  }

  void sync() override {
    const std::scoped_lock lock(home_->work_mutex);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  [[nodiscard]] bool is_capturing() const override {
    const std::scoped_lock lock(home_->work_mutex);
    return !capture_.expired();
  }

  Handle capture(Body work) override {
    auto capture = std::make_shared<Capture>();
    std::unique_lock lock(home_->work_mutex);
    capture_ = capture;
    lock.unlock();
    work();
    lock.lock();
    const bool is_joined = capture->is_joined_in(this);
    const auto recording = std::make_shared<Recording>(std::move(capture->recording));
    capture.reset();
    lock.unlock();
    if (!is_joined) throw Error("a capture ended before it had waited for a stream that joined it");
    return home_->adopt(std::bit_cast<std::uintptr_t>(recording.get()), 0, recording);
  }

  void replay(const Handle& graph) override {
    const std::scoped_lock lock(home_->work_mutex);
    for (const auto& step : std::bit_cast<const Recording*>(graph->address())->steps) run(step);
  }

 private:
  void submit(std::span<const BufferView* const> arrays, std::function<void()> step) {
    const std::scoped_lock lock(home_->work_mutex);
    const std::shared_ptr<Capture> capture = capture_.lock();
    if (capture == nullptr) return run(step);
    Recording& recording = capture->recording;
    for (const BufferView* array : arrays)
      recording.arrays.push_back(without_lease(array->allocation));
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

  std::shared_ptr<InProcessDevice> home_;
  std::weak_ptr<Capture> capture_;
  std::exception_ptr failure_;
};

}  // namespace

std::shared_ptr<Queue> InProcessDevice::new_queue() {
  return std::make_shared<InProcessQueue>(*this);
}

}  // namespace cube::detail
