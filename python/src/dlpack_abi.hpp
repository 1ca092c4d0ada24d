// The part of DLPack 1 that is used, declared here since distributions ship its header at 0.6.
#pragma once

#include <cstdint>

namespace cube::detail::python::dl {

enum class DeviceType : std::int32_t { Cpu = 1, Cuda = 2, CudaHost = 3, CudaManaged = 13 };

inline constexpr unsigned opaque_code = 3, complex_code = 5;

struct Version {
  std::uint32_t major, minor;
};

struct Tensor {
  void* data;
  DeviceType device_type = DeviceType::Cpu;
  std::int32_t device_id;
  std::int32_t rank;
  std::uint8_t code, bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct LegacyTensor {
  static constexpr const char* capsule_name = "dltensor";
  static constexpr const char* used_capsule_name = "used_dltensor";

  Tensor tensor;
  void* context;
  void (*deleter)(LegacyTensor*);
};

struct VersionedTensor {
  static constexpr const char* capsule_name = "dltensor_versioned";
  static constexpr const char* used_capsule_name = "used_dltensor_versioned";

  Version version;
  void* context;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

/// What `__dlpack_c_exchange_api__` holds. Each function gives 0, or sets Python's error.
struct ExchangeApi {
  static constexpr const char* capsule_name = "dlpack_exchange_api";

  Version version;
  const ExchangeApi* previous;
  void* allocate;
  int (*from_object)(void* object, VersionedTensor** tensor);
  void* to_object;
  void* borrow_from_object;
  int (*current_stream)(DeviceType type, std::int32_t id, void** stream);
};

}  // namespace cube::detail::python::dl
