#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "cuda/emit.hpp"
#include "cuda/functions.hpp"
#include "cuda/placement.hpp"
#include "cuda/writer.hpp"

namespace cube::detail::cuda {

/// What the parts of the emitter build together.
struct Emission {
  explicit Emission(const ir::Kernel& emitted) : kernel(emitted) {}

  const ir::Kernel& kernel;
  Placement placement{kernel};
  Prelude prelude;
  Names names;
  Functions functions{kernel, prelude, names};
  Writer writer{kernel};
  Source source;
  /// Of each value that has been emitted.
  std::vector<Text> texts = std::vector<Text>(kernel.instructions.size());
};

/// Declares a kernel's parameters, memories and tables, and spells the items in them.
class Leaves {
 public:
  explicit Leaves(Emission& emission);

  /// Each gives their texts to the leaves, at the start of that body.
  void declare_in_kernel();
  void declare_in_function(const ir::Instruction& function);

  /// The item that an access names.
  Text item(const ir::Instruction& access);
  /// Each map becomes one parameter, however often it is used.
  Text tensor_map(const ir::Instruction& map);

  /// These are whole once all has been emitted.
  [[nodiscard]] std::vector<std::string> parameters() const;
  [[nodiscard]] const std::string& tables() const { return tables_; }

 private:
  void declare_shared_memory();
  [[nodiscard]] bool is_in(ir::Id leaf, ir::Space space) const;
  void add_parameter(ir::Id id, const std::string& type, const std::string& name,
                     std::uint64_t slot);
  Text call_limit(ir::Id id);
  Text leaf(ir::Id id, const ir::Instruction& instruction);
  std::string declare_memory(ir::Id id, const ir::Memory& memory);
  void define_table(const std::string& name, const ir::Memory& memory, ir::Type& item);

  const ir::Kernel& kernel_;
  Placement& placement_;
  Prelude& prelude_;
  Names& names_;
  Functions& functions_;
  Writer& writer_;
  Source& source_;
  std::vector<Text>& texts_;
  std::vector<std::string> parameters_;
  std::map<ir::Id, Text> tensor_maps_;
  /// What functions call the kernel's parameters.
  std::map<ir::Id, Text> in_context_;
  std::string call_limit_;
  std::string tables_;
  bool has_dynamic_shared_memory_ = false;
};

}  // namespace cube::detail::cuda
