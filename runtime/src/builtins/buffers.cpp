// Arrays, slices and shared memory in a kernel.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "cube/detail/buffer.hpp"
#include "expand/line_width.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

/// Enough for any line, and for tensor cores.
constexpr std::uint64_t usual_alignment = 128;

std::uint16_t checked_width(Scope& scope, Value width) {
  const std::uint64_t lanes = require_known(scope, width, "the width of a line");
  if (const auto problem = problem_with_width(lanes)) twin::refuse(scope, *problem);
  return static_cast<std::uint16_t>(lanes);
}

Value divide(Scope& scope, Op op, Value value, std::uint64_t divisor) {
  return twin::apply(scope, op, value, known_index(divisor));
}

}  // namespace

Value buffer_len(Scope& scope, Value buffer) {
  return select_place(scope, buffer, [](const Place& place) { return place.count; });
}

Value buffer_width(Scope& scope, Value buffer) {
  const Value width =
      select_place(scope, buffer, [](const Place& place) { return lit(unsigned{place.width}); });
  return comptime_value(scope, "the width of these lines", width);
}

Value buffer_item(Scope& scope, Value buffer, Value index) {
  return transform(scope, buffer, [&](Place& place) { step(scope, place, index); });
}

Value buffer_slice(Scope& scope, Value buffer, Value first, Value last) {
  return transform(scope, buffer, [&](Place& place) {
    const Value fits =
        both(scope,
             guard(scope, negate(scope, less(scope, place.count, last)),
                   "a slice that ends at {} is out of range for length {}", last, place.count),
             guard(scope, negate(scope, less(scope, last, first)),
                   "a slice starts at {}, after its end at {}", first, last));
    step(scope, place, first);
    // A slice that does not fit is empty, so that its own length is the only check from now on.
    rebase(scope, place, select(scope, fits, subtract(scope, last, first), known_index(0)),
           place.stride);
  });
}

Value buffer_with_width(Scope& scope, Value buffer, Value width) {
  const std::uint16_t lanes = checked_width(scope, width);
  return transform(scope, buffer, [&](Place& place) {
    if (place.root == no_root) return;
    if (scope.roots[place.root].kind != Root::Kind::Buffer) {
      twin::refuse(scope, "only global and shared memory can be seen as lines of another width");
    }
    const std::uint64_t stride = place.stride / place.width * lanes;
    if (lanes <= place.width) {
      place.count = multiply(scope, place.count, known_index(place.width / lanes));
    } else {
      const ir::Memory& memory = scope.kernel.memory(scope.roots[place.root].memory.value());
      if (memory.alignment < std::min<std::uint64_t>(stride, 16)) {
        twin::refuse(scope,
                     "an argument can become wider lines only before the launch: call "
                     "as_lines on the host");
      }
      const unsigned merged = lanes / place.width;
      const Value rest = either(scope, divide(scope, Op::Rem, place.count, merged),
                                divide(scope, Op::Rem, place.base, stride));
      const Value fits = guard(scope, equal(scope, rest, known_index(0)),
                               "the length {} or the offset is no multiple of the width {}",
                               place.count, known_index(merged));
      place.count =
          select(scope, fits, divide(scope, Op::Div, place.count, merged), known_index(0));
      if (place.alignment() < stride) {
        place.modulus = stride;
        place.residue = 0;
      }
    }
    place.stride = stride;
    place.width = lanes;
  });
}

Value shared_buffer(Scope& scope, Value len, Value width, Value alignment, std::size_t lane_size,
                    std::size_t lane_alignment) {
  const std::uint64_t items = require_known(scope, len, "the length of shared memory");
  const std::uint16_t lanes = checked_width(scope, width);
  const std::uint64_t stride = lane_size * lanes;
  const std::uint64_t asked = require_known(scope, alignment, "the alignment of shared memory");
  if (!std::has_single_bit(asked) || std::max(asked, lane_alignment) > ir::shared_alignment) {
    twin::refuse(scope,
                 fmt::format("shared memory can be aligned to a power of two up to {}, not {}",
                             ir::shared_alignment, std::max(asked, lane_alignment)));
  }
  const std::uint64_t allowed = scope.properties.max_shared_bytes;
  const std::uint64_t size = std::min(items, allowed + 1) * stride;
  const std::uint64_t boundary =
      std::max({asked, lane_alignment, size < usual_alignment ? 16 : usual_alignment});
  const std::uint64_t start = scope.shared.find_room(size, boundary);
  if (start + size > allowed) {
    twin::refuse_for_device(
        scope, fmt::format("the kernel asks for {:.0f} bytes of shared memory, and the "
                           "device allows {}",
                           static_cast<double>(start) +
                               static_cast<double>(items) * static_cast<double>(stride),
                           allowed));
  }
  scope.shared.bytes = std::max(scope.shared.bytes, start + size);
  const ir::Id memory = scope.builder.memory({.space = ir::Space::Shared,
                                              .size = size,
                                              .alignment = static_cast<std::uint32_t>(boundary),
                                              .position = start},
                                             "");
  auto& taken = scope.shared.taken;
  taken.insert(std::ranges::upper_bound(taken, start, {}, &SharedLayout::Block::start),
               {memory, start, start + size});
  const RootId root = scope.roots.add({.kind = Root::Kind::Buffer, .memory = memory});
  return pointer_to(
      scope, {{{.root = root, .count = len, .in_array = true, .width = lanes, .stride = stride}}});
}

void free_shared(Scope& scope, Value buffer) {
  const std::vector<Place> places = places_of(scope, buffer).places;
  if (places.size() != 1 || places[0].root == no_root || is_contested(scope, places[0].root)) {
    twin::refuse(scope,
                 "shared memory cannot be freed under a device condition or loop that it was not "
                 "allocated in");
  }
  SharedLayout& shared = scope.shared;
  const ir::Id memory = scope.roots[places[0].root].memory.value();
  if (shared.is_freed(memory)) twin::refuse(scope, "this shared memory has been freed");
  std::erase_if(shared.taken, [&](const auto& block) { return block.memory == memory; });
  shared.freed.push_back(memory);
  if (const auto remote = shared.in_cluster.find(memory); remote != shared.in_cluster.end()) {
    shared.freed.push_back(scope.roots[remote->second].memory.value());
  }
}

}  // namespace cube::detail
