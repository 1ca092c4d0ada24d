#include "python/shapes.hpp"

#include "queries.hpp"

namespace cube::plugin {
namespace {

/// A class by its qualified name and its template's arguments, even where those are dependent.
struct ClassName {
  std::string name;
  ArrayRef<TemplateArgument> arguments = {};

  [[nodiscard]] std::vector<QualType> types() const {
    std::vector<QualType> all;
    for (const TemplateArgument& argument : arguments) {
      const bool is_pack = argument.getKind() == TemplateArgument::Pack;
      for (const TemplateArgument& one : is_pack ? argument.pack_elements() : ArrayRef(argument)) {
        if (one.getKind() == TemplateArgument::Type) all.push_back(one.getAsType());
      }
    }
    return all;
  }
};

ClassName class_name_of(QualType type) {
  const auto name = [](const NamedDecl* named) {
    if (named == nullptr) return std::string();
    return named->isInStdNamespace() ? "std::" + named->getNameAsString()
                                     : named->getQualifiedNameAsString();
  };
  if (const auto* dependent = dyn_cast<TemplateSpecializationType>(type))
    return {name(dependent->getTemplateName().getAsTemplateDecl()),
            dependent->template_arguments()};
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (const auto* instance = dyn_cast_or_null<ClassTemplateSpecializationDecl>(record))
    return {name(record), instance->getTemplateArgs().asArray()};
  return {name(record)};
}

Shape::Kind kind_named(StringRef name) {
  using enum Shape::Kind;
  static constexpr std::pair<StringRef, Shape::Kind> kinds[]{
      {"cube::Client", Client},      {"cube::detail::Caller", Client},
      {"cube::NarrowFloat", Real},   {"cube::Dims", Dims},
      {"std::basic_string", String}, {"std::basic_string_view", String},
      {"cube::Array", Array},        {"cube::Slice", Array},
      {"cube::SliceMut", Array},     {"cube::Tensor", Tensor},
      {"cube::View", View},          {"cube::ViewMut", View},
      {"std::span", Span},           {"std::vector", List},
      {"cube::Sequence", List},      {"std::array", FixedList},
      {"std::optional", Optional},   {"std::pair", Tuple},
      {"std::tuple", Tuple},         {"std::variant", Choice}};
  const auto* found = llvm::find_if(kinds, [&](const auto& one) { return one.first == name; });
  return found == std::end(kinds) ? Struct : found->second;
}

class ShapeFinder {
 public:
  explicit ShapeFinder(Sema& sema) : sema_(sema), context_(sema.Context) {}

  Shape find(QualType written, bool is_const) {
    const QualType object = written.getNonReferenceType().getCanonicalType();
    Qualifiers qualifiers;
    Shape shape{.type = context_.getUnqualifiedArrayType(object, qualifiers)};
    fill(shape, is_const || qualifiers.hasConst());
    if (shape.is_memory()) return shape;
    for (const Shape& part : shape.parts) {
      if (part.kind <= Shape::Client) shape.kind = Shape::Unsupported;
      shape.is_written = shape.is_written || part.is_written;
    }
    return shape;
  }

 private:
  void fill(Shape& shape, bool is_const) {
    const QualType type = shape.type;
    if (type->isVoidType()) {
      shape.kind = Shape::Nothing;
    } else if (isa<TemplateTypeParmType>(type)) {
      shape.kind = Shape::Unknown;
    } else if (type->isPointerType()) {
      const QualType item = type->getPointeeType();
      const bool is_text = item == context_.CharTy.withConst();
      is_text ? void(shape.kind = Shape::String) : fill_memory(shape, Shape::Pointer, item);
    } else if (type->isConstantArrayType() || type->isDependentSizedArrayType()) {
      shape.kind = Shape::FixedList;
      shape.parts = {find(context_.getAsArrayType(type)->getElementType(), is_const)};
    } else if (type->isEnumeralType()) {
      shape.kind = Shape::Enum;
    } else if (type->isBooleanType()) {
      shape.kind = Shape::Bool;
    } else if (type->isRealFloatingType()) {
      shape.kind = Shape::Real;
    } else if (type->isIntegerType()) {
      if (form_of(context_, type) == Form::Number) shape.kind = Shape::Integer;
    } else {
      fill_class(shape, is_const);
    }
  }

  void fill_class(Shape& shape, bool is_const) {
    const ClassName name = class_name_of(shape.type);
    const std::vector<QualType> types = name.types();
    const auto add = [&](QualType part) { shape.parts.push_back(find(part, is_const)); };
    const auto require = [&](bool holds) { shape.kind = holds ? shape.kind : Shape::Unsupported; };
    switch (shape.kind = kind_named(name.name)) {
      case Shape::String: return require(types[0] == context_.CharTy);
      case Shape::Span:
        require(name.arguments.size() < 2 || name.arguments[1].isDependent() ||
                name.arguments[1].getKind() != TemplateArgument::Integral ||
                name.arguments[1].getAsIntegral().isAllOnes());
        if (shape.kind == Shape::Span) fill_memory(shape, Shape::Span, types[0]);
        return;
      case Shape::Array:
      case Shape::Tensor:
      case Shape::View:
        fill_memory(shape, shape.kind, types[0]);
        shape.is_written =
            StringRef(name.name).ends_with("Mut") ||
            (!is_const && (name.name == "cube::Array" || shape.kind == Shape::Tensor));
        return;
      case Shape::FixedList: add(types[0]); return require(shape.parts[0].kind != Shape::View);
      case Shape::List:
      case Shape::Optional: return add(types[0]);
      case Shape::Tuple:
        llvm::for_each(types, add);
        return require(llvm::none_of(types, [](QualType one) { return one->isReferenceType(); }));
      case Shape::Choice:
        llvm::for_each(types, add);
        return require(llvm::all_of(shape.parts, [](const Shape& part) {
          const bool is_tensor = part.kind == Shape::Array || part.kind == Shape::Tensor;
          return is_tensor && part.parts[0].kind != Shape::Struct;
        }));
      case Shape::Struct:
        return require(shape.type->isDependentType() || fill_struct(shape, is_const));
      default: return;
    }
  }

  /// The one part is the lane. It is a `Struct` for any class, whatever Python can make of that.
  void fill_memory(Shape& shape, Shape::Kind kind, QualType item) {
    shape.is_written = !item.isConstQualified();
    const ClassName name = class_name_of(item);
    const bool has_lines =
        name.name == "cube::Line" && kind != Shape::Pointer && kind != Shape::Span;
    const QualType lane = has_lines ? name.types()[0] : item;
    Shape part = find(lane, false);
    const bool is_number = part.kind >= Shape::Bool && part.kind <= Shape::Enum;
    const bool is_item = lane->isDependentType() || (is_number && size_of(context_, lane) <= 8) ||
                         (lane->isRecordType() && sema_.isCompleteType({}, lane) &&
                          !lane->getAsCXXRecordDecl()->isDynamicClass() &&
                          lane->getAsCXXRecordDecl()->hasTrivialDestructor());
    if (!is_number && part.kind != Shape::Unknown) part = {Shape::Struct, part.type};
    shape.kind = is_item ? kind : Shape::Unsupported;
    shape.parts = {std::move(part)};
  }

  bool fill_struct(Shape& shape, bool is_const) {
    CXXRecordDecl* record = shape.type->getAsCXXRecordDecl();
    if (record == nullptr || !sema_.isCompleteType(record->getLocation(), shape.type)) return false;
    record = record->getDefinition();
    if (record->isLambda() || record->isInStdNamespace() || !open_.insert(record).second)
      return false;
    const CXXConstructorDecl* constructor = sema_.LookupDefaultConstructor(record);
    const bool is_plain = constructor != nullptr && !constructor->isDeleted() &&
                          constructor->getAccess() == AS_public &&
                          add_fields(shape, record, is_const);
    open_.erase(record);
    return is_plain;
  }

  bool add_fields(Shape& shape, const CXXRecordDecl* record, bool is_const) {
    if (record->isUnion() || record->isDynamicClass()) return false;
    for (const CXXBaseSpecifier& base : record->bases()) {
      if (base.getAccessSpecifier() != AS_public ||
          !add_fields(shape, base.getType()->getAsCXXRecordDecl()->getDefinition(), is_const))
        return false;
    }
    for (const FieldDecl* field : record->fields()) {
      const QualType type = field->getType();
      const auto is_namesake = [&](const FieldDecl* one) {
        return one->getName() == field->getName();
      };
      if (field->getAccess() != AS_public || field->isBitField() || field->getName().empty() ||
          type->isReferenceType() || type.isConstant(context_) ||
          llvm::any_of(shape.fields, is_namesake))
        return false;
      shape.fields.push_back(field);
      shape.parts.push_back(find(type, is_const));
    }
    return true;
  }

  Sema& sema_;
  ASTContext& context_;
  /// A struct that holds itself has no end.
  llvm::DenseSet<const CXXRecordDecl*> open_;
};

StringRef python_name_of(Shape::Kind kind) {
  switch (kind) {
    case Shape::Nothing: return "none";
    case Shape::Bool: return "bool";
    case Shape::Integer: return "int";
    case Shape::Real: return "float";
    case Shape::Unknown: return "number";
    case Shape::Enum: return "enum";
    case Shape::String: return "str";
    case Shape::Array:
    case Shape::Pointer:
    case Shape::Span: return "array";
    case Shape::Tensor:
    case Shape::View:
    case Shape::Choice: return "tensor";
    case Shape::List:
    case Shape::FixedList:
    case Shape::Dims: return "list";
    case Shape::Optional: return "optional";
    case Shape::Tuple: return "tuple";
    default: return "object";
  }
}

}  // namespace

Shape shape_of(Sema& sema, QualType type) { return ShapeFinder(sema).find(type, false); }

bool can_be_made(const Shape& shape) {
  if (shape.is_memory()) return shape.kind == Shape::Array || shape.kind == Shape::Tensor;
  return shape.kind != Shape::Unsupported && shape.kind != Shape::Client &&
         llvm::all_of(shape.parts, can_be_made);
}

bool belongs_to_client(const Shape& shape) {
  return llvm::is_contained({Shape::Client, Shape::Array, Shape::Tensor, Shape::View},
                            shape.kind) ||
         llvm::any_of(shape.parts, belongs_to_client);
}

llvm::json::Value kind_of(const Shape& shape) {
  const StringRef name = python_name_of(shape.kind);
  llvm::json::Array kind{name};
  if (shape.kind == Shape::Dims) kind.push_back(kind_of({Shape::Integer}));
  if (name == "list" || name == "optional" || name == "tuple") {
    for (const Shape& part : shape.parts) kind.push_back(kind_of(part));
  }
  return kind;
}

const TemplateTypeParmType* number_parameter_in(const Shape& shape) {
  if (shape.is_memory()) return dyn_cast<TemplateTypeParmType>(shape.parts[0].type);
  const bool has_one_part = shape.kind >= Shape::List && shape.kind <= Shape::Optional;
  return has_one_part ? number_parameter_in(shape.parts[0]) : nullptr;
}

std::string spelling_of(const ASTContext& context, const TemplateArgument& argument) {
  if (argument.getKind() != TemplateArgument::Type) {
    std::string text;
    llvm::raw_string_ostream out(text);
    argument.print(context.getPrintingPolicy(), out, false);
    return text;
  }
  const QualType type = argument.getAsType().getCanonicalType();
  const ClassName name = class_name_of(type);
  if (name.name == "cube::Tensor")
    return concat("cube::Tensor<", spelling_of(context, name.arguments[0]), ">");
  if (name.name == "cube::NarrowFloat")
    return "cube::" +
           StringRef(spelling_of(context, name.arguments[0])).rsplit("::").second.lower();
  if (!type->isBuiltinType() || !type->isIntegerType() || type->isBooleanType())
    return describe(context, type);
  return concat("std::", type->isUnsignedIntegerType() ? "u" : "", "int", context.getTypeSize(type),
                "_t");
}

}  // namespace cube::plugin
