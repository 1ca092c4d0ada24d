// What a compiled module sees of a call from Python. No module needs Python's own headers.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>

#include "cube/client/client.hpp"
#include "cube/kernel/topology.hpp"

namespace cube::detail::python {

/// It arrives in Python under this name.
struct TypeError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// A Python object, which lasts as long as the call.
using Object = struct OpaqueObject*;

/// An argument or a part of one, with the way to it for messages.
struct Argument {
  /// Null if it was left out.
  Object object = nullptr;
  const Argument* whole = nullptr;
  /// Null for an item of a list.
  const char* name = nullptr;
  std::size_t index = 0;
  bool is_comptime = false;

  [[nodiscard]] Argument item(Object part, std::size_t position) const {
    return {part, this, nullptr, position, is_comptime};
  }
};

struct Field {
  const char* name;
  bool has_default;
  bool is_comptime;
};

struct Enumerator {
  const char* name;
  std::int64_t value;
};

struct TensorNeeds {
  /// A number, or a struct that the last axis holds.
  const TypeInfo* lane;
  bool has_lines = false;
  bool is_flat = false;
  /// For pointers, whose stores the runtime cannot trace to an argument.
  bool is_written = false;
};

struct UntypedTensor {
  BufferView view;
  Dims shape, strides;
};

struct Geometry {
  CubeCount count;
  CubeDim dim;
  bool checked = true;
};

/// Each function that reads an argument throws if that does not fit, and names it.
class Call {
 public:
  [[nodiscard]] virtual Argument argument(std::size_t index) const = 0;
  [[nodiscard]] virtual const Geometry& geometry() const = 0;

  [[nodiscard]] virtual bool is_none(const Argument& given) const = 0;
  [[nodiscard]] virtual bool is_tensor(const Argument& given) const = 0;
  virtual bool read_bool(const Argument& given) = 0;
  /// Within the range of `type`. A negative one is in two's complement.
  virtual std::uint64_t read_integer(const Argument& given, Scalar type) = 0;
  virtual double read_real(const Argument& given) = 0;
  virtual const char* read_c_string(const Argument& given) = 0;
  virtual std::string_view read_string(const Argument& given) = 0;
  virtual std::uint64_t read_enum(const Argument& given, Scalar type,
                                  std::span<const Enumerator> enumerators) = 0;
  virtual std::span<const Object> read_list(const Argument& given, std::size_t least,
                                            std::size_t most) = 0;
  /// An object for each field, or null where its default stands.
  virtual std::span<const Object> read_struct(const Argument& given,
                                              std::span<const Field> fields) = 0;
  virtual UntypedTensor read_tensor(const Argument& given, const TensorNeeds& needs) = 0;
  /// Which of these types the tensor holds.
  virtual std::size_t choose(const Argument& given, std::span<const Scalar> types) = 0;
  virtual void keep(std::shared_ptr<const void> storage) = 0;

  /// Runs `work` while other Python threads go on. Every argument has been read.
  virtual void run(Body work) = 0;
  /// Within `run`: that of the tensors' device and stream.
  [[nodiscard]] virtual const Client& client() const = 0;

  virtual Object make_none() = 0;
  virtual Object make_bool(bool value) = 0;
  virtual Object make_integer(std::uint64_t bits, bool is_signed) = 0;
  virtual Object make_real(double value) = 0;
  virtual Object make_string(std::string_view text) = 0;
  virtual Object make_list(std::span<const Object> items) = 0;
  virtual Object make_tuple(std::span<const Object> items) = 0;
  virtual Object make_dict(std::span<const Field> fields, std::span<const Object> values) = 0;
  virtual Object make_tensor(const UntypedTensor& tensor, const TypeInfo& lane) = 0;

 protected:
  ~Call() = default;
};

using Entry = Object (*)(Call&);

/// What the plugin defines as `cube_python_module`.
struct Module {
  /// JSON, which `_description.py` reads.
  const char* description;
  std::span<const Entry> entries;
};

}  // namespace cube::detail::python
