// One call of a module's function. values.cpp, tensors.cpp and python_call.cpp define it.
#pragma once

#include <map>
#include <vector>

#include "client/queue.hpp"
#include "inline_vector.hpp"
#include "libraries.hpp"

namespace cube::detail::python {

inline PyObject* to_python(Object object) { return reinterpret_cast<PyObject*>(object); }
inline Object from_python(PyObject* object) { return reinterpret_cast<Object>(object); }

struct Parameter {
  std::string name;
  bool has_default;
  bool is_comptime;
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  bool is_kernel, needs_client;
};

class PythonCall final : public Call, Lender {
 public:
  /// The arguments are as `METH_FASTCALL` has them. A kernel's start with its geometry, and with
  /// whether it is checked.
  PythonCall(const Signature& signature, PyObject* const* arguments, std::size_t count,
             PyObject* keywords);

  [[nodiscard]] Argument argument(std::size_t index) const override;
  [[nodiscard]] const Geometry& geometry() const override { return geometry_; }

  [[nodiscard]] bool is_none(const Argument& given) const override;
  [[nodiscard]] bool is_tensor(const Argument& given) const override;
  bool read_bool(const Argument& given) override;
  std::uint64_t read_integer(const Argument& given, Scalar type) override;
  double read_real(const Argument& given) override;
  const char* read_c_string(const Argument& given) override;
  std::string_view read_string(const Argument& given) override;
  std::uint64_t read_enum(const Argument& given, Scalar type,
                          std::span<const Enumerator> enumerators) override;
  std::span<const Object> read_list(const Argument& given, std::size_t least,
                                    std::size_t most) override;
  std::span<const Object> read_struct(const Argument& given,
                                      std::span<const Field> fields) override;
  UntypedTensor read_tensor(const Argument& given, const TensorNeeds& needs) override;
  std::size_t choose(const Argument& given, std::span<const Scalar> types) override;
  void keep(std::shared_ptr<const void> storage) override {
    storage_.push_back(std::move(storage));
  }

  void run(Body work) override;
  [[nodiscard]] const Client& client() const override { return *client_; }

  Object make_none() override { return from_python(Py_None); }
  Object make_bool(bool value) override { return from_python(value ? Py_True : Py_False); }
  Object make_integer(std::uint64_t bits, bool is_signed) override;
  Object make_real(double value) override { return kept(PyFloat_FromDouble(value)); }
  Object make_string(std::string_view text) override { return kept(string_of(text).release()); }
  Object make_list(std::span<const Object> items) override;
  Object make_tuple(std::span<const Object> items) override;
  Object make_dict(std::span<const Field> fields, std::span<const Object> values) override;
  Object make_tensor(const UntypedTensor& tensor, const TypeInfo& lane) override;

 private:
  struct ReadOnly {
    const Allocation* allocation;
    std::string path;
  };

  static std::string path_of(const Argument& given);
  /// `problem` follows the name of the argument.
  [[noreturn]] void refuse(PyObject* kind, const Argument& given, std::string_view problem) const;
  [[noreturn]] void refuse_type(const Argument& given, std::string_view wanted) const;

  /// Takes a new reference until the call ends.
  Object kept(PyObject* object);
  std::span<Object> new_objects(std::size_t count);
  void bind(PyObject* const* arguments, std::size_t count, PyObject* keywords);
  Sides read_sides(const Argument& given);

  Imported import_argument(const Argument& given);
  void take_client();
  void settle_device(const Argument& given, const Imported& imported);
  void require_type(const Argument& given, DlpackType found, const TypeInfo& lane) const;
  UntypedTensor layout_of(const Argument& given, const Imported& imported,
                          const TensorNeeds& needs) const;
  void make_lines(const Argument& given, UntypedTensor& tensor, std::size_t width,
                  const TensorNeeds& needs) const;
  Queue::Handle lend(Queue& queue, std::size_t size) override;
  void finish();

  const Signature& signature_;
  InlineVector<PyObject*, 16> arguments_;
  Geometry geometry_;
  std::vector<Reference> objects_;
  std::vector<std::shared_ptr<const void>> storage_;

  // The first tensor settles these.
  std::optional<Client> client_;
  const Library* library_ = nullptr;
  PyObject* first_tensor_ = nullptr;
  const char* first_tensor_name_ = nullptr;
  int gpu_ = -1;
  StreamNumber stream_ = 0;
  /// Whether a tensor's library would not order its next work after this call's.
  bool must_wait_ = false;

  /// What `choose` has looked at, for `read_tensor`.
  std::optional<Imported> chosen_;
  std::vector<ReadOnly> read_only_;
  /// What the library has allocated, by address.
  std::map<std::uint64_t, std::weak_ptr<PyObject>> loans_;
};

}  // namespace cube::detail::python
