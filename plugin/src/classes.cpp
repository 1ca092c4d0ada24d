#include "classes.hpp"

#include "queries.hpp"
#include "text.hpp"

namespace cube::plugin {
namespace {

const CXXRecordDecl* record_of(const CXXBaseSpecifier& base) {
  return base.getType()->getAsCXXRecordDecl()->getDefinition();
}

/// How far into `derived` its base class `base` stands. Nothing if it is no plain base.
std::optional<std::int64_t> find_base(const CXXRecordDecl* derived, const CXXRecordDecl* base) {
  if (declaresSameEntity(derived, base)) return 0;
  for (const CXXBaseSpecifier& direct : derived->bases()) {
    if (const auto rest = direct.isVirtual() ? std::nullopt : find_base(record_of(direct), base)) {
      return offset_of_base(derived, record_of(direct)) + *rest;
    }
  }
  return std::nullopt;
}

void add_overrider(const CXXMethodDecl* method, ArrayRef<BasePart> path, Overriders& found) {
  for (const BasePart& part : path) {
    const CXXMethodDecl* overrider = method->getCorrespondingMethodDeclaredInClass(part.record);
    if (overrider == nullptr) continue;
    const Overrider entry{overrider, method, part.offset};
    Overrider& known =
        found.try_emplace({path.back().offset, virtual_signature(method)}, entry).first->second;
    // Several paths lead to a virtual base, and the overrider may be on any of them.
    if (part.record->isDerivedFrom(known.method->getParent())) known = entry;
    return;
  }
}

/// `path` leads from the object to the base class whose vptr is wanted. Its offsets are from the
/// first.
void find_overriders(std::vector<BasePart>& path, Overriders& found) {
  const auto [record, offset, within] = path.back();
  if (!record->isDynamicClass()) return;
  for (const CXXMethodDecl* method : record->methods()) {
    if (method->isVirtual()) add_overrider(method, path, found);
  }
  for (const CXXBaseSpecifier& base : record->vbases()) {
    found[{offset, virtual_base_name(record_of(base))}] = {
        nullptr, nullptr, offset + base_part(record, within, record_of(base), true).offset};
  }
  for (const CXXBaseSpecifier& base : record->bases()) {
    path.push_back(base_part(record, within, record_of(base), base.isVirtual()));
    path.back().offset += offset;
    find_overriders(path, found);
    path.pop_back();
  }
}

}  // namespace

BasePart base_part(const CXXRecordDecl* derived, Within within, const CXXRecordDecl* base,
                   bool is_virtual) {
  base = base->getDefinition();
  const CXXRecordDecl* whole = within.whole != nullptr ? within.whole : derived->getDefinition();
  const std::int64_t start =
      is_virtual
          ? whole->getASTContext().getASTRecordLayout(whole).getVBaseClassOffset(base).getQuantity()
          : within.offset + offset_of_base(derived, base);
  return {base, start - within.offset, base->getNumVBases() == 0 ? Within{} : Within{whole, start}};
}

std::vector<BasePart> bases_built_by(const CXXRecordDecl* record, Within within) {
  std::vector<BasePart> parts;
  for (const CXXBaseSpecifier& base : record->vbases()) {
    if (within.whole == nullptr) parts.push_back(base_part(record, within, record_of(base), true));
  }
  for (const CXXBaseSpecifier& base : record->bases()) {
    if (!base.isVirtual()) parts.push_back(base_part(record, within, record_of(base), false));
  }
  return parts;
}

Overriders overriders_of(const CXXRecordDecl* record, Within within) {
  Overriders found;
  std::vector<BasePart> path{{record, 0, within}};
  find_overriders(path, found);
  std::erase_if(found, [](const auto& entry) {
    const CXXMethodDecl* method = entry.second.method;
    return method != nullptr && (method->isPureVirtual() || method->isDeleted());
  });
  return found;
}

std::string virtual_signature(const CXXMethodDecl* method) {
  const ASTContext& context = method->getASTContext();
  std::vector<std::string> parameters;
  for (const QualType type : method->getType()->castAs<FunctionProtoType>()->param_types()) {
    parameters.push_back(describe(context, type));
  }
  return concat(describe(context, type_of(method->getParent())), "::", method->getDeclName(), "(",
                comma_list(parameters), ")", method->getMethodQualifiers().getAsString(),
                std::string(method->getRefQualifier(), '&'));
}

std::string virtual_base_name(const CXXRecordDecl* base) {
  return describe(base->getASTContext(), type_of(base));
}

std::optional<std::int64_t> covariant_offset(const Overrider& overrider) {
  const CXXRecordDecl* from = overrider.method->getReturnType()->getPointeeCXXRecordDecl();
  const CXXRecordDecl* to = overrider.overridden->getReturnType()->getPointeeCXXRecordDecl();
  return from != nullptr && to != nullptr ? find_base(from, to) : 0;
}

}  // namespace cube::plugin
