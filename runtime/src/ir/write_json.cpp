#include <algorithm>
#include <nlohmann/json.hpp>

#include "ir/text.hpp"

namespace cube::detail::ir {
namespace {

using Json = nlohmann::ordered_json;

Json write(Type type) { return {ir::name_of(type.scalar), type.lanes}; }

Json write(const Instruction& instruction) {
  Json json{{"op", name_of(instruction.op)}};
  if (instruction.type != no_type) json["type"] = write(instruction.type);
  if (!instruction.operands.empty()) json["operands"] = instruction.operands;
  if (instruction.immediate != 0) json["immediate"] = instruction.immediate;
  if (instruction.text != 0) json["text"] = instruction.text;
  if (instruction.location != Location{}) {
    json["location"] = {instruction.location.file, instruction.location.line};
  }
  if (!instruction.body.empty()) json["body"] = instruction.body;
  if (!instruction.otherwise.empty()) json["else"] = instruction.otherwise;
  return json;
}

Json write(const Memory& memory) {
  Json json{{"space", ir::name_of(memory.space)},
            {"item", write(memory.item)},
            {"size", memory.size},
            {"alignment", memory.alignment},
            {"position", memory.position},
            {"data", std::vector<std::uint8_t>(memory.data.begin(), memory.data.end())}};
  if (memory.is_exclusive) json["exclusive"] = true;
  return json;
}

}  // namespace

std::string to_json(const Kernel& kernel) {
  const bool fits_version_1 =
      kernel.functions.empty() && std::ranges::none_of(kernel.memories, &Memory::is_exclusive);
  Json json{{"format", json_format},
            {"version", fits_version_1 ? 1 : json_version},
            {"name", kernel.name},
            {"cube_dim", kernel.cube_dim},
            {"cluster_dim", kernel.cluster_dim},
            {"resident_cubes", kernel.resident_cubes},
            {"shared_bytes", kernel.shared_bytes},
            {"strings", kernel.strings},
            {"memories", Json::array()},
            {"instructions", Json::array()},
            {"body", kernel.body}};
  if (!fits_version_1) json["functions"] = kernel.functions;
  for (const Memory& memory : kernel.memories) json["memories"].push_back(write(memory));
  for (const Instruction& instruction : kernel.instructions) {
    json["instructions"].push_back(write(instruction));
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cube::detail::ir
