#pragma once

#include "text.hpp"

namespace cube::plugin {

/// Moves the bodies of deeply nested lambdas to the front of a twin's lines, as lambdas of their
/// own that are passed the values that they use.
///
/// A twin has a lambda for each level of the user's control flow. Clang takes quadratic time over
/// such a nest, and a few hundred levels overflow its stack.
Lines with_shallow_lambdas(Lines body);

}  // namespace cube::plugin
