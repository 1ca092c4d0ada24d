#pragma once

#include <atomic>
#include <list>
#include <map>

#include "cuda/cuda_target.hpp"
#include "cuda/recording.hpp"

namespace cube::detail::cuda {

/// Where the driver says that an address is.
struct Whereabouts {
  /// The context must be current.
  explicit Whereabouts(Address address);

  [[nodiscard]] bool is_on_other_gpu(int own) const {
    return type == MemoryType::Device && is_managed == 0 && gpu != own;
  }

  MemoryType type = MemoryType::Unknown;
  unsigned is_managed = 0;
  int gpu = 0;
};

/// What the queues of one `Client::open` share.
class Gpu final : public Device {
 public:
  explicit Gpu(unsigned index);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() override;

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] const DeviceProperties& properties() const override { return target_.properties(); }
  [[nodiscard]] const Target& target() const override { return target_; }
  [[nodiscard]] int gpu_index() const override { return index_; }
  [[nodiscard]] MemoryUsage memory_usage() const override { return heap_->usage(); }
  [[nodiscard]] bool reaches(std::uint64_t address) const override;
  std::shared_ptr<Queue> new_queue() override;
  std::shared_ptr<Queue> queue_on(void* native_stream) override;
  std::unique_ptr<Executable> compile(std::shared_ptr<const ir::Kernel> kernel) override;
  void sync_borrowed() override;
  std::optional<std::string> take_borrowed_failure() override;

  [[nodiscard]] Context context() const { return context_; }
  [[nodiscard]] std::size_t total_bytes() const { return total_bytes_; }
  [[nodiscard]] Heap& heap() const { return *heap_; }
  [[nodiscard]] const std::shared_ptr<RecordStore>& records() const { return records_; }
  Reclaimer& reclaimer() { return reclaimer_; }
  /// Until it has, no allocation needs an event for other streams to wait for.
  [[nodiscard]] bool has_several_queues() const { return queue_count_ > 1; }

  /// Waits for the work that still uses dropped arrays, and frees them.
  void release_dropped();

  // Captures, by the driver's number for each.
  void begin_capture(std::uint64_t id, Recording& recording);
  void end_capture(std::uint64_t id);
  /// For a capture that another library began, it makes one that lasts as long as `graph`.
  Recording& recording_for(std::uint64_t id, GraphHandle graph);
  /// Cube does not see other libraries replay their graphs, so every sync looks at them.
  std::optional<std::string> take_foreign_failure();
  /// Releases the arrays of those that are gone.
  void forget_destroyed_graphs();
  [[nodiscard]] bool has_destroyed_graphs() const { return has_destroyed_graphs_; }

 private:
  struct ForeignGraph {
    ForeignGraph(std::uint64_t capture, Gpu& gpu)
        : id(capture), device(gpu.shared_from_this()), recording(gpu.records_) {}

    std::uint64_t id;
    /// Keeps the graph's kernels loaded.
    std::shared_ptr<Device> device;
    Recording recording;
    std::atomic<bool> is_destroyed = false;
  };

  std::vector<std::shared_ptr<CudaQueue>> borrowed_queues();
  void keep_failure(std::optional<std::string> failure);
  void count_queue(const std::shared_ptr<CudaQueue>& queue);

  int index_;
  CudaTarget target_;
  std::string name_;
  std::size_t total_bytes_ = 0;
  Context context_ = nullptr;
  std::shared_ptr<Heap> heap_;
  std::shared_ptr<RecordStore> records_;
  Reclaimer reclaimer_;

  std::mutex mutex_;
  std::atomic<std::uint64_t> queue_count_ = 0;
  std::weak_ptr<CudaQueue> first_queue_;
  /// They last as long as the device, so a failure on one waits for whichever client syncs it.
  std::map<Stream, std::shared_ptr<CudaQueue>> borrowed_queues_;
  std::map<std::uint64_t, Recording*> captures_;
  std::list<ForeignGraph> foreign_graphs_;
  std::atomic<bool> has_destroyed_graphs_ = false;
  /// Of one that is gone, or from `sync_borrowed`.
  std::optional<std::string> foreign_failure_;
};

}  // namespace cube::detail::cuda
