// Where the bases of a class stand, and what its vptrs lead to.
#pragma once

#include "clang.hpp"

namespace cube::plugin {

/// A class with virtual bases, as a base of the object `whole`, which decides where those are.
/// With no `whole`, the class is on its own.
struct Within {
  const CXXRecordDecl* whole = nullptr;
  std::int64_t offset = 0;

  auto operator<=>(const Within&) const = default;
};

struct BasePart {
  const CXXRecordDecl* record;
  /// From the class that it is a base of. It may be negative.
  std::int64_t offset;
  Within within;
};

BasePart base_part(const CXXRecordDecl* derived, Within within, const CXXRecordDecl* base,
                   bool is_virtual);

/// The bases that the class itself builds, in that order.
std::vector<BasePart> bases_built_by(const CXXRecordDecl* record, Within within);

struct Overrider {
  /// Null in an entry that says where a virtual base is.
  const CXXMethodDecl* method;
  const CXXMethodDecl* overridden;
  std::int64_t this_offset;
};

/// By the offset of the vptr, and by `virtual_signature` or `virtual_base_name`.
using Overriders = std::map<std::pair<std::int64_t, std::string>, Overrider>;
Overriders overriders_of(const CXXRecordDecl* record, Within within);

/// What a call of this virtual function finds its overrider by, in every file.
std::string virtual_signature(const CXXMethodDecl* method);
std::string virtual_base_name(const CXXRecordDecl* base);

/// How far a covariant result must be moved. Nothing if that is to a virtual base.
std::optional<std::int64_t> covariant_offset(const Overrider& overrider);

}  // namespace cube::plugin
