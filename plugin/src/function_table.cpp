#include "function_table.hpp"

#include "nesting.hpp"
#include "queries.hpp"
#include "signatures.hpp"
#include "unit.hpp"

namespace cube::plugin {

void FunctionTable::reserve(const Twin& twin) {
  slots_[twin.name] = {round_, static_cast<unsigned>(entries_.size())};
  entries_.emplace_back();
}

void FunctionTable::declare_name(const Twin& twin) {
  if (twin.is_bare) declare_name(twin.name, slots_[twin.name]);
}

void FunctionTable::declare_name(StringRef twin, Slot& slot) {
  if (std::exchange(slot.has_name, true)) return;
  names_.push_back(concat("constexpr const FunctionInfo& ", twin, " = ",
                          name("functions", slot.round), "[", slot.index, "];"));
}

void FunctionTable::define(const Twin& twin, Lines body, const std::vector<Code>& members) {
  const FunctionDecl* function = twin.function;
  const auto find_function = [&](StringRef callee) -> std::optional<unsigned> {
    Slot& slot = slots_[callee];
    if (slot.round == round_) return slot.index;
    declare_name(callee, slot);
    return std::nullopt;
  };
  Lines whole = names_of_arguments(twin);
  whole.insert(whole.end(), body.begin(), body.end());
  const unsigned arguments = first_parameter(function) + function->getNumParams();
  const auto script = compiles_all_ ? std::nullopt : scripts_.add(whole, arguments, find_function);
  Code& entry = entries_[slots_[twin.name].index];
  if (script) {
    const Code bytes = name("script", round_);
    const Code source =
        source_info(unit_, function, concat(bytes, " + ", scripts_.add_text(describe(function))));
    entry = concat("{", source, ", nullptr, ", comma_list(members), ", &", name("tables", round_),
                   ", ", bytes, " + ", *script, "},");
    return;
  }
  for (const Twin* callee : twin.callees) declare_name(*callee);
  Lines& text = unit_.definitions;
  text.insert(text.end(),
              {"", concat("void ", twin.name, "_body(Scope& scope, const Value* arguments) {")});
  text.splice(text.end(), names_of_arguments(twin));
  text.splice(text.end(), with_shallow_lambdas(std::move(body)));
  text.emplace_back("}");
  entry = concat("{", source_info(unit_, function), ", ", twin.name, "_body, ", comma_list(members),
                 ", nullptr, nullptr},");
}

void FunctionTable::finish_round() {
  Lines& declarations = unit_.declarations;
  declarations.splice(declarations.begin(), names_);
  if (entries_.empty()) return;
  const Code array =
      concat("const FunctionInfo ", name("functions", round_), "[", entries_.size(), "]");
  declarations.push_front("extern " + array + ";");

  Lines& text = unit_.definitions;
  if (const auto [bytes, references] = scripts_.take(); !bytes.empty()) {
    text.push_back(concat("constexpr char ", name("script", round_), "[] = ", quote(bytes), ";"));
    text.push_back(concat("const void* const ", name("references", round_), "[] = {",
                          comma_list(references), references.empty() ? "" : ", ", "nullptr};"));
    text.push_back(concat("constexpr ScriptTables ", name("tables", round_), "{",
                          name("functions", round_), ", ", name("references", round_), "};"));
  }
  text.push_back(array + " = {");
  text.insert(text.end(), entries_.begin(), entries_.end());
  text.emplace_back("};");
  entries_.clear();
  ++round_;
}

}  // namespace cube::plugin
