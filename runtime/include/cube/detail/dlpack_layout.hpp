// The part of DLPack import and export that needs no DLPack header, and so is in the runtime.
#pragma once

#include <cstdint>

#include "cube/client/client.hpp"

namespace cube::detail {

/// `DLDataType`.
struct DlpackType {
  unsigned code, bits, lanes;

  bool operator==(const DlpackType&) const = default;
};

struct DlpackLayout {
  Dims shape, strides;
  /// From the first element to the last.
  std::size_t len = 0;
};

DlpackType dlpack_type(Scalar scalar);
/// As NumPy and PyTorch spell it.
std::string dlpack_name(DlpackType type);
void require_dlpack_type(DlpackType found, Scalar wanted);
void require_dlpack_device(const Client& client, int type, int id);
DlpackLayout dlpack_layout(int rank, const std::int64_t* shape, const std::int64_t* strides);

/// Among the `flags` of a `DLManagedTensorVersioned`.
inline constexpr std::uint64_t dlpack_read_only = 1;
void make_read_only(const BufferView& view);
bool is_read_only(const BufferView& view);

}  // namespace cube::detail
