// Descriptors of the user's types and functions. The plugin generates them; the runtime reads them.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "cube/detail/borrowed.hpp"
#include "cube/detail/float_rules.hpp"
#include "cube/detail/plugin.hpp"
#include "cube/detail/value.hpp"

namespace cube::detail {

struct TypeInfo;

/// Any twin behind one signature. The arguments are the place for a class result, if there is
/// one, then `this`, then the parameters.
using ErasedTwin = ExpandElement (*)(Scope&, const ExpandElement* arguments);

/// A field or a base class.
struct FieldInfo {
  const char* name = "";
  std::size_t offset = 0;
  const TypeInfo* type = nullptr;
  bool comptime = false;
  unsigned first_bit = 0;
  /// Zero unless this is a bit-field.
  unsigned bits = 0;
};

/// The function that a virtual call reaches through the vptr at `vptr_offset`. With no twin, it
/// says where a virtual base is.
struct OverriderInfo {
  std::size_t vptr_offset;
  const char* signature;
  std::size_t this_offset;
  ErasedTwin twin;
};

/// Receives the items of a host container. `alternative` indexes `TypeInfo::item_types`.
class ItemVisitor {
 public:
  virtual void visit(const void* item, std::size_t alternative) = 0;

 protected:
  ~ItemVisitor() = default;
};

enum class TypeKind : std::uint8_t {
  Number,
  Pointer,
  Reference,
  Array,
  Struct,
  Union,
  // The opaque kinds are one cell each, whatever their host members.
  Line,
  Fragment,
  Buffer,
  Box,
  /// Has a size, but no parts that the device can tell apart: `long double`, for one.
  Unsupported,
};

/// How the items of a host container relate to its own bytes.
enum class Items : std::uint8_t {
  None,
  Contiguous,
  /// Contiguous, and not its own: a `std::span`.
  Viewed,
  /// Contiguous, with a zero after the last: a string.
  Terminated,
  /// Contiguous, and passed to the kernel item by item: a `cube::Sequence`.
  Sequence,
  Scattered,
  /// Within the object: an `optional` or a `variant`.
  Inline,
  /// The one item is what the user's `cube_key()` returns.
  UserKey,
};

struct TypeInfo {
  const char* name = "";
  TypeKind kind = TypeKind::Unsupported;
  std::size_t size = 0;
  std::size_t alignment = 1;
  /// The size less the tail padding that a derived class may reuse.
  std::size_t data_size = size;
  /// Of a number, or of the items of an opaque type.
  Scalar scalar = Scalar::U8;
  /// What an array holds, or a reference refers to.
  const TypeInfo* element = nullptr;
  /// Of the items of a buffer.
  std::size_t item_size = 0;
  bool trivially_copyable = true;
  /// Whether a reference to this type may refer to a derived one with other overriders.
  bool overridable = false;
  Borrowed<FieldInfo> fields = {};
  Borrowed<OverriderInfo> overriders = {};
  /// What its first vptr is in a device's memory, in every file and process.
  std::uint64_t identity = 0;
  Items items = Items::None;
  Borrowed<const TypeInfo*> item_types = {};
  void (*visit_items)(const void* object, ItemVisitor&) = nullptr;
  /// Of a vector or a string: the items that it has room for. Of a span: its items.
  std::span<const std::byte> (*storage)(const void* object) = nullptr;
};

constexpr TypeInfo number_type(const char* name, Scalar scalar, std::size_t size) {
  return {
      .name = name, .kind = TypeKind::Number, .size = size, .alignment = size, .scalar = scalar};
}

template <class T>
constexpr TypeInfo opaque_type(const char* name, TypeKind kind, Scalar scalar = Scalar::U8,
                               std::size_t item_size = 0) {
  return {.name = name,
          .kind = kind,
          .size = sizeof(T),
          .alignment = alignof(T),
          .scalar = scalar,
          .item_size = item_size,
          .trivially_copyable = std::is_trivially_copyable_v<T>};
}

namespace type {
inline constexpr TypeInfo boolean = number_type("bool", Scalar::Bool, 1);
inline constexpr TypeInfo i8 = number_type("int8_t", Scalar::I8, 1);
inline constexpr TypeInfo i16 = number_type("int16_t", Scalar::I16, 2);
inline constexpr TypeInfo i32 = number_type("int32_t", Scalar::I32, 4);
inline constexpr TypeInfo i64 = number_type("int64_t", Scalar::I64, 8);
inline constexpr TypeInfo u8 = number_type("uint8_t", Scalar::U8, 1);
inline constexpr TypeInfo u16 = number_type("uint16_t", Scalar::U16, 2);
inline constexpr TypeInfo u32 = number_type("uint32_t", Scalar::U32, 4);
inline constexpr TypeInfo u64 = number_type("uint64_t", Scalar::U64, 8);
inline constexpr TypeInfo e4m3 = number_type("e4m3", Scalar::E4M3, 1);
inline constexpr TypeInfo e5m2 = number_type("e5m2", Scalar::E5M2, 1);
inline constexpr TypeInfo f16 = number_type("f16", Scalar::F16, 2);
inline constexpr TypeInfo bf16 = number_type("bf16", Scalar::BF16, 2);
inline constexpr TypeInfo tf32 = number_type("tf32", Scalar::TF32, 4);
inline constexpr TypeInfo f32 = number_type("float", Scalar::F32, 4);
inline constexpr TypeInfo f64 = number_type("double", Scalar::F64, 8);
inline constexpr TypeInfo pointer = {
    .name = "pointer", .kind = TypeKind::Pointer, .size = 8, .alignment = 8};
}  // namespace type

constexpr const TypeInfo& type_of(Scalar scalar) {
  constexpr const TypeInfo* types[]{&type::boolean, &type::i8,   &type::i16,  &type::i32,
                                    &type::i64,     &type::u8,   &type::u16,  &type::u32,
                                    &type::u64,     &type::e4m3, &type::e5m2, &type::f16,
                                    &type::bf16,    &type::tf32, &type::f32,  &type::f64};
  return *types[static_cast<std::size_t>(scalar)];
}

struct ParameterInfo {
  const char* name;
  /// With any reference removed.
  const TypeInfo* type;
  /// Whether the twin takes it as a value, and not in a place.
  bool by_value = false;
  bool by_reference = false;
  bool comptime = false;
};

struct SourceInfo {
  const char* function;
  const char* file;
  unsigned line;
  /// Errors skip the frames of system headers and of Cube itself, to name a line of the user's.
  bool library = false;
  FloatRules floats = {};
};

struct KernelInfo {
  SourceInfo source;
  Borrowed<ParameterInfo> parameters;
  ErasedTwin twin;
  /// The classes with a vptr that the kernels of its file build, and so may have left in memory.
  Borrowed<const TypeInfo*> dynamic_types = {};
};

// Instantiating a tag asks the plugin to define its friend at the end of the file.
#pragma GCC diagnostic push
#ifdef __clang__
#pragma clang diagnostic ignored "-Wundefined-internal"
#pragma clang diagnostic ignored "-Wundefined-internal-type"
#pragma clang diagnostic ignored "-Wunused-function"
#pragma clang diagnostic ignored "-Wunneeded-internal-declaration"
#else
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif
template <class T>
struct TypeTag {
  friend const TypeInfo& generated(TypeTag);
};
template <auto Function>
struct TwinTag {
  friend ErasedTwin generated(TwinTag);
};
template <auto Kernel>
struct KernelTag {
  friend const KernelInfo& generated(KernelTag);
};
#pragma GCC diagnostic pop

/// A class is opaque to the plugin if it describes itself, or adds no field to a base that does.
template <class T>
concept Opaque = requires { T::__cube_type(); } && (T::__cube_type().size == sizeof(T));

template <Opaque T>
inline constexpr TypeInfo opaque_type_of = T::__cube_type();

template <class T>
[[gnu::visibility("hidden")]] const TypeInfo& type_of() {
  if constexpr (Number<T>) {
    return type_of(scalar_of<T>());
  } else if constexpr (std::is_pointer_v<T>) {
    return type::pointer;
  } else if constexpr (Opaque<T>) {
    return opaque_type_of<T>;
  } else {
    require_plugin();
    return generated(TypeTag<T>{});
  }
}

}  // namespace cube::detail
