#include "cuda/cuda_queue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cstring>
#include <utility>

#include "client/environment.hpp"

namespace cube::detail::cuda {
namespace {

using Effort = Reclaimer::Effort;

struct CapturedGraph {
  CapturedGraph(Context owner, std::shared_ptr<RecordStore> records)
      : context(owner), recording(std::move(records)) {}
  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;
  ~CapturedGraph() {
    const DriverScope scope(context);
    if (executable != nullptr) driver().GraphExecDestroy.unchecked(executable);
    if (graph != nullptr) driver().GraphDestroy.unchecked(graph);
  }

  Context context;
  Recording recording;
  GraphHandle graph = nullptr;
  GraphExec executable = nullptr;
};

struct CaptureInfo {
  explicit CaptureInfo(Stream stream) {
    driver().StreamGetCaptureInfo(stream, &status, &id, &graph, nullptr, nullptr);
  }

  CaptureStatus status = CaptureStatus::None;
  std::uint64_t id = 0;
  GraphHandle graph = nullptr;
};

}  // namespace

CudaQueue::CudaQueue(Gpu& gpu)
    : Queue(gpu), own_device_(gpu.shared_from_this()), gpu_(gpu), failures_(gpu.records()) {
  const DriverScope scope(gpu_.context());
  api_.StreamCreate(&stream_, stream_non_blocking);
}

CudaQueue::CudaQueue(Gpu& gpu, Stream borrowed)
    : Queue(gpu), gpu_(gpu), stream_(borrowed), failures_(gpu.records()) {
  const DriverScope scope(gpu_.context());
  Context context = gpu_.context();
  if (!is_capturing()) api_.StreamGetCtx(stream_, &context);
  if (context != gpu_.context()) {
    throw Error(
        fmt::format("this stream is not in the primary context of cuda:{}", gpu_.gpu_index()));
  }
}

CudaQueue::~CudaQueue() {
  const DriverScope scope(gpu_.context());
  if (is_borrowed()) {
    take_dropped(dropped_owners_);
  } else {
    finish();
    api_.StreamDestroy.unchecked(stream_);
  }
  auto failure = failures_.take_failure();
  for (const auto& [recording, number] : replayed_) {
    if (!failure) failure = recording->take_failure();
  }
  if (failure) warn("no sync followed this failure: " + *failure);
}

void CudaQueue::finish() noexcept {
  const DriverScope scope(gpu_.context());
  queue_dropped();
  api_.StreamSynchronize.unchecked(stream_);
}

std::shared_ptr<CudaQueue> CudaQueue::handle() {
  return is_borrowed() ? std::shared_ptr<CudaQueue>(gpu_.shared_from_this(), this)
                       : shared_from_this();
}

Queue::Handle CudaQueue::allocate(std::size_t size) {
  const DriverScope scope(gpu_.context());
  // In a capture the driver would make a node of the graph, whose memory only the graph can use.
  const bool is_ordered = !is_capturing();
  tidy();
  Heap& heap = gpu_.heap();
  const auto try_allocate = [&] { return heap.allocate(size, is_ordered ? stream_ : nullptr); };
  const bool might_fit = size <= gpu_.total_bytes();
  Address address = might_fit ? try_allocate() : 0;
  if (address == 0 && might_fit && is_ordered) {
    trim_memory();
    address = try_allocate();
  }
  if (address == 0) {
    if (is_ordered && might_fit) heap.trim();
    throw Error(fmt::format(
        "cannot allocate {} bytes: out of memory on {}, which has {}, of which this client uses {}",
        size, gpu_.name(), gpu_.total_bytes(), gpu_.memory_usage().used_bytes));
  }
  if (!heap.is_stream_ordered())
    return std::make_shared<CudaAllocation>(handle(), address, heap.owner_of(address));
  const bool needs_event = is_ordered && gpu_.has_several_queues();
  return std::make_shared<CudaAllocation>(
      handle(), address,
      needs_event ? std::make_unique<CudaEvent>(gpu_.context(), stream_) : nullptr);
}

Queue::Handle CudaQueue::allocate_pinned(std::size_t size) {
  const DriverScope scope(gpu_.context());
  tidy();
  const Owner memory = pinned_memory(gpu_.context(), size);
  return std::make_shared<CudaAllocation>(handle(), std::bit_cast<Address>(memory.get()), memory);
}

Queue::Handle CudaQueue::upload(std::span<const std::byte> bytes) {
  Handle target = allocate(bytes.size());
  if (is_capturing()) {
    const Handle staging = allocate_pinned(bytes.size());
    std::memcpy(std::bit_cast<void*>(staging->address()), bytes.data(), bytes.size());
    copy({target, target->address()}, {staging, staging->address()}, bytes.size());
  } else {
    // From pageable memory, the driver has taken the bytes by the time that it returns.
    const DriverScope scope(gpu_.context());
    api_.MemcpyAsync(target->address(), std::bit_cast<Address>(bytes.data()), bytes.size(),
                     stream_);
  }
  return target;
}

Queue::Handle CudaQueue::adopt(std::uint64_t address, std::size_t size, Owner owner) {
  const DriverScope scope(gpu_.context());
  // The memory of a graph that is being captured may not exist yet.
  if (!is_capturing()) {
    tidy();
    require_reachable(address);
    require_reachable(address + size - 1);
  }
  return std::make_shared<CudaAllocation>(handle(), address, std::move(owner));
}

Queue::Handle CudaQueue::borrow(std::uint64_t address, std::size_t /*size*/) {
  return std::make_shared<CudaAllocation>(handle(), address, Owner());
}

void CudaQueue::release_graphs() {
  if (!gpu_.has_destroyed_graphs()) return;
  const DriverScope scope(gpu_.context());
  tidy();
}

/// A kernel that touched such an address would end the context, for every library in the process.
void CudaQueue::require_reachable(Address address) const {
  const Whereabouts place(address);
  if (place.type == MemoryType::Unknown) {
    throw Error(fmt::format("cannot wrap {:#x}: CUDA did not allocate that memory", address));
  }
  if (place.is_on_other_gpu(gpu_.gpu_index())) {
    throw Error(fmt::format("cannot wrap {:#x}: it is on cuda:{}, and the client is on cuda:{}",
                            address, place.gpu, gpu_.gpu_index()));
  }
}

void CudaQueue::expose(const BufferView& view) {
  const CurrentContext current(gpu_.context());
  use(view);
}

void CudaQueue::trim_memory() {
  const DriverScope scope(gpu_.context());
  queue_dropped();
  wait_until_idle();
  gpu_.release_dropped();
  gpu_.heap().trim();
}

void CudaQueue::free(Address address) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    dropped_memory_.push_back(address);
  }
  if (!is_borrowed()) queue_dropped();
}

void CudaQueue::hold(Owner owner) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    dropped_owners_.push_back(std::move(owner));
  }
  if (!is_borrowed()) tidy();
}

void CudaQueue::take_dropped(std::vector<Owner>& owners) {
  const std::scoped_lock lock(mutex_);
  for (Owner& owner : std::exchange(dropped_owners_, {})) owners.push_back(std::move(owner));
  for (const Address address : dropped_memory_) owners.push_back(gpu_.heap().owner_of(address));
  dropped_memory_.clear();
}

void CudaQueue::queue_dropped() noexcept {
  const std::scoped_lock lock(mutex_);
  if (dropped_memory_.empty() && dropped_owners_.empty()) return;
  const DriverScope scope(gpu_.context());
  if (is_capturing()) return;
  for (const Address address : dropped_memory_) api_.MemFreeAsync.unchecked(address, stream_);
  dropped_memory_.clear();
  if (dropped_owners_.empty()) return;
  try {
    auto end_of_use = std::make_unique<CudaEvent>(gpu_.context(), stream_);
    gpu_.reclaimer().add(std::move(end_of_use), std::exchange(dropped_owners_, {}));
  } catch (const Error& error) {
    log(error.what());  // The GPU has failed, or the driver has shut down. They go with the queue.
  }
}

void CudaQueue::tidy() noexcept {
  queue_dropped();
  if (is_capturing()) return;
  gpu_.forget_destroyed_graphs();
  gpu_.reclaimer().release(Effort::Oldest);
}

Recording* CudaQueue::use(std::span<const BufferView* const> arrays) {
  CaptureStatus status = CaptureStatus::None;
  api_.StreamIsCapturing.unchecked(stream_, &status);
  if (status == CaptureStatus::None) [[likely]] {
    for (const BufferView* array : arrays) allocation_of(*array).use_on(*this);
    return nullptr;
  }
  const CaptureInfo capture(stream_);
  if (capture.status != CaptureStatus::Active) {
    throw Error("the capture of this stream has been spoilt by an earlier call");
  }
  Recording& recording = gpu_.recording_for(capture.id, capture.graph);
  for (const BufferView* array : arrays) recording.keep(allocation_of(*array));
  return &recording;
}

[[gnu::hot, gnu::flatten]] void CudaQueue::launch(const Launch& launch) {
  const auto& kernel = static_cast<const CudaKernel&>(launch.executable);
  const CurrentContext current(gpu_.context());
  Recording* recording = use(launch.arrays);
  const std::scoped_lock lock(mutex_);
  kernel.launch(stream_, launch,
                recording == nullptr ? failures_.watch(kernel, launch.call_site)
                                     : recording->watch(kernel, launch.call_site));
}

void CudaQueue::copy(const BufferView& target, const BufferView& source, std::size_t size) {
  const CurrentContext current(gpu_.context());
  use(std::array{&target, &source});
  // Between the pools of two GPUs, only a peer copy works without peer access.
  Context origin = allocation_of(source).home().gpu().context();
  const auto is_on_gpu = [](Address address) {
    return Whereabouts(address).type == MemoryType::Device;
  };
  if (origin != gpu_.context() && is_on_gpu(source.address) && is_on_gpu(target.address)) {
    api_.MemcpyPeerAsync(target.address, gpu_.context(), source.address, origin, size, stream_);
  } else {
    api_.MemcpyAsync(target.address, source.address, size, stream_);
  }
}

void CudaQueue::clear(const BufferView& target, std::size_t size) {
  const CurrentContext current(gpu_.context());
  use(target);
  api_.MemsetD8Async(target.address, 0, size, stream_);
}

std::shared_ptr<const Marker> CudaQueue::record() {
  const DriverScope scope(gpu_.context());
  auto event = std::make_shared<CudaEvent>(gpu_.context(), stream_, event_with_timing);
  event->device = &gpu_;
  if (Recording* recording = use(std::span<const BufferView* const>())) {
    event->is_captured = true;
    event->capture = recording->capture();
  }
  return event;
}

void CudaQueue::wait(const Marker& marker) {
  const CurrentContext current(gpu_.context());
  api_.StreamWaitEvent(stream_, static_cast<const CudaEvent&>(marker).handle(), 0);
}

void CudaQueue::write(const BufferView& target, std::span<const std::byte> bytes) {
  const DriverScope scope(gpu_.context());
  use(target);
  naming_kernels([&] {
    api_.MemcpyAsync(target.address, std::bit_cast<Address>(bytes.data()), bytes.size(), stream_);
  });
  // If the bytes happen to be pinned, the copy has not read them yet.
  wait_until_idle();
}

void CudaQueue::read(const BufferView& source, std::span<std::byte> bytes) {
  const DriverScope scope(gpu_.context());
  use(source);
  naming_kernels([&] {
    api_.MemcpyAsync(std::bit_cast<Address>(bytes.data()), source.address, bytes.size(), stream_);
  });
  wait_until_idle();
}

void CudaQueue::naming_kernels(Body call) {
  try {
    call();
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    std::set<std::string> names;
    failures_.add_names(names);
    for (const auto& [recording, number] : replayed_) recording->add_names(names);
    if (names.empty()) throw;
    throw Error(fmt::format("{}; the kernels since the last sync were '{}'", error.what(),
                            fmt::join(names, "', '")));
  }
}

void CudaQueue::wait_until_idle() {
  naming_kernels([&] { api_.StreamSynchronize(stream_); });
}

CudaQueue::Progress CudaQueue::progress() {
  const std::scoped_lock lock(mutex_);
  return {failures_.launch_count(), replay_count_};
}

std::optional<std::string> CudaQueue::take_failure(Progress finished) {
  std::unique_lock lock(mutex_);
  std::optional<std::string> first = failures_.take_failure();
  failures_.forget(finished.launches);
  const auto replayed = replayed_;
  std::erase_if(replayed_, [&](const auto& graph) { return graph.second <= finished.replays; });
  lock.unlock();

  for (const auto& [recording, number] : replayed) {
    auto failure = recording->take_failure();
    if (!first) first = std::move(failure);
  }
  return first;
}

void CudaQueue::sync() {
  const DriverScope scope(gpu_.context());
  queue_dropped();
  // Other threads may go on launching during the wait, and their launches stay watched.
  const Progress so_far = progress();
  wait_until_idle();
  std::optional<std::string> first = take_failure(so_far);
  gpu_.forget_destroyed_graphs();
  if (!first) first = gpu_.take_foreign_failure();
  gpu_.reclaimer().release(Effort::All);
  if (first) throw Error(*first);
}

bool CudaQueue::is_capturing() const {
  const CurrentContext current(gpu_.context());
  CaptureStatus status = CaptureStatus::None;
  api_.StreamIsCapturing.unchecked(stream_, &status);
  return status != CaptureStatus::None;
}

Queue::Handle CudaQueue::capture(Body work) {
  const DriverScope scope(gpu_.context());
  // The graph may be replayed on a stream that knows nothing of this one's allocations.
  wait_until_idle();
  const auto captured = std::make_shared<CapturedGraph>(gpu_.context(), gpu_.records());
  {
    const std::scoped_lock lock(mutex_);
    api_.StreamBeginCapture(stream_, CaptureMode::Relaxed);
  }
  const std::uint64_t id = CaptureInfo(stream_).id;
  gpu_.begin_capture(id, captured->recording);
  const auto end = [&] {
    const int status = api_.StreamEndCapture.unchecked(stream_, &captured->graph);
    gpu_.end_capture(id);
    captured->recording.end_capture();
    queue_dropped();
    return status;
  };
  try {
    work();
  } catch (...) {
    end();
    throw;
  }
  if (const int status = end(); status != 0) throw_driver_error(status, "cuStreamEndCapture");
  api_.GraphInstantiateWithFlags(&captured->executable, captured->graph, 0);
  return std::make_shared<CudaAllocation>(handle(), std::bit_cast<Address>(captured.get()),
                                          captured);
}

void CudaQueue::replay(const Handle& graph) {
  const CurrentContext current(gpu_.context());
  const auto& allocation = static_cast<const CudaAllocation&>(*graph);
  auto& captured = *std::bit_cast<CapturedGraph*>(allocation.address());
  allocation.use_on(*this);
  std::shared_ptr<Recording> recording(allocation.share(), &captured.recording);
  const std::scoped_lock lock(mutex_);
  api_.GraphLaunch(captured.executable, stream_);
  replayed_[std::move(recording)] = ++replay_count_;
}

}  // namespace cube::detail::cuda
