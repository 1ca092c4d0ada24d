#include "cuda/cubin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace cube::detail::cuda {
namespace {

/// The sections of this type, such as `.nv.info`, are runs of attributes.
constexpr std::uint32_t attribute_section = SHT_LOPROC;

struct Attribute {
  static constexpr std::uint8_t sized_format = 4;
  static constexpr std::uint8_t stack_size = 0x12, register_count = 0x2f;

  std::uint8_t format, kind;
  /// In the sized format, how many bytes follow.
  std::uint16_t size;
};

/// What follows the two kinds above.
struct FunctionValue {
  std::uint32_t function, value;
};

/// Zero past the end.
template <class T>
T read_at(std::string_view bytes, std::uint64_t offset) {
  T value{};
  if (offset < bytes.size())
    std::memcpy(&value, &bytes[offset], std::min(sizeof(T), bytes.size() - offset));
  return value;
}

void add_attributes(std::string_view section, Resources& resources) {
  for (std::size_t at = 0; at < section.size(); at += sizeof(Attribute)) {
    const auto attribute = read_at<Attribute>(section, at);
    if (attribute.format != Attribute::sized_format) continue;
    const std::uint32_t value = read_at<FunctionValue>(section, at + sizeof(Attribute)).value;
    if (attribute.kind == Attribute::register_count)
      resources.registers = std::max(resources.registers, value);
    if (attribute.kind == Attribute::stack_size)
      resources.local_bytes = std::max<std::size_t>(resources.local_bytes, value);
    at += attribute.size;
  }
}

}  // namespace

bool is_cubin(std::string_view image) { return image.starts_with(ELFMAG); }

Resources resources_in(std::string_view cubin) {
  Resources resources;
  const auto header = read_at<Elf64_Ehdr>(cubin, 0);
  for (std::uint64_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(cubin, header.e_shoff + i * header.e_shentsize);
    if (section.sh_type == attribute_section && section.sh_offset < cubin.size())
      add_attributes(cubin.substr(section.sh_offset, section.sh_size), resources);
  }
  return resources;
}

}  // namespace cube::detail::cuda
