#pragma once

#include <unordered_map>
#include <vector>

#include "ir/builder.hpp"
#include "optimize/survey.hpp"

namespace cube::detail::optimize {

/// A loop of more instructions would take too long to compile twice.
inline constexpr std::size_t max_copied_loop = 1500;

/// Whether units may take different copies of it: it has no call and nothing that they do together.
bool can_be_copied(const ir::Kernel& kernel, const ir::Region& region);

/// Keeps NVRTC from unrolling the loops of code that seldom runs.
void keep_small(ir::Builder& builder, const ir::Region& code);

/// Makes copies of code, for the case that seldom comes.
class Versions {
 public:
  explicit Versions(ir::Builder& builder);

  /// Appends a branch to a copy of the code, whose `otherwise` is the code itself, and gives that.
  Id append_choice(Id takes_copy, ir::Region code);
  /// Appends the loop, and then a branch to a copy of it, and gives that.
  Id append_sequel(Id takes_copy, Id loop);

  /// Turns each value that is used after its code into a variable, which both versions assign. The
  /// kernel is not valid until then.
  void join();

 private:
  struct Pair {
    /// The statements that the two versions are, or stand in.
    Id first, last;
    std::unordered_map<Id, Id> copies;
  };

  Id append_branch(Id takes_copy, const ir::Region& code);
  void append_copy(const ir::Region& region);
  void join_in(ir::Region& region);

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  std::vector<Pair> pairs_;
  std::uint64_t last_label_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> labels_;
  /// For such a value and its copies: the value, which keeps its id as the variable.
  std::unordered_map<Id, Id> variables_;
  std::unordered_map<Id, std::vector<Id>> declared_before_;
};

}  // namespace cube::detail::optimize
