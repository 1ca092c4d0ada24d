#include "cuda/cuda_device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "cuda/cuda_queue.hpp"
#include "cuda/gpu.hpp"

namespace cube::detail::cuda {
namespace {

constexpr unsigned oldest_architecture = 80;

unsigned count_devices() {
  driver().Init(0);
  int count = 0;
  driver().DeviceGetCount(&count);
  return count;
}

int device_at(unsigned index) {
  if (const unsigned count = count_devices(); index >= count) {
    throw Error(fmt::format("there is no GPU cuda:{}: the driver sees {}", index, count));
  }
  int device = 0;
  driver().DeviceGet(&device, static_cast<int>(index));
  return device;
}

unsigned attribute_of(int device, DeviceAttribute which) {
  int value = 0;
  driver().DeviceGetAttribute(&value, which, device);
  return static_cast<unsigned>(value);
}

DeviceProperties read_properties(int device) {
  using enum DeviceAttribute;
  const auto attribute = [&](DeviceAttribute which) { return attribute_of(device, which); };
  return {
      .architecture = 10 * attribute(ComputeCapabilityMajor) + attribute(ComputeCapabilityMinor),
      .multiprocessors = attribute(MultiprocessorCount),
      .max_cube_units = attribute(MaxThreadsPerBlock),
      .max_shared_bytes = attribute(MaxSharedMemoryPerBlockOptin),
      .max_resident_units = attribute(MaxThreadsPerMultiprocessor),
      .max_resident_cubes = attribute(MaxBlocksPerMultiprocessor),
      .__cube_withheld = features_beyond_nvrtc()};
}

}  // namespace

Gpu::Gpu(unsigned index)
    : index_(static_cast<int>(index)), target_(read_properties(device_at(index))) {
  const Driver& api = driver();
  const int device = device_at(index);
  std::array<char, 256> name{};
  api.DeviceGetName(name.data(), name.size(), device);
  name_ = name.data();
  api.DeviceTotalMem(&total_bytes_, device);
  if (properties().architecture < oldest_architecture) {
    throw Error(fmt::format("{} is sm_{}, and Cube needs sm_{} or later", name_,
                            properties().architecture, oldest_architecture));
  }

  // Never released: making the context again would cost the next client a large part of a second.
  api.DevicePrimaryCtxRetain(&context_, device);
  const bool has_pools = attribute_of(device, DeviceAttribute::MemoryPoolsSupported) != 0;
  heap_ = has_pools ? make_pool(context_, index_) : make_plain_heap(context_);
  records_ = std::make_shared<RecordStore>(context_);
}

Gpu::~Gpu() {
  // Cube's own streams have finished. The caller's may have been destroyed with work still on them.
  const DriverScope scope(context_);
  if (!borrowed_queues_.empty()) driver().CtxSynchronize.unchecked();
  reclaimer_.release(Reclaimer::Effort::Wait);
}

Whereabouts::Whereabouts(Address address) {
  constexpr std::array attributes{PointerAttribute::MemoryType, PointerAttribute::IsManaged,
                                  PointerAttribute::DeviceOrdinal};
  std::array<void*, 3> values{&type, &is_managed, &gpu};
  driver().PointerGetAttributes(attributes.size(), attributes.data(), values.data(), address);
}

bool Gpu::reaches(std::uint64_t address) const {
  const CurrentContext current(context_);
  return std::ranges::any_of(std::array{address, address - 1}, [&](Address byte) {
    const Whereabouts place(byte);
    return place.type != MemoryType::Unknown && !place.is_on_other_gpu(index_);
  });
}

std::shared_ptr<Queue> Gpu::new_queue() {
  auto queue = std::make_shared<CudaQueue>(*this);
  count_queue(queue);
  // The last client finishes the work while the arrays that it uses can still find the queue.
  return {queue.get(),
          [queue](Queue* /*same*/) mutable { std::exchange(queue, nullptr)->finish(); }};
}

std::shared_ptr<Queue> Gpu::queue_on(void* native_stream) {
  const auto stream = native_stream == nullptr ? std::bit_cast<Stream>(legacy_stream)
                                               : static_cast<Stream>(native_stream);
  std::unique_lock lock(mutex_);
  if (const auto found = borrowed_queues_.find(stream); found != borrowed_queues_.end()) {
    return found->second->handle();
  }
  const auto queue = std::make_shared<CudaQueue>(*this, stream);
  borrowed_queues_.emplace(stream, queue);
  lock.unlock();
  count_queue(queue);
  return queue->handle();
}

void Gpu::count_queue(const std::shared_ptr<CudaQueue>& queue) {
  std::shared_ptr<CudaQueue> first;
  const std::scoped_lock lock(mutex_);
  if (++queue_count_ == 1) first_queue_ = queue;
  if (queue_count_ != 2) return;
  // The arrays so far have no events to say when they are ready, so they are made ready now.
  first = first_queue_.lock();
  const DriverScope scope(context_);
  if (first != nullptr && !first->is_capturing()) driver().StreamSynchronize(first->stream());
}

std::unique_ptr<Executable> Gpu::compile(std::shared_ptr<const ir::Kernel> kernel) {
  auto loaded = std::make_unique<CudaKernel>(context_, target_.name(), std::move(kernel));
  // Pinning memory takes milliseconds, which should not be counted in the first launch's time.
  records_->give_back(records_->take(loaded->check_count()));
  return loaded;
}

std::vector<std::shared_ptr<CudaQueue>> Gpu::borrowed_queues() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<CudaQueue>> queues;
  for (const auto& [stream, queue] : borrowed_queues_) queues.push_back(queue);
  return queues;
}

void Gpu::keep_failure(std::optional<std::string> failure) {
  const std::scoped_lock lock(mutex_);
  if (!foreign_failure_) foreign_failure_ = std::move(failure);
}

void Gpu::sync_borrowed() {
  const DriverScope scope(context_);
  const auto queues = borrowed_queues();
  std::vector<CudaQueue::Progress> so_far;
  for (const auto& queue : queues) so_far.push_back(queue->progress());
  driver().CtxSynchronize();
  for (std::size_t i = 0; i < queues.size(); ++i) {
    keep_failure(queues[i]->take_failure(so_far[i]));
    queues[i]->launch_times().collect();
  }
  forget_destroyed_graphs();
  keep_failure(take_foreign_failure());
  reclaimer_.release(Reclaimer::Effort::All);
}

std::optional<std::string> Gpu::take_borrowed_failure() {
  if (records_->shows_failure()) {
    for (const auto& queue : borrowed_queues()) keep_failure(queue->take_failure({}));
    keep_failure(take_foreign_failure());
  }
  const std::scoped_lock lock(mutex_);
  return std::exchange(foreign_failure_, std::nullopt);
}

void Gpu::release_dropped() {
  const DriverScope scope(context_);
  forget_destroyed_graphs();
  std::vector<Owner> dropped;
  for (const auto& queue : borrowed_queues()) queue->take_dropped(dropped);
  if (!dropped.empty()) driver().CtxSynchronize();
  reclaimer_.release(Reclaimer::Effort::Wait);
}

void Gpu::begin_capture(std::uint64_t id, Recording& recording) {
  const std::scoped_lock lock(mutex_);
  captures_[id] = &recording;
}

void Gpu::end_capture(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  captures_.erase(id);
}

Recording& Gpu::recording_for(std::uint64_t id, GraphHandle graph) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = captures_.find(id); found != captures_.end()) return *found->second;

  // The driver calls this on a thread that may not call the driver, so the next sync tidies up.
  const auto on_destroy = [](void* destroyed) {
    auto& foreign = *static_cast<ForeignGraph*>(destroyed);
    static_cast<Gpu&>(*foreign.device).has_destroyed_graphs_ = true;
    foreign.is_destroyed = true;
  };
  ForeignGraph& foreign = foreign_graphs_.emplace_back(id, *this);
  UserObject object = nullptr;
  driver().UserObjectCreate(&object, &foreign, on_destroy, 1, user_object_no_destructor_sync);
  driver().GraphRetainUserObject(graph, object, 1, graph_user_object_move);
  return *(captures_[id] = &foreign.recording);
}

std::optional<std::string> Gpu::take_foreign_failure() {
  const std::scoped_lock lock(mutex_);
  for (ForeignGraph& graph : foreign_graphs_) {
    auto failure = graph.recording.take_failure();
    if (!foreign_failure_) foreign_failure_ = std::move(failure);
  }
  return std::exchange(foreign_failure_, std::nullopt);
}

void Gpu::forget_destroyed_graphs() {
  std::list<ForeignGraph> destroyed;  // After the lock, since owners may run the user's code.
  const std::scoped_lock lock(mutex_);
  has_destroyed_graphs_ = false;
  for (auto next = foreign_graphs_.begin(); next != foreign_graphs_.end();) {
    const auto graph = next++;
    if (!graph->is_destroyed) continue;
    if (!foreign_failure_) foreign_failure_ = graph->recording.take_failure();
    captures_.erase(graph->id);
    destroyed.splice(destroyed.end(), foreign_graphs_, graph);
  }
}

}  // namespace cube::detail::cuda

namespace cube::detail {

std::shared_ptr<Device> open_cuda_device(unsigned index) {
  return std::make_shared<cuda::Gpu>(index);
}

std::shared_ptr<const Target> find_cuda_target(std::string_view name) {
  return std::make_shared<cuda::CudaTarget>(name);
}

unsigned cuda_device_count() {
  try {
    return cuda::count_devices();
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace cube::detail
