#pragma once

#include "scripts.hpp"

namespace cube::plugin {

class Unit;
struct Twin;

/// The `FunctionInfo`s of the bare twins: one array for each round.
class FunctionTable {
 public:
  /// With `compiles_all`, no twin becomes a script.
  FunctionTable(Unit& unit, const NamespaceDecl* detail, bool compiles_all)
      : unit_(unit), scripts_(detail), compiles_all_(compiles_all) {}

  void reserve(const Twin& twin);
  /// `members` are those that follow the body.
  void define(const Twin& twin, Lines body, const std::vector<Code>& members);

  /// Declares the twin's name, for text that is compiled. It does nothing for one that is not bare.
  void declare_name(const Twin& twin);

  /// Adds this round's array to the unit's text.
  void finish_round();

 private:
  struct Slot {
    unsigned round, index;
    bool has_name = false;
  };

  [[nodiscard]] std::string name(StringRef stem, unsigned round) const {
    return concat("__", stem, "_", round);
  }
  void declare_name(StringRef twin, Slot& slot);

  Unit& unit_;
  Scripts scripts_;
  bool compiles_all_;
  unsigned round_ = 1;
  llvm::StringMap<Slot> slots_;
  std::vector<Code> entries_;
  Lines names_;
};

}  // namespace cube::plugin
