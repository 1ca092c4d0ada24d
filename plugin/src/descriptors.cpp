#include "descriptors.hpp"

#include "attributes.hpp"
#include "queries.hpp"

namespace cube::plugin {
namespace {

/// The names of a library's templates can run to thousands of letters.
constexpr std::size_t max_name_length = 120;

/// Whether two containers with the same items could still find them differently.
bool has_stateful_policy(const CXXRecordDecl* container) {
  return llvm::any_of(std::array{"key_compare", "hasher", "key_equal"}, [&](StringRef name) {
    const auto* policy = find<TypedefNameDecl>(container, name);
    const CXXRecordDecl* record =
        policy ? policy->getUnderlyingType()->getAsCXXRecordDecl() : nullptr;
    return policy != nullptr &&
           (record == nullptr || (record->hasDefinition() && !record->isEmpty()));
  });
}

/// The enumerator of `Items` for a container that the runtime knows, or nothing.
StringRef container_items(const CXXRecordDecl* record) {
  if (!isa<ClassTemplateSpecializationDecl>(record)) return "";
  if (record->getQualifiedNameAsString() == "cube::Sequence") return "Sequence";
  if (!record->isInStdNamespace()) return "";
  const StringRef name = record->getName();
  if (name == "basic_string") return "Terminated";
  if (name == "optional" || name == "variant") return "Inline";
  if (name == "span") return "Viewed";
  if (llvm::is_contained({"vector", "basic_string_view", "initializer_list"}, name)) {
    return "Contiguous";
  }
  const bool has_nodes = name.ends_with("map") || name.ends_with("list") || name == "deque" ||
                         (name.ends_with("set") && name != "bitset");
  return has_nodes && !has_stateful_policy(record) ? "Scattered" : "";
}

class DescriptorWriter {
 public:
  DescriptorWriter(Unit& unit, QualType type, Within within, StringRef name)
      : unit_(unit), context_(unit.context), type_(type), within_(within), name_(name) {}

  void write() {
    const CXXRecordDecl* record = type_->getAsCXXRecordDecl();
    const ConstantArrayType* array = context_.getAsConstantArrayType(type_);
    const bool is_sized = type_->isReferenceType() || size_of(context_, type_) != 0;
    std::string name = describe(context_, type_);
    if (name.size() > max_name_length) name.replace(max_name_length, name.npos, "...");
    set("name", quote(name));
    if (type_->isReferenceType()) {
      set_layout("Reference", context_.VoidPtrTy);
      set("element", "&" + unit_.descriptor(type_.getNonReferenceType()));
    } else if (type_->isMemberFunctionPointerType()) {
      set_layout("Pointer", type_);
    } else if (array != nullptr) {
      set_layout("Array", type_);
      set("element", "&" + unit_.descriptor(array->getElementType()));
      if (!type_.isTriviallyCopyableType(context_)) set("trivially_copyable", "false");
    } else if (const auto* complex = type_->getAs<ComplexType>()) {
      set_layout("Array", type_);
      set("element", "&" + unit_.descriptor(complex->getElementType()));
    } else if (const auto* vector = type_->getAs<VectorType>();
               vector && !type_->isExtVectorBoolType()) {
      set_layout("Array", type_);
      set("element", "&" + unit_.descriptor(vector->getElementType()));
    } else if (is_sized && record != nullptr) {
      describe_class(record->getDefinition());
    } else if (is_sized) {
      set_layout(type_->isIntegerType() ? "Union" : "Unsupported", type_);
    }
    unit_.type_definitions.push_back(concat("constexpr TypeInfo ", name_, " = {"));
    unit_.type_definitions.splice(unit_.type_definitions.end(), members_);
    unit_.type_definitions.emplace_back("};");
  }

 private:
  void set(StringRef member, const Code& value) {
    members_.push_back(concat(".", member, " = ", value, ","));
  }

  void set_layout(StringRef kind, QualType type) {
    members_.push_back(concat(".kind = TypeKind::", kind, ", .size = ", size_of(context_, type),
                              ", .alignment = ", context_.getTypeAlignInChars(type).getQuantity(),
                              ","));
  }

  void set_list(StringRef member, StringRef item_type, Lines items) {
    if (items.empty()) return;
    const std::string list = unit_.global_names.fresh(concat("__", name_, "_", member));
    Lines& text = unit_.type_definitions;
    text.push_back(concat("constexpr ", item_type, " ", list, "[] = {"));
    text.splice(text.end(), items);
    text.emplace_back("};");
    set(member, list);
  }

  void describe_class(const CXXRecordDecl* record) {
    set_layout(record->isUnion() ? "Union" : "Struct", type_);
    const ASTRecordLayout& layout = context_.getASTRecordLayout(record);
    const CharUnits own =
        within_.whole != nullptr ? layout.getNonVirtualSize() : layout.getDataSize();
    const std::int64_t data_size = record->isEmpty() ? 0 : own.getQuantity();
    if (data_size != size_of(context_, type_)) set("data_size", concat(data_size));
    if (!type_.isTriviallyCopyableType(context_)) set("trivially_copyable", "false");
    if (record->isDynamicClass() && !record->isEffectivelyFinal()) set("overridable", "true");
    set_list("fields", "FieldInfo", fields(record));

    set_list("overriders", "OverriderInfo", overriders(record));
    if (record->isDynamicClass()) set("identity", unit_.identity(record, within_));
    describe_items(record);
  }

  Lines fields(const CXXRecordDecl* record) {
    Lines list;
    for (const BasePart& base : bases_built_by(record, within_)) {
      if (base.record->isEmpty()) continue;
      list.push_back(concat("{\"\", ", base.offset, ", &",
                            unit_.descriptor(type_of(base.record), base.within), "},"));
    }
    for (const FieldDecl* field : fields_of(record)) {
      const std::uint64_t bit = bit_offset_of(field);
      std::string entry = concat("{", quote(name_of(field)), ", ", bit / 8, ", &",
                                 unit_.descriptor(field->getType()));
      if (is_comptime(field) || field->isBitField()) {
        entry += is_comptime(field) ? ", true" : ", false";
      }
      if (field->isBitField()) entry += concat(", ", bit % 8, ", ", width_of(field));
      list.push_back(entry + "},");
    }
    return list;
  }

  Lines overriders(const CXXRecordDecl* record) {
    Lines list;
    for (const auto& [slot, entry] : overriders_of(record, within_)) {
      const Code twin =
          entry.method == nullptr
              ? "nullptr"
              : "twins::" + unit_.erased_twin(entry.method, false, covariant_offset(entry));
      list.push_back(concat("{", as_size(slot.first), ", ", quote(slot.second), ", ",
                            as_size(entry.this_offset), ", ", twin, "},"));
    }
    return list;
  }

  static Code as_size(std::int64_t offset) {
    return offset < 0 ? concat("std::size_t(", offset, ")") : concat(offset);
  }

  bool set_items(StringRef items, ArrayRef<QualType> types, StringRef visit, StringRef more = "") {
    Lines list;
    for (const QualType item : types) {
      if (!unit_.sema.isCompleteType(type_->getAsCXXRecordDecl()->getLocation(), item))
        return false;
      list.push_back(concat("&", unit_.descriptor(item), ","));
    }
    set("items", concat("Items::", items));
    set_list("item_types", "const TypeInfo*", std::move(list));
    set("visit_items", concat(visit, "<", unit_.aliases.type(type_), more, ">"));
    return true;
  }

  void describe_items(const CXXRecordDecl* record) {
    if (auto* key = find<CXXMethodDecl>(record, "cube_key")) {
      if (key->getReturnType()->isUndeducedType()) {
        unit_.sema.DeduceReturnType(key, key->getLocation());
      }
      if (key->isConst() && key->getAccess() == AS_public && key->param_empty()) {
        set_items("UserKey", key->getReturnType().getNonReferenceType(), "visit_user_key");
      } else {
        report(context_, DiagnosticsEngine::Error, key->getLocation(),
               "cube_key must be public and const, and take no arguments");
      }
      return;
    }
    StringRef items = container_items(record);
    if (items.empty()) return;
    if (record->getName() == "variant") {
      std::vector<QualType> alternatives;
      for (const TemplateArgument& one :
           cast<ClassTemplateSpecializationDecl>(record)->getTemplateArgs()[0].pack_elements()) {
        alternatives.push_back(one.getAsType());
      }
      set_items(items, alternatives, "visit_variant", concat(", ", alternatives.size()));
    } else if (const auto* value_type = find<TypedefNameDecl>(record, "value_type")) {
      const QualType item = value_type->getUnderlyingType();
      if (record->getName() == "vector" && item->isBooleanType()) items = "Scattered";
      const bool has_room =
          items == "Terminated" || (items == "Contiguous" && record->getName() == "vector");
      if (!set_items(items, item, items == "Inline" ? "visit_optional" : "visit_range")) return;
      if (items == "Viewed") set("storage", concat("items_of<", unit_.aliases.type(type_), ">"));
      if (has_room) {
        set("storage", concat("storage_of<", unit_.aliases.type(type_),
                              items == "Terminated" ? ", 1>" : ", 0>"));
      }
    }
  }

  Unit& unit_;
  ASTContext& context_;
  QualType type_;
  Within within_;
  StringRef name_;
  Lines members_;
};

}  // namespace

bool owns_its_items(const CXXRecordDecl* record) {
  return !container_items(record).empty() && record->getName() != "span";
}

void define_descriptor(Unit& unit, QualType type, Within within, StringRef name) {
  DescriptorWriter(unit, type, within, name).write();
}

}  // namespace cube::plugin
