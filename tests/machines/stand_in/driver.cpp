// A libcuda.so.1 with no GPU behind it. Memory is the host's, and all work is done at once.
//
// Like the real one, it refuses a call that needs a context on a thread that has none. It shares no
// declaration with the runtime.
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>

#include "machine.hpp"

namespace {

using stand_in::Gpu;

enum Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NoDevice = 100,
  InvalidContext = 201,
  NotSupported = 801,
};

struct Block {
  Gpu* gpu;
  std::size_t size;
};

stand_in::Machine machine;
std::mutex mutex;
std::map<char*, Block> blocks;
/// A GPU is its own context, and its own pool.
thread_local Gpu* current = nullptr;

int index_of(const Gpu* gpu) { return static_cast<int>(gpu - machine.gpus.data()); }

template <class T, class Given>
Status give(T* result, Given value) {
  *result = static_cast<T>(value);
  return Success;
}

template <class Action>
Status in_context(Action action) {
  const std::scoped_lock lock(mutex);
  return current == nullptr ? InvalidContext : action();
}

Status accept() { return current == nullptr ? InvalidContext : Success; }
Status give_handle(void** handle) {
  return in_context([&] { return give(handle, current); });
}

Status allocate(char** address, std::size_t size, Gpu& gpu) {
  if (size > gpu.memory - gpu.taken - gpu.allocated) return OutOfMemory;
  *address = static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  blocks[*address] = {&gpu, size};
  gpu.peak = std::max(gpu.peak, gpu.allocated += size);
  return Success;
}

Status release(char* address) {
  const auto block = blocks.extract(address);
  if (block.empty()) return InvalidValue;
  block.mapped().gpu->allocated -= block.mapped().size;
  munmap(address, block.mapped().size);
  return Success;
}

std::string copy_of_image(const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) != 0) return image;
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  return {image, header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize};
}

}  // namespace

extern "C" {

stand_in::Machine* stand_in_machine() { return &machine; }

Status cuInit(unsigned /*flags*/) { return machine.gpus.empty() ? NoDevice : Success; }
Status cuDriverGetVersion(int* version) { return give(version, machine.driver_version); }
Status cuGetErrorString(int status, const char** text) {
  return give(text,
              status == InvalidContext ? "invalid device context" : "refused by the stand-in");
}

Status cuDeviceGetCount(int* count) { return give(count, machine.gpus.size()); }
Status cuDeviceGet(int* device, int index) { return give(device, index); }
Status cuDeviceGetName(char* name, int size, int device) {
  std::snprintf(name, size, "Stand-in %d", device);
  return Success;
}
Status cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  return give(bytes, machine.gpus.at(device).memory);
}
Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  const Gpu& gpu = machine.gpus.at(device);
  switch (attribute) {
    case 1: return give(value, 1024);
    case 16: return give(value, gpu.multiprocessors);
    case 39: return give(value, 1536);
    case 75: return give(value, gpu.architecture / 10);
    case 76: return give(value, gpu.architecture % 10);
    case 97: return give(value, gpu.shared_kib * 1024);
    case 106: return give(value, 24);
    case 115: return give(value, gpu.has_pools);
    default: return InvalidValue;
  }
}

Status cuDevicePrimaryCtxRetain(Gpu** context, int device) {
  return give(context, &machine.gpus.at(device));
}
Status cuCtxGetCurrent(Gpu** context) { return give(context, current); }
Status cuCtxSetCurrent(Gpu* context) { return give(&current, context); }
Status cuThreadExchangeStreamCaptureMode(int* /*mode*/) { return Success; }

Status cuStreamCreate(void** stream, unsigned /*flags*/) { return give_handle(stream); }
Status cuStreamGetCtx(void* /*stream*/, void** context) { return give_handle(context); }
Status cuStreamIsCapturing(void* /*stream*/, int* status) {
  return in_context([&] { return give(status, 0); });
}
Status cuEventCreate(void** event, unsigned /*flags*/) { return give_handle(event); }
Status cuEventElapsedTime(float* milliseconds, void* /*start*/, void* /*end*/) {
  return give(milliseconds, 1);
}

Status cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return in_context([&] {
    const std::size_t used = current->page_cache + current->taken + current->allocated;
    *total = current->memory;
    return give(free, current->memory - std::min(used, current->memory));
  });
}
Status cuMemAlloc_v2(char** address, std::size_t size) {
  return in_context([&] { return allocate(address, size, *current); });
}
Status cuMemFree_v2(char* address) {
  return in_context([&] { return release(address); });
}
Status cuMemPoolCreate(Gpu** pool, const int* properties) {
  Gpu& gpu = machine.gpus.at(properties[3]);
  return gpu.has_pools ? give(pool, &gpu) : NotSupported;
}
Status cuMemPoolGetAttribute(Gpu* pool, int attribute, std::uint64_t* bytes) {
  return in_context([&] { return give(bytes, attribute == 8 ? pool->peak : pool->allocated); });
}
Status cuMemAllocFromPoolAsync(char** address, std::size_t size, Gpu* pool, void* /*stream*/) {
  return in_context([&] {
    const Status status = allocate(address, size, *pool);
    pool->pool_failures += status == Success ? 0 : 1;
    return status;
  });
}
Status cuMemFreeAsync(char* address, void* /*stream*/) {
  return in_context([&] { return current->has_pools ? release(address) : NotSupported; });
}
Status cuMemHostAlloc(char** memory, std::size_t size, unsigned /*flags*/) {
  return in_context([&] { return give(memory, new char[size]); });
}
Status cuMemFreeHost(const char* memory) {
  delete[] memory;
  return accept();
}
Status cuPointerGetAttributes(unsigned count, const int* attributes, int** values, char* address) {
  return in_context([&] {
    const auto block = std::ranges::find_if(blocks, [&](const auto& one) {
      return one.first <= address && address < one.first + one.second.size;
    });
    const bool is_known = block != blocks.end();
    for (unsigned i = 0; i < count; ++i) {
      *values[i] = 0;
      if (is_known && attributes[i] == 2) *values[i] = 2;
      if (is_known && attributes[i] == 9) *values[i] = index_of(block->second.gpu);
    }
    return Success;
  });
}

Status cuMemcpyAsync(void* target, const void* source, std::size_t size, void* /*stream*/) {
  std::memcpy(target, source, size);
  return accept();
}
Status cuMemcpyPeerAsync(void* target, Gpu* /*its context*/, const void* source,
                         Gpu* /*its context*/, std::size_t size, void* stream) {
  return cuMemcpyAsync(target, source, size, stream);
}
Status cuMemsetD8Async(void* target, unsigned char byte, std::size_t size, void* /*stream*/) {
  std::memset(target, byte, size);
  return accept();
}

Status cuModuleLoadData(Gpu** module, const char* image) {
  return in_context([&] {
    machine.images.push_back(copy_of_image(image));
    return give(module, current);
  });
}
Status cuModuleGetFunction(Gpu** function, Gpu* module, const char* /*name*/) {
  return give(function, module);
}
Status cuFuncGetAttribute(int* value, int /*attribute*/, Gpu* /*function*/) {
  return give(value, 0);
}
Status cuLaunchKernelEx(void* /*config*/, Gpu* function, void** /*parameters*/, void** /*extra*/) {
  return in_context([&] {
    if (function != current) return InvalidContext;
    machine.launches.push_back(index_of(function));
    return Success;
  });
}

Status cuCtxGetLimit(std::size_t* bytes, int /*limit*/) { return give(bytes, machine.stack_bytes); }
Status cuCtxSetLimit(int /*limit*/, std::size_t bytes) {
  constexpr std::size_t resident_units = 2048;
  return in_context([&] {
    if (bytes * resident_units * current->multiprocessors > current->memory) return OutOfMemory;
    machine.stack_bytes = bytes;
    return Success;
  });
}

// These ignore their arguments.
#define ACCEPTED(name) \
  Status name() { return accept(); }
ACCEPTED(cuCtxSynchronize)
ACCEPTED(cuStreamDestroy_v2)
ACCEPTED(cuStreamSynchronize)
ACCEPTED(cuStreamWaitEvent)
ACCEPTED(cuEventDestroy_v2)
ACCEPTED(cuEventRecord)
ACCEPTED(cuEventQuery)
ACCEPTED(cuEventSynchronize)
ACCEPTED(cuMemPoolDestroy)
ACCEPTED(cuMemPoolSetAttribute)
ACCEPTED(cuMemPoolTrimTo)
ACCEPTED(cuModuleUnload)
ACCEPTED(cuFuncSetAttribute)
ACCEPTED(cuTensorMapEncodeTiled)

#define REFUSED(name) \
  Status name() { return NotSupported; }
REFUSED(cuStreamBeginCapture_v2)
REFUSED(cuStreamEndCapture)
REFUSED(cuStreamGetCaptureInfo_v2)
REFUSED(cuGraphInstantiateWithFlags)
REFUSED(cuGraphLaunch)
REFUSED(cuGraphDestroy)
REFUSED(cuGraphExecDestroy)
REFUSED(cuUserObjectCreate)
REFUSED(cuGraphRetainUserObject)

}  // extern "C"
