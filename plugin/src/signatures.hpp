// The text around the bodies of twins.
#pragma once

#include "unit.hpp"

namespace cube::plugin {

/// The `ExpandElementTyped` for a type.
std::string handle_to(Unit& unit, QualType type);

/// Whether the caller passes a place for the function's result.
bool returns_in_place(const FunctionDecl* function);

/// Where its first parameter stands among the arguments of its twin.
unsigned first_parameter(const FunctionDecl* function);

/// Whether a handle to the type may be passed to the runtime as it is. Any other is first made a
/// plain `Value`, or argument-dependent lookup might find a function of the user's.
bool is_free_of_lookup(QualType type);

/// The initialiser of the function's `SourceInfo`.
/// Its `name` is a literal, unless that is given.
Code source_info(Unit& unit, const FunctionDecl* function, const Code& name = "");

/// The lines that a twin's body starts with.
Lines names_of_arguments(const Twin& twin);

Lines define_struct(Unit& unit, const CXXRecordDecl* record, const ExpandStruct& expand);

/// Writes a twin that has been translated, and whose traits are complete.
void define_twin(Unit& unit, Twin& twin);

}  // namespace cube::plugin
