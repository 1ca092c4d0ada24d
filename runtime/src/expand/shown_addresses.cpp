#include "expand/shown_addresses.hpp"

#include <set>
#include <vector>

#include "cube/detail/lowering.hpp"
#include "expand/addresses.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

struct Possible {
  std::set<std::uint64_t> values = {};
  /// Whether it may have any other value too.
  bool is_open = false;
};

constexpr std::size_t max_possible = 16;

/// `steps` bounds the work, since operands may be shared.
Possible possible_values(Scope& scope, ir::Id id, unsigned& steps) {
  const ir::Instruction& made = scope.kernel[id];
  if (made.op == Op::Constant) return {{made.immediate}};
  Possible possible;
  if (const std::uint64_t most = scope.builder.upper_bound(id); most < max_possible) {
    for (std::uint64_t value = 0; value <= most; ++value) possible.values.insert(value);
    return possible;
  }
  const bool combines = made.op == Op::And || made.op == Op::Or || made.op == Op::Xor ||
                        made.op == Op::Add || made.op == Op::Sub;
  if (steps == 0 || made.type.scalar != Scalar::U64 || (!combines && made.op != Op::Select))
    return {.is_open = true};
  --steps;
  const std::size_t first = combines ? 0 : 1;
  Possible left = possible_values(scope, made.operands[first], steps);
  Possible right = possible_values(scope, made.operands[first + 1], steps);
  possible.is_open = left.is_open || right.is_open;
  if (combines) {
    for (const std::uint64_t a : left.values) {
      for (const std::uint64_t b : right.values)
        possible.values.insert(twin::apply(scope, made.op, known_index(a), known_index(b)).bits);
    }
  } else {
    possible.values.merge(left.values);
    possible.values.merge(right.values);
  }
  return possible.values.size() <= max_possible ? possible : Possible{.is_open = true};
}

}  // namespace

void ShownAddresses::add(Scope& scope, const Place& place) {
  const std::uint64_t byte = place.is_fixed() ? place.fixed_byte() : 0;
  places_[stand_in_address(scope, {.root = place.root, .offset = byte}).bits] =
      member(pointer_to(place.root), static_cast<std::ptrdiff_t>(byte));
}

Value ShownAddresses::pointer_for(Scope& scope, Value address) const {
  if (empty() || is_unset(address)) return pointer_at(scope, address);
  unsigned steps = 64;
  Possible possible = possible_values(scope, to_ir(scope, address), steps);
  std::vector<Value> pointers;
  Value chosen = lit(0U);
  const auto add = [&](Value applies, Value pointer) {
    chosen = select(scope, applies, lit(static_cast<unsigned>(pointers.size())), chosen);
    pointers.push_back(pointer);
  };
  const auto is_other = [&](std::uint64_t value) { return nearest(value) == places_.end(); };
  if (std::erase_if(possible.values, is_other) != 0 || possible.is_open)
    add(lit(true), pointer_at(scope, address));
  for (const std::uint64_t value : possible.values) {
    const auto& [shown, pointer] = *nearest(value);
    add(equal(scope, address, known_index(value)),
        member(pointer, static_cast<std::ptrdiff_t>(value - shown)));
  }
  return branch_on_index(scope, chosen, pointers.size(),
                         [&](std::size_t i) { return pointers[i]; });
}

ShownAddresses::Places::const_iterator ShownAddresses::nearest(std::uint64_t address) const {
  // What a tag or an alignment may add or take away.
  std::uint64_t reach = 64;
  auto found = places_.end();
  for (auto at = places_.lower_bound(address - reach); at != places_.end(); ++at) {
    const std::uint64_t apart = std::min(at->first - address, address - at->first);
    if (apart > reach) break;
    reach = apart;
    found = at;
  }
  return found;
}

}  // namespace cube::detail
