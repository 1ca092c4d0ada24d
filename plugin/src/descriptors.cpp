#include "descriptors.hpp"

#include "attributes.hpp"
#include "queries.hpp"

namespace cube::plugin {
namespace {

struct Subobject {
  const CXXRecordDecl* record;
  std::int64_t offset;
};

/// How far into `derived` its base class `base` stands. Nothing if it is no plain base.
std::optional<std::int64_t> find_base(const CXXRecordDecl* derived, const CXXRecordDecl* base) {
  if (declaresSameEntity(derived, base)) return 0;
  for (const CXXBaseSpecifier& direct : derived->bases()) {
    const CXXRecordDecl* next = direct.getType()->getAsCXXRecordDecl();
    if (const auto rest = direct.isVirtual() ? std::nullopt : find_base(next, base)) {
      return offset_of_base(derived, next) + *rest;
    }
  }
  return std::nullopt;
}

std::int64_t covariant_offset(const CXXMethodDecl* overrider, const CXXMethodDecl* overridden) {
  const CXXRecordDecl* from = overrider->getReturnType()->getPointeeCXXRecordDecl();
  const CXXRecordDecl* to = overridden->getReturnType()->getPointeeCXXRecordDecl();
  return from != nullptr && to != nullptr ? find_base(from, to).value_or(0) : 0;
}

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
  if (llvm::is_contained({"vector", "span", "basic_string_view", "initializer_list"}, name)) {
    return "Contiguous";
  }
  const bool has_nodes = name.ends_with("map") || name.ends_with("list") || name == "deque" ||
                         (name.ends_with("set") && name != "bitset");
  return has_nodes && !has_stateful_policy(record) ? "Scattered" : "";
}

class DescriptorWriter {
 public:
  DescriptorWriter(Unit& unit, QualType type, StringRef name)
      : unit_(unit), context_(unit.context), type_(type), name_(name) {}

  void write() {
    const CXXRecordDecl* record = type_->getAsCXXRecordDecl();
    const ConstantArrayType* array = context_.getAsConstantArrayType(type_);
    const bool is_sized = type_->isReferenceType() || size_of(context_, type_) != 0;
    set("name", quote(describe(context_, type_)));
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
    } else if (is_sized && record != nullptr && record->getNumVBases() == 0) {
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
    const std::int64_t data_size =
        record->isEmpty() ? 0 : context_.getASTRecordLayout(record).getDataSize().getQuantity();
    if (data_size != size_of(context_, type_)) set("data_size", concat(data_size));
    if (!type_.isTriviallyCopyableType(context_)) set("trivially_copyable", "false");
    if (record->isPolymorphic() && !record->isEffectivelyFinal()) set("overridable", "true");
    set_list("fields", "FieldInfo", fields(record));

    std::vector<Subobject> path{{record, 0}};
    find_overriders(path);
    Lines overriders;
    for (const auto& [slot, entry] : overriders_) {
      overriders.push_back(concat("{", slot.first, ", ", quote(slot.second), ", ", entry, "},"));
    }
    set_list("overriders", "OverriderInfo", std::move(overriders));
    describe_items(record);
  }

  Lines fields(const CXXRecordDecl* record) {
    Lines list;
    for (const CXXBaseSpecifier& base : record->bases()) {
      const CXXRecordDecl* part = base.getType()->getAsCXXRecordDecl();
      if (part->isEmpty()) continue;
      list.push_back(concat("{\"\", ", offset_of_base(record, part), ", &",
                            unit_.descriptor(base.getType()), "},"));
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

  /// `path` leads from the whole object to the base class whose virtual functions are wanted.
  void find_overriders(std::vector<Subobject>& path) {
    const auto [record, offset] = path.back();
    if (!record->isPolymorphic()) return;
    for (const CXXMethodDecl* method : record->methods()) {
      if (method->isVirtual()) add_overrider(method, path);
    }
    for (const CXXBaseSpecifier& base : record->bases()) {
      const CXXRecordDecl* part = base.getType()->getAsCXXRecordDecl();
      path.push_back({part, offset + offset_of_base(record, part)});
      find_overriders(path);
      path.pop_back();
    }
  }

  void add_overrider(const CXXMethodDecl* method, ArrayRef<Subobject> path) {
    for (const auto [record, offset] : path) {
      const CXXMethodDecl* overrider = method->getCorrespondingMethodDeclaredInClass(record);
      if (overrider == nullptr) continue;
      if (overrider->isPureVirtual() || overrider->isDeleted()) return;
      const Code twin = unit_.erased_twin(overrider, false, covariant_offset(overrider, method));
      overriders_[{path.back().offset, virtual_signature(method)}] =
          concat(offset, ", twins::", twin);
      return;
    }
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
      if (set_items(items, item, items == "Inline" ? "visit_optional" : "visit_range") &&
          has_room) {
        set("storage", concat("storage_of<", unit_.aliases.type(type_),
                              items == "Terminated" ? ", 1>" : ", 0>"));
      }
    }
  }

  Unit& unit_;
  ASTContext& context_;
  QualType type_;
  StringRef name_;
  Lines members_;
  /// By the offset of the vptr, which is the order that the runtime expects, and signature.
  std::map<std::pair<std::int64_t, std::string>, Code> overriders_;
};

}  // namespace

bool owns_its_items(const CXXRecordDecl* record) {
  return !container_items(record).empty() && record->getName() != "span";
}

void define_descriptor(Unit& unit, QualType type, StringRef name) {
  DescriptorWriter(unit, type, name).write();
}

}  // namespace cube::plugin
