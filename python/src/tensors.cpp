// Arguments and results that are tensors, and the memory that their library lends.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "clients.hpp"
#include "expand/types.hpp"
#include "python_call.hpp"

namespace cube::detail::python {
namespace {

/// A tf32 travels as the float that it is.
DlpackType type_for(Scalar scalar) {
  return dlpack_type(scalar == Scalar::TF32 ? Scalar::F32 : scalar);
}

bool is_complex(const TypeInfo& lane) {
  const std::string_view name = lane.name;
  return name == "std::complex<float>" || name == "std::complex<double>";
}

/// Whether an item is several of a tensor's numbers.
bool takes_an_axis(const TypeInfo& lane) {
  return lane.kind != TypeKind::Number && !is_complex(lane);
}

/// A number itself, or what a struct is wholly made of, or else bytes.
DlpackType type_in(const TypeInfo& lane) {
  if (lane.kind == TypeKind::Number) return type_for(lane.scalar);
  if (is_complex(lane)) return {dl::complex_code, static_cast<unsigned>(8 * lane.size), 1};
  std::optional<Scalar> common;
  bool is_uniform = true;
  for_each_leaf(lane, [&](std::size_t /*offset*/, const TypeInfo& leaf) {
    if (!common) common = leaf.scalar;
    is_uniform = is_uniform && leaf.kind == TypeKind::Number && leaf.scalar == *common;
  });
  return type_for(is_uniform ? common.value_or(Scalar::U8) : Scalar::U8);
}

bool records_fit(PyObject* array, const TypeInfo& lane) {
  const Reference numbers = checked(PyList_New(0)), offsets = checked(PyDict_New());
  for_each_leaf(lane, [&](std::size_t offset, const TypeInfo& leaf) {
    const Scalar scalar = leaf.kind == TypeKind::Number ? leaf.scalar : Scalar::U64;
    checked(PyObject_CallMethod(numbers.get(), "append", "((ks))", offset,
                                name_of(type_for(scalar)).c_str()));
  });
  for (const FieldInfo& field : lane.fields)
    checked(PyObject_CallMethod(offsets.get(), "setdefault", "sk", field.name, field.offset));
  return is_true(
      checked(PyObject_CallFunctionObjArgs(imported("cube._libraries", "records_fit").get(), array,
                                           numbers.get(), offsets.get(), nullptr))
          .get());
}

std::string device_name(int gpu) { return gpu < 0 ? "the host" : fmt::format("cuda:{}", gpu); }

/// The libraries reuse memory in the stream's order, so `owner` need not wait for the work.
Queue::Handle borrow(Queue& queue, std::uint64_t address, std::size_t size,
                     std::shared_ptr<const void> owner) {
  struct Borrowed {
    std::shared_ptr<const void> owner;
    Queue::Handle allocation;
  };
  auto borrowed =
      std::make_shared<Borrowed>(Borrowed{std::move(owner), queue.borrow(address, size)});
  return {borrowed, borrowed->allocation.get()};
}

Dims without_last(const Dims& dims, std::size_t divisor) {
  std::vector<std::size_t> numbers(dims.begin(), dims.end() - 1);
  for (std::size_t& number : numbers) number /= divisor;
  return numbers;
}

Dims with_last(const Dims& dims, std::size_t factor, std::size_t last) {
  std::vector<std::size_t> numbers(dims.begin(), dims.end());
  for (std::size_t& number : numbers) number *= factor;
  numbers.push_back(last);
  return numbers;
}

/// Whether the last axis is `count` adjacent numbers, and the others move by whole runs of them.
bool has_runs_of(const UntypedTensor& tensor, std::size_t count) {
  const std::size_t rank = tensor.shape.size();
  if (rank == 0 || tensor.shape[rank - 1] != count) return false;
  if (element_count(tensor.shape) == 0) return true;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::size_t stride = tensor.strides[axis];
    if (tensor.shape[axis] > 1 && (axis + 1 == rank ? stride != 1 : stride % count != 0))
      return false;
  }
  return true;
}

}  // namespace

bool PythonCall::is_tensor(const Argument& given) const {
  return library_of(to_python(given.object)) != nullptr;
}

Imported PythonCall::import_argument(const Argument& given) {
  PyObject* object = to_python(given.object);
  const Library* library = library_of(object);
  if (library == nullptr) refuse_type(given, "a tensor");
  Imported taken;
  try {
    taken = import_tensor(*library, object, gpu_ < 0 ? std::nullopt : std::optional(stream_));
  } catch (const PythonError&) {
    PyObject* kind = PyErr_ExceptionMatches(PyExc_TypeError) ? PyExc_TypeError : PyExc_ValueError;
    refuse(kind, given, "cannot be shared by its library: " + take_error_message());
  }
  settle_device(given, taken);
  return taken;
}

void PythonCall::settle_device(const Argument& given, const Imported& imported) {
  const std::optional<int> gpu = imported.gpu();
  if (!gpu) refuse(PyExc_ValueError, given, "is neither on the host nor on a CUDA device");
  if (library_ == nullptr) {
    gpu_ = *gpu;
    stream_ = imported.stream.value_or(0);
    take_client();
    first_tensor_ = to_python(given.object);
    library_ = library_of(first_tensor_);
    const Argument* outermost = &given;
    while (outermost->whole != nullptr) outermost = outermost->whole;
    first_tensor_name_ = outermost->name;
  } else if (*gpu != gpu_) {
    refuse(PyExc_ValueError, given,
           fmt::format("is on {}, and '{}' is on {}", device_name(*gpu), first_tensor_name_,
                       device_name(gpu_)));
  }
  must_wait_ = must_wait_ || imported.stream != stream_;
}

std::size_t PythonCall::choose(const Argument& given, std::span<const Scalar> types) {
  chosen_ = import_argument(given);
  const auto found = std::ranges::find(types, chosen_->type, type_for);
  if (found != types.end()) return found - types.begin();
  std::vector<std::string> names;
  for (const Scalar type : types) names.push_back(name_of(type_for(type)));
  refuse(PyExc_TypeError, given,
         fmt::format("holds {}, and must hold one of {}", name_of(chosen_->type),
                     fmt::join(names, ", ")));
}

void PythonCall::require_type(const Argument& given, DlpackType found, const TypeInfo& lane) const {
  const DlpackType wanted = type_in(lane);
  if (found == wanted || (takes_an_axis(lane) && found == type_for(Scalar::U8))) return;
  if (found.code != dl::opaque_code || !takes_an_axis(lane)) {
    refuse(PyExc_TypeError, given,
           fmt::format("holds {}, and must hold {}", name_of(found), name_of(wanted)));
  }
  PyObject* array = to_python(given.object);
  if (records_fit(array, lane)) return;
  refuse(PyExc_TypeError, given,
         fmt::format("holds {}, whose fields are not those of a {}",
                     printed(attribute(array, "dtype").get()), lane.name));
}

/// The shape and strides in lanes, and a view that has only its address and length.
UntypedTensor PythonCall::layout_of(const Argument& given, const Imported& imported,
                                    const TensorNeeds& needs) const {
  const TypeInfo& lane = *needs.lane;
  const bool is_struct = takes_an_axis(lane);
  const dl::Tensor& source = *imported.tensor;
  const auto rank = static_cast<std::size_t>(source.rank);
  if (rank > max_rank)
    refuse(PyExc_ValueError, given,
           fmt::format("has {} axes, and the limit is {}", rank, max_rank));
  std::array<std::size_t, max_rank> shape{}, strides{};
  std::copy_n(source.shape, rank, shape.begin());
  UntypedTensor tensor{.shape = std::span<const std::size_t>(shape.data(), rank)};
  for (std::size_t axis = 0; source.strides != nullptr && axis < rank; ++axis) {
    if (source.strides[axis] < 0 && shape[axis] > 1)
      refuse(PyExc_ValueError, given, "has a negative stride; pass a copy");
    strides[axis] = std::abs(source.strides[axis]);
  }
  tensor.strides = source.strides == nullptr ? compact_strides(tensor.shape)
                                             : Dims(std::span(strides).first(rank));
  if (is_struct) {
    const std::size_t count = 8 * lane.size / imported.type.bits;
    if (!has_runs_of(tensor, count)) {
      refuse(PyExc_ValueError, given,
             fmt::format("has the shape {} and the strides {}, and its last axis must be the {} "
                         "adjacent numbers of a {}",
                         tensor.shape.to_string(), tensor.strides.to_string(), count, lane.name));
    }
    tensor.shape = without_last(tensor.shape, 1);
    tensor.strides = without_last(tensor.strides, count);
  }
  if (needs.is_flat && !is_compact(tensor.shape, tensor.strides)) {
    refuse(PyExc_ValueError, given,
           fmt::format("must be contiguous, and has the shape {} with the strides {}; pass a "
                       "contiguous copy, or take a cube::Tensor",
                       tensor.shape.to_string(), tensor.strides.to_string()));
  }
  tensor.view.len = span_of(tensor.shape, tensor.strides);
  tensor.view.address = tensor.view.len == 0 ? 0 : imported.address();
  return tensor;
}

void PythonCall::make_lines(const Argument& given, UntypedTensor& tensor, std::size_t width,
                            const TensorNeeds& needs) const {
  try {
    if (!needs.is_flat) require_line_width(tensor.shape, tensor.strides, width);
    tensor.view = tensor.view.with_width(width, needs.lane->size);
  } catch (const Error& error) {
    refuse(PyExc_ValueError, given, fmt::format("does not make such lines: {}", error.what()));
  }
}

UntypedTensor PythonCall::read_tensor(const Argument& given, const TensorNeeds& needs) {
  PyObject* object = to_python(given.object);
  if (needs.has_lines && !is_tensor(given) &&
      PyObject_IsInstance(object, imported("cube._libraries", "Lines").get()) == 1) {
    Argument inner = given;
    inner.object = kept(attribute(object, "tensor").release());
    const Argument width{kept(attribute(object, "width").release()), &given, "width"};
    UntypedTensor tensor = read_tensor(inner, needs);
    make_lines(given, tensor, read_integer(width, Scalar::U32), needs);
    return tensor;
  }

  Imported taken = chosen_ ? *std::exchange(chosen_, std::nullopt) : import_argument(given);
  require_type(given, taken.type, *needs.lane);
  UntypedTensor tensor = layout_of(given, taken, needs);
  if (taken.is_read_only && needs.is_written)
    refuse(PyExc_ValueError, given, "is read-only, and its parameter is not const");
  BufferView& view = tensor.view;
  if (view.len == 0) return tensor;
  if (view.address == 0) refuse(PyExc_ValueError, given, "has no memory");
  const std::size_t size = needs.lane->size;
  if (const std::size_t alignment = item_alignment(size); view.address % alignment != 0)
    refuse(PyExc_ValueError, given, fmt::format("must start at a multiple of {} bytes", alignment));
  if (!client_) {
    keep(std::move(taken.tensor));
    return tensor;
  }
  view.allocation =
      borrow(client_->__cube_queue(), view.address, view.len * size, std::move(taken.tensor));
  if (taken.is_read_only) {
    make_read_only(view);
    read_only_.push_back({view.allocation.get(), path_of(given)});
  }
  return tensor;
}

Queue::Handle PythonCall::lend(Queue& queue, std::size_t size) {
  if (&queue != &client_->__cube_queue()) return nullptr;
  const WithGil held;
  Reference memory = checked(PyObject_CallMethod(library_->object, "allocate", "On", first_tensor_,
                                                 static_cast<Py_ssize_t>(size)));
  if (memory.get() == Py_None) return nullptr;
  PyObject* owner = nullptr;
  unsigned long long address = 0;
  if (PyArg_ParseTuple(memory.get(), "OK", &owner, &address) == 0) throw PythonError();
  const std::shared_ptr<PyObject> loan(Py_NewRef(owner), [](PyObject* returned) {
    if (Py_IsInitialized() == 0) return;
    const WithGil held_again;
    Py_DecRef(returned);
  });
  loans_[address] = loan;
  return borrow(queue, address, size, loan);
}

Object PythonCall::make_tensor(const UntypedTensor& tensor, const TypeInfo& lane) {
  Exported exported{tensor, type_in(lane), gpu_};
  const auto& [view, shape, strides] = exported.tensor;
  if (view.allocation != nullptr && view.allocation->device() != &client_->__cube_queue().device())
    throw Error(fmt::format("{}() returns an array of another client", signature_.name));
  if (takes_an_axis(lane)) {
    const std::size_t count = 8 * lane.size / exported.type.bits;
    exported.tensor = {view, with_last(shape, 1, count), with_last(strides, count, 1)};
  }
  const auto tuple_of = [&](const Dims& dims) {
    InlineVector<Object, max_rank> numbers;
    for (const std::size_t number : dims) numbers.push_back(make_integer(number, false));
    return make_tuple({numbers.data(), numbers.size()});
  };
  const std::uint64_t start = view.allocation == nullptr ? 0 : view.allocation->address();
  const auto found = loans_.find(start);
  const std::shared_ptr<PyObject> loan = found == loans_.end() ? nullptr : found->second.lock();
  return kept(PyObject_CallMethod(
      library_->object, "receive", "O(OsOOiKOOK)", first_tensor_ ? first_tensor_ : Py_None,
      hold(exported).get(), name_of(exported.type).c_str(), tuple_of(shape), tuple_of(strides),
      gpu_, view.address, make_bool(is_read_only(view)), loan ? loan.get() : Py_None,
      view.address - start));
}

}  // namespace cube::detail::python
