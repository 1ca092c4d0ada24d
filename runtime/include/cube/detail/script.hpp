// Twins as data. A library's templates bring tens of thousands, which clang would take a minute to
// compile and which each run a few times. So the plugin encodes their text, and the runtime reads
// that.
#pragma once

#include <cstdint>

namespace cube::detail {

struct FunctionInfo;

/// What the scripts of one file refer to, by index.
struct ScriptTables {
  const FunctionInfo* functions;
  const void* const* references;
};

inline constexpr unsigned max_plain_arguments = 4;

/// A script is the count of its slots, then a block. Numbers take 7 bits of each byte, the lowest
/// first. A block is its length in bytes, then its statements: tokens, each before its operands.
enum class Token : std::uint8_t {
  // Statements. Any expression is one too.
  Set,           // A slot and an expression.
  Return,        // An expression.
  ReturnIf,      // A condition.
  ReturnUnless,  // A condition.

  Slot,        // An index. The function's arguments are in the first slots.
  Number,      // Its bits.
  Known,       // A scalar and its bits.
  Nothing,     // `Value{}`.
  Text,        // Letters, up to a zero.
  Reference,   // An index.
  Function,    // An index.
  Member,      // An object and an offset.
  Both,        // Two conditions.
  List,        // A count, and as many expressions.
  Lambda,      // The slot of its parameter, and a block.
  Destructor,  // A script that takes the object.
  PlainCall,   // A reference to a twin that takes only values, a count, and as many expressions.

#define CUBE_WORD(name, arguments) name##arguments,
#include "cube/detail/script.def"
};

}  // namespace cube::detail
