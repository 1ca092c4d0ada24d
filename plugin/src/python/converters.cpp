#include "python/converters.hpp"

#include "attributes.hpp"

namespace cube::plugin {
namespace {

bool reads_other_fields(const Stmt* initialiser) {
  return initialiser != nullptr && (isa<CXXThisExpr>(initialiser) ||
                                    llvm::any_of(initialiser->children(), reads_other_fields));
}

/// The struct is built first and given its fields after, so such a default would be stale.
bool has_usable_default(const FieldDecl* field) {
  return field->hasInClassInitializer() && !reads_other_fields(field->getInClassInitializer());
}

StringRef converter_name(Shape::Kind kind) {
  switch (kind) {
    case Shape::Enum: return "AsEnum";
    case Shape::String: return "AsString";
    case Shape::Array: return "AsArray";
    case Shape::Tensor:
    case Shape::View: return "AsTensor";
    case Shape::Pointer: return "AsPointer";
    case Shape::Span: return "AsSpan";
    case Shape::List: return "AsList";
    case Shape::FixedList: return "AsFixedList";
    case Shape::Optional: return "AsOptional";
    case Shape::Dims: return "AsDims";
    case Shape::Tuple: return "AsTuple";
    case Shape::Choice: return "AsChoice";
    case Shape::Struct: return "AsStruct";
    default: return "AsNumber";
  }
}

}  // namespace

std::string qualified_name_of(const NamedDecl* declaration) {
  std::string name = declaration->getNameAsString();
  for (const DeclContext* at = declaration->getDeclContext(); at != nullptr; at = at->getParent()) {
    const auto* named = dyn_cast<NamedDecl>(at);
    if (named != nullptr && named->getIdentifier() != nullptr && !at->isInlineNamespace())
      name = concat(named->getName(), "::", name);
  }
  return name;
}

Code Converters::of(const Shape& shape) {
  std::vector<Code> arguments{aliases_.type(shape.type)};
  if (shape.kind == Shape::Enum || shape.kind == Shape::Struct) {
    if (!layouts_.contains(shape.type)) {
      const Code layout = shape.kind == Shape::Enum ? describe_enum(shape) : describe_struct(shape);
      layouts_[shape.type] = layout;
    }
    arguments.push_back(layouts_[shape.type]);
  } else if (shape.kind == Shape::Span) {
    if (!shape.is_written && shape.parts[0].kind != Shape::Struct)
      arguments.push_back(of(shape.parts[0]));
  } else if (!shape.is_memory()) {
    for (const Shape& part : shape.parts) arguments.push_back(of(part));
  }
  return concat(converter_name(shape.kind), "<", comma_list(arguments), ">");
}

Code Converters::describe_enum(const Shape& shape) {
  const auto* enumeration = cast<EnumDecl>(shape.type->getAsTagDecl());
  std::vector<Code> rows;
  llvm::json::Array values;
  for (const EnumConstantDecl* constant : enumeration->enumerators()) {
    const llvm::APSInt& value = constant->getInitVal();
    const std::uint64_t bits = value.extOrTrunc(64).getZExtValue();
    rows.push_back(concat("{", quote(constant->getName()), ", std::int64_t(", bits, "ULL)}"));
    values.push_back(value.isSigned() ? llvm::json::Array{constant->getName(), value.getExtValue()}
                                      : llvm::json::Array{constant->getName(), bits});
  }
  if (enumeration->getIdentifier() != nullptr && !rows.empty())
    enums[qualified_name_of(enumeration)] = std::move(values);
  const Code name = concat("Layout", layouts_.size());
  definitions.push_back(concat("struct ", name, " { static constexpr std::array<Enumerator, ",
                               rows.size(), "> enumerators{{", comma_list(rows), "}}; };"));
  return name;
}

Code Converters::describe_struct(const Shape& shape) {
  std::vector<Code> rows;
  std::string visits;
  for (const auto& [field, part] : llvm::zip(shape.fields, shape.parts)) {
    rows.push_back(concat("{", quote(field->getName()), ", ", has_usable_default(field), ", ",
                          is_comptime(field), "}"));
    visits += concat("visit(object.", field->getName(), ", ", of(part), "()); ");
  }
  const Code name = concat("Layout", layouts_.size());
  definitions.push_back(concat("struct ", name, " { static constexpr std::array<Field, ",
                               rows.size(), "> fields{{", comma_list(rows), "}}; ",
                               "static void each(auto& object, auto visit) { ", visits, "} };"));
  return name;
}

}  // namespace cube::plugin
