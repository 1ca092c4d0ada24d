// The part of the CUDA driver API that Cube uses, declared here so that building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "client/shared_library.hpp"

namespace cube::detail::cuda {

using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using EventHandle = struct OpaqueEvent*;
using PoolHandle = struct OpaquePool*;
using GraphHandle = struct OpaqueGraph*;
using GraphExec = struct OpaqueGraphExec*;
using UserObject = struct OpaqueUserObject*;
using Address = std::uint64_t;

// The numbers of cuda.h.
enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MultiprocessorCount = 16,
  MaxThreadsPerMultiprocessor = 39,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerBlockOptin = 97,
  MaxBlocksPerMultiprocessor = 106,
  MemoryPoolsSupported = 115,
};
enum class FunctionAttribute : int {
  LocalSizeBytes = 3,
  Registers = 4,
  MaxDynamicSharedSizeBytes = 8
};
enum class PoolAttribute : int { ReleaseThreshold = 4, Reserved = 5, Used = 7, PeakUsed = 8 };
enum class PointerAttribute : int { MemoryType = 2, IsManaged = 8, DeviceOrdinal = 9 };
enum class MemoryType : unsigned { Unknown = 0, Host = 1, Device = 2 };
enum class Limit : int { StackSize = 0 };
enum class CaptureMode : int { Relaxed = 2 };
enum class CaptureStatus : int { None = 0, Active = 1, Invalidated = 2 };
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr std::uintptr_t legacy_stream = 1;
inline constexpr unsigned host_memory_portable_and_mapped = 3;
inline constexpr unsigned event_with_timing = 0;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned user_object_no_destructor_sync = 1;
inline constexpr unsigned graph_user_object_move = 1;
inline constexpr int out_of_memory = 2;
inline constexpr int not_ready = 600;

/// `CUmemPoolProps`, for memory on one GPU.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int device = 0;
  std::array<std::uint64_t, 9> defaults{};
};

/// `CUlaunchAttribute`, for letting a kernel start before the previous one has ended.
struct EarlyStart {
  int id = 6;
  alignas(8) int is_allowed = 1;
  std::array<int, 15> padding{};
};

/// `CUlaunchConfig`.
struct LaunchConfig {
  std::array<unsigned, 3> cubes;
  std::array<unsigned, 3> units;
  unsigned shared_bytes;
  Stream stream;
  const EarlyStart* attributes;
  unsigned attribute_count;
};

[[noreturn]] void throw_driver_error(int status, const char* function);

template <class... Parameters>
class DriverFunction {
 public:
  DriverFunction(const SharedLibrary& library, const char* name)
      : function_(library.find<int(Parameters...)>(name)), name_(name) {}

  /// Throws `Error` if the call fails.
  void operator()(Parameters... arguments) const {
    if (const int status = function_(arguments...); status != 0) throw_driver_error(status, name_);
  }

  /// For destructors, which may run after the driver has shut down.
  int unchecked(Parameters... arguments) const noexcept { return function_(arguments...); }

 private:
  int (*function_)(Parameters...);
  const char* name_;
};

struct Driver {
  SharedLibrary library{{"libcuda.so.1"}, "no NVIDIA driver was found (libcuda.so.1)", "CUDA"};
#define CUBE_DRIVER(name, version, ...) \
  DriverFunction<__VA_ARGS__> name { library, "cu" #name version }
  CUBE_DRIVER(Init, "", unsigned);
  CUBE_DRIVER(DriverGetVersion, "", int*);
  CUBE_DRIVER(GetErrorString, "", int, const char**);
  CUBE_DRIVER(DeviceGetCount, "", int*);
  CUBE_DRIVER(DeviceGet, "", int*, int);
  CUBE_DRIVER(DeviceGetName, "", char*, int, int);
  CUBE_DRIVER(DeviceGetAttribute, "", int*, DeviceAttribute, int);
  CUBE_DRIVER(DeviceTotalMem, "_v2", std::size_t*, int);
  CUBE_DRIVER(DevicePrimaryCtxRetain, "", Context*, int);
  CUBE_DRIVER(CtxGetCurrent, "", Context*);
  CUBE_DRIVER(CtxSetCurrent, "", Context);
  CUBE_DRIVER(CtxSynchronize, "");
  CUBE_DRIVER(CtxGetLimit, "", std::size_t*, Limit);
  CUBE_DRIVER(CtxSetLimit, "", Limit, std::size_t);
  CUBE_DRIVER(StreamCreate, "", Stream*, unsigned);
  CUBE_DRIVER(StreamDestroy, "_v2", Stream);
  CUBE_DRIVER(StreamSynchronize, "", Stream);
  CUBE_DRIVER(StreamGetCtx, "", Stream, Context*);
  CUBE_DRIVER(StreamWaitEvent, "", Stream, EventHandle, unsigned);
  CUBE_DRIVER(EventCreate, "", EventHandle*, unsigned);
  CUBE_DRIVER(EventDestroy, "_v2", EventHandle);
  CUBE_DRIVER(EventRecord, "", EventHandle, Stream);
  CUBE_DRIVER(EventQuery, "", EventHandle);
  CUBE_DRIVER(EventSynchronize, "", EventHandle);
  CUBE_DRIVER(EventElapsedTime, "", float*, EventHandle, EventHandle);
  CUBE_DRIVER(ThreadExchangeStreamCaptureMode, "", CaptureMode*);
  CUBE_DRIVER(StreamBeginCapture, "_v2", Stream, CaptureMode);
  CUBE_DRIVER(StreamEndCapture, "", Stream, GraphHandle*);
  CUBE_DRIVER(StreamIsCapturing, "", Stream, CaptureStatus*);
  CUBE_DRIVER(StreamGetCaptureInfo, "_v2", Stream, CaptureStatus*, std::uint64_t*, GraphHandle*,
              const void**, std::size_t*);
  CUBE_DRIVER(GraphInstantiateWithFlags, "", GraphExec*, GraphHandle, std::uint64_t);
  CUBE_DRIVER(GraphLaunch, "", GraphExec, Stream);
  CUBE_DRIVER(GraphDestroy, "", GraphHandle);
  CUBE_DRIVER(GraphExecDestroy, "", GraphExec);
  CUBE_DRIVER(UserObjectCreate, "", UserObject*, void*, void (*)(void*), unsigned, unsigned);
  CUBE_DRIVER(GraphRetainUserObject, "", GraphHandle, UserObject, unsigned, unsigned);
  CUBE_DRIVER(PointerGetAttributes, "", unsigned, const PointerAttribute*, void**, Address);
  CUBE_DRIVER(MemGetInfo, "_v2", std::size_t*, std::size_t*);
  CUBE_DRIVER(MemAlloc, "_v2", Address*, std::size_t);
  CUBE_DRIVER(MemFree, "_v2", Address);
  CUBE_DRIVER(MemPoolCreate, "", PoolHandle*, const PoolProperties*);
  CUBE_DRIVER(MemPoolDestroy, "", PoolHandle);
  CUBE_DRIVER(MemPoolSetAttribute, "", PoolHandle, PoolAttribute, const std::uint64_t*);
  CUBE_DRIVER(MemPoolGetAttribute, "", PoolHandle, PoolAttribute, std::uint64_t*);
  CUBE_DRIVER(MemPoolTrimTo, "", PoolHandle, std::size_t);
  CUBE_DRIVER(MemAllocFromPoolAsync, "", Address*, std::size_t, PoolHandle, Stream);
  CUBE_DRIVER(MemFreeAsync, "", Address, Stream);
  CUBE_DRIVER(MemHostAlloc, "", void**, std::size_t, unsigned);
  CUBE_DRIVER(MemFreeHost, "", void*);
  CUBE_DRIVER(MemcpyAsync, "", Address, Address, std::size_t, Stream);
  CUBE_DRIVER(MemcpyPeerAsync, "", Address, Context, Address, Context, std::size_t, Stream);
  CUBE_DRIVER(MemsetD8Async, "", Address, unsigned char, std::size_t, Stream);
  CUBE_DRIVER(ModuleLoadData, "", Module*, const void*);
  CUBE_DRIVER(ModuleUnload, "", Module);
  CUBE_DRIVER(ModuleGetFunction, "", Function*, Module, const char*);
  CUBE_DRIVER(FuncGetAttribute, "", int*, FunctionAttribute, Function);
  CUBE_DRIVER(FuncSetAttribute, "", Function, FunctionAttribute, int);
  CUBE_DRIVER(LaunchKernelEx, "", const LaunchConfig*, Function, void**, void**);
  CUBE_DRIVER(TensorMapEncodeTiled, "", void*, int, unsigned, Address, const std::uint64_t*,
              const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, int, int, int, int);
#undef CUBE_DRIVER
};

/// Throws `Error` if there is no driver.
const Driver& driver();

/// Makes a context current on this thread, and afterwards puts back what the caller had, even
/// none: CUDA's runtime would take one that was left for the thread's choice of GPU.
class CurrentContext {
 public:
  explicit CurrentContext(Context context) : context_(context) {
    driver().CtxGetCurrent.unchecked(&before_);
    if (before_ != context_) driver().CtxSetCurrent.unchecked(context_);
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    if (before_ != context_) driver().CtxSetCurrent.unchecked(before_);
  }

 private:
  Context context_;
  Context before_ = nullptr;
};

/// As `CurrentContext`, for calls that may wait, load or allocate. By default the driver refuses
/// those while any thread captures a graph, and spoils that capture.
class DriverScope {
 public:
  explicit DriverScope(Context context) : current_(context) { exchange_mode(); }
  DriverScope(const DriverScope&) = delete;
  DriverScope& operator=(const DriverScope&) = delete;
  ~DriverScope() { exchange_mode(); }

 private:
  void exchange_mode() { driver().ThreadExchangeStreamCaptureMode.unchecked(&mode_); }

  CurrentContext current_;
  CaptureMode mode_ = CaptureMode::Relaxed;
};

}  // namespace cube::detail::cuda
