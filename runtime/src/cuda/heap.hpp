// Where a GPU's memory comes from.
#pragma once

#include <memory>

#include "cube/client/client.hpp"
#include "cuda/driver.hpp"

namespace cube::detail::cuda {

/// Frees something when its last copy goes. One never keeps a device or a queue alive.
using Owner = std::shared_ptr<const void>;

/// Host memory that every GPU can reach at the same address.
std::shared_ptr<void> pinned_memory(Context context, std::size_t size);

class Heap : public std::enable_shared_from_this<Heap> {
 public:
  explicit Heap(Context context) : context_(context) {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  virtual ~Heap() = default;

  /// Whether its memory is allocated in a stream's order, and may be freed in one.
  [[nodiscard]] virtual bool is_stream_ordered() const = 0;
  /// Zero if there is no room. With no stream, any may use it at once. The context must be current.
  virtual Address allocate(std::size_t size, Stream stream) = 0;
  Owner owner_of(Address address);

  [[nodiscard]] virtual MemoryUsage usage() const = 0;
  virtual void trim() = 0;

 protected:
  /// Of memory that no work uses. The context is current.
  virtual void free(Address address) noexcept = 0;

  Context context_;
};

/// A stream-ordered pool of Cube's own, so that the default pool keeps its settings and figures.
std::shared_ptr<Heap> make_pool(Context context, int gpu_index);
/// For a GPU that has no pools. Each array is one allocation of the driver's.
std::shared_ptr<Heap> make_plain_heap(Context context);

}  // namespace cube::detail::cuda
