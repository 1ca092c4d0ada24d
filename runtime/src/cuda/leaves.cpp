#include "cuda/leaves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "cuda/spelling.hpp"

namespace cube::detail::cuda {
namespace {

std::string alignment_prefix(const ir::Memory& memory, ir::Type item) {
  return memory.alignment > item.size() ? fmt::format("alignas({}) ", memory.alignment) : "";
}

/// NVRTC then knows that the arrays are apart, and their addresses are constants.
bool can_declare_shared_arrays(const ir::Kernel& kernel) {
  constexpr std::uint64_t most_static_bytes = std::uint64_t{48} * 1024;
  std::map<std::uint64_t, std::uint64_t> ends;
  std::uint64_t bytes = 0;
  for (const ir::Memory& memory : kernel.memories) {
    if (!ir::is_shared(memory.space)) continue;
    bytes += memory.size + memory.alignment;
    if (memory.size == 0 || !ends.emplace(memory.position, memory.position + memory.size).second)
      return false;
  }
  const auto overlap = [](const auto& one, const auto& next) { return one.second > next.first; };
  const auto minds_layout = [](const ir::Instruction& one) {
    return ir::has_flag(one.op, ir::OpInfo::Inline);
  };
  return bytes <= most_static_bytes && kernel.functions.empty() && kernel.cluster_cubes() == 1 &&
         std::ranges::adjacent_find(ends, overlap) == ends.end() &&
         std::ranges::none_of(kernel.instructions, minds_layout) &&
         std::ranges::count(kernel.memories, ir::Space::Cluster, &ir::Memory::space) == 0;
}

}  // namespace

Leaves::Leaves(Emission& emission)
    : kernel_(emission.kernel),
      placement_(emission.placement),
      prelude_(emission.prelude),
      names_(emission.names),
      functions_(emission.functions),
      writer_(emission.writer),
      source_(emission.source),
      texts_(emission.texts) {
  const bool shares = std::ranges::any_of(kernel_.memories, ir::is_shared, &ir::Memory::space);
  const bool is_static = shares && can_declare_shared_arrays(kernel_);
  has_dynamic_shared_memory_ = shares && !is_static;
  source_.dynamic_shared_bytes = is_static ? 0 : kernel_.shared_bytes;
}

void Leaves::declare_in_kernel() {
  declare_shared_memory();
  for (ir::Id id = 0; id < texts_.size(); ++id) {
    const bool is_leaf = ir::info(kernel_[id].op).effect == ir::Effect::Leaf;
    if (is_leaf && placement_.is_used[id] && !(is_in(id, ir::Space::Local) && functions_.use(id)))
      texts_[id] = leaf(id, kernel_[id]);
  }
}

void Leaves::declare_in_function(const ir::Instruction& function) {
  for (const auto& [id, text] : in_context_) texts_[id] = text;
  declare_shared_memory();
  for (const ir::Id id : ir::leaves_in(kernel_, function.body)) {
    if (is_in(id, ir::Space::Local) || is_in(id, ir::Space::Shared) ||
        is_in(id, ir::Space::Cluster)) {
      texts_[id] = leaf(id, kernel_[id]);
    }
  }
}

std::vector<std::string> Leaves::parameters() const {
  std::vector<std::string> all = parameters_;
  if (source_.call_limit) all.push_back("unsigned " + call_limit_);
  if (!source_.checks.empty()) all.push_back(prelude_.use("Failure") + "* __restrict__ failures");
  return all;
}

void Leaves::declare_shared_memory() {
  if (!has_dynamic_shared_memory_) return;
  writer_.line(fmt::format("extern __shared__ __align__({}) unsigned char shared_memory[];",
                           ir::shared_alignment));
}

bool Leaves::is_in(ir::Id leaf, ir::Space space) const {
  return kernel_[leaf].op == Op::Memory && kernel_.memory(leaf).space == space;
}

void Leaves::add_parameter(ir::Id id, const std::string& type, const std::string& name,
                           std::uint64_t slot) {
  parameters_.push_back(fmt::format("{} {}", type, name));
  source_.slots.push_back(slot);
  if (functions_.use(id)) in_context_[id] = functions_.share(type, name);
}

Text Leaves::call_limit(ir::Id id) {
  if (!source_.call_limit) call_limit_ = names_.fresh("call_limit");
  source_.call_limit = static_cast<std::uint32_t>(kernel_[id].immediate);
  if (functions_.use(id)) in_context_[id] = functions_.share("unsigned", call_limit_);
  return {call_limit_};
}

Text Leaves::leaf(ir::Id id, const ir::Instruction& instruction) {
  if (instruction.op == Op::Constant)
    return constant(prelude_, instruction.type, instruction.immediate);
  if (instruction.op == Op::Memory) return {declare_memory(id, kernel_.memory(id))};
  if (instruction.op == Op::CallLimit) return call_limit(id);
  if (instruction.op != Op::Parameter) {
    return {fmt::format("{}.{}", spelling_of(instruction.op).text, "xyz"[instruction.immediate])};
  }
  const std::string name = names_.of(kernel_, id);
  add_parameter(id, prelude_.type(instruction.type), name, instruction.immediate);
  return {name};
}

std::string Leaves::declare_memory(ir::Id id, const ir::Memory& memory) {
  std::string name = names_.of(kernel_, id);
  const ir::Type item = placement_.item_types.try_emplace(id, memory.item).first->second;
  const std::string type = prelude_.type(item);
  const std::uint64_t items = (memory.size + item.size() - 1) / item.size();
  switch (memory.space) {
    case ir::Space::Global:
      add_parameter(id, type + (memory.is_exclusive ? "* __restrict__" : "*"), name,
                    memory.position);
      if (memory.alignment > item.size() && placement_.has_many_items.contains(id))
        writer_.line(fmt::format("{0} = ({1}*)__builtin_assume_aligned({0}, {2});", name, type,
                                 memory.alignment));
      break;
    case ir::Space::Anywhere: return "0";
    case ir::Space::Shared:
    case ir::Space::Cluster:
      if (!has_dynamic_shared_memory_) {
        writer_.line(fmt::format("__shared__ __align__({}) {} {}[{}];", memory.alignment, type,
                                 name, items));
        break;
      }
      writer_.line(fmt::format("auto* const {} = {}<{}>(shared_memory + {});", name,
                               prelude_.use("as"), type, memory.position));
      break;
    case ir::Space::Local:
      writer_.line(fmt::format("{}{} {}[{}];", alignment_prefix(memory, item), type, name, items));
      break;
    case ir::Space::Constant: define_table(name, memory, placement_.item_types[id]); break;
  }
  return name;
}

/// As integers, since the bits of a NaN have no constant expression.
void Leaves::define_table(const std::string& name, const ir::Memory& memory, ir::Type& item) {
  if (!ir::is_integer(item.scalar)) item = {ir::unsigned_of(item.size())};
  std::string values;
  for (std::size_t at = 0; at < memory.size; at += item.size()) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &memory.data[at], std::min<std::size_t>(item.size(), memory.size - at));
    values += at / item.size() % 8 == 0 ? "\n    " : " ";
    values += constant(prelude_, item, bits).code + ",";
  }
  tables_ += fmt::format("\n{}__device__ const {} {}[] = {{{}\n}};\n",
                         alignment_prefix(memory, item), prelude_.type(item), name, values);
}

Text Leaves::item(const ir::Instruction& access) {
  const ir::Id memory = access.operands[0];
  const ir::Type type = accessed_type(kernel_, access);
  if (is_in(memory, ir::Space::Anywhere)) {
    return {fmt::format("{}<{}>({})", prelude_.use("at_address"), prelude_.type(type),
                        texts_[access.operands[1]].code)};
  }
  std::string start = texts_[memory].code;
  if (type != placement_.item_types[memory]) {
    start = fmt::format("{}<{}>({})", prelude_.use("as"), prelude_.type(type), start);
  }
  const std::string& index = texts_[access.operands[1]].code;
  if (kernel_.memory(memory).space != ir::Space::Cluster)
    return {fmt::format("{}[{}]", start, index)};
  return {fmt::format("{}({}, {})", prelude_.use("in_cluster"), start, index)};
}

Text Leaves::tensor_map(const ir::Instruction& map) {
  const ir::Id memory = map.operands[0];
  const auto [entry, added] = tensor_maps_.try_emplace(memory);
  if (!added) return entry->second;
  const std::string name = names_.of(kernel_, memory);
  parameters_.push_back(
      fmt::format("const __grid_constant__ {} {}", prelude_.use("TensorMap"), name));
  std::vector<std::uint64_t> slots{kernel_.memory(memory).position};
  for (const ir::Id id : std::span(map.operands).subspan(1)) slots.push_back(kernel_[id].immediate);
  source_.tensor_maps.push_back({ir::unpack<ir::TensorMapForm>(map), std::move(slots)});
  return entry->second = {"&" + name, Binding::Unary};
}

}  // namespace cube::detail::cuda
