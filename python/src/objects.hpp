// Python's objects and errors, through its stable ABI.
#pragma once

#include <Python.h>  // IWYU pragma: export

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cube::detail::python {

/// Python's error indicator is set.
struct PythonError {};

/// An argument that does not fit. `kind` is `PyExc_TypeError` or `PyExc_ValueError`.
struct Mismatch : std::runtime_error {
  Mismatch(PyObject* exception, const std::string& message)
      : std::runtime_error(message), kind(exception) {}

  PyObject* kind;
};

struct DropReference {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Reference = std::unique_ptr<PyObject, DropReference>;

/// Takes a new reference from a function that gives null on failure.
inline Reference checked(PyObject* object) {
  if (object == nullptr) throw PythonError();
  return Reference(object);
}

inline Reference shared(PyObject* object) { return Reference(Py_NewRef(object)); }

inline Reference attribute(PyObject* object, const char* name) {
  return checked(PyObject_GetAttrString(object, name));
}

inline Reference imported(const char* module, const char* name) {
  return attribute(checked(PyImport_ImportModule(module)).get(), name);
}

/// Of a `str`, and for as long as that lasts.
std::string_view text_of(PyObject* string);
Reference string_of(std::string_view text);
std::string printed(PyObject* object);
std::string type_name_of(PyObject* object);
bool is_true(PyObject* object);

/// Clears Python's error, and gives its message. One that is no `Exception` stays, and is thrown.
std::string take_error_message();

/// Makes the exception that is being handled Python's error.
void raise_current_exception() noexcept;

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_UNLOCKED;
};

/// The body of a function that Python calls. `work` gives a `Reference`.
template <class Work>
PyObject* guarded(const Work& work) noexcept {
  try {
    return work().release();
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
}

}  // namespace cube::detail::python
