// Tensors to and from other libraries, with no copy. It needs DLPack's header, 0.6 or later.
//
// DLPack does not order work. Use a client on the other library's stream, or an event.
#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>
#include <memory>

#include "cube/client/client.hpp"
#include "cube/client/error.hpp"
#include "cube/data/narrow_float.hpp"
#include "cube/detail/dlpack_layout.hpp"

namespace cube {
namespace detail {

template <class Managed>
concept ManagedTensor = requires(Managed* managed) {
  managed->dl_tensor;
  managed->deleter(managed);
};

template <class T>
Tensor<T> import_tensor(const Client& client, const DLTensor& tensor,
                        std::shared_ptr<const void> owner) {
  require_dlpack_device(client, tensor.device.device_type, tensor.device.device_id);
  require_dlpack_type({tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes}, scalar_of<T>());
  const DlpackLayout layout = dlpack_layout(tensor.ndim, tensor.shape, tensor.strides);
  auto* first =
      reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset);
  return {client.wrap(first, layout.len, std::move(owner)), layout.shape, layout.strides};
}

}  // namespace detail

/// Borrows the memory, which the caller keeps until the work on it has finished.
///
/// Throws `Error` for another device or element type, negative strides, or more than 8 axes.
template <Number T>
Tensor<T> from_dlpack(const Client& client, const DLTensor& tensor) {
  return detail::import_tensor<T>(client, tensor, nullptr);
}

/// Takes over a `DLManagedTensor` or a `DLManagedTensorVersioned`, and calls its deleter when the
/// tensor and the work on it are gone. If this throws, it is still the caller's.
///
/// If it is flagged as read-only, a launch or a transfer that would write to it throws `Error`.
template <Number T, detail::ManagedTensor Managed>
Tensor<T> from_dlpack(const Client& client, Managed* managed) {
  if (managed == nullptr) throw Error("the DLPack tensor is null");
  if constexpr (requires { managed->version; }) {
    if (managed->version.major != 1) throw Error("the DLPack tensor is not of version 1");
  }
  struct Release {
    void operator()(Managed* taken) const {
      if (taken->deleter != nullptr) taken->deleter(taken);
    }
  };
  const auto owner = std::make_shared<std::unique_ptr<Managed, Release>>();
  Tensor<T> tensor = detail::import_tensor<T>(client, managed->dl_tensor, owner);
  if constexpr (requires { managed->flags; }) {
    if ((managed->flags & detail::dlpack_read_only) != 0)
      detail::make_read_only(tensor.__cube_view());
  }
  owner->reset(managed);
  return tensor;
}

/// The result keeps the tensor alive until its deleter is called. `client` is on the stream that
/// the other library will use. `Managed` may also be `DLManagedTensorVersioned`, and must be for a
/// read-only tensor.
template <detail::ManagedTensor Managed = DLManagedTensor, Number T>
Managed* to_dlpack(const Client& client, const Tensor<T>& tensor) {
  struct Export {
    Tensor<T> tensor;
    std::array<std::int64_t, max_rank> shape{}, strides{};
    Managed managed{.dl_tensor = {.device = {kDLCPU, 0}}};
  };
  auto exported = std::make_unique<Export>(Export{tensor});
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    exported->shape[axis] = static_cast<std::int64_t>(tensor.shape(axis));
    exported->strides[axis] = static_cast<std::int64_t>(tensor.stride(axis));
  }
  const detail::DlpackType type = detail::dlpack_type(scalar_of<T>());
  const int gpu = client.gpu_index();
  Managed& managed = exported->managed;
  managed.dl_tensor = {
      .data = client.pointer_to(tensor),
      .device = gpu < 0 ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, gpu},
      .ndim = static_cast<int>(tensor.rank()),
      .dtype = {static_cast<std::uint8_t>(type.code), static_cast<std::uint8_t>(type.bits), 1},
      .shape = exported->shape.data(),
      .strides = exported->strides.data(),
      .byte_offset = 0};
  const bool is_read_only = detail::is_read_only(tensor.__cube_view());
  if constexpr (requires { managed.version; }) {
    // The codes of fp8 came with 1.1.
    managed.version = {1, std::is_same_v<T, e4m3> || std::is_same_v<T, e5m2> ? 1U : 0U};
  }
  if constexpr (requires { managed.flags; }) {
    managed.flags = is_read_only ? detail::dlpack_read_only : 0;
  } else if (is_read_only) {
    throw Error("a read-only tensor can leave only as a DLManagedTensorVersioned");
  }
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  managed.manager_ctx = exported.release();
  return &managed;
}

}  // namespace cube
