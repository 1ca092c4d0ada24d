#pragma once

#include "translate/atomics.hpp"
#include "translate/builtins.hpp"
#include "translate/calls.hpp"
#include "translate/chains.hpp"
#include "translate/constants.hpp"
#include "translate/failures.hpp"
#include "translate/functions.hpp"
#include "translate/globals.hpp"
#include "translate/jumps.hpp"
#include "translate/loops.hpp"
#include "translate/objects.hpp"
#include "translate/operators.hpp"
#include "translate/places.hpp"
#include "translate/statements.hpp"
#include "translate/switches.hpp"
#include "translate/values.hpp"
#include "translate/variables.hpp"
#include "translate/vectors.hpp"

namespace cube::plugin {

/// Writes the body of one twin from the instantiated AST. It decides nothing about what is known:
/// it says what the C++ does, in the words of `cube/detail/lowering.hpp`.
struct Translator {
  Translator(Unit& whole, Twin& own) : unit(whole), twin(own) {}
  Translator(const Translator&) = delete;
  Translator& operator=(const Translator&) = delete;
  ~Translator() = default;

  Unit& unit;
  Twin& twin;
  Here here;
  Bound bound;
  Draft draft;

  Atomics atomics{*this};
  Builtins builtins{*this};
  Calls calls{*this};
  Chains chains{*this};
  Constants constants{*this};
  Failures failures{*this};
  Functions functions{*this};
  Globals globals{*this};
  Jumps jumps{*this};
  Loops loops{*this};
  Objects objects{*this};
  Operators operators{*this};
  Places places{*this};
  Statements statements{*this};
  Switches switches{*this};
  Values values{*this};
  Variables variables{*this};
  Vectors vectors{*this};
};

}  // namespace cube::plugin
