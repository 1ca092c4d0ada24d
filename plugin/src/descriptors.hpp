#pragma once

#include "unit.hpp"

namespace cube::plugin {

/// Writes the `TypeInfo` constant `name`, which tells the runtime the layout of `type`.
void define_descriptor(Unit& unit, QualType type, StringRef name);

}  // namespace cube::plugin
