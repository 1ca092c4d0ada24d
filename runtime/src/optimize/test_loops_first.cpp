#include <algorithm>
#include <map>
#include <set>

#include "optimize/passes.hpp"
#include "optimize/premises.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {
namespace {

/// A check costs a few instructions, which are lost among more than this many for each.
constexpr std::size_t worthwhile_instructions = 150;

class LoopTester {
 public:
  explicit LoopTester(ir::Builder& builder)
      : builder_(builder), kernel_(builder.kernel()), survey_(kernel_) {}

  void run() {
    plan(kernel_.body);
    plan(kernel_.functions);
    if (plans_.empty()) return;
    for_each_region(kernel_, [&](ir::Region& region) { insert_tests(region); });
    const Survey uses(kernel_);
    Copier copier(builder_);
    split(kernel_.body, uses, copier);
    split(kernel_.functions, uses, copier);
  }

 private:
  using Guard = std::pair<Id, Survey::Context>;

  struct Plan {
    ir::Region test_code;
    Id test = 0;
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
      if (kernel_[id].op == Op::Loop && size(id) <= max_copied_loop && can_be_copied(kernel_, {id}))
        plan_loop(id);
      plan(kernel_[id].body);
      plan(kernel_[id].otherwise);
    }
  }

  [[nodiscard]] std::size_t size(Id loop) const {
    return survey_.end(loop) - survey_.position(loop);
  }

  void plan_loop(Id loop) {
    Offer offer;
    gather(kernel_[loop].body, loop, loop, offer);
    const auto is_worthwhile = [&](const auto& saving) {
      return saving.second * worthwhile_instructions >= size(saving.first);
    };
    if (std::ranges::none_of(offer.savings, is_worthwhile)) return;

    Plan& plan = plans_[loop];
    const ir::Builder::Nested nested(builder_, plan.test_code);
    builder_.set_location(kernel_[loop].location);
    PremiseTests tests(builder_, survey_, integers_, loop);
    const auto join = [&](Op op, Id a, Id b) { return builder_.pure(op, {Scalar::Bool}, {a, b}); };
    plan.test = builder_.constant(Scalar::Bool, 1);
    for (const auto& [conditions, premises] : offer.premises) {
      Id passes = tests.test(premises);
      for (const auto& [condition, holds] : conditions) {
        const Id value = tests.in_front(condition);
        passes =
            join(Op::Or, passes, holds ? builder_.pure(Op::Not, {Scalar::Bool}, {value}) : value);
      }
      plan.test = join(Op::And, plan.test, passes);
    }
    taken_.insert(offer.guards.begin(), offer.guards.end());
    plan.guards = std::move(offer.guards);
  }

  void gather(const ir::Region& region, Id loop, Id innermost, Offer& offer) {
    for (const Id site : region) {
      const ir::Instruction& instruction = kernel_[site];
      gather(instruction.body, loop, instruction.op == Op::Loop ? site : innermost, offer);
      gather(instruction.otherwise, loop, innermost, offer);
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
        ++offer.savings[innermost];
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

  void insert_tests(ir::Region& region) {
    ir::Region rebuilt;
    for (const Id id : region) {
      if (const auto plan = plans_.find(id); plan != plans_.end())
        rebuilt.insert(rebuilt.end(), plan->second.test_code.begin(), plan->second.test_code.end());
      rebuilt.push_back(id);
    }
    region = std::move(rebuilt);
  }

  /// From the outside in, so that only the fast version of a loop has versions within it.
  void split(ir::Region& region, const Survey& uses, Copier& copier) {
    ir::Region rebuilt;
    for (const Id id : region) {
      const auto plan = plans_.find(id);
      if (plan == plans_.end()) {
        rebuilt.push_back(id);
      } else {
        const ir::Builder::Nested nested(builder_, rebuilt);
        ir::Instruction& branch = kernel_[copier.branch_on(plan->second.test, {id}, [&](Id value) {
          return uses.last_use(value) > uses.end(id);
        })];
        keep_small(builder_, branch.body);
        drop_sure(builder_, branch.otherwise, [&](Id part, Id site) {
          return site < surveyed_ && plan->second.guards.contains({part, survey_.context(site)});
        });
      }
      split(kernel_[id].body, uses, copier);
      split(kernel_[id].otherwise, uses, copier);
    }
    region = std::move(rebuilt);
  }

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  Id surveyed_ = builder_.next_id();
  Survey survey_;
  Integers integers_{kernel_, survey_};
  Prover prover_{kernel_, survey_, integers_};
  std::map<Id, Plan> plans_;
  /// The guards that some loop has planned to drop.
  std::set<Guard> taken_;
};

}  // namespace

void test_loops_first(ir::Builder& builder) { LoopTester(builder).run(); }

}  // namespace cube::detail::optimize
