// What a kernel reads of the host's globals and statics, which it must see as they are at a launch.
//
// Numbers and tables are passed, like arguments. What has to be known at expansion, such as where a
// pointer leads, is assumed, and a launch that finds it changed has a kernel of its own.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "expand/places.hpp"

namespace cube::detail {

/// Says which addresses are a device's.
class AddressSpace {
 public:
  /// Whether a kernel can use the address, which may be the end of its memory.
  [[nodiscard]] virtual bool reaches(std::uint64_t address) const = 0;

 protected:
  ~AddressSpace() = default;
};

struct HostInputs {
  struct Passed {
    enum class Kind : std::uint8_t { Number, Pointer, Table, Array };

    Kind kind;
    const std::byte* address;
    /// Of an array: that of one lane.
    std::size_t size;
    /// An array takes the next one too.
    std::uint64_t slot;
    const char* name;
  };

  struct Assumption {
    const std::byte* address;
    std::string bytes;
    /// If set, it is the address that is assumed, of a `thread_local`.
    const void* (*locate)() = nullptr;

    [[nodiscard]] bool holds() const;
  };

  std::vector<Passed> passed;
  /// One may be about memory that exists only while those before it hold.
  std::vector<Assumption> assumptions;
  /// How many slots a launch has, those of its arguments included.
  std::uint64_t slots = 0;
};

/// What an expansion has read so far.
struct HostReads {
  HostInputs inputs;
  std::map<std::pair<const std::byte*, const TypeInfo*>, Value> passed;
  std::map<const std::byte*, std::size_t> assumed;
  /// Each global that native code may have read, as it was before that.
  std::map<const std::byte*, std::vector<HostInputs::Assumption>> watched;
};

/// Reads from a root that is watched.
Value read_watched(Scope& scope, RootId root, std::uint64_t byte, const TypeInfo& type,
                   bool comptime);

/// Does nothing unless the root is watched.
void assume_unchanged(Scope& scope, const Root& root, Extent bytes);

/// Global memory that each launch copies the root to.
ir::Id passed_table(Scope& scope, Root& root);

[[noreturn]] void refuse_host_write(Scope& scope, const Root& root);

/// Takes the next slot of the launch.
Value parameter(Scope& scope, Scalar scalar, std::uint64_t bound, std::string_view name);

/// An array in global memory, whose address and length take the next two.
Value array_parameter(Scope& scope, const TypeInfo& type, std::uint32_t width, bool is_short,
                      const std::string& name);

/// Lengths below this are passed in 32 bits, which makes their arithmetic and checks cheaper.
inline constexpr std::uint64_t narrow_limit = std::uint64_t{1} << 31;

/// What the finished kernel needs of all that has been read.
HostInputs inputs_of(const ir::Kernel& kernel, HostReads reads);

}  // namespace cube::detail
