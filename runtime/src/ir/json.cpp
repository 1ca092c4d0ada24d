#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cube/error.hpp"
#include "ir/passes.hpp"
#include "ir/text.hpp"

namespace cube::detail::ir {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "cube-ir";
constexpr int format_version = 1;

/// Enums are stored by name, so that adding one breaks no stored file.
template <class Enum>
Enum parse(const Json& json, Enum last) {
  const auto name = json.get<std::string>();
  for (unsigned i = 0; i <= static_cast<unsigned>(last); ++i) {
    if (name_of(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  throw Error(fmt::format("cannot read the IR: '{}' is no known op, type or space", name));
}

Json write(Type type) { return {ir::name_of(type.scalar), type.lanes}; }

Type read_type(const Json& json) { return {parse(json.at(0), Scalar::F64), json.at(1)}; }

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

Instruction read_instruction(const Json& json) {
  const auto location = json.value("location", std::array<std::uint32_t, 2>{});
  return {.op = parse(json.at("op"), static_cast<Op>(all_ops().size() - 1)),
          .type = json.contains("type") ? read_type(json["type"]) : no_type,
          .operands = json.value("operands", Region{}),
          .immediate = json.value("immediate", std::uint64_t{0}),
          .text = json.value("text", StringId{0}),
          .location = {location[0], location[1]},
          .body = json.value("body", Region{}),
          .otherwise = json.value("else", Region{})};
}

Json write(const Memory& memory) {
  return {{"space", ir::name_of(memory.space)},
          {"item", write(memory.item)},
          {"size", memory.size},
          {"alignment", memory.alignment},
          {"position", memory.position},
          {"data", std::vector<std::uint8_t>(memory.data.begin(), memory.data.end())}};
}

Memory read_memory(const Json& json) {
  const auto data = json.at("data").get<std::vector<std::uint8_t>>();
  return {.space = parse(json.at("space"), Space::Constant),
          .item = read_type(json.at("item")),
          .size = json.at("size"),
          .alignment = json.at("alignment"),
          .position = json.at("position"),
          .data = {data.begin(), data.end()}};
}

Kernel read_kernel(const Json& json) {
  if (json.at("format").get<std::string>() != format_name) {
    throw Error("cannot read the IR: this JSON is not Cube's");
  }
  if (const int version = json.at("version"); version != format_version) {
    throw Error(fmt::format("cannot read the IR: it has version {}, and this Cube reads version {}",
                            version, format_version));
  }
  Kernel kernel;
  json.at("name").get_to(kernel.name);
  json.at("cube_dim").get_to(kernel.cube_dim);
  json.at("cluster_dim").get_to(kernel.cluster_dim);
  json.at("resident_cubes").get_to(kernel.resident_cubes);
  json.at("shared_bytes").get_to(kernel.shared_bytes);
  json.at("strings").get_to(kernel.strings);
  json.at("body").get_to(kernel.body);
  for (const Json& memory : json.at("memories")) kernel.memories.push_back(read_memory(memory));
  for (const Json& instruction : json.at("instructions")) {
    kernel.instructions.push_back(read_instruction(instruction));
  }
  return kernel;
}

}  // namespace

std::string to_json(const Kernel& kernel) {
  Json json{{"format", format_name},
            {"version", format_version},
            {"name", kernel.name},
            {"cube_dim", kernel.cube_dim},
            {"cluster_dim", kernel.cluster_dim},
            {"resident_cubes", kernel.resident_cubes},
            {"shared_bytes", kernel.shared_bytes},
            {"strings", kernel.strings},
            {"memories", Json::array()},
            {"instructions", Json::array()},
            {"body", kernel.body}};
  for (const Memory& memory : kernel.memories) json["memories"].push_back(write(memory));
  for (const Instruction& instruction : kernel.instructions) {
    json["instructions"].push_back(write(instruction));
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Kernel from_json(std::string_view text) {
  try {
    Kernel kernel = read_kernel(Json::parse(text));
    verify(kernel);
    return kernel;
  } catch (const Json::exception& error) {
    throw Error(fmt::format("cannot read the IR: {}", error.what()));
  }
}

}  // namespace cube::detail::ir
