#pragma once

#include "client/queue.hpp"
#include "cuda/driver.hpp"

namespace cube::detail::cuda {

class CudaEvent final : public Marker {
 public:
  /// Records it on `stream`. The context must be current.
  CudaEvent(Context context, Stream stream, unsigned flags = event_without_timing)
      : context_(context) {
    is_on_gpu = true;
    driver().EventCreate(&handle_, flags);
    if (const int status = driver().EventRecord.unchecked(handle_, stream); status != 0) {
      driver().EventDestroy.unchecked(handle_);
      throw_driver_error(status, "cuEventRecord");
    }
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override {
    const DriverScope scope(context_);
    driver().EventDestroy.unchecked(handle_);
  }

  [[nodiscard]] EventHandle handle() const { return handle_; }

  /// Work that has failed is over too. The stream's next sync gives the cause.
  [[nodiscard]] bool is_done() const override {
    const DriverScope scope(context_);
    return driver().EventQuery.unchecked(handle_) != not_ready;
  }

  void sync() const override {
    const DriverScope scope(context_);
    driver().EventSynchronize(handle_);
  }

  void try_sync() const noexcept {
    const DriverScope scope(context_);
    driver().EventSynchronize.unchecked(handle_);
  }

  [[nodiscard]] double seconds_since(const Marker& start) const override {
    const DriverScope scope(context_);
    float milliseconds = 0;
    driver().EventElapsedTime(&milliseconds, static_cast<const CudaEvent&>(start).handle_, handle_);
    return 1e-3 * milliseconds;
  }

 private:
  Context context_;
  EventHandle handle_ = nullptr;
};

}  // namespace cube::detail::cuda
