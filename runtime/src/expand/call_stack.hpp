#pragma once

#include <string>
#include <vector>

#include "cube/detail/type_info.hpp"

namespace cube::detail {

/// The calls that are being expanded, for errors and source locations.
class CallStack {
 public:
  struct Call {
    const SourceInfo* source;
    unsigned line;
    /// A hash of the route here. It is the same each time that an enclosing loop is expanded.
    std::uint64_t route;
    /// Tells apart the calls and loops of one line.
    unsigned steps_on_line = 0;
    /// Set by `drop_checks`, here or in a caller.
    bool drops_checks = false;
    /// The same for `fast_math`.
    bool has_fast_math = false;
  };

  void push(const SourceInfo& source);
  void pop() { calls_.pop_back(); }
  void set_line(unsigned line);

  struct State {
    std::size_t depth;
    Call top;
  };
  [[nodiscard]] State save() const { return {depth(), calls_.empty() ? Call{} : calls_.back()}; }
  void restore(const State& state) {
    calls_.resize(state.depth);
    if (state.depth != 0) top() = state.top;
  }

  [[nodiscard]] std::size_t depth() const { return calls_.size(); }
  [[nodiscard]] Call& top() { return calls_.back(); }
  [[nodiscard]] bool drops_checks() const { return !calls_.empty() && calls_.back().drops_checks; }
  [[nodiscard]] bool has_fast_math() const {
    return !calls_.empty() && calls_.back().has_fast_math;
  }
  [[nodiscard]] bool in_users_code() const { return &users_call() == &calls_.back(); }
  /// The innermost call whose source the user wrote.
  [[nodiscard]] const Call& users_call() const;

  /// Identifies the next call or loop on this line.
  std::uint64_t next_route();
  /// What that would give.
  [[nodiscard]] std::uint64_t peek_route() const;
  /// Identifies a variable of this line.
  [[nodiscard]] std::uint64_t route_to(const void* name) const;

  /// `message` at the user's line, then the chain of calls back to the kernel.
  [[nodiscard]] std::string explain(std::string_view message) const;

 private:
  std::vector<Call> calls_;
};

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return (hash ^ (hash >> 29) ^ value) * 0x9e3779b97f4a7c15 + 1;
}

}  // namespace cube::detail
