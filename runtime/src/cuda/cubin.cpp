#include "cuda/cubin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "cube/client/error.hpp"
#include "leb128.hpp"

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

/// What follows the kinds above.
struct FunctionValue {
  std::uint32_t function, value;
};

/// The stack size of a kernel that recurses.
constexpr std::uint32_t unbounded = ~0U;

/// Zero past the end.
template <class T>
T read_at(std::string_view bytes, std::uint64_t offset) {
  T value{};
  if (offset < bytes.size())
    std::memcpy(&value, &bytes[offset], std::min(sizeof(T), bytes.size() - offset));
  return value;
}

struct Section {
  std::uint32_t type;
  std::string_view name, bytes;
};

std::vector<Section> sections_of(std::string_view cubin) {
  const auto header = read_at<Elf64_Ehdr>(cubin, 0);
  const auto entry = [&](std::uint64_t i) {
    return read_at<Elf64_Shdr>(cubin, header.e_shoff + i * header.e_shentsize);
  };
  const auto from = [&](std::uint64_t offset) {
    return cubin.substr(std::min(offset, cubin.size()));
  };
  std::vector<Section> sections;
  for (std::uint64_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr section = entry(i);
    const std::string_view name = from(entry(header.e_shstrndx).sh_offset + section.sh_name);
    sections.push_back({section.sh_type, name.substr(0, name.find('\0')),
                        from(section.sh_offset).substr(0, section.sh_size)});
  }
  return sections;
}

/// The attribute of each function that has it.
std::vector<std::uint32_t> values_of(std::string_view cubin, std::uint8_t kind) {
  std::vector<std::uint32_t> values;
  for (const auto& [type, name, bytes] : sections_of(cubin)) {
    if (type != attribute_section) continue;
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Attribute)) {
      const auto attribute = read_at<Attribute>(bytes, at);
      if (attribute.format != Attribute::sized_format) continue;
      if (attribute.kind == kind)
        values.push_back(read_at<FunctionValue>(bytes, at + sizeof(Attribute)).value);
      at += attribute.size;
    }
  }
  return values;
}

std::uint32_t largest(std::string_view cubin, std::uint8_t kind) {
  std::vector<std::uint32_t> values = values_of(cubin, kind);
  std::erase(values, unbounded);
  return values.empty() ? 0 : std::ranges::max(values);
}

/// How far a function's prologue moves the stack pointer, by DWARF's call frame instructions.
std::uint32_t frame_size_by(std::string_view code) {
  enum : std::uint8_t {
    Nop,
    Advance4 = 4,
    Offset,
    Restore,
    Undefined,
    SameValue,
    Register,
    DefineFrame = 12,
    Expression = 16,
    ValueExpression = 22
  };
  std::size_t at = 0;
  const auto number = [&] { return read_leb128([&] { return read_at<char>(code, at++); }); };
  while (at < code.size()) {
    const auto operation = read_at<std::uint8_t>(code, at++);
    if (operation == Advance4) at += 4;
    if (operation == Nop || operation == Advance4) continue;
    number();  // A register.
    if (operation == Restore || operation == Undefined || operation == SameValue) continue;
    const std::uint64_t operand = number();
    if (operation == DefineFrame && operand != 0) return static_cast<std::uint32_t>(operand);
    if (operation == Expression || operation == ValueExpression) {
      at += operand;
    } else if (operation != DefineFrame && operation != Offset && operation != Register) {
      throw Error("its cubin describes a stack frame in a way that Cube cannot read");
    }
  }
  return 0;
}

}  // namespace

bool is_cubin(std::string_view image) { return image.starts_with(ELFMAG); }

Resources resources_in(std::string_view cubin) {
  return {.registers = largest(cubin, Attribute::register_count),
          .local_bytes = largest(cubin, Attribute::stack_size)};
}

// The attribute for the size of a frame gives every function the kernel's.
std::vector<std::uint32_t> frame_sizes_in(std::string_view cubin) {
  struct [[gnu::packed]] Entry {
    std::uint32_t marks_64_bits;
    std::uint64_t length, common_entry, first_instruction, code_size;
  };
  std::vector<std::uint32_t> sizes;
  for (auto [type, name, bytes] : sections_of(cubin)) {
    while (name == ".debug_frame" && bytes.size() >= sizeof(Entry)) {
      const auto entry = read_at<Entry>(bytes, 0);
      const std::string_view whole = bytes.substr(0, offsetof(Entry, common_entry) + entry.length);
      bytes.remove_prefix(whole.size());
      if (entry.common_entry == ~0ULL) continue;
      const std::uint32_t size = frame_size_by(whole.substr(sizeof(Entry)));
      sizes.insert(entry.first_instruction == 0 ? sizes.begin() : sizes.end(), size);
    }
  }
  return sizes;
}

}  // namespace cube::detail::cuda
