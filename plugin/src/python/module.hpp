#pragma once

#include "python/converters.hpp"
#include "unit.hpp"

namespace cube::plugin {

/// Writes what makes the file a module for Python: an entry for each kernel and export, and a
/// description of them. `cube/python/module.hpp` has what the entries are made of.
class PythonModule {
 public:
  /// With an `instance`, such as `scale<float>`, the module has only that.
  PythonModule(Unit& unit, std::string instance)
      : unit_(unit), instance_(std::move(instance)), converters_(unit.aliases) {}

  /// Each round's text must be compiled before the next. It is empty when all is written.
  std::string next_round();

 private:
  void collect(const DeclContext* context);
  void collect_instance();
  void refuse_changing_statics(const DeclContext* context);
  std::string declare_defaults();
  std::string define_module();

  llvm::json::Object describe_function(const FunctionDecl* function);
  llvm::json::Array describe_template(const FunctionDecl* function, ArrayRef<Shape> shapes);
  Code default_of(const ParmVarDecl* parameter);

  Unit& unit_;
  std::string instance_;
  Converters converters_;
  unsigned round_ = 0;
  llvm::SetVector<const FunctionDecl*> functions_;
  /// For each parameter with a default, the function that gives that.
  llvm::DenseMap<const ParmVarDecl*, std::string> defaults_;
  std::vector<Code> entries_;
};

}  // namespace cube::plugin
