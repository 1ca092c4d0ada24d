#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "cube/client/error.hpp"
#include "ir/passes.hpp"
#include "ir/text.hpp"

namespace cube::detail::ir {
namespace {

/// Unlike the ordered kind, this is built without copying, and so without recursion.
using Stored = nlohmann::json;

// Expansion writes nothing beyond these.
constexpr std::uint64_t most_lanes = 256;
constexpr std::uint64_t most_units = 1024;
constexpr std::uint64_t most_cubes = 32;
constexpr std::uint64_t most_lines = std::numeric_limits<std::int32_t>::max();
constexpr std::uint64_t most_bytes = std::numeric_limits<std::uint32_t>::max();
/// Whatever walks regions recurses.
constexpr unsigned most_nested_regions = 2048;

template <class... Arguments>
void require_stored(bool holds, fmt::format_string<Arguments...> problem,
                    Arguments&&... arguments) {
  if (holds) return;
  throw Error("cannot read the IR: " + fmt::format(problem, std::forward<Arguments>(arguments)...));
}

/// The library would convert any number, and let it wrap.
template <class T>
T read_number(const Stored& json, std::string_view what,
              std::uint64_t most = std::numeric_limits<T>::max()) {
  require_stored(json.is_number_unsigned() && json.get<std::uint64_t>() <= most,
                 "'{}' must be a whole number from 0 to {}", what, most);
  return json.get<T>();
}

template <class T>
T read_member(const Stored& object, const char* key,
              std::uint64_t most = std::numeric_limits<T>::max()) {
  return read_number<T>(object.at(key), key, most);
}

const Stored::array_t& read_list(const Stored& object, const char* key) {
  require_stored(object.at(key).is_array(), "'{}' must be an array", key);
  return object.at(key).get_ref<const Stored::array_t&>();
}

const Stored::array_t& read_tuple(const Stored& object, const char* key, std::size_t size) {
  const Stored::array_t& items = read_list(object, key);
  require_stored(items.size() == size, "'{}' must have {} items", key, size);
  return items;
}

template <class List>
List read_numbers(const Stored& object, const char* key) {
  List numbers;
  for (const Stored& item : read_list(object, key))
    numbers.push_back(read_number<typename List::value_type>(item, key));
  return numbers;
}

/// Enums are stored by name, so that adding one breaks no stored file.
template <class Enum>
Enum read_name(const Stored& json, Enum last) {
  const auto name = json.get<std::string>();
  auto index = static_cast<int>(last);
  while (index >= 0 && name_of(static_cast<Enum>(index)) != name) --index;
  require_stored(index >= 0, "'{}' is no known op, type or space", name);
  return static_cast<Enum>(index);
}

Type read_type(const Stored& object, const char* key) {
  const Stored::array_t& parts = read_tuple(object, key, 2);
  const Type type{read_name(parts[0], Scalar::F64),
                  read_number<std::uint16_t>(parts[1], "lanes", most_lanes)};
  require_stored(type.lanes != 0, "'{}' has no lanes", key);
  return type;
}

std::array<std::uint32_t, 3> read_shape(const Stored& object, const char* key, std::uint64_t most) {
  std::array<std::uint32_t, 3> shape{};
  std::ranges::transform(read_tuple(object, key, 3), shape.begin(), [&](const Stored& side) {
    return read_number<std::uint32_t>(side, key, most);
  });
  const std::uint32_t size = shape[0] * shape[1] * shape[2];
  require_stored(size != 0 && size <= most, "'{}' must come to from 1 to {} in all", key, most);
  return shape;
}

Location read_location(const Stored& object, const char* key) {
  const Stored::array_t& parts = read_tuple(object, key, 2);
  return {read_number<StringId>(parts[0], key),
          read_number<std::uint32_t>(parts[1], key, most_lines)};
}

Instruction read_instruction(const Stored& json) {
  Instruction read{.op = read_name(json.at("op"), static_cast<Op>(all_ops().size() - 1))};
  // The other members may be left out, so a misspelt one would otherwise go unnoticed.
  std::size_t known = 1;
  const auto take = [&](const char* key, auto& member, const auto& reader) {
    if (!json.contains(key)) return;
    member = reader(json, key);
    ++known;
  };
  const auto number = [](const Stored& object, const char* key) {
    return read_member<std::uint64_t>(object, key);
  };
  const auto index = [](const Stored& object, const char* key) {
    return read_member<StringId>(object, key);
  };
  take("type", read.type, read_type);
  take("operands", read.operands, read_numbers<Ids>);
  take("immediate", read.immediate, number);
  take("text", read.text, index);
  take("location", read.location, read_location);
  take("body", read.body, read_numbers<Region>);
  take("else", read.otherwise, read_numbers<Region>);
  require_stored(known == json.size(), "a {} has an unknown member", name_of(read.op));
  return read;
}

Memory read_memory(const Stored& json) {
  const auto data = read_numbers<std::vector<std::uint8_t>>(json, "data");
  return {.space = read_name(json.at("space"), Space::Anywhere),
          .item = read_type(json, "item"),
          .size = read_member<std::uint64_t>(json, "size", most_bytes),
          .alignment = read_member<std::uint32_t>(json, "alignment"),
          .position = read_member<std::uint64_t>(json, "position"),
          .data = {data.begin(), data.end()},
          .is_exclusive = json.value("exclusive", false)};
}

Kernel read_kernel(const Stored& json) {
  require_stored(json.at("format").get<std::string>() == json_format, "this JSON is not Cube's");
  const auto version = read_member<std::uint64_t>(json, "version");
  require_stored(version >= 1 && version <= json_version,
                 "it has version {}, and this Cube reads versions 1 to {}", version, json_version);
  Kernel kernel{.name = json.at("name").get<std::string>(),
                .cube_dim = read_shape(json, "cube_dim", most_units),
                .cluster_dim = read_shape(json, "cluster_dim", most_cubes),
                .resident_cubes = read_member<std::uint32_t>(json, "resident_cubes", most_cubes),
                .shared_bytes = read_member<std::uint64_t>(json, "shared_bytes", most_bytes),
                .strings = json.at("strings").get<std::vector<std::string>>(),
                .body = read_numbers<Region>(json, "body")};
  if (version >= 2) kernel.functions = read_numbers<Region>(json, "functions");
  require_stored(!kernel.strings.empty() && kernel.strings[0].empty(),
                 "'strings' must start with an empty one");
  for (const Stored& memory : read_list(json, "memories")) {
    kernel.memories.push_back(read_memory(memory));
  }
  for (const Stored& instruction : read_list(json, "instructions")) {
    kernel.instructions.push_back(read_instruction(instruction));
  }
  return kernel;
}

/// The verifier enters a region only if it comes after its owner, so one pass finds every depth.
void require_shallow(const Kernel& kernel) {
  std::vector<unsigned> depths(kernel.instructions.size());
  for (Id id = 0; id < depths.size(); ++id) {
    require_stored(depths[id] <= most_nested_regions, "its regions nest more than {} deep",
                   most_nested_regions);
    for (const Region* region : {&kernel[id].body, &kernel[id].otherwise}) {
      for (const Id inner : *region) {
        if (inner < depths.size()) depths[inner] = std::max(depths[inner], depths[id] + 1);
      }
    }
  }
}

}  // namespace

Kernel from_json(std::string_view text) {
  try {
    Kernel kernel = read_kernel(Stored::parse(text));
    require_shallow(kernel);
    verify(kernel);
    return kernel;
  } catch (const Stored::exception& error) {
    throw Error(fmt::format("cannot read the IR: {}", error.what()));
  }
}

}  // namespace cube::detail::ir
