#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// What a function does besides its statements: parameters, and the parts of its object.
class Functions : Job {
 public:
  using Job::Job;

  void translate_function();
  /// A call of the twin's function on the array `arguments`.
  void translate_erased_call(bool dispatches, std::optional<std::int64_t> result_offset);
  /// The body of the function `identity`, which builds a constant from its value.
  void translate_constant(const VarDecl* constant, const Code& identity);
  std::vector<Code> own_arguments();

 private:
  void bind_parameters();
  void construct_parts(const CXXConstructorDecl* constructor);
  void initialise_part(const CXXCtorInitializer* initialiser);
  void destroy_parts(const CXXRecordDecl* record);
  void forward_to_lambda(const CXXMethodDecl* invoker);
};

}  // namespace cube::plugin
