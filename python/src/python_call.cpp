// The course of a call: its arguments by position and name, its geometry, and running it.
#include "python_call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "clients.hpp"
#include "scoped_value.hpp"

namespace cube::detail::python {

PythonCall::PythonCall(const Signature& signature, PyObject* const* arguments, std::size_t count,
                       PyObject* keywords)
    : signature_(signature) {
  const std::size_t leading = signature.is_kernel ? 2 : 0;
  if (signature.is_kernel) {
    if (count < leading || !PyTuple_Check(arguments[0]) || PyTuple_Size(arguments[0]) != 2) {
      throw Mismatch(PyExc_TypeError,
                     fmt::format("a launch takes a count of cubes and their size, as in "
                                 "{}[count, 256](...)",
                                 signature.name));
    }
    const auto sides = [&](Py_ssize_t index, const char* name) {
      return read_sides({from_python(PyTuple_GetItem(arguments[0], index)), nullptr, name});
    };
    static_cast<Sides&>(geometry_.count) = sides(0, "count");
    static_cast<Sides&>(geometry_.dim) = sides(1, "dim");
    geometry_.checked = arguments[1] == Py_True;
  }
  bind(arguments + leading, count - leading, keywords);
}

Sides PythonCall::read_sides(const Argument& given) {
  PyObject* object = to_python(given.object);
  if (!PyTuple_Check(object) && !PyList_Check(object)) return {read_integer(given, Scalar::U64)};
  std::array<std::size_t, 3> sides{1, 1, 1};
  const std::span<const Object> items = read_list(given, 1, sides.size());
  for (std::size_t i = 0; i < items.size(); ++i)
    sides[i] = read_integer(given.item(items[i], i), Scalar::U64);
  return {sides[0], sides[1], sides[2]};
}

void PythonCall::bind(PyObject* const* arguments, std::size_t count, PyObject* keywords) {
  const std::vector<Parameter>& parameters = signature_.parameters;
  const auto refuse_call = [&](const std::string& problem) {
    throw Mismatch(PyExc_TypeError, fmt::format("{}() {}", signature_.name, problem));
  };
  if (count > parameters.size())
    refuse_call(fmt::format("takes {} arguments, and was given {}", parameters.size(), count));
  for (std::size_t i = 0; i < parameters.size(); ++i)
    arguments_.push_back(i < count ? arguments[i] : nullptr);

  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_Size(keywords); ++i) {
    const std::string_view name = text_of(PyTuple_GetItem(keywords, i));
    const auto found = std::ranges::find(parameters, name, &Parameter::name);
    if (found == parameters.end()) refuse_call(fmt::format("has no parameter '{}'", name));
    PyObject*& slot = arguments_.data()[found - parameters.begin()];
    if (slot != nullptr) refuse_call(fmt::format("was given '{}' twice", name));
    slot = arguments[count + i];
  }
  for (std::size_t i = count; i < parameters.size(); ++i) {
    if (arguments_.data()[i] == nullptr && !parameters[i].has_default)
      refuse_call(fmt::format("is missing the argument '{}'", parameters[i].name));
  }
}

Argument PythonCall::argument(std::size_t index) const {
  const Parameter& parameter = signature_.parameters[index];
  return {from_python(arguments_.data()[index]), nullptr, parameter.name.c_str(), 0,
          parameter.is_comptime};
}

std::string PythonCall::path_of(const Argument& given) {
  if (given.whole == nullptr) return given.name;
  return given.name != nullptr ? fmt::format("{}.{}", path_of(*given.whole), given.name)
                               : fmt::format("{}[{}]", path_of(*given.whole), given.index);
}

void PythonCall::refuse(PyObject* kind, const Argument& given, std::string_view problem) const {
  throw Mismatch(kind, fmt::format("{}(): '{}' {}", signature_.name, path_of(given), problem));
}

void PythonCall::refuse_type(const Argument& given, std::string_view wanted) const {
  refuse(PyExc_TypeError, given,
         fmt::format("must be {}, not {}", wanted, type_name_of(to_python(given.object))));
}

Object PythonCall::kept(PyObject* object) {
  return from_python(objects_.emplace_back(checked(object)).get());
}

/// The host device needs LLVM, so it is not opened for a function that only reads and writes
/// memory.
void PythonCall::take_client() {
  if (gpu_ >= 0 || signature_.needs_client || is_host_client_open())
    client_ = client_on(gpu_, stream_);
}

void PythonCall::run(Body work) {
  if (library_ == nullptr) {
    take_client();
    library_ = &default_library();
  }
  if (!client_) {
    const WithoutGil released;
    return work();
  }
  Queue& queue = client_->__cube_queue();
  try {
    const WithoutGil released;
    const ScopedValue lender(queue.device().thread_state().lender,
                             library_->has_allocator ? static_cast<Lender*>(this) : nullptr);
    queue.release_graphs();
    work();
  } catch (const ReadOnlyError& error) {
    finish();
    const auto found = std::ranges::find(read_only_, error.allocation, &ReadOnly::allocation);
    if (found == read_only_.end()) throw;
    refuse(PyExc_ValueError, {.name = found->path.c_str()}, "is read-only, and would be written");
  } catch (const PythonError&) {
    throw;
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void PythonCall::finish() {
  if (gpu_ >= 0 && !must_wait_) return;
  if (gpu_ >= 0 && client_->__cube_queue().is_capturing()) {
    throw Mismatch(PyExc_ValueError,
                   fmt::format("{}(): in a graph's capture, every tensor's library must have that "
                               "stream as its current one",
                               signature_.name));
  }
  try {
    const WithoutGil released;
    client_->sync();
  } catch (const Error& error) {
    report_later(error.what());
  }
}

}  // namespace cube::detail::python
