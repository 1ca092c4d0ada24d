// Arguments and results that are not tensors.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/ir.hpp"
#include "python_call.hpp"

namespace cube::detail::python {
namespace {

template <class Named>
std::string names_of(std::span<const Named> all) {
  std::vector<std::string_view> names;
  for (const Named& one : all) names.emplace_back(one.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Null, with no error, if the object has none.
PyObject* attribute_if_any(PyObject* object, const char* name) {
  PyObject* value = PyObject_GetAttrString(object, name);
  if (value != nullptr) return value;
  if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0) throw PythonError();
  PyErr_Clear();
  return nullptr;
}

}  // namespace

bool PythonCall::is_none(const Argument& given) const { return to_python(given.object) == Py_None; }

bool PythonCall::read_bool(const Argument& given) {
  PyObject* object = to_python(given.object);
  if (PyBool_Check(object)) return object == Py_True;
  // NumPy's bool is no integer, but is a number.
  if (PyFloat_Check(object) || is_tensor(given) || PyNumber_Check(object) == 0)
    refuse_type(given, "a bool");
  const double number = read_real(given);
  if (number != 0 && number != 1) refuse_type(given, "a bool");
  return number == 1;
}

std::uint64_t PythonCall::read_integer(const Argument& given, Scalar type) {
  const Reference number(PyNumber_Index(to_python(given.object)));
  if (number == nullptr) {
    take_error_message();
    refuse_type(given, "an int");
  }
  const std::uint64_t most =
      ~std::uint64_t{0} >> (64 - 8 * ir::size_of(type) + ir::is_signed(type));
  const std::int64_t least = ir::is_signed(type) ? -static_cast<std::int64_t>(most) - 1 : 0;
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(number.get(), &overflow);
  if (overflow == 0 && value >= least && (value < 0 || std::cmp_less_equal(value, most)))
    return static_cast<std::uint64_t>(value);
  if (overflow > 0 && type == Scalar::U64) {
    const std::uint64_t large = PyLong_AsUnsignedLongLong(number.get());
    if (PyErr_Occurred() == nullptr) return large;
    PyErr_Clear();
  }
  refuse(PyExc_ValueError, given,
         fmt::format("is {}, and must be from {} to {}", printed(number.get()), least, most));
}

double PythonCall::read_real(const Argument& given) {
  const double value = PyFloat_AsDouble(to_python(given.object));
  if (value != -1 || PyErr_Occurred() == nullptr) return value;
  const bool is_too_large = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
  take_error_message();
  if (is_too_large) refuse(PyExc_ValueError, given, "is too large for a float");
  refuse_type(given, "a float");
}

const char* PythonCall::read_c_string(const Argument& given) {
  const std::string_view text = read_string(given);
  if (text.find('\0') != text.npos) refuse(PyExc_ValueError, given, "has a null character");
  return text.data();
}

std::string_view PythonCall::read_string(const Argument& given) {
  if (!PyUnicode_Check(to_python(given.object))) refuse_type(given, "a str");
  return text_of(to_python(given.object));
}

std::uint64_t PythonCall::read_enum(const Argument& given, Scalar type,
                                    std::span<const Enumerator> enumerators) {
  PyObject* object = to_python(given.object);
  // A member of one of Python's enums goes by its name, so that one of another enum is noticed.
  const Reference name(PyUnicode_Check(object) ? Py_NewRef(object)
                                               : attribute_if_any(object, "_name_"));
  if (name == nullptr || !PyUnicode_Check(name.get())) {
    if (PyIndex_Check(object) == 0) refuse_type(given, "one of " + names_of(enumerators));
    return type == Scalar::Bool ? read_bool(given) : read_integer(given, type);
  }
  const auto found = std::ranges::find(enumerators, text_of(name.get()), &Enumerator::name);
  if (found != enumerators.end()) return static_cast<std::uint64_t>(found->value);
  refuse(PyExc_ValueError, given,
         fmt::format("is '{}', and must be one of {}", text_of(name.get()), names_of(enumerators)));
}

std::span<Object> PythonCall::new_objects(std::size_t count) {
  const auto objects = std::make_shared<Object[]>(count);
  keep(objects);
  return {objects.get(), count};
}

std::span<const Object> PythonCall::read_list(const Argument& given, std::size_t least,
                                              std::size_t most) {
  PyObject* object = to_python(given.object);
  if (PyUnicode_Check(object) || PySequence_Check(object) == 0) refuse_type(given, "a list");
  PyObject* items = to_python(kept(PySequence_Tuple(object)));
  const auto count = static_cast<std::size_t>(PyTuple_Size(items));
  if (count < least || count > most) {
    refuse(PyExc_ValueError, given,
           least == most ? fmt::format("has {} items, and must have {}", count, least)
                         : fmt::format("has {} items, and must have {} to {}", count, least, most));
  }
  const std::span<Object> objects = new_objects(count);
  for (Py_ssize_t i = 0; Object& item : objects) item = from_python(PyTuple_GetItem(items, i++));
  return objects;
}

std::span<const Object> PythonCall::read_struct(const Argument& given,
                                                std::span<const Field> fields) {
  PyObject* object = to_python(given.object);
  const std::span<Object> values = new_objects(fields.size());
  const auto set = [&](std::string_view name, PyObject* value) {
    const auto found = std::ranges::find(fields, name, &Field::name);
    if (found == fields.end()) {
      refuse(PyExc_TypeError, given,
             fmt::format("has no field '{}': its fields are {}", name, names_of(fields)));
    }
    values[found - fields.begin()] = kept(Py_NewRef(value));
  };
  const auto has = [&](const char* name) { return PyObject_HasAttrString(object, name) != 0; };

  if (PyDict_Check(object)) {
    PyObject *name = nullptr, *value = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(object, &at, &name, &value) != 0;)
      set(printed(name), value);
  } else if (PyTuple_CheckExact(object) || PyList_Check(object)) {
    std::ranges::copy(read_list(given, 0, fields.size()), values.begin());
  } else if (std::ranges::any_of(fields, has, &Field::name)) {
    for (const Field& field : fields) {
      if (has(field.name)) set(field.name, attribute(object, field.name).get());
    }
  } else {
    refuse_type(given, "a dict, a tuple or an object with the fields " + names_of(fields));
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (values[i] == nullptr && !fields[i].has_default)
      refuse(PyExc_TypeError, given, fmt::format("is missing the field '{}'", fields[i].name));
  }
  return values;
}

Object PythonCall::make_integer(std::uint64_t bits, bool is_signed) {
  return kept(is_signed ? PyLong_FromLongLong(static_cast<std::int64_t>(bits))
                        : PyLong_FromUnsignedLongLong(bits));
}

Object PythonCall::make_list(std::span<const Object> items) {
  return kept(PySequence_List(to_python(make_tuple(items))));
}

Object PythonCall::make_tuple(std::span<const Object> items) {
  Object tuple = kept(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; Object item : items)
    PyTuple_SetItem(to_python(tuple), i++, Py_NewRef(to_python(item)));
  return tuple;
}

Object PythonCall::make_dict(std::span<const Field> fields, std::span<const Object> values) {
  Object dict = kept(PyDict_New());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (PyDict_SetItemString(to_python(dict), fields[i].name, to_python(values[i])) != 0)
      throw PythonError();
  }
  return dict;
}

}  // namespace cube::detail::python
