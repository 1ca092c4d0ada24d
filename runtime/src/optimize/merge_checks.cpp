#include <algorithm>
#include <iterator>
#include <set>
#include <unordered_set>

#include "optimize/integers.hpp"
#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"
#include "optimize/versions.hpp"

namespace cube::detail::optimize {
namespace {

/// All that a run loads or stores is in registers at once.
constexpr std::size_t max_run_accesses = 128;
constexpr std::size_t max_run_length = 2048;
/// How much of what lies between its loads and its stores a run may copy, for each of those.
constexpr std::size_t copied_arithmetic = 8;
constexpr std::size_t costly_op = 4;

/// Statements in a row, whose guards can all be computed before the first.
struct Run {
  /// Pure ops that need nothing of the accesses, the accesses with their checks, and the other ops.
  ir::Region before, accesses, after;
  /// All of them, and those that the rest follow from.
  std::vector<Id> guards, tested;
  std::size_t length = 0;
};

class CheckMerger {
 public:
  explicit CheckMerger(ir::Builder& builder)
      : builder_(builder), kernel_(builder.kernel()), survey_(kernel_), versions_(builder) {}

  void run() {
    for_each_region(kernel_, [&](const ir::Region& region) { find_runs(region); });
    for_each_region(kernel_, [&](ir::Region& region) {
      std::size_t taken = 0;
      rebuild(builder_, region, [&](Id id) {
        if (const auto found = runs_.find(id); found != runs_.end()) {
          append_versions(found->second);
          taken = found->second.length;
        }
        if (taken == 0) region.push_back(id);
        taken -= std::min<std::size_t>(taken, 1);
      });
    });
    versions_.join();
  }

 private:
  void find_runs(std::span<const Id> rest) {
    while (!rest.empty()) {
      const bool starts = guard_position(kernel_, kernel_[rest.front()]).has_value();
      Run run = starts ? run_at(rest.first(std::min(rest.size(), max_run_length))) : Run{};
      const Id first = rest.front();
      const bool merges = is_worthwhile(run);
      rest = rest.subspan(merges ? run.length : 1);
      if (!merges) continue;
      std::ranges::copy_if(run.guards, std::back_inserter(run.tested),
                           [&](Id guard) { return !lies_between_others(guard, run.guards); });
      runs_.emplace(first, std::move(run));
    }
  }

  /// It takes two items of one array, which may merge, or else three.
  [[nodiscard]] bool is_worthwhile(const Run& run) const {
    std::set<std::pair<Id, Id>> items;
    for (const Id id : run.accesses) {
      const ir::Instruction& access = kernel_[id];
      if (access.op != Op::Check && guard_position(kernel_, access))
        items.emplace(access.operands[0], access.operands[1]);
    }
    return items.size() > 2 || (items.size() == 2 && items.begin()->first == items.rbegin()->first);
  }

  /// The longest that ends with a guarded access.
  [[nodiscard]] Run run_at(std::span<const Id> statements) const {
    std::unordered_set<Id> loaded, derived;
    std::size_t length = 0, seen = 0, arithmetic = 0;
    bool needs_derived = false, holds_derived = false;
    for (std::size_t i = 0; i < statements.size() && seen < max_run_accesses; ++i) {
      const ir::Instruction& instruction = kernel_[statements[i]];
      const Op op = instruction.op;
      const auto reads = [&](const std::unordered_set<Id>& values) {
        return std::ranges::any_of(instruction.operands,
                                   [&](Id id) { return values.contains(id); });
      };
      if (ir::is_pure(op)) {
        if (!reads(loaded) && !reads(derived)) continue;
        derived.insert(statements[i]);
        arithmetic += ir::info(op).effect == ir::Effect::Costly && op != Op::Fma ? costly_op : 1;
        continue;
      }
      if (op != Op::Load && op != Op::Store && op != Op::Check) break;
      if (op == Op::Load) loaded.insert(statements[i]);
      needs_derived |= reads(derived);
      const auto position = guard_position(kernel_, instruction);
      if (!position) continue;
      const Id guard = instruction.operands[*position];
      if (loaded.contains(guard) || derived.contains(guard) || kernel_[guard].op == Op::Constant)
        break;
      if (op == Op::Check) continue;
      ++seen;
      if (needs_derived && arithmetic > seen * copied_arithmetic) continue;
      length = i + 1;
      holds_derived = needs_derived;
    }

    Run run{.length = length};
    for (const Id id : statements.first(length)) {
      const ir::Instruction& instruction = kernel_[id];
      if (ir::is_pure(instruction.op)) {
        (!derived.contains(id) ? run.before
         : holds_derived       ? run.accesses
                               : run.after)
            .push_back(id);
        continue;
      }
      run.accesses.push_back(id);
      if (const auto position = guard_position(kernel_, instruction)) {
        for (const Id part : conjuncts(kernel_, instruction.operands[*position])) {
          if (std::ranges::count(run.guards, part) == 0) run.guards.push_back(part);
        }
      }
    }
    return run;
  }

  void append_versions(const Run& run) {
    ir::Region& region = builder_.region();
    region.insert(region.end(), run.before.begin(), run.before.end());
    builder_.set_location(kernel_[run.accesses.front()].location);
    const auto logic = [&](Op op, std::vector<Id> operands) {
      return builder_.append({.op = op, .type = {Scalar::Bool}, .operands = std::move(operands)});
    };
    Id test = run.tested.front();
    for (const Id guard : std::span(run.tested).subspan(1)) test = logic(Op::And, {test, guard});
    // Under one guard the other version only gives zeros, and a GPU needs no branch for that.
    const bool has_one_guard = run.guards.size() == 1;
    ir::Region code;
    for (const Id id : run.accesses)
      (has_one_guard && kernel_[id].op == Op::Check ? region : code).push_back(id);
    ir::Instruction& branch =
        kernel_[versions_.append_choice(logic(Op::Not, {test}), std::move(code))];
    drop_sure(builder_, branch.otherwise, [](Id /*part*/, Id /*site*/) { return true; });
    if (has_one_guard) drop_accesses(branch);
    region.insert(region.end(), run.after.begin(), run.after.end());
  }

  /// Of the version that runs where their guard is false.
  void drop_accesses(ir::Instruction& branch) {
    branch.immediate = 0;
    std::erase_if(branch.body, [&](Id id) {
      ir::Instruction& access = kernel_[id];
      if (!guard_position(kernel_, access)) return false;
      if (access.op == Op::Store) return true;
      access.operands.assign(access.type.lanes, builder_.constant(access.type.scalar, 0));
      access.op = access.type.lanes == 1 ? Op::Snapshot : Op::Pack;
      return false;
    });
  }

  /// How far the index of `other` is beyond that of `guard`, if that is fixed and cannot hide a
  /// wrap.
  std::optional<Wide> distance(Id guard, Id other) {
    const auto index_of = [&](Id less) {
      const Id index = kernel_[less].operands[0];
      const bool is_widened = kernel_[index].op == Op::Cast && integers_.can_follow(index) &&
                              builder_.type(kernel_[index].operands[0]).size() == 4;
      return is_widened ? kernel_[index].operands[0] : index;
    };
    const auto is_bound = [&](Id id) {
      return kernel_[id].op == Op::Less && integers_.can_follow(id) &&
             ir::is_unsigned(builder_.type(kernel_[id].operands[0]).scalar);
    };
    if (!is_bound(guard) || !is_bound(other) ||
        kernel_[guard].operands[1] != kernel_[other].operands[1])
      return std::nullopt;
    const ir::Type type = builder_.type(index_of(guard));
    if (type != builder_.type(index_of(other))) return std::nullopt;
    const Wide quarter = Wide{1} << (8 * type.size() - 2);
    const Polynomial apart =
        integers_.unwrapped(index_of(other)) - integers_.unwrapped(index_of(guard));
    const bool is_short =
        integers_.interval(integers_.value(kernel_[guard].operands[1])).high <= 2 * quarter;
    if (!is_short || !apart.is_constant() || magnitude(apart.leading()) >= quarter)
      return std::nullopt;
    return apart.leading();
  }

  bool lies_between_others(Id guard, const std::vector<Id>& guards) {
    bool has_lower = false, has_higher = false;
    for (const Id other : guards) {
      const Wide apart = distance(guard, other).value_or(0);
      has_lower |= apart < 0;
      has_higher |= apart > 0;
    }
    return has_lower && has_higher;
  }

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  Survey survey_;
  Integers integers_{kernel_, survey_};
  Versions versions_;
  /// By their first statements.
  std::unordered_map<Id, Run> runs_;
};

}  // namespace

void merge_checks(ir::Builder& builder) { CheckMerger(builder).run(); }

}  // namespace cube::detail::optimize
