// Tensors from and to the libraries of Python. `_libraries.py` has what is particular to each.
#pragma once

#include <optional>

#include "cube/detail/dlpack_layout.hpp"
#include "cube/python/call.hpp"
#include "dlpack_abi.hpp"
#include "objects.hpp"

namespace cube::detail::python {

/// A `cudaStream_t`, as Python has it.
using StreamNumber = std::uintptr_t;

/// A `Library` of `_libraries.py`, which is never freed.
struct Library {
  PyObject* object;
  /// A way to its tensors that runs no Python, or null.
  const dl::ExchangeApi* exchange;
  /// A method of the tensors that is true if that way would give wrong numbers, or null.
  PyObject* veto;
  bool is_immutable;
  bool has_allocator;
};

/// Null if the object is no tensor.
const Library* library_of(PyObject* object);
/// For the results of a call that has no tensor.
const Library& default_library();

/// A structured array holds "records".
std::string name_of(DlpackType type);

struct Imported {
  /// It owns the memory.
  std::shared_ptr<const dl::Tensor> tensor;
  DlpackType type;
  bool is_read_only = false;
  /// The library's current stream on a GPU, if it has any.
  std::optional<StreamNumber> stream;

  [[nodiscard]] std::uint64_t address() const;
  /// -1 on the host, and nothing on a kind of device that Cube lacks.
  [[nodiscard]] std::optional<int> gpu() const;
};

/// With a `stream`, the library orders that after its own work on the tensor.
Imported import_tensor(const Library& library, PyObject* object,
                       std::optional<StreamNumber> stream = {});

/// A tensor on its way to a library.
struct Exported {
  UntypedTensor tensor;
  DlpackType type;
  int gpu;
};

/// A capsule that owns it.
Reference hold(Exported exported);
/// The DLPack capsule for one of those.
Reference to_dlpack(PyObject* holder, bool is_versioned);

}  // namespace cube::detail::python
