#pragma once

#include "aliases.hpp"
#include "python/shapes.hpp"

namespace cube::plugin {

/// Names the class of `cube/python/converters.hpp` for each shape.
class Converters {
 public:
  explicit Converters(Aliases& aliases) : aliases_(aliases) {}

  Code of(const Shape& shape);

  /// What those names need ahead of them.
  Lines definitions;
  /// The enumerators of each enum among the shapes.
  llvm::json::Object enums;

 private:
  Code describe_enum(const Shape& shape);
  Code describe_struct(const Shape& shape);

  Aliases& aliases_;
  llvm::DenseMap<QualType, Code> layouts_;
};

/// With the namespaces and classes that it can be named through.
std::string qualified_name_of(const NamedDecl* declaration);

}  // namespace cube::plugin
