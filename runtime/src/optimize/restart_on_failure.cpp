#include <algorithm>
#include <unordered_set>

#include "optimize/integers.hpp"
#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"
#include "optimize/versions.hpp"

namespace cube::detail::optimize {
namespace {

class Restarter {
 public:
  Restarter(ir::Builder& builder, const Survey& survey)
      : builder_(builder), kernel_(builder.kernel()), survey_(survey), versions_(builder) {}

  bool run() {
    choose_in(kernel_.body);
    choose_in(kernel_.functions);
    if (sites_.empty()) return false;
    rewrite_each(
        builder_, [&](Id id) { return sites_.contains(id); }, [&](Id id) { append_versions(id); });
    versions_.join();
    return true;
  }

 private:
  /// Says whether it has chosen any. A loop around one that is copied is not copied again.
  bool choose_in(const ir::Region& region) {
    bool has_chosen = false;
    for (const Id id : region) {
      const ir::Instruction& owner = kernel_[id];
      const bool within = !ir::is_seldom(owner) && choose_in(owner.body);
      has_chosen |= choose_in(owner.otherwise) || within || (owner.op == Op::Loop && choose(id));
    }
    return has_chosen;
  }

  bool choose(Id loop) {
    if (survey_.size(loop) > max_copied_loop || may_be_unrolled(loop) ||
        !can_be_copied(kernel_, {loop})) {
      return false;
    }
    std::unordered_set<Id> sites;
    find_sites(kernel_[loop].body, loop, sites);
    const auto is_check = [&](Id site) { return kernel_[site].op == Op::Check; };
    return std::ranges::any_of(sites, is_check) && sites_.emplace(loop, std::move(sites)).second;
  }

  /// NVRTC unrolls a counted loop that has one way out, or whose local array it can then dissolve.
  bool may_be_unrolled(Id loop) {
    bool is_innermost = true;
    std::size_t exits = 0;
    std::unordered_set<std::uint64_t> blocks;
    ir::walk(kernel_, kernel_[loop].body, [&](Id id) {
      const ir::Instruction& instruction = kernel_[id];
      is_innermost &= instruction.op != Op::Loop;
      if (instruction.op == Op::Block) blocks.insert(instruction.immediate);
      exits += instruction.op == Op::Exit && !blocks.contains(instruction.immediate) ? 1 : 0;
    });
    const auto counts = [&](Id variable) { return integers_.step(variable).has_value(); };
    return std::ranges::any_of(survey_.carried_by(loop), counts) &&
           ((is_innermost && exits == 1) || indexes_local_array(kernel_, kernel_[loop].body));
  }

  /// Finds the tests that an iteration reaches before it has changed anything, and says whether it
  /// may go on looking. It stops at a branch: with an exit in one, a plane's units never join
  /// again.
  bool find_sites(const ir::Region& region, Id loop, std::unordered_set<Id>& sites) {
    return std::ranges::all_of(region, [&](Id id) {
      const ir::Instruction& instruction = kernel_[id];
      switch (instruction.op) {
        case Op::Check:
          if (kernel_[instruction.operands[0]].op != Op::Constant) sites.insert(id);
          return true;
        case Op::If:
          if (!ir::is_seldom(instruction))
            return only_guards(instruction, loop) || only_leaves(instruction, loop);
          sites.insert(id);
          return find_sites(instruction.otherwise, loop, sites);
        case Op::Block: return find_sites(instruction.body, loop, sites);
        default: return changes_nothing(id, loop);
      }
    });
  }

  [[nodiscard]] bool changes_nothing(Id id, Id loop) const {
    const ir::Instruction& instruction = kernel_[id];
    if (instruction.op == Op::Assign)
      return survey_.position(instruction.operands[0]) > survey_.position(loop);
    return ir::is_pure(instruction.op) || instruction.op == Op::Load ||
           instruction.op == Op::Variable;
  }

  [[nodiscard]] bool only_guards(const ir::Instruction& branch, Id loop) const {
    const auto is_harmless = [&](Id id) { return changes_nothing(id, loop); };
    return std::ranges::all_of(branch.body, is_harmless) &&
           std::ranges::all_of(branch.otherwise, is_harmless);
  }

  [[nodiscard]] bool only_leaves(const ir::Instruction& branch, Id loop) const {
    const ir::Region& arm = branch.body.empty() ? branch.otherwise : branch.body;
    const auto stays = [&](Id id) {
      return kernel_[id].op != Op::Exit && kernel_[id].body.empty() &&
             kernel_[id].otherwise.empty();
    };
    return (branch.body.empty() || branch.otherwise.empty()) &&
           kernel_[arm.back()].op == Op::Exit &&
           kernel_[arm.back()].immediate == kernel_[loop].immediate &&
           std::all_of(arm.begin(), arm.end() - 1, stays);
  }

  void append_versions(Id loop) {
    builder_.set_location(kernel_[loop].location);
    const Id has_left = builder_.append(
        {.op = Op::Variable, .type = {Scalar::Bool}, .text = builder_.intern("would_fail")});
    builder_.append({.op = Op::Assign, .operands = {has_left, builder_.constant(Scalar::Bool, 0)}});
    keep_small(builder_, kernel_[versions_.append_sequel(has_left, loop)].body);

    const std::unordered_set<Id>& sites = sites_[loop];
    leave_at(kernel_[loop].body, sites, [&] {
      builder_.append(
          {.op = Op::Assign, .operands = {has_left, builder_.constant(Scalar::Bool, 1)}});
      builder_.append({.op = Op::Exit, .immediate = kernel_[loop].immediate});
    });
    drop_sure(builder_, kernel_[loop].body,
              [&](Id /*part*/, Id site) { return sites.contains(site); });
  }

  /// Each check stays behind its new exit, and is then sure to hold.
  void leave_at(ir::Region& region, const std::unordered_set<Id>& sites,
                FunctionRef<void()> leave) {
    rebuild(builder_, region, [&](Id id) {
      if (sites.contains(id)) {
        builder_.set_location(kernel_[id].location);
        ir::Instruction* branch = &kernel_[id];
        if (branch->op == Op::Check) {
          const Id fails = builder_.pure(Op::Not, {Scalar::Bool}, {branch->operands[0]});
          branch = &kernel_[builder_.append(
              {.op = Op::If, .operands = {fails}, .immediate = ir::seldom})];
        }
        branch->body = {};
        const ir::Builder::Nested in_branch(builder_, branch->body);
        leave();
      }
      leave_at(kernel_[id].body, sites, leave);
      leave_at(kernel_[id].otherwise, sites, leave);
      region.push_back(id);
    });
  }

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  const Survey& survey_;
  Integers integers_{kernel_, survey_};
  Versions versions_;
  /// By loop.
  std::unordered_map<Id, std::unordered_set<Id>> sites_;
};

}  // namespace

bool restart_on_failure(Draft& draft) { return Restarter(draft.builder, draft.survey()).run(); }

}  // namespace cube::detail::optimize
