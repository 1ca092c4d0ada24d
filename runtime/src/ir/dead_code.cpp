#include <algorithm>
#include <unordered_map>

#include "ir/passes.hpp"

namespace cube::detail::ir {
namespace {

bool is_needed_for_itself(Op op) {
  switch (info(op).effect) {
    case Effect::Writes:
    case Effect::Reports:
    case Effect::PlaneWide:
    case Effect::GroupWide:
    case Effect::CubeWide: return true;
    default: return op == Op::Exit || op == Op::Loop || op == Op::Return;
  }
}

void keep_live(Ids& items, const std::vector<bool>& is_live) {
  std::size_t position = 0;
  items.erase_if([&](Id /*item*/) { return !is_live[position++]; });
}

class Liveness {
 public:
  explicit Liveness(Kernel& kernel)
      : kernel_(kernel),
        live_(kernel.instructions.size()),
        parent_(kernel.instructions.size(), no_parent),
        functions_(kernel.functions.size()) {
    enter(kernel.body);
    while (!entered_.empty()) {
      const Id function = entered_.back();
      entered_.pop_back();
      enter({function});
    }
    while (!pending_.empty()) {
      const Id id = pending_.back();
      pending_.pop_back();
      follow(id);
    }
  }

  void sweep() {
    Region kept;
    for (std::size_t i = 0; i < functions_.size(); ++i) {
      if (functions_[i].calls.empty()) continue;
      narrow_signature(functions_[i], kernel_[kernel_.functions[i]], kept.size());
      kept.push_back(kernel_.functions[i]);
    }
    kernel_.functions = std::move(kept);
    sweep(kernel_.body);
    sweep(kernel_.functions);
  }

 private:
  static constexpr Id no_parent = ~Id{0};

  struct Uses {
    std::vector<Id> calls, results;
  };

  void enter(const Region& region) {
    walk(kernel_, region, [&](Id id) {
      const Instruction& instruction = kernel_[id];
      for (const Id child : instruction.body) parent_[child] = id;
      for (const Id child : instruction.otherwise) parent_[child] = id;
      if (instruction.op == Op::Assign) feeds_[instruction.operands[0]].push_back(id);
      if (instruction.op == Op::Call) add_call(id, instruction);
      if (instruction.op == Op::Result) add_result(id, instruction);
      if (is_needed_for_itself(instruction.op)) keep(id);
    });
  }

  void add_call(Id id, const Instruction& call) {
    const Id function = kernel_.functions[call.immediate];
    if (functions_[call.immediate].calls.empty()) entered_.push_back(function);
    functions_[call.immediate].calls.push_back(id);
    const auto arguments = arguments_of(kernel_, kernel_[function]);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      feeds_[arguments[i]].push_back(call.operands[i]);
    }
  }

  void add_result(Id id, const Instruction& result) {
    const std::uint64_t function = kernel_[result.operands[0]].immediate;
    functions_[function].results.push_back(id);
    feeds_[id] = {results_of(kernel_, kernel_[kernel_.functions[function]])[result.immediate]};
  }

  void follow(Id id) {
    const Instruction& instruction = kernel_[id];
    if (instruction.op != Op::Call && instruction.op != Op::Return) {
      for (const Id operand : instruction.operands) keep(operand);
    }
    if (parent_[id] != no_parent) keep(parent_[id]);
    if (info(instruction.op).effect != Effect::Declares) return;
    for (const Id source : feeds_[id]) keep(source);
  }

  void keep(Id id) {
    if (!live_[id]) pending_.push_back(id);
    live_[id] = true;
  }

  /// Drops the arguments that the function does not use, and the results that no caller does.
  void narrow_signature(const Uses& uses, const Instruction& function, std::size_t index) {
    std::vector<bool> is_live;
    for (const Id argument : arguments_of(kernel_, function)) is_live.push_back(live_[argument]);
    for (const Id call : uses.calls) {
      keep_live(kernel_[call].operands, is_live);
      kernel_[call].immediate = index;
    }
    Ids& returned = kernel_[function.body.back()].operands;
    is_live.assign(returned.size(), false);
    for (const Id result : uses.results) {
      if (live_[result]) is_live[kernel_[result].immediate] = true;
    }
    keep_live(returned, is_live);
    for (const Id result : uses.results) {
      std::uint64_t& which = kernel_[result].immediate;
      which =
          std::count(is_live.begin(), is_live.begin() + static_cast<std::ptrdiff_t>(which), true);
    }
  }

  void sweep(Region& region) {
    region.erase_if([&](Id id) { return !live_[id]; });
    for (const Id id : region) {
      Instruction& owner = kernel_[id];
      if (!owner.body.empty()) sweep(owner.body);
      if (!owner.otherwise.empty()) sweep(owner.otherwise);
    }
  }

  Kernel& kernel_;
  std::vector<bool> live_;
  std::vector<Id> parent_;
  std::vector<Id> pending_, entered_;
  std::vector<Uses> functions_;
  /// What gives a variable, an argument or a result its value.
  std::unordered_map<Id, Ids> feeds_;
};

}  // namespace

void remove_dead_code(Kernel& kernel) { Liveness(kernel).sweep(); }

}  // namespace cube::detail::ir
