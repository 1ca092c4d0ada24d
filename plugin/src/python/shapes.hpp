// What a C++ type is to Python.
#pragma once

#include "text.hpp"

namespace cube::plugin {

struct Shape {
  enum Kind : std::uint8_t {
    Unsupported,
    Nothing,
    Client,
    Bool,
    Integer,
    Real,
    Enum,
    String,
    /// A parameter of the template that is being described.
    Unknown,
    // The one part of these is their item.
    Array,
    Tensor,
    View,
    Pointer,
    Span,
    List,
    FixedList,
    Optional,
    // These have any number of parts.
    Dims,
    Tuple,
    Choice,
    Struct,
  };

  [[nodiscard]] bool is_memory() const { return kind >= Array && kind <= Span; }

  Kind kind = Unsupported;
  /// Canonical, with no reference or qualifier.
  QualType type = {};
  std::vector<Shape> parts = {};
  /// Of a struct, for each part.
  std::vector<const FieldDecl*> fields = {};
  /// Whether a function that is given it can write to a tensor through it.
  bool is_written = false;
};

/// It is `Unsupported` if any part is.
Shape shape_of(Sema& sema, QualType type);

/// Whether a function can return it.
bool can_be_made(const Shape& shape);

/// Whether it is or holds a client, or memory that is one's. A span or a pointer may be any memory.
bool belongs_to_client(const Shape& shape);

/// Such as `["optional", ["int"]]`.
llvm::json::Value kind_of(const Shape& shape);

/// The template's parameter that a tensor within the shape holds numbers of, or null.
const TemplateTypeParmType* number_parameter_in(const Shape& shape);

/// A template's argument, as the package spells it when it asks for an instance.
std::string spelling_of(const ASTContext& context, const TemplateArgument& argument);

}  // namespace cube::plugin
