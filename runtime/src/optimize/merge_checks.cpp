#include <algorithm>
#include <set>
#include <unordered_map>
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

/// The guard `base + offset < limit`.
struct Bound {
  /// How far the other's index is beyond this one. Zero if that is not fixed, or could hide a wrap.
  [[nodiscard]] Wide distance_to(const Bound& other) const {
    const bool is_fixed = limit == other.limit && type == other.type && base == other.base;
    return is_fixed && magnitude(other.offset - offset) < reach ? other.offset - offset : 0;
  }

  Id limit;
  ir::Type type;
  Polynomial base;
  Wide offset, reach;
};

class CheckMerger {
 public:
  CheckMerger(ir::Builder& builder, const Survey& survey)
      : builder_(builder), kernel_(builder.kernel()), survey_(survey), versions_(builder) {}

  bool run() {
    for_each_region(kernel_, [&](const ir::Region& region) { find_runs(region); });
    if (runs_.empty()) return false;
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
    return true;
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
      run.tested = outermost(run.guards);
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

  /// The longest that ends with a guarded access. A load that may read what the run has stored
  /// cannot be issued early, so it starts another.
  Run run_at(std::span<const Id> statements) {
    std::unordered_set<Id> loaded, derived;
    std::unordered_map<Id, Id> last_stores;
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
      if (op == Op::Store) last_stores[instruction.operands[0]] = statements[i];
      if (op == Op::Load) {
        const auto store = last_stores.find(instruction.operands[0]);
        if (store != last_stores.end() && !are_neighbours(statements[i], store->second)) break;
        loaded.insert(statements[i]);
      }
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
    region.append(run.before);
    builder_.set_location(kernel_[run.accesses.front()].location);
    const auto logic = [&](Op op, ir::Ids operands) {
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
    region.append(run.after);
  }

  /// Of the version that runs where their guard is false.
  void drop_accesses(ir::Instruction& branch) {
    branch.immediate = 0;
    branch.body.erase_if([&](Id id) {
      ir::Instruction& access = kernel_[id];
      if (!guard_position(kernel_, access)) return false;
      if (access.op == Op::Store) return true;
      access.operands = ir::Ids(access.type.lanes, builder_.constant(access.type.scalar, 0));
      access.op = access.type.lanes == 1 ? Op::Snapshot : Op::Pack;
      return false;
    });
  }

  /// Whether the indices of two accesses are a fixed distance apart.
  bool are_neighbours(Id first, Id second) {
    const auto index_of = [&](Id access) { return unwidened(kernel_[access].operands[1]); };
    return (integers_.unwrapped(index_of(first)) - integers_.unwrapped(index_of(second)))
        .is_constant();
  }

  [[nodiscard]] Id unwidened(Id index) const {
    const bool is_widened = kernel_[index].op == Op::Cast && integers_.can_follow(index) &&
                            builder_.type(kernel_[index].operands[0]).size() == 4;
    return is_widened ? kernel_[index].operands[0] : index;
  }

  /// None if the limit is so long that a distance between indices could hide a wrap.
  std::optional<Bound> bound_of(Id guard) {
    const ir::Instruction& less = kernel_[guard];
    if (less.op != Op::Less || !integers_.can_follow(guard) ||
        !ir::is_unsigned(builder_.type(less.operands[0]).scalar))
      return std::nullopt;
    const Id index = unwidened(less.operands[0]), limit = less.operands[1];
    const ir::Type type = builder_.type(index);
    const Wide quarter = Wide{1} << (8 * type.size() - 2);
    if (integers_.interval(integers_.value(limit)).high > 2 * quarter) return std::nullopt;
    const Polynomial& sum = integers_.unwrapped(index);
    const Polynomial base = sum.without_constant();
    return Bound{limit, type, base, (sum - base).leading(), quarter};
  }

  /// Leaves out each guard whose index lies between two others.
  std::vector<Id> outermost(const std::vector<Id>& guards) {
    std::vector<std::optional<Bound>> bounds;
    for (const Id guard : guards) bounds.push_back(bound_of(guard));
    std::vector<Id> kept;
    for (std::size_t i = 0; i < guards.size(); ++i) {
      const std::optional<Bound>& own = bounds[i];
      bool has_lower = false, has_higher = false;
      for (const std::optional<Bound>& other : bounds) {
        const Wide apart = own && other ? own->distance_to(*other) : 0;
        has_lower |= apart < 0;
        has_higher |= apart > 0;
      }
      if (!has_lower || !has_higher) kept.push_back(guards[i]);
    }
    return kept;
  }

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  const Survey& survey_;
  Integers integers_{kernel_, survey_};
  Versions versions_;
  /// By their first statements.
  std::unordered_map<Id, Run> runs_;
};

}  // namespace

bool merge_checks(Draft& draft) { return CheckMerger(draft.builder, draft.survey()).run(); }

}  // namespace cube::detail::optimize
