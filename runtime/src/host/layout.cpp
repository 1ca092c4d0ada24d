#include "host/layout.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_set>

#include "host/costs.hpp"

namespace cube::detail::host {
namespace {

std::unordered_map<ir::Id, unsigned> woven_memories(const ir::Kernel& kernel) {
  std::unordered_map<ir::Id, unsigned> sizes;
  std::unordered_set<ir::Id> mixed;
  for (const ir::Instruction& user : kernel.instructions) {
    if (user.operands.empty() || kernel[user.operands[0]].op != Op::Memory) continue;
    const ir::Id memory = user.operands[0];
    if (kernel.memory(memory).space != ir::Space::Local) continue;
    const bool is_plain = user.op == Op::Load || user.op == Op::Store;
    const unsigned size = is_plain ? ir::size_of(item_of(kernel, user).scalar) : 0;
    if (!is_plain || sizes.try_emplace(memory, size).first->second != size) mixed.insert(memory);
  }
  std::erase_if(sizes, [&](const auto& entry) { return mixed.contains(entry.first); });
  return sizes;
}

std::unordered_set<ir::Id> only_written(const ir::Kernel& kernel) {
  std::unordered_set<ir::Id> written;
  for (const ir::Instruction& user : kernel.instructions) {
    if (user.op == Op::FenceDevice) return {};
    if (user.op == Op::Store && kernel.memory(user.operands[0]).space == ir::Space::Global)
      written.insert(user.operands[0]);
  }
  for (const ir::Instruction& user : kernel.instructions) {
    if (user.op != Op::Store && !user.operands.empty()) written.erase(user.operands[0]);
  }
  return written;
}

unsigned choose_width(const Layout& layout, std::optional<unsigned> asked) {
  const ir::Kernel& kernel = layout.kernel;
  if (layout.cooperation.uses_planes()) return ir::plane_units;
  // In step, a unit could not let go of a lock while its neighbour asks for it.
  if (layout.cooperation.kernel_spins()) return 1;
  if (asked) return *asked;

  const unsigned widest = std::min(std::bit_ceil(kernel.units()), ir::plane_units);
  const unsigned floats = layout.processor.set.vector_bytes / sizeof(float);
  const Divergence single(kernel, std::min(floats, widest));
  const Divergence twice(kernel, std::min(2 * floats, widest));
  unsigned best = 1;
  double least = cost_of_cube(layout, Divergence(kernel, 1), single);
  for (const Divergence* lanes : {&single, &twice}) {
    const double cost = cost_of_cube(layout, *lanes, single);
    if (cost < least) std::tie(best, least) = std::pair(lanes->width(), cost);
  }
  return best;
}

}  // namespace

Cooperation::Cooperation(const ir::Kernel& kernel)
    : kernel_(kernel), marks_(kernel.instructions.size()), steers_(marks_.size()) {
  for (std::vector<bool> before; before != steers_;) {
    before = steers_;
    find_steering(kernel.body);
    find_steering(kernel.functions);
  }
  for (std::vector<std::uint8_t> before; before != marks_; mark(kernel.functions)) before = marks_;
  whole_ = mark(kernel.body);
}

/// Says whether anything in the region steers. What is stored may be loaded again to do so.
bool Cooperation::find_steering(const ir::Region& region) {
  bool any = false;
  for (const ir::Id id : std::views::reverse(region)) {
    const ir::Instruction& instruction = kernel_[id];
    const Op op = instruction.op;
    const bool in_body = find_steering(instruction.body);
    const bool in_other = find_steering(instruction.otherwise);
    const bool changes_steering =
        (op == Op::Assign || op == Op::Store) && steers_[instruction.operands[0]];
    if (!steers_[id] && !in_body && !in_other && !changes_steering && op != Op::Exit &&
        op != Op::Return)
      continue;
    any = true;
    for (const ir::Id operand : instruction.operands) steers_[operand] = true;
  }
  return any;
}

unsigned Cooperation::own_marks(ir::Id id) const {
  const ir::Instruction& instruction = kernel_[id];
  const Op op = instruction.op;
  if (op == Op::Call) return marks_[kernel_.functions[instruction.immediate]];
  if (op == Op::SyncCube) return Meets;
  if (op == Op::NamedSync) return Meets | Planes;
  if (op == Op::BarrierWait) return Spins;
  if (op == Op::BarrierTest) return Polls;
  if (ir::is_collective(op)) return Planes;
  const bool polls = ir::is_atomic(op) && steers_[id] &&
                     kernel_.memory(instruction.operands[0]).space != ir::Space::Local;
  return polls ? Polls : 0;
}

unsigned Cooperation::mark(const ir::Region& region) {
  unsigned all = 0;
  for (const ir::Id id : region) {
    unsigned marks = own_marks(id) | mark(kernel_[id].body) | mark(kernel_[id].otherwise);
    if (kernel_[id].op == Op::Loop && (marks & Polls) != 0) marks |= Spins;
    all |= marks_[id] = marks;
  }
  return all;
}

Layout::Layout(const ir::Kernel& source, const Processor& target, std::optional<unsigned> width)
    : kernel(source),
      processor(target),
      cooperation(source),
      woven(woven_memories(source)),
      divergence(source, choose_width(*this, width)),
      outputs(only_written(source)) {}

ir::Type item_of(const ir::Kernel& kernel, const ir::Instruction& access) {
  return access.type == ir::no_type ? kernel[access.operands[3]].type : access.type;
}

}  // namespace cube::detail::host
