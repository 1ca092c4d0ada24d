#pragma once

#include <mutex>

#include "cuda/gpu.hpp"

namespace cube::detail::cuda {

/// A CUDA stream: Cube's own, or one borrowed from the caller.
///
/// A borrowed stream may be destroyed while its arrays live, so it is touched only during a call
/// on its client. What is dropped in between waits in a list.
class CudaQueue final : public Queue, public std::enable_shared_from_this<CudaQueue> {
 public:
  explicit CudaQueue(Gpu& gpu);
  CudaQueue(Gpu& gpu, Stream borrowed);
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;
  ~CudaQueue() override;

  [[nodiscard]] void* native_stream() const override { return stream_; }
  Handle allocate(std::size_t size) override;
  Handle allocate_pinned(std::size_t size) override;
  Handle upload(std::span<const std::byte> bytes) override;
  Handle adopt(std::uint64_t address, std::size_t size, Owner owner) override;
  Handle borrow(std::uint64_t address, std::size_t size) override;
  void release_graphs() override;
  void expose(const BufferView& view) override;
  void trim_memory() override;
  void launch(const Launch& launch) override;
  void copy(const BufferView& target, const BufferView& source, std::size_t size) override;
  void clear(const BufferView& target, std::size_t size) override;
  std::shared_ptr<const Marker> record() override;
  void wait(const Marker& marker) override;
  void write(const BufferView& target, std::span<const std::byte> bytes) override;
  void read(const BufferView& source, std::span<std::byte> bytes) override;
  void sync() override;
  [[nodiscard]] bool is_capturing() const override;
  Handle capture(Body work) override;
  void replay(const Handle& graph) override;

  [[nodiscard]] Gpu& gpu() const { return gpu_; }
  [[nodiscard]] Stream stream() const { return stream_; }
  /// Keeps this queue and its device alive.
  std::shared_ptr<CudaQueue> handle();

  struct Progress {
    std::uint64_t launches = 0, replays = 0;
  };
  [[nodiscard]] Progress progress();
  /// The first check that has failed. What is `finished` is watched no longer.
  std::optional<std::string> take_failure(Progress finished);

  /// Waits for the work so far, and ignores its failures.
  void finish() noexcept;
  /// Frees the pool's memory after the work so far.
  void free(Address address) noexcept;
  /// Releases `owner` after the work so far.
  void hold(Owner owner) noexcept;
  /// Moves what waits to be freed or released to `owners`.
  void take_dropped(std::vector<Owner>& owners);

 private:
  [[nodiscard]] bool is_borrowed() const { return own_device_ == nullptr; }
  /// Notes the use of these arrays, and gives the capture that is under way, if one is.
  Recording* use(std::span<const BufferView* const> arrays);
  Recording* use(const BufferView& array) { return use(std::array{&array}); }
  /// Puts what has been dropped into the stream's order, unless that is being captured.
  void queue_dropped() noexcept;
  void tidy() noexcept;
  void require_reachable(Address address) const;
  /// Makes a call that waits for the stream. If it fails, the error names the likely kernels.
  void naming_kernels(Body call);
  void wait_until_idle();

  /// Null if borrowed, since the device then owns the queue.
  std::shared_ptr<Device> own_device_;
  Gpu& gpu_;
  const Driver& api_ = driver();
  Stream stream_ = nullptr;

  std::mutex mutex_;
  FailureLog failures_;
  /// The graphs that may have run since the last sync, and the number of each one's last replay.
  std::map<std::shared_ptr<Recording>, std::uint64_t> replayed_;
  std::uint64_t replay_count_ = 0;
  std::vector<Address> dropped_memory_;
  std::vector<Owner> dropped_owners_;
};

}  // namespace cube::detail::cuda
