#include <algorithm>
#include <map>
#include <set>

#include "optimize/passes.hpp"
#include "optimize/premises.hpp"
#include "optimize/rewriting.hpp"
#include "optimize/versions.hpp"

namespace cube::detail::optimize {
namespace {

/// A check is tried for each loop around it, up to this many.
constexpr std::size_t max_tested_depth = 5;
/// A check costs a few instructions, which are lost among more than this many for each.
constexpr std::size_t worthwhile_instructions = 150;

class LoopTester {
 public:
  LoopTester(ir::Builder& builder, const Survey& survey)
      : builder_(builder), kernel_(builder.kernel()), survey_(survey) {}

  bool run() {
    plan(kernel_.body);
    plan(kernel_.functions);
    if (plans_.empty()) return false;
    Versions versions(builder_);
    split(kernel_.body, versions);
    split(kernel_.functions, versions);
    versions.join();
    return true;
  }

 private:
  using Guard = std::pair<Id, Survey::Context>;

  struct Plan {
    ir::Region test_code;
    Id fails = 0;
    std::set<Guard> guards;
  };

  /// What a loop could rule out, and how.
  struct Offer {
    std::set<Guard> guards;
    /// By the conditions under which alone they are needed.
    std::map<std::vector<std::pair<Id, bool>>, Prover::Premises> premises;
    /// For each loop, how many checks directly within it would go.
    std::map<Id, std::size_t> savings;
  };

  void plan(const ir::Region& region) {
    for (const Id id : region) {
      if (kernel_[id].op == Op::Loop && survey_.size(id) <= max_copied_loop &&
          can_be_copied(kernel_, {id}))
        plan_loop(id);
      plan(kernel_[id].body);
      plan(kernel_[id].otherwise);
    }
  }

  void plan_loop(Id loop) {
    Offer offer;
    gather(kernel_[loop].body, {loop}, offer);
    const auto is_worthwhile = [&](const auto& saving) {
      return saving.second * worthwhile_instructions >= survey_.size(saving.first);
    };
    if (std::ranges::none_of(offer.savings, is_worthwhile)) return;

    Plan& plan = plans_[loop];
    const ir::Builder::Nested nested(builder_, plan.test_code);
    builder_.set_location(kernel_[loop].location);
    PremiseTests tests(builder_, survey_, integers_, loop);
    const auto join = [&](Op op, Id a, Id b) { return builder_.pure(op, {Scalar::Bool}, {a, b}); };
    Id test = builder_.constant(Scalar::Bool, 1);
    for (const auto& [conditions, premises] : offer.premises) {
      Id passes = tests.test(premises);
      for (const auto& [condition, holds] : conditions) {
        const Id value = tests.in_front(condition);
        passes =
            join(Op::Or, passes, holds ? builder_.pure(Op::Not, {Scalar::Bool}, {value}) : value);
      }
      test = join(Op::And, test, passes);
    }
    plan.fails = builder_.pure(Op::Not, {Scalar::Bool}, {test});
    taken_.insert(offer.guards.begin(), offer.guards.end());
    plan.guards = std::move(offer.guards);
  }

  /// `nest` has the loops around the region, from the one that is to be tested.
  void gather(const ir::Region& region, const std::vector<Id>& nest, Offer& offer) {
    if (nest.size() > max_tested_depth) return;
    const Id loop = nest.front();
    for (const Id site : region) {
      const ir::Instruction& instruction = kernel_[site];
      if (instruction.op == Op::Loop) {
        std::vector<Id> deeper = nest;
        deeper.push_back(site);
        gather(instruction.body, deeper, offer);
        continue;
      }
      gather(instruction.body, nest, offer);
      gather(instruction.otherwise, nest, offer);
      const auto position = guard_position(kernel_, instruction);
      if (!position) continue;
      for (const Id part : conjuncts(kernel_, instruction.operands[*position])) {
        const Guard guard{part, survey_.context(site)};
        if (taken_.contains(guard) || offer.guards.contains(guard)) continue;
        const auto premises = prover_.premises_for(part, site, survey_.position(loop));
        if (!premises) continue;
        Prover::Premises& all = offer.premises[settled_conditions(site, loop)];
        all.insert(all.end(), premises->begin(), premises->end());
        offer.guards.insert(guard);
        ++offer.savings[nest.back()];
      }
    }
  }

  /// Those between the loop and the site, such as whether an optional array has been given.
  [[nodiscard]] std::vector<std::pair<Id, bool>> settled_conditions(Id site, Id loop) const {
    std::vector<std::pair<Id, bool>> conditions;
    for (auto at = survey_.context(site); at != survey_.context(loop);
         at = survey_.condition(at).outer) {
      const Survey::Condition& condition = survey_.condition(at);
      if (survey_.birth(condition.value) < survey_.position(loop))
        conditions.emplace_back(condition.value, condition.holds);
    }
    return conditions;
  }

  /// From the outside in, so that only the fast version of a loop has versions within it.
  void split(ir::Region& region, Versions& versions) {
    rebuild(builder_, region, [&](Id id) {
      if (const auto plan = plans_.find(id); plan != plans_.end()) {
        append_versions(id, plan->second, versions);
      } else {
        region.push_back(id);
      }
      split(kernel_[id].body, versions);
      split(kernel_[id].otherwise, versions);
    });
  }

  void append_versions(Id loop, const Plan& plan, Versions& versions) {
    ir::Region& region = builder_.region();
    region.append(plan.test_code);
    builder_.set_location(kernel_[loop].location);
    ir::Instruction& branch = kernel_[versions.append_choice(plan.fails, {loop})];
    keep_small(builder_, branch.body);
    drop_sure(builder_, branch.otherwise, [&](Id part, Id site) {
      return plan.guards.contains({part, survey_.context(site)});
    });
  }

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  const Survey& survey_;
  Integers integers_{kernel_, survey_};
  Prover prover_{kernel_, survey_, integers_};
  std::map<Id, Plan> plans_;
  /// The guards that some loop has planned to drop.
  std::set<Guard> taken_;
};

}  // namespace

bool test_loops_first(Draft& draft) { return LoopTester(draft.builder, draft.survey()).run(); }

}  // namespace cube::detail::optimize
