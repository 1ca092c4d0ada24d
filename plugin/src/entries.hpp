#pragma once

#include "unit.hpp"

namespace cube::plugin {

/// Finds what the file asks of the plugin, and writes it: the entries of kernels, and the twins
/// and descriptors that `cube::expand` and `cube::Box` name.
class Entries {
 public:
  Entries(Sema& sema, const NamespaceDecl* detail) : unit_(sema, detail) {}

  /// The text for all that has been asked since the last call. Compiling it may ask for more.
  std::string next_round();

 private:
  void for_each_new_request(StringRef tag, function_ref<void(const TemplateArgument&)> answer);
  void export_kernels(const DeclContext* context);
  void request_kernel(const FunctionDecl* kernel);
  void define_kernel(const FunctionDecl* kernel);

  Unit unit_;
  llvm::DenseSet<const Decl*> answered_;
  std::vector<const Twin*> new_kernels_;
  bool is_first_round_ = true;
};

}  // namespace cube::plugin
