#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "cube/client/device_properties.hpp"
#include "cube/client/event.hpp"
#include "cube/client/pinned.hpp"
#include "cube/data/array.hpp"
#include "cube/data/tensor.hpp"
#include "cube/twin/twin.hpp"

namespace cube {
namespace detail {

class Lender;
class Queue;
struct ThreadState;

/// An `Array`, a `Tensor`, a `SliceMut` or a `Pinned`, but not a `Slice`.
template <class Items>
concept WritableItems = requires(Items items) {
  items.__cube_view();
  requires std::is_same_v<decltype(items.begin()), typename Items::value_type*>;
};

/// The type of the numbers or structs that a handle holds.
template <class Items>
using LaneIn = Lane<typename Items::value_type>;

/// What a transfer moves.
template <class Items>
const BufferView& memory_of(const Items& items) {
  if constexpr (requires { items.strides(); }) {
    require_compact(items.shape(), items.strides(), items.len() * items.line_width());
  }
  return items.__cube_view();
}

}  // namespace detail

/// Of the memory that a client, and the streams made from it, have allocated on the device.
struct MemoryUsage {
  std::size_t used_bytes = 0;
  std::size_t peak_used_bytes = 0;
  /// What is used, and what is kept for the next allocations.
  std::size_t reserved_bytes = 0;
};

/// Work that `Client::capture` recorded. Copies share it, and keep its arrays alive.
class Graph {
 private:
  friend class Client;
  explicit Graph(std::shared_ptr<const detail::Allocation> recording)
      : recording_(std::move(recording)) {}

  std::shared_ptr<const detail::Allocation> recording_;
};

/// A stream of work on one device. Copies share it, and may be used from any thread.
///
/// Launches run in order, and may not have finished when they return. A check that fails in one
/// makes the next `read` or `sync` throw `Error`; the client stays usable.
class Client {
 public:
  /// The device that `CUBE_DEVICE` names. Without it, the first GPU, or else the CPU.
  static Client open();
  /// `device` is "cuda", "cuda:N", "cpu", which stands in for sm_90, or such as "cpu:sm_80".
  static Client open(std::string_view device);
  /// Zero on a machine with no NVIDIA driver.
  static unsigned gpu_count();

  /// Such as "NVIDIA H100 80GB HBM3", or "CPU".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] const DeviceProperties& properties() const;
  /// The N of "cuda:N", or -1 on the CPU.
  [[nodiscard]] int gpu_index() const;

  // Memory.

  /// Items with no value yet.
  template <class T>
  [[nodiscard]] Array<T> empty(std::size_t len) const {
    return {{}, Slice<T>(allocate(len, sizeof(T)))};
  }

  /// A row-major tensor, whose elements have no value yet.
  template <class T>
  [[nodiscard]] Tensor<T> empty_tensor(const Dims& shape) const {
    return {empty<T>(detail::element_count(shape)), shape};
  }

  /// Items whose bytes are all zero. It does not wait.
  template <class T>
  [[nodiscard]] Array<T> zeros(std::size_t len) const {
    Array<T> array = empty<T>(len);
    clear(array);
    return array;
  }

  /// A copy of `items`, which may be freed as soon as this returns.
  template <class T, std::size_t Extent>
  [[nodiscard]] Array<std::remove_const_t<T>> create(std::span<T, Extent> items) const {
    return copy_of<std::remove_const_t<T>>(items.data(), items.size());
  }

  template <class T>
  [[nodiscard]] Array<T> create(const std::vector<T>& items) const {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<unsigned char> bytes(items.begin(), items.end());
      return {{}, Slice<T>(create(bytes).__cube_view())};
    } else {
      return copy_of<T>(items.data(), items.size());
    }
  }

  /// Host memory for `copy`, with no value yet. It is slow to allocate, so keep it.
  template <class T>
    requires detail::Item<T>
  [[nodiscard]] Pinned<T> pinned(std::size_t len) const {
    return Pinned<T>(allocate_pinned(len, sizeof(T)));
  }

  [[nodiscard]] MemoryUsage memory_usage() const;
  /// Waits for the work so far, and gives the memory that no array uses back to the driver.
  void trim_memory() const;

  // Transfers. The lengths must agree, and but for `read`, a tensor must be row-major with no gaps.

  /// Waits for the work so far, and copies the items to the host. Lines arrive as their lanes.
  template <class T>
  [[nodiscard]] std::vector<Lane<T>> read(const Slice<T>& items) const {
    if constexpr (std::is_same_v<Lane<T>, bool>) {
      const auto bytes = read(Slice<unsigned char>(items.__cube_view()));
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<Lane<T>> lanes(items.len() * items.line_width());
      read_bytes(items.__cube_view(), lanes.data(), lanes.size() * sizeof(T));
      return lanes;
    }
  }

  /// The same for a tensor's elements, in row-major order whatever its strides.
  template <class T>
  [[nodiscard]] std::vector<Lane<T>> read(const Tensor<T>& tensor) const {
    using Stored = std::conditional_t<std::is_same_v<Lane<T>, bool>, unsigned char, Lane<T>>;
    std::vector<Stored> elements(tensor.element_count());
    read_elements(tensor.__cube_view(), tensor.shape(), tensor.strides(), elements.data(),
                  sizeof(T));
    if constexpr (std::is_same_v<Lane<T>, bool>) {
      return {elements.begin(), elements.end()};
    } else {
      return elements;
    }
  }

  /// Waits for the work so far, and copies `items` to the device.
  template <detail::WritableItems Target>
  void write(const Target& target, std::span<const detail::LaneIn<Target>> items) const {
    write_bytes(detail::memory_of(target), sizeof(items[0]), items.data(), items.size());
  }

  /// Queues a copy. Either side may be `Pinned`, and the source may be on another GPU.
  template <detail::WritableItems Target, class Source>
    requires std::is_same_v<detail::LaneIn<Target>, detail::LaneIn<Source>>
  void copy(const Target& target, const Source& source) const {
    copy_bytes(detail::memory_of(target), detail::memory_of(source),
               sizeof(detail::LaneIn<Target>));
  }

  /// Queues the setting of every byte to zero.
  template <detail::WritableItems Target>
  void clear(const Target& target) const {
    clear_bytes(detail::memory_of(target), sizeof(detail::LaneIn<Target>));
  }

  // Streams.

  /// Waits for the work so far.
  void sync() const;

  /// A client that shares this one's arrays and kernels, and whose work runs beside this one's.
  [[nodiscard]] Client new_stream() const;

  /// Marks the end of the work so far.
  [[nodiscard]] Event record() const;
  /// Makes later work wait for an event of any stream. The host does not wait.
  void wait(const Event& event) const;
  /// The device's time, in seconds, for what `work()` queues on this stream. It waits.
  [[nodiscard]] double time(detail::Body work) const;

  /// Records what `work()` queues on this stream, and runs none of it. `work` must not wait.
  [[nodiscard]] Graph capture(detail::Body work) const;
  /// Queues all of it, with the same arrays and numbers, for about the price of one launch.
  void replay(const Graph& graph) const;

  /// Compiles, in parallel, the kernels that `work()` launches on this thread, and runs none.
  void prepare(detail::Body work) const;
  /// The same for `work(size)`, with each size from `least` to `most`.
  template <std::invocable<std::size_t> Work>
  void prepare(std::size_t least, std::size_t most, const Work& work) const {
    prepare([&] {
      for (std::size_t size = least; size <= most; ++size) work(size);
    });
  }

  // Other libraries.

  /// The `cudaStream_t` that work is queued on. Null on the CPU, and only there.
  [[nodiscard]] void* native_stream() const;
  /// As `new_stream`, on the caller's `cudaStream_t`. Null is CUDA's default stream.
  [[nodiscard]] Client on_stream(void* stream) const;

  /// An array over device memory that something else allocated. `owner` is released when the array
  /// and the work on it are gone. Without one, the caller keeps the memory for that long.
  template <class T>
  [[nodiscard]] Array<std::remove_const_t<T>> wrap(T* items, std::size_t len,
                                                   std::shared_ptr<const void> owner = {}) const {
    return {{}, Slice<std::remove_const_t<T>>(adopt(items, len, sizeof(T), std::move(owner)))};
  }

  /// The device pointer, for work that another library queues on this client's stream. The array
  /// may be dropped as soon as that work is queued.
  template <class T>
  [[nodiscard]] Lane<T>* pointer_to(const Slice<T>& items) const {
    return static_cast<Lane<T>*>(expose(items.__cube_view(), sizeof(T)));
  }

  [[nodiscard]] detail::Queue& __cube_queue() const { return *queue_; }

 private:
  using View = detail::BufferView;

  explicit Client(std::shared_ptr<detail::Queue> queue) : queue_(std::move(queue)) {}

  [[nodiscard]] View allocate(std::size_t len, std::size_t item_size) const;
  [[nodiscard]] View allocate_pinned(std::size_t len, std::size_t item_size) const;
  [[nodiscard]] View adopt(const void* items, std::size_t len, std::size_t item_size,
                           std::shared_ptr<const void> owner) const;
  [[nodiscard]] void* expose(const View& view, std::size_t lane_size) const;
  template <class T>
  [[nodiscard]] Array<T> copy_of(const T* items, std::size_t count) const {
    Array<T> array = empty<T>(count);
    write_bytes(array.__cube_view(), sizeof(T), items, count);
    return array;
  }

  void write_bytes(const View& target, std::size_t lane_size, const void* lanes,
                   std::size_t count) const;
  void read_bytes(const View& source, void* bytes, std::size_t size) const;
  void read_elements(const View& source, const Dims& shape, const Dims& strides, void* elements,
                     std::size_t element_size) const;
  void copy_bytes(const View& target, const View& source, std::size_t lane_size) const;
  void clear_bytes(const View& target, std::size_t lane_size) const;

  std::shared_ptr<detail::Queue> queue_;
};

/// While it lives, the arrays that this thread allocates in a `capture` are temporaries: once one
/// is dropped, a later one may get its memory. Only the captured stream may use them.
class Temporaries {
 public:
  explicit Temporaries(const Client& client);
  Temporaries(const Temporaries&) = delete;
  Temporaries& operator=(const Temporaries&) = delete;
  ~Temporaries();

 private:
  detail::ThreadState& thread_;
  detail::Lender* before_;
};

}  // namespace cube
