#include "sharing.hpp"

#include "descriptors.hpp"
#include "queries.hpp"

namespace cube::plugin {
namespace {

/// Visits each class once, since one may lead back to itself.
class PartSearch {
 public:
  explicit PartSearch(const ASTContext& context) : context_(context) {}

  /// Whether `holds` of the type or of a part at any depth. A container's parts are its items.
  bool any(QualType type, function_ref<bool(QualType)> holds) {
    type = context_.getBaseElementType(type);
    if (holds(type)) return true;
    const CXXRecordDecl* record = type->getAsCXXRecordDecl();
    if (record == nullptr || !record->hasDefinition() || !seen_.insert(record).second) return false;
    if (const auto item = owned_item(record)) return any(*item, holds);
    return any_part(record->getDefinition(), [&](QualType part) { return any(part, holds); });
  }

  static std::optional<QualType> owned_item(const CXXRecordDecl* record) {
    const auto* item =
        owns_its_items(record) ? find<TypedefNameDecl>(record, "value_type") : nullptr;
    return item != nullptr ? std::optional(item->getUnderlyingType()) : std::nullopt;
  }

 private:
  const ASTContext& context_;
  llvm::DenseSet<const Decl*> seen_;
};

bool points_to_data(QualType type) {
  return (type->isPointerType() || type->isReferenceType()) &&
         !type->getPointeeType()->isFunctionType();
}

bool may_hold_data_pointer(const ASTContext& context, QualType type) {
  return PartSearch(context).any(type, [](QualType part) {
    const CXXRecordDecl* record = part->getAsCXXRecordDecl();
    const bool is_open = record != nullptr && record->hasDefinition() &&
                         (record->isPolymorphic() ||
                          (record->isInStdNamespace() && record->getName().ends_with("_view")));
    return points_to_data(part) || part->isIncompleteType() || is_open;
  });
}

bool search_for_writable(const ASTContext& context, PartSearch& search, QualType type) {
  return search.any(type, [&](QualType part) {
    if (!points_to_data(part) || !part->getPointeeType()->isObjectType()) return false;
    // What a library's const iterator points to is linked by pointers that are not const.
    const QualType target = part->getPointeeType();
    const CXXRecordDecl* record = target->getAsCXXRecordDecl();
    return !target.isConstant(context) || ((record == nullptr || !is_library(record)) &&
                                           search_for_writable(context, search, target));
  });
}

}  // namespace

bool leads_to_writable(const ASTContext& context, QualType type) {
  PartSearch search(context);
  return search_for_writable(context, search, type);
}

bool is_lock(const CXXRecordDecl* record) {
  return record != nullptr && record->isInStdNamespace() &&
         (record->getName().ends_with("mutex") || record->getName() == "once_flag");
}

bool has_users_mutable(const ASTContext& context, QualType type) {
  return PartSearch(context).any(type, [](QualType part) {
    const CXXRecordDecl* record = part->getAsCXXRecordDecl();
    return record != nullptr && record->hasDefinition() && !is_library(record) &&
           llvm::any_of(record->getDefinition()->fields(), [](const FieldDecl* field) {
             return field->isMutable() && !is_lock(field->getType()->getAsCXXRecordDecl());
           });
  });
}

bool hides_pointers(const ASTContext& context, QualType type) {
  return PartSearch(context).any(type, [&](QualType part) {
    if (points_to_data(part)) return may_hold_data_pointer(context, part->getPointeeType());
    const CXXRecordDecl* record = part->getAsCXXRecordDecl();
    if (record == nullptr || !record->hasDefinition()) return false;
    // Native code leaves the pointers in a union as plain bytes.
    if (record->isUnion()) return may_hold_data_pointer(context, part);
    const auto item = PartSearch::owned_item(record);
    return item && may_hold_data_pointer(context, *item);
  });
}

}  // namespace cube::plugin
