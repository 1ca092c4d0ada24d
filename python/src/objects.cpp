#include "objects.hpp"

#include <cxxabi.h>
#include <unistd.h>

#include "cube/client/error.hpp"
#include "cube/python/call.hpp"

namespace cube::detail::python {
namespace {

/// At exit, Python unwinds a daemon thread that asks for the GIL. Destructors that need the GIL
/// would then run without it, so the thread sleeps instead.
template <class Request>
void take_gil(const Request& request) {
  try {
    request();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

void raise_as(PyObject* kind, const std::exception& error) {
  PyErr_SetObject(kind, string_of(error.what()).get());
}

void raise_as(const char* name, const Error& error) {
  raise_as(imported("cube._errors", name).get(), error);
}

void translate_current_exception() {
  try {
    throw;
  } catch (const PythonError&) {
    throw;
  } catch (const Mismatch& error) {
    raise_as(error.kind, error);
  } catch (const UnsupportedError& error) {
    raise_as("UnsupportedError", error);
  } catch (const InternalError& error) {
    raise_as("InternalError", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  } catch (const TypeError& error) {
    raise_as(PyExc_TypeError, error);
  } catch (const std::invalid_argument& error) {
    raise_as(PyExc_ValueError, error);
  } catch (const std::out_of_range& error) {
    raise_as(PyExc_IndexError, error);
  } catch (const std::bad_alloc& error) {
    raise_as(PyExc_MemoryError, error);
  } catch (const std::exception& error) {
    raise_as(PyExc_RuntimeError, error);
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "the C++ threw something that is no std::exception");
  }
}

}  // namespace

std::string_view text_of(PyObject* string) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(string, &size);
  if (text == nullptr) throw PythonError();
  return {text, static_cast<std::size_t>(size)};
}

Reference string_of(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

std::string printed(PyObject* object) {
  return std::string(text_of(checked(PyObject_Str(object)).get()));
}

std::string type_name_of(PyObject* object) {
  return printed(attribute(reinterpret_cast<PyObject*>(Py_TYPE(object)), "__name__").get());
}

bool is_true(PyObject* object) {
  const int truth = PyObject_IsTrue(object);
  if (truth < 0) throw PythonError();
  return truth != 0;
}

std::string take_error_message() {
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw PythonError();
  PyObject *kind = nullptr, *error = nullptr, *traceback = nullptr;
  PyErr_Fetch(&kind, &error, &traceback);
  PyErr_NormalizeException(&kind, &error, &traceback);
  const Reference owners[]{Reference(kind), Reference(error), Reference(traceback)};
  const std::string message = printed(error);
  return message.substr(0, message.find('\n'));
}

void raise_current_exception() noexcept {
  try {
    translate_current_exception();
  } catch (const PythonError&) {  // NOLINT(bugprone-empty-catch): Python has the error.
  }
}

WithoutGil::~WithoutGil() {
  take_gil([&] { PyEval_RestoreThread(state_); });
}

WithGil::WithGil() {
  take_gil([&] { state_ = PyGILState_Ensure(); });
}

}  // namespace cube::detail::python
