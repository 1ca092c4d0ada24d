// What stands in no region: constants, the launch's arguments, positions and memories.
#include <fmt/format.h>

#include <algorithm>

#include "host/gang.hpp"
#include "host/worker.hpp"

namespace cube::detail::host {
namespace {

// The numbers of the metadata. Each class of accesses has a type, and then a tag.
constexpr unsigned empty_node = Code::metadata_count, root_node = empty_node + 1;
enum AliasClass : unsigned { OfWorker, OfShared, OfAnyArray, OfFirstMemory };
constexpr unsigned type_node(std::size_t alias_class) { return root_node + 1 + 2 * alias_class; }

std::string tag_of(std::size_t alias_class) {
  return fmt::format(", !tbaa !{}", type_node(alias_class) + 1);
}

}  // namespace

std::string alias_metadata(const ir::Kernel& kernel) {
  std::string text = fmt::format("!{} = !{{}}\n!{} = !{{!\"cube\"}}\n", empty_node, root_node);
  for (std::size_t each = 0; each < OfFirstMemory + kernel.memories.size(); ++each) {
    text += fmt::format("!{0} = !{{!\"{0}\", !{1}, i64 0}}\n!{2} = !{{!{0}, !{0}, i64 0}}\n",
                        type_node(each), root_node, type_node(each) + 1);
  }
  return text;
}

std::string worker_tag() { return tag_of(OfWorker); }

std::string memory_tag(const ir::Kernel& kernel, ir::Id memory) {
  const ir::Memory& own = kernel.memory(memory);
  if (own.is_exclusive) return tag_of(OfFirstMemory + kernel[memory].immediate);
  const bool has_addresses =
      std::ranges::count(kernel.memories, ir::Space::Anywhere, &ir::Memory::space) != 0;
  return tag_of(own.space == ir::Space::Shared && !has_addresses ? OfShared : OfAnyArray);
}

Terms Gang::leaf(ir::Id id) {
  const ir::Instruction& instruction = kernel[id];
  const std::uint64_t immediate = instruction.immediate;
  const Kind kind = kind_of(id);
  switch (instruction.op) {
    case Op::Constant: return {instruction.type.lanes, constant(kind, immediate)};
    case Op::Parameter: {
      const Term slot = code.offset(Context::slots, i64(immediate), sizeof(std::uint64_t));
      const Term word = code.load({"i64"}, slot, fmt::format(", !invariant.load !{}", empty_node));
      return {code.convert("bitcast", code.resize(word, integer_element(kind.bits()), false),
                           kind.element)};
    }
    case Op::Memory: return {memory_start(id)};
    case Op::UnitPos: {
      const Term position = unit_position(immediate);
      if (position.is_vector() && divergence.lies_in_rows())
        progressions_.emplace(id, Progression{code.lane(position, i32(0)), 1, constant({"i1"}, 1)});
      return {position};
    }
    case Op::CubePos: return {Context::cube.at(immediate)};
    case Op::CubeCount:
      return {
          code.load(kind, in_worker(offsetof(Worker, cube_count) + 4 * immediate), worker_tag())};
    default: return {i32(immediate != 0 ? immediate : ir::usual_call_limit)};
  }
}

Term Gang::unit_position(std::size_t axis) {
  const Term in_gang = steps({"i32", lanes});
  const auto along_axis = [&](Term unit) {
    for (std::size_t before = 0; before < axis; ++before)
      unit = code.apply("udiv", unit, kernel.cube_dim.at(before));
    const bool is_last = kernel.cube_dim.at(axis) == kernel.units();
    return is_last ? unit : code.apply("urem", unit, kernel.cube_dim.at(axis));
  };
  if (!divergence.lies_in_rows()) return along_axis(code.apply("or", Context::first_unit, in_gang));
  const Term first = along_axis(Context::first_unit);
  return axis == 0 ? code.apply("or disjoint", first, in_gang) : first;
}

Term Gang::memory_start(ir::Id id) {
  const ir::Memory& memory = kernel.memory(id);
  switch (memory.space) {
    case ir::Space::Global:
      return code.load({"ptr"}, code.offset(Context::slots, i64(memory.position), sizeof(void*)),
                       fmt::format(", !invariant.load !{}", empty_node));
    case ir::Space::Shared:
    case ir::Space::Cluster: return in_worker(sizeof(Worker) + memory.position);
    case ir::Space::Local: {
      const unsigned vectors = lanes == 0 ? 1 : layout.processor.set.vector_bytes;
      return code.allocate(pitch_of(id) * layout.width(), std::max(memory.alignment, vectors));
    }
    case ir::Space::Constant: {
      std::string bytes;
      for (const unsigned char byte : memory.data) bytes += fmt::format("\\{:02x}", byte);
      code.declare(fmt::format("@table{} = private constant [{} x i8] c\"{}\", align {}", id,
                               memory.data.size(), bytes, memory.alignment));
      return {fmt::format("@table{}", id), {"ptr"}};
    }
    case ir::Space::Anywhere: break;
  }
  return {"null", {"ptr"}};
}

std::uint64_t Gang::pitch_of(ir::Id memory) const {
  const ir::Memory& local = kernel.memory(memory);
  return (local.size + local.alignment - 1) / local.alignment * local.alignment;
}

Term Gang::own_start_of(ir::Id memory) {
  if (!divergence[memory].varies) return start_of(memory);
  return code.offset(start_of(memory), steps({"i32", lanes}), pitch_of(memory));
}

}  // namespace cube::detail::host
