#pragma once

#include "host/gang.hpp"

namespace cube::detail::host {

/// Writes the statements of the kernel's body, or of a function's.
///
/// A branch that all lanes take alike stays a branch. Where they differ, both arms run under masks,
/// and a lane that exits waits at its label for the rest.
void write_statements(Gang& gang, std::span<const ir::Id> body);

}  // namespace cube::detail::host
