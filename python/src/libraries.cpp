#include "libraries.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace cube::detail::python {
namespace {

constexpr const char* holder_name = "cube.tensor";

template <class T>
T* pointer_in(PyObject* capsule, const char* name = T::capsule_name) {
  void* pointer = PyCapsule_GetPointer(capsule, name);
  if (pointer == nullptr) throw PythonError();
  return static_cast<T*>(pointer);
}

Library read_library(Reference object) {
  const Reference capsule = attribute(object.get(), "exchange_api");
  const dl::ExchangeApi* exchange =
      capsule.get() == Py_None ? nullptr : pointer_in<dl::ExchangeApi>(capsule.get());
  while (exchange != nullptr && exchange->version.major != 1) exchange = exchange->previous;
  const bool is_immutable = is_true(attribute(object.get(), "is_immutable").get());
  const bool has_allocator = is_true(attribute(object.get(), "has_allocator").get());
  Reference veto = attribute(object.get(), "exchange_veto");
  return {object.release(), exchange, veto.get() == Py_None ? nullptr : veto.release(),
          is_immutable, has_allocator};
}

template <class Managed>
Imported adopt(Managed* managed) {
  const std::shared_ptr<Managed> owner(managed, [](Managed* taken) {
    if (taken->deleter != nullptr) taken->deleter(taken);
  });
  const dl::Tensor& tensor = managed->tensor;
  Imported taken{{owner, &tensor}, {tensor.code, tensor.bits, tensor.lanes}};
  if constexpr (requires { managed->flags; })
    taken.is_read_only = (managed->flags & dlpack_read_only) != 0;
  return taken;
}

template <class Managed>
Imported consume(PyObject* capsule) {
  auto* managed = pointer_in<Managed>(capsule);
  PyCapsule_SetName(capsule, Managed::used_capsule_name);
  return adopt(managed);
}

Imported import_directly(const dl::ExchangeApi& exchange, PyObject* object) {
  dl::VersionedTensor* managed = nullptr;
  if (exchange.from_object(object, &managed) != 0) throw PythonError();
  Imported taken = adopt(managed);
  if (taken.gpu() >= 0) {
    void* stream = nullptr;
    if (exchange.current_stream(dl::DeviceType::Cuda, *taken.gpu(), &stream) != 0)
      throw PythonError();
    taken.stream = std::bit_cast<StreamNumber>(stream);
  }
  return taken;
}

Imported import_through_python(const Library& library, PyObject* object,
                               std::optional<StreamNumber> stream) {
  const Reference number = stream ? checked(PyLong_FromSize_t(*stream)) : shared(Py_None);
  const Reference parts =
      checked(PyObject_CallMethod(library.object, "export", "OO", object, number.get()));
  PyObject *capsule = nullptr, *own_stream = nullptr;
  int code = -1;
  if (PyArg_ParseTuple(parts.get(), "OO|i", &capsule, &own_stream, &code) == 0) throw PythonError();
  Imported taken = PyCapsule_IsValid(capsule, dl::VersionedTensor::capsule_name) != 0
                       ? consume<dl::VersionedTensor>(capsule)
                       : consume<dl::LegacyTensor>(capsule);
  if (own_stream != Py_None) taken.stream = PyLong_AsSize_t(own_stream);
  if (code >= 0) taken.type.code = code;
  return taken;
}

template <class Managed>
Reference capsule_for(const Exported& exported) {
  struct Context {
    BufferView view;
    std::array<std::int64_t, max_rank> shape{}, strides{};
    Managed managed{};
  };
  const auto& [tensor, type, gpu] = exported;
  auto* context = new Context{tensor.view};
  std::ranges::copy(tensor.shape, context->shape.begin());
  std::ranges::copy(tensor.strides, context->strides.begin());
  Managed& managed = context->managed;
  managed.tensor = {.data = std::bit_cast<void*>(tensor.view.address),
                    .device_type = gpu < 0 ? dl::DeviceType::Cpu : dl::DeviceType::Cuda,
                    .device_id = std::max(gpu, 0),
                    .rank = static_cast<std::int32_t>(tensor.shape.size()),
                    .code = static_cast<std::uint8_t>(type.code),
                    .bits = static_cast<std::uint8_t>(type.bits),
                    .lanes = 1,
                    .shape = context->shape.data(),
                    .strides = context->strides.data()};
  managed.context = context;
  managed.deleter = [](Managed* self) { delete static_cast<Context*>(self->context); };
  if constexpr (requires { managed.flags; }) {
    managed.version = {1, 1};
    managed.flags = is_read_only(tensor.view) ? dlpack_read_only : 0;
  }
  return checked(PyCapsule_New(&managed, Managed::capsule_name, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::capsule_name) != 0) consume<Managed>(capsule);
  }));
}

}  // namespace

const Library* library_of(PyObject* object) {
  static auto& libraries = *new std::unordered_map<PyObject*, std::optional<Library>>;
  auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  auto found = libraries.find(type);
  if (found == libraries.end()) {
    Reference library = checked(PyObject_CallFunctionObjArgs(
        imported("cube._libraries", "library_for").get(), type, nullptr));
    std::optional<Library> entry;
    if (library.get() != Py_None) entry = read_library(std::move(library));
    found = libraries.emplace(Py_NewRef(type), entry).first;
  }
  return found->second ? &*found->second : nullptr;
}

const Library& default_library() {
  static std::optional<Library> library;
  if (!library) library = read_library(imported("cube._libraries", "NUMPY"));
  return *library;
}

std::string name_of(DlpackType type) {
  return type.code == dl::opaque_code ? "records" : dlpack_name(type);
}

std::uint64_t Imported::address() const {
  return std::bit_cast<std::uintptr_t>(tensor->data) + tensor->byte_offset;
}

std::optional<int> Imported::gpu() const {
  switch (tensor->device_type) {
    case dl::DeviceType::Cpu:
    case dl::DeviceType::CudaHost: return -1;
    case dl::DeviceType::Cuda:
    case dl::DeviceType::CudaManaged: return tensor->device_id;
  }
  return std::nullopt;
}

Imported import_tensor(const Library& library, PyObject* object,
                       std::optional<StreamNumber> stream) {
  std::optional<Imported> taken;
  const auto is_vetoed = [&] {
    return library.veto != nullptr &&
           is_true(checked(PyObject_CallFunctionObjArgs(library.veto, object, nullptr)).get());
  };
  if (library.exchange != nullptr && !is_vetoed())
    taken = import_directly(*library.exchange, object);
  // A complex tensor may stand for its conjugate, which only that way looks for.
  if (!taken || taken->type.code == dl::complex_code || (stream && taken->stream != stream))
    taken = import_through_python(library, object, stream);
  taken->is_read_only |= library.is_immutable;
  return *std::move(taken);
}

Reference hold(Exported exported) {
  return checked(PyCapsule_New(new Exported(std::move(exported)), holder_name, [](PyObject* self) {
    delete pointer_in<Exported>(self, holder_name);
  }));
}

Reference to_dlpack(PyObject* holder, bool is_versioned) {
  const Exported& exported = *pointer_in<Exported>(holder, holder_name);
  return is_versioned ? capsule_for<dl::VersionedTensor>(exported)
                      : capsule_for<dl::LegacyTensor>(exported);
}

}  // namespace cube::detail::python
