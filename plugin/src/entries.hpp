#pragma once

#include "unit.hpp"

namespace cube::plugin {

/// Finds what the file asks of the plugin, and writes it: the entries of kernels, and the twins
/// and descriptors that `cube::expand` and `cube::Box` name.
class Entries {
 public:
  /// With `compiles_all`, every twin is C++ that people can read.
  Entries(Sema& sema, const NamespaceDecl* detail, bool compiles_all)
      : unit_(sema, detail, compiles_all) {}

  /// The text for all that has been asked since the last call. Compiling it may ask for more.
  std::string next_round();

  Unit& unit() { return unit_; }

 private:
  void for_each_new_request(StringRef tag, function_ref<void(const TemplateArgument&)> answer);
  void export_kernels(const DeclContext* context);
  void request_kernel(const FunctionDecl* kernel);
  void define_kernel(const FunctionDecl* kernel);
  void add_entry(StringRef attributes, StringRef declaration, StringRef result);

  Unit unit_;
  llvm::DenseSet<const Decl*> answered_;
  std::vector<const Twin*> new_kernels_;
  bool is_first_round_ = true;
};

}  // namespace cube::plugin
