// The state of writing one function, which runs for one gang.
#pragma once

#include <optional>
#include <unordered_map>

#include "host/arithmetic.hpp"
#include "host/layout.hpp"

namespace cube::detail::host {

/// What the functions of a kernel share.
struct Module {
  const Layout& layout;
  std::set<std::string> declarations = {};
  /// The rank of each check.
  std::unordered_map<ir::Id, std::size_t> ranks = {};
  /// Such stores need a fence before other threads see them.
  bool passes_caches = false;
};

/// An integer that is `first + lane * step` in every lane, if `holds`.
struct Progression {
  Term first;
  std::int64_t step;
  Term holds;
};

/// The parameters that every function starts with.
struct Context {
  static Terms all() { return {slots, worker, cube[0], cube[1], cube[2], first_unit}; }

  static inline const Term slots{"%slots", {"ptr"}}, worker{"%worker", {"ptr"}};
  static inline const std::array<Term, 3> cube{{{"%x", {"i32"}}, {"%y", {"i32"}}, {"%z", {"i32"}}}};
  static inline const Term first_unit{"%first_unit", {"i32"}};
};

/// The metadata that tells LLVM which accesses cannot touch the same bytes.
std::string alias_metadata(const ir::Kernel& kernel);
/// What to put after an access to the `Worker`, or to a memory.
std::string worker_tag();
std::string memory_tag(const ir::Kernel& kernel, ir::Id memory);

class Gang {
 public:
  explicit Gang(Module& shared) : module(shared) {}

  /// Makes the leaves that `body` uses, and starts with the lanes of `mask`.
  void start(const ir::Region& body, const Term& mask);

  Module& module;
  const Layout& layout = module.layout;
  const ir::Kernel& kernel = layout.kernel;
  const Divergence& divergence = layout.divergence;
  /// Of what varies. It is zero for a gang of one, which has only scalars.
  const unsigned lanes = layout.width() == 1 ? 0 : layout.width();
  Code code{module.declarations};

  /// The lanes that run the code at this place. Code that has effects never runs for none.
  Term active();
  void set_active(const Term& mask) { code.set(active_, mask); }
  /// Those that have not ended. For a gang of one, only this follows `set_active`.
  Term survivors() { return code.get(active_); }

  [[nodiscard]] Kind kind_of(ir::Id id) const;
  /// An operand as the instruction sees it: a term for each number of a line.
  Terms line(ir::Id user, std::size_t operand);
  Term number(ir::Id user, std::size_t operand) { return line(user, operand)[0]; }
  void define(ir::Id id, Terms numbers);
  void declare(ir::Id variable);
  void assign(ir::Id assignment);

  /// Nothing if the operand is not expected to be one.
  std::optional<Progression> progression(ir::Id user, std::size_t operand);
  /// The same in 64 bits, where it holds only if no lane has wrapped around.
  Progression widened(const Progression& narrow, std::string_view element, bool is_signed);

  /// Where a memory starts. For a local one, that is the gang's.
  Term start_of(ir::Id memory) { return values_.at(memory)[0]; }
  /// The bytes from one lane's local memory to the next, unless it is woven.
  [[nodiscard]] std::uint64_t pitch_of(ir::Id memory) const;
  /// Where each lane's memory starts.
  Term own_start_of(ir::Id memory);
  Term in_worker(std::size_t offset) { return code.offset(Context::worker, i64(offset)); }

  void compute(ir::Id id);

  /// Lets the cube's other gangs run, and then goes on.
  void give_way();
  /// The same in a loop that may be waiting for another cube. `rounds` counts them.
  void poll(const Slot& rounds);
  /// The same, until they have all come to the cube's barrier.
  void meet();
  /// Where a coroutine goes to end a turn.
  static constexpr std::string_view end_of_turn = "end_of_turn";
  void suspend(bool is_final = false);

 private:
  Terms leaf(ir::Id id);
  Term unit_position(std::size_t axis);
  Term memory_start(ir::Id id);
  const std::vector<Slot>& slots_for(ir::Id id);
  void keep(ir::Id id, const Terms& numbers, bool is_partial);
  Terms compute_line(ir::Id id);

  // progressions.cpp
  struct KeptProgression {
    Slot first, holds;
  };
  [[nodiscard]] bool may_progress(ir::Id id) const;
  const KeptProgression& kept_progression(ir::Id variable);
  void follow_progression(ir::Id id);
  void pass_progression(ir::Id assignment);
  std::optional<Term> compare_progressions(ir::Id id);
  std::optional<Term> divide_progression(ir::Id id);

  Slot active_ = code.slot({"i1", lanes});
  std::unordered_map<ir::Id, Terms> values_;
  /// For variables, and for values that outlive their region.
  std::unordered_map<ir::Id, std::vector<Slot>> slots_;
  std::unordered_map<ir::Id, Progression> progressions_;
  std::unordered_map<ir::Id, KeptProgression> kept_progressions_;
};

}  // namespace cube::detail::host
