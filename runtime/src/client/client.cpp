#include "cube/client/client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "client/devices.hpp"
#include "client/environment.hpp"
#include "client/journal.hpp"
#include "client/keep_loaded.hpp"
#include "client/queue.hpp"
#include "client/temporaries.hpp"
#include "cube/client/error.hpp"
#include "cube/detail/dlpack_layout.hpp"
#include "scoped_value.hpp"

namespace cube {
namespace {

using detail::BufferView;
using detail::Journal;
using detail::Queue;

std::shared_ptr<Queue> first_queue(const std::shared_ptr<detail::Device>& device) {
  detail::keep_runtime_loaded();
  return device->new_queue();
}

void require_own(const Queue& queue, const BufferView& view) {
  if (view.allocation != nullptr && view.allocation->device() != &queue.device()) {
    throw Error("this array belongs to another client");
  }
}

void require_no_capture(const Queue& queue, std::string_view action) {
  if (!queue.is_capturing()) return;
  throw Error(fmt::format("cannot {} while the stream is being captured into a graph", action));
}

void require_no_capture(const detail::Marker& marker) {
  if (marker.is_captured) throw Error("an event that was recorded in a capture never happens");
}

std::size_t size_in_bytes(std::size_t len, std::size_t item_size) {
  std::ptrdiff_t size = 0;
  if (!__builtin_mul_overflow(len, item_size, &size)) return size;
  throw Error(fmt::format("cannot allocate {} items of {} bytes: too large", len, item_size));
}

BufferView view_of(Queue::Handle allocation, std::size_t len) {
  const std::uint64_t address = allocation->address();
  return {std::move(allocation), address, len};
}

Journal* journal_of(const Queue& queue) { return queue.device().thread_state().journal; }

BufferView view_of_new(const Queue& queue, Queue::Handle allocation, std::size_t len) {
  if (Journal* journal = journal_of(queue)) journal->ignore(allocation);
  return view_of(std::move(allocation), len);
}

void may_change(const Queue& queue, const BufferView& view, std::size_t lane_size) {
  require_own(queue, view);
  if (Journal* journal = journal_of(queue)) journal->save(view, lane_size);
}

void will_change(const Queue& queue, const BufferView& view, std::size_t lane_size) {
  if (detail::is_read_only(view))
    throw detail::ReadOnlyError("cannot write to a tensor that is read-only", view);
  may_change(queue, view, lane_size);
}

std::size_t lanes_in(const BufferView& view) { return view.len * view.width; }

void require_same_length(const BufferView& target, std::size_t lanes) {
  if (lanes_in(target) == lanes) return;
  throw Error(fmt::format("cannot copy {} items into a place for {}", lanes, lanes_in(target)));
}

}  // namespace

bool Event::is_done() const {
  require_no_capture(*marker_);
  return marker_->is_done();
}

void Event::sync() const {
  require_no_capture(*marker_);
  marker_->sync();
}

double Event::seconds_since(const Event& start) const {
  if (marker_->device != start.marker_->device || marker_->is_on_gpu != start.marker_->is_on_gpu) {
    throw Error("these events belong to different clients");
  }
  start.sync();
  sync();
  return marker_->seconds_since(*start.marker_);
}

Client Client::open() {
  const std::string_view name = detail::environment("CUBE_DEVICE");
  if (!name.empty()) return Client(first_queue(detail::open_device(name, " in CUBE_DEVICE")));
  try {
    return Client(first_queue(detail::open_first_gpu()));
  } catch (const Error& error) {
    detail::warn(fmt::format(
        "using the CPU device: {}. It checks, and is slow; CUBE_DEVICE=host is for speed",
        error.what()));
    return open("cpu");
  }
}

Client Client::open(std::string_view device) {
  return Client(first_queue(detail::open_device(device)));
}
unsigned Client::gpu_count() { return detail::count_gpus(); }

std::string Client::name() const { return queue_->device().name(); }
const DeviceProperties& Client::properties() const { return queue_->device().properties(); }
int Client::gpu_index() const { return queue_->device().gpu_index(); }
MemoryUsage Client::memory_usage() const { return queue_->device().memory_usage(); }

void Client::trim_memory() const {
  require_no_capture(*queue_, "trim memory");
  queue_->trim_memory();
}

BufferView Client::allocate(std::size_t len, std::size_t item_size) const {
  if (len == 0) return {};
  const std::size_t size = size_in_bytes(len, item_size);
  detail::Lender* lender = queue_->device().thread_state().lender;
  Queue::Handle lent = lender == nullptr ? nullptr : lender->lend(*queue_, size);
  return view_of_new(*queue_, lent != nullptr ? std::move(lent) : queue_->allocate(size), len);
}

BufferView Client::allocate_pinned(std::size_t len, std::size_t item_size) const {
  return len == 0
             ? View{}
             : view_of_new(*queue_, queue_->allocate_pinned(size_in_bytes(len, item_size)), len);
}

BufferView Client::adopt(const void* items, std::size_t len, std::size_t item_size,
                         std::shared_ptr<const void> owner) const {
  if (len == 0) return {};
  if (items == nullptr) throw Error(fmt::format("cannot wrap {} items at a null pointer", len));
  const std::size_t alignment = detail::item_alignment(item_size);
  const auto address = std::bit_cast<std::uintptr_t>(items);
  if (address % alignment != 0) {
    throw Error(fmt::format("cannot wrap {}: items of {} bytes must start at a multiple of {}",
                            items, item_size, alignment));
  }
  return view_of(queue_->adopt(address, size_in_bytes(len, item_size), std::move(owner)), len);
}

void* Client::expose(const View& view, std::size_t lane_size) const {
  may_change(*queue_, view, lane_size);
  if (view.allocation != nullptr) queue_->expose(view);
  return std::bit_cast<void*>(view.address);
}

void Client::write_bytes(const View& target, std::size_t lane_size, const void* lanes,
                         std::size_t count) const {
  will_change(*queue_, target, lane_size);
  require_same_length(target, count);
  require_no_capture(*queue_, "create or write an array");
  if (count != 0) queue_->write(target, {static_cast<const std::byte*>(lanes), count * lane_size});
}

void Client::read_bytes(const View& source, void* bytes, std::size_t size) const {
  require_own(*queue_, source);
  require_no_capture(*queue_, "read an array");
  if (size != 0) queue_->read(source, {static_cast<std::byte*>(bytes), size});
  sync();
}

void Client::read_elements(const View& source, const Dims& shape, const Dims& strides,
                           void* elements, std::size_t element_size) const {
  const std::size_t count = detail::element_count(shape);
  if (detail::is_compact(shape, strides)) {
    read_bytes(source, elements, count * element_size);
    return;
  }
  const auto byte_of = [&](std::size_t element) {
    std::size_t item = 0;
    for (std::size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
      item += element % shape[axis] * strides[axis];
    }
    return item * element_size;
  };
  std::vector<std::byte> memory(detail::span_of(shape, strides) * element_size);
  read_bytes(source, memory.data(), memory.size());
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<std::byte*>(elements) + i * element_size, &memory[byte_of(i)],
                element_size);
  }
}

void Client::copy_bytes(const View& target, const View& source, std::size_t lane_size) const {
  will_change(*queue_, target, lane_size);
  require_same_length(target, lanes_in(source));
  const std::size_t size = lanes_in(target) * lane_size;
  if (size == 0) return;
  if (gpu_index() < 0 || source.allocation->device()->gpu_index() < 0) require_own(*queue_, source);
  if (target.address == source.address) return;
  if (target.address < source.address + size && source.address < target.address + size) {
    throw Error("cannot copy between ranges that overlap");
  }
  queue_->copy(target, source, size);
}

void Client::clear_bytes(const View& target, std::size_t lane_size) const {
  will_change(*queue_, target, lane_size);
  if (target.len != 0) queue_->clear(target, lanes_in(target) * lane_size);
}

void Client::sync() const {
  require_no_capture(*queue_, "sync");
  queue_->sync();
  queue_->launch_times().collect();
}

Client Client::new_stream() const { return Client(queue_->device().new_queue()); }
Client Client::on_stream(void* stream) const { return Client(queue_->device().queue_on(stream)); }
void* Client::native_stream() const { return queue_->native_stream(); }

Event Client::record() const { return Event(queue_->record()); }

void Client::wait(const Event& event) const {
  if (event.marker_->is_captured && event.marker_->capture.expired()) {
    throw Error("cannot wait for an event of a capture that has ended");
  }
  if (event.marker_->is_on_gpu == (gpu_index() >= 0)) {
    queue_->wait(*event.marker_);
  } else {
    event.sync();
  }
}

double Client::time(detail::Body work) const {
  require_no_capture(*queue_, "time work");
  const Event start = record();
  work();
  const Event end = record();
  sync();
  return end.seconds_since(start);
}

Graph Client::capture(detail::Body work) const {
  require_no_capture(*queue_, "start another capture");
  // The graph must own its temporaries.
  detail::ThreadState& thread = queue_->device().thread_state();
  const detail::ScopedValue own_memory(thread.lender, nullptr);
  detail::TemporaryPool pool(*queue_);
  const detail::ScopedValue pooled(thread.pool_of_capture, &pool);
  return Graph(queue_->capture(work));
}

void Client::replay(const Graph& graph) const {
  if (graph.recording_->device() != &queue_->device()) {
    throw Error("this graph belongs to another client");
  }
  require_no_capture(*queue_, "replay a graph");
  if (journal_of(*queue_) != nullptr)
    throw Error("cannot replay a graph in a candidate for tuning");
  if (!queue_->device().is_preparing()) queue_->replay(graph.recording_);
}

}  // namespace cube
