// The part of the CUDA driver API that Cube uses, declared here so that building needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/shared_library.hpp"

namespace cube::detail::cuda {

using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Address = std::uint64_t;

// The numbers of cuda.h.
enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MultiprocessorCount = 16,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerBlockOptin = 97,
};
enum class FunctionAttribute : int { MaxDynamicSharedSizeBytes = 8 };
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned host_memory_mapped = 2;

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
  SharedLibrary library{{"libcuda.so.1"}, "no NVIDIA driver was found (libcuda.so.1)"};
#define CUBE_DRIVER(name, version, ...) \
  DriverFunction<__VA_ARGS__> name { library, "cu" #name version }
  CUBE_DRIVER(Init, "", unsigned);
  CUBE_DRIVER(GetErrorString, "", int, const char**);
  CUBE_DRIVER(DeviceGetCount, "", int*);
  CUBE_DRIVER(DeviceGet, "", int*, int);
  CUBE_DRIVER(DeviceGetName, "", char*, int, int);
  CUBE_DRIVER(DeviceGetAttribute, "", int*, DeviceAttribute, int);
  CUBE_DRIVER(DevicePrimaryCtxRetain, "", Context*, int);
  CUBE_DRIVER(CtxGetCurrent, "", Context*);
  CUBE_DRIVER(CtxSetCurrent, "", Context);
  CUBE_DRIVER(StreamCreate, "", Stream*, unsigned);
  CUBE_DRIVER(StreamDestroy, "_v2", Stream);
  CUBE_DRIVER(StreamSynchronize, "", Stream);
  CUBE_DRIVER(MemAllocAsync, "", Address*, std::size_t, Stream);
  CUBE_DRIVER(MemFreeAsync, "", Address, Stream);
  CUBE_DRIVER(MemHostAlloc, "", void**, std::size_t, unsigned);
  CUBE_DRIVER(MemFreeHost, "", void*);
  CUBE_DRIVER(MemcpyHtoDAsync, "_v2", Address, const void*, std::size_t, Stream);
  CUBE_DRIVER(MemcpyDtoHAsync, "_v2", void*, Address, std::size_t, Stream);
  CUBE_DRIVER(ModuleLoadData, "", Module*, const void*);
  CUBE_DRIVER(ModuleUnload, "", Module);
  CUBE_DRIVER(ModuleGetFunction, "", Function*, Module, const char*);
  CUBE_DRIVER(FuncSetAttribute, "", Function, FunctionAttribute, int);
  CUBE_DRIVER(LaunchKernel, "", Function, unsigned, unsigned, unsigned, unsigned, unsigned,
              unsigned, unsigned, Stream, void**, void**);
#undef CUBE_DRIVER
};

/// Throws `Error` if there is no driver.
const Driver& driver();

/// Makes a context current on this thread, and afterwards puts back the one that the caller had.
class CurrentContext {
 public:
  explicit CurrentContext(Context context) : context_(context) {
    driver().CtxGetCurrent.unchecked(&before_);
    if (before_ != context_) driver().CtxSetCurrent.unchecked(context_);
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    if (before_ != context_ && before_ != nullptr) driver().CtxSetCurrent.unchecked(before_);
  }

 private:
  Context context_;
  Context before_ = nullptr;
};

}  // namespace cube::detail::cuda
