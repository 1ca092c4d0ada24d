#pragma once

#include "unit.hpp"

namespace cube::plugin {

/// Whether it is a known container whose items are const wherever it is.
bool owns_its_items(const CXXRecordDecl* record);

/// Writes the `TypeInfo` constant `name`, which tells the runtime the layout of `type`.
void define_descriptor(Unit& unit, QualType type, Within within, StringRef name);

}  // namespace cube::plugin
