#include "expand/pattern.hpp"

#include <algorithm>
#include <numeric>

#include "expand/addresses.hpp"
#include "expand/cells.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "scoped_value.hpp"

namespace cube::detail {
namespace {

/// One walk serves both sides of a call, so that they agree on the order of everything.
class PatternWalk {
 public:
  PatternWalk(Scope& scope, Pattern& pattern, std::span<const Value> replacements,
              const std::vector<Place>* forms)
      : scope_(scope), pattern_(pattern), replacements_(replacements), forms_(forms) {}

  Value value(Value given) {
    pattern_.has_comptime |= given.comptime;
    if (is_known(given) || given.kind == ValueKind::Device) return number(given);
    if (!is_pointer(given)) {
      note(given.kind);
      return given;
    }
    const Root* whole = given.kind == ValueKind::Object ? &scope_.roots[given.id] : nullptr;
    if (whole != nullptr && whole->kind != Root::Kind::Gone && !is_in_memory(*whole)) {
      note(given.kind, given.bits, given.comptime);
      given.id = root(given.id);
      return given;
    }
    Pointer pointer = places_of(scope_, given);
    pointer.number = given.kind == ValueKind::Pointer && given.bits == 0
                         ? scope_.pointers[given.id].number
                         : pointer.number;
    note(ValueKind::Pointer, pointer.places.size(), given.comptime);
    for (Place& each : pointer.places) place(each);
    pointer.selector = value(pointer.selector);
    pointer.number = value(pointer.number);
    return builds() ? pointer_to(scope_, std::move(pointer), given.comptime) : given;
  }

 private:
  [[nodiscard]] bool builds() const { return forms_ != nullptr; }

  static bool is_in_memory(const Root& root) {
    return root.kind == Root::Kind::Cells && std::ranges::all_of(root.cells, is_spilled);
  }

  void note(const auto&... parts) {
    (pattern_.shape.append(reinterpret_cast<const char*>(&parts), sizeof(parts)), ...);
  }

  Value number(Value given) {
    const ir::Type type = type_of(scope_, given);
    note(ValueKind::Device, type.scalar, type.lanes);
    if (given.comptime && is_known(given)) pattern_.comptime_bits += std::to_string(given.bits);
    pattern_.comptime_bits += ',';
    pattern_.numbers.push_back(given);
    pattern_.holders.push_back(holder_);
    return builds() ? replacements_[pattern_.numbers.size() - 1] : given;
  }

  /// An array keeps its bounds.
  void make_bare(Place& place) {
    const bool is_own = is_in_memory(scope_.roots[place.root]);
    if (place.has_bounds && !is_own) return;
    if (!place.in_array) {
      const bool is_packed = place.is_packed;
      place = place_at(scope_, peek_address(scope_, place));
      place.is_packed = is_packed;
      return;
    }
    const Place start =
        place_at(scope_, peek_address(scope_, {.root = place.root, .base = place.base}));
    place.root = start.root;
    place.base = start.base;
    place.modulus = 1;
    place.extent = {};
  }

  void place(Place& place) {
    make_bare(place);
    note(place.stride, place.offset, place.width, place.has_lane, place.in_array, place.has_bounds,
         place.is_packed, place.holds_rows);
    const Root& target = scope_.roots[place.root];
    // No device value can index it.
    if (target.kind == Root::Kind::Host && target.size == 0)
      note(place.base.bits, place.index.bits);
    if (builds()) cover(place, (*forms_)[pattern_.places.size()]);
    pattern_.places.push_back(place);
    for (const auto part : device_parts) place.*part = value(place.*part);
    place.root = root(place.root);
  }

  RootId root(RootId id) {
    const Root& original = scope_.roots[id];
    if (original.kind != Root::Kind::Cells || original.is_constant) {
      pattern_.has_comptime_heap |= original.owner != no_root && original.owner != host_program;
      note(false, id);
      return id;
    }
    const auto position = static_cast<int>(std::ranges::find(originals_, id) - originals_.begin());
    note(true, position);
    if (position == std::ssize(originals_)) add_object(id, position);
    return pattern_.objects[position];
  }

  void add_object(RootId id, int position) {
    if (scope_.hindsight.numbers_objects) note_shown(scope_, id);
    const Root& original = scope_.roots[id];
    note(std::bit_cast<std::uintptr_t>(original.type), original.comptime,
         std::bit_cast<std::uintptr_t>(original.host));
    pattern_.has_comptime |= original.comptime;
    originals_.push_back(id);
    const RootId own = builds() ? copy_of(original, position) : id;
    pattern_.objects.push_back(own);

    const ScopedValue holding(holder_, position);
    if (scope_.hindsight.numbers_objects) {
      pattern_.object_numbers.push_back(pattern_.numbers.size());
      const Value number = value(object_number(scope_, id));
      if (builds()) scope_.roots[own].number = number;
    }
    if (std::ranges::any_of(original.cells, is_spilled)) {
      const Value address = value(peek_address(scope_, {.root = id}));
      if (builds()) scope_.roots[own].address = address;
      for (const Cell& cell : original.cells) note(is_spilled(cell));
    }
    for_each_value(scope_, original.cells, [&](std::size_t offset, Value held) {
      note(offset);
      const Value mapped = value(held);
      if (builds())
        split(mapped, std::span(scope_.roots[own].cells).subspan(offset, size_of(held)));
    });
    note(original.size);
  }

  RootId copy_of(const Root& original, int position) {
    const RootId id =
        scope_.roots.push({.kind = Root::Kind::Cells,
                           .name = original.name,
                           .type = original.type,
                           .size = original.size,
                           .host = original.host,
                           .comptime = original.comptime,
                           .is_callers = true,
                           .raw_storage = original.raw_storage,
                           .route = mix(scope_.calls.route_to(original.type), position)});
    for (std::size_t i = 0; i < original.size; ++i) {
      if (is_spilled(original.cells[i])) scope_.roots[id].cells[i] = {original.cells[i].value};
    }
    return id;
  }

  Scope& scope_;
  Pattern& pattern_;
  std::span<const Value> replacements_;
  const std::vector<Place>* forms_;
  std::vector<RootId> originals_;
  int holder_ = -1;
};

}  // namespace

Pattern::Pattern(Scope& scope, std::span<const Value> given, std::span<const Value> replacements,
                 const std::vector<Place>* forms) {
  PatternWalk walk(scope, *this, replacements, forms);
  for (const Value argument : given) arguments.push_back(walk.value(argument));
}

}  // namespace cube::detail
