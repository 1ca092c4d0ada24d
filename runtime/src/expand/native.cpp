#include "expand/native.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "expand/cells.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"
#include "expand/types.hpp"
#include "scoped_value.hpp"

namespace cube::detail {
namespace {

using Passing = NativeParameter::Passing;

std::optional<Place> fixed_place(Scope& scope, Value pointer) {
  if (!is_pointer(pointer) && !is_known(pointer)) return std::nullopt;
  const Pointer all = places_of(scope, pointer);
  const Place& place = all.places[0];
  const Root::Kind kind = scope.roots[place.root].kind;
  const bool on_host =
      kind == Root::Kind::Cells || kind == Root::Kind::Host || place.root == no_root;
  if (all.places.size() != 1 || !place.is_fixed() || !on_host || place.has_lane)
    return std::nullopt;
  return place;
}

/// Everything that a call's arguments lead to.
class Reach {
 public:
  struct Range {
    RootId root;
    Extent bytes;
    bool operator==(const Range&) const = default;
  };

  explicit Reach(Scope& scope) : scope_(scope) {}

  /// False if the value, or anything that it leads to, is known only on the device.
  bool add(Value value, const TypeInfo* pointee = nullptr) {
    comptime_ |= value.comptime;
    if (is_known(value)) return true;
    const auto place = fixed_place(scope_, value);
    if (!place) return false;
    const Root& root = scope_.roots[place->root];
    if (root.owner != no_root) heap_owners_.push_back(root.owner);
    if (root.kind != Root::Kind::Cells) return true;
    comptime_ |= root.comptime;
    Range range{place->root, place->extent};
    if (pointee != nullptr)
      range.bytes = {place->fixed_byte(), place->fixed_byte() + pointee->data_size};
    if (range.bytes.begin > range.bytes.end || range.bytes.end > root.size) return false;
    if (std::ranges::count(ranges_, range) != 0) return true;
    ranges_.push_back(range);
    return std::ranges::all_of(cells_of(range), [&](const Cell& cell) {
      // A short string points into itself, and so reaches nothing of an object around it.
      const bool stays_inside =
          cell.value.kind == ValueKind::Object && cell.value.id == range.root &&
          cell.value.bits > range.bytes.begin && cell.value.bits < range.bytes.end;
      comptime_ |= cell.value.comptime;
      return is_unset(cell.value) || (is_pointer(cell.value) && cell.part != 0) || stays_inside ||
             add(cell.value);
    });
  }

  [[nodiscard]] bool is_comptime() const { return comptime_; }
  [[nodiscard]] const std::vector<Range>& ranges() const { return ranges_; }
  /// The variables whose host memory was reached.
  [[nodiscard]] const std::vector<RootId>& heap_owners() const { return heap_owners_; }
  [[nodiscard]] std::span<const Cell> cells_of(const Range& range) const {
    return std::span(scope_.roots[range.root].cells)
        .subspan(range.bytes.begin, range.bytes.end - range.bytes.begin);
  }

 private:
  Scope& scope_;
  std::vector<Range> ranges_;
  std::vector<RootId> heap_owners_;
  bool comptime_ = false;
};

bool add_arguments(Reach& reach, const NativeCall& native, Elements arguments) {
  const Value* argument = arguments.begin();
  return std::ranges::all_of(native.parameters, [&](const NativeParameter& parameter) {
    return reach.add(*argument++, parameter.passing == Passing::Number ? nullptr : parameter.type);
  });
}

/// The object whose lifetime decides whether a place may be written.
RootId owner_of(Scope& scope, Value pointer) {
  const RootId id = places_of(scope, pointer).places[0].root;
  return scope.roots[id].kind == Root::Kind::Host ? scope.roots[id].owner : id;
}

/// A change there would be made once, now, whichever path the device then takes.
bool leads_to_contested_heap(Scope& scope, Value argument, const NativeParameter& parameter) {
  Reach reach(scope);
  reach.add(argument, parameter.type);
  return std::ranges::any_of(reach.heap_owners(), [&](RootId owner) {
    return !scope.host.is_borrowed(owner) && is_contested(scope, owner);
  });
}

/// The bytes that the cells of a range stand for, with `current` where they are unset.
std::vector<std::byte> image_of(Scope& scope, std::span<const Cell> cells,
                                const std::byte* current) {
  std::vector<std::byte> image(current, current + cells.size());
  for_each_value(scope, cells, [&](std::size_t offset, Value value) {
    const std::uint64_t bits =
        is_known(value) ? value.bits : host_address(scope, value).value_or(0);
    std::memcpy(&image[offset], &bits, size_of(value));
  });
  return image;
}

/// Takes what native code left in a range into its cells.
void copy_back(Scope& scope, const Reach::Range& range) {
  const Root& root = scope.roots[range.root];
  std::vector<Cell> cells(root.size);
  const auto take = [&](std::size_t offset, const TypeInfo& leaf) {
    split(scope.host.read(root.host + offset, leaf, range.root, true),
          std::span(cells).subspan(offset, cell_size(leaf)));
  };
  for (std::size_t byte = range.bytes.begin; byte < range.bytes.end; ++byte) take(byte, type::u8);
  for_each_leaf(*root.type, [&](std::size_t offset, const TypeInfo& leaf) {
    if (offset >= range.bytes.begin && offset + cell_size(leaf) <= range.bytes.end)
      take(offset, leaf);
  });
  for (std::size_t byte = range.bytes.begin; byte < range.bytes.end; ++byte) {
    scope.roots.write({range.root, static_cast<std::uint32_t>(byte)}, cells[byte]);
  }
}

/// A pass over a loop that is later dropped may know too much, and so make a call that no iteration
/// makes. If that throws and changes nothing, its result is left zero until the pass is kept.
void run_thunk(Scope& scope, const NativeCall& native, void* result, void* const* arguments) {
  try {
    native.thunk(result, arguments);
  } catch (const std::exception& error) {
    const std::string message = fmt::format("comptime code threw an exception: {}", error.what());
    const bool writes = std::ranges::any_of(native.parameters, &NativeParameter::writable);
    if (scope.loops.depth == 0 || writes) twin::refuse(scope, message);
    if (!scope.loops.held_refusal) scope.loops.held_refusal = scope.calls.explain(message);
  }
}

}  // namespace

std::optional<std::uint64_t> host_address(Scope& scope, Value pointer) {
  const auto place = fixed_place(scope, pointer);
  if (!place) return std::nullopt;
  if (place->root == no_root) return 0;
  return std::bit_cast<std::uintptr_t>(scope.host.shadow(place->root)) + place->fixed_byte();
}

bool can_evaluate(Scope& scope, const NativeCall& native, Elements arguments) {
  if (scope.loops.held_refusal) return false;  // An argument may come from the call that threw.
  Reach reach(scope);
  if (!add_arguments(reach, native, arguments)) return false;
  if (!reach.is_comptime() && !scope.evaluating) return false;
  const Value* argument = arguments.begin();
  for (const NativeParameter& parameter : native.parameters) {
    const Value value = *argument++;
    if (parameter.leads_to_writable && leads_to_contested_heap(scope, value, parameter))
      return false;
    if (!parameter.writable || !is_pointer(value)) continue;
    const RootId owner = owner_of(scope, value);
    const bool is_fresh = parameter.passing == Passing::Result;
    if (owner == no_root || scope.host.is_borrowed(owner) ||
        (!is_fresh && is_contested(scope, owner))) {
      return false;
    }
  }
  // The caller's own object serves only while the kernel's copy of it is unchanged.
  return std::ranges::all_of(reach.ranges(), [&](const Reach::Range& range) {
    if (!scope.host.is_borrowed(range.root)) return true;
    const std::byte* bytes = scope.roots[range.root].host + range.bytes.begin;
    const auto image = image_of(scope, reach.cells_of(range), bytes);
    return std::equal(image.begin(), image.end(), bytes);
  });
}

Value call_natively(Scope& scope, const NativeCall& native, Elements arguments) {
  Reach reach(scope);
  add_arguments(reach, native, arguments);
  std::vector<std::vector<std::byte>> images;
  for (const Reach::Range& range : reach.ranges()) {
    std::byte* bytes = scope.host.shadow(range.root) + range.bytes.begin;
    images.push_back(image_of(scope, reach.cells_of(range), bytes));
    if (!scope.host.is_borrowed(range.root)) std::ranges::copy(images.back(), bytes);
  }

  std::uint64_t returned = 0;
  void* result = &returned;
  RootId first_owner = no_root;
  std::vector<std::uint64_t> scalars(arguments.size());
  std::vector<void*> addresses;
  std::vector<RootId> written;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const NativeParameter& parameter = native.parameters[i];
    const Value value = arguments.begin()[i];
    scalars[i] = is_known(value) ? value.bits : host_address(scope, value).value_or(0);
    const RootId owner = is_pointer(value) ? owner_of(scope, value) : no_root;
    if (first_owner == no_root) first_owner = owner;
    if (parameter.writable && owner != no_root) written.push_back(owner);
    if (parameter.passing == Passing::Result) {
      result = std::bit_cast<void*>(scalars[i]);
    } else {
      const bool by_value =
          parameter.passing == Passing::Number || parameter.passing == Passing::Pointer;
      addresses.push_back(by_value ? &scalars[i] : std::bit_cast<void*>(scalars[i]));
    }
  }
  run_thunk(scope, native, result, addresses.data());

  for (const RootId owner : written) scope.host.forget_containers(owner);
  for (std::size_t i = 0; i < images.size(); ++i) {
    const Reach::Range& range = reach.ranges()[i];
    const std::byte* bytes = scope.roots[range.root].host + range.bytes.begin;
    if (std::ranges::count(written, range.root) != 0 ||
        !std::equal(images[i].begin(), images[i].end(), bytes)) {
      copy_back(scope, range);
    }
  }
  if (native.result == nullptr) return {};
  return scope.host.read(std::as_bytes(std::span(&returned, 1)).data(), *native.result, first_owner,
                         true);
}

void refuse_contested(Scope& scope, RootId root) {
  const std::string_view name = scope.roots[root].name;
  twin::refuse(scope, fmt::format("{} cannot be changed under a device condition or loop",
                                  name.empty() ? "a comptime object"
                                               : fmt::format("the comptime variable '{}'", name)));
}

bool is_comptime(Scope& scope, Value iterator, const TypeInfo& type) {
  bool comptime = false;
  bool fixed = true;
  for_each_leaf(type, [&](std::size_t offset, const TypeInfo& leaf) {
    const Value value = load(scope, member(iterator, static_cast<std::ptrdiff_t>(offset)), leaf);
    comptime |= value.comptime;
    fixed &= is_unset(value) || fixed_place(scope, value).has_value();
  });
  return comptime && fixed;
}

Value comptime_initialiser(Scope& scope, Expression initialiser) {
  const ScopedValue evaluating(scope.evaluating, true);
  return initialiser();
}

Value comptime_value(Scope& scope, const char* name, Value value) {
  if (!is_pointer(value) || !Reach(scope).add(value)) {
    require_known(scope, value, fmt::format("'{}'", name));
  }
  value.comptime = true;
  return value;
}

Value comptime_object(Scope& scope, const char* name, Value place, const TypeInfo& type) {
  const auto object = fixed_place(scope, place);
  bool is_fixed = object.has_value();
  if (object && scope.roots[object->root].kind == Root::Kind::Cells) {
    // Unlike a native call, this allows vptrs, function pointers, and pointers to device values.
    const auto cells = std::span(scope.roots[object->root].cells);
    is_fixed = object->fixed_byte() + type.data_size <= cells.size() &&
               std::ranges::all_of(
                   cells.subspan(object->fixed_byte(), type.data_size), [](const Cell& cell) {
                     return is_known(cell.value) || is_unset(cell.value) || is_pointer(cell.value);
                   });
  }
  if (!is_fixed) require_known(scope, {}, fmt::format("'{}'", name));
  place.comptime = true;
  return place;
}

Value comptime_variable(Scope& scope, const char* name, Value place, const TypeInfo& type) {
  place = comptime_object(scope, name, place, type);
  Root& root = scope.roots[place.id];
  root.comptime = true;
  root.name = name;
  if (root.host != nullptr) scope.host.add_containers(root.host, type, place.id);
  return place;
}

}  // namespace cube::detail
