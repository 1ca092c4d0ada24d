#include "client/flatten.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "client/argument_walk.hpp"
#include "cube/client/error.hpp"

namespace cube::detail {
namespace {

class Flattener {
 public:
  struct Place {};

  Flattener(const KernelInfo& kernel, const Device* device, FlatArguments& flat)
      : kernel_(kernel), device_(device), flat_(flat) {}

  void flatten(HostArguments arguments) {
    ArgumentWalk walk(kernel_, *this);
    const auto* argument = arguments.begin();
    for (const ParameterInfo& parameter : kernel_.parameters) {
      parameter_ = &parameter;
      const auto* bytes = static_cast<const std::byte*>(*argument++);
      if (parameter.by_reference && parameter.type->overridable) {
        refuse(*parameter.type, unknown_dynamic_type);
      }
      if (parameter.comptime) {
        comptime({}, *parameter.type, bytes);
      } else {
        walk.walk_argument(parameter, {}, bytes);
      }
    }
    walk.find_aliases();
    flat_.traits = {.are_aligned = address_bits_ % ir::widest_access == 0,
                    .are_apart = are_apart()};
    flat_.add_to_key(flat_.traits);
  }

  void alias(const auto& object, const auto& whole, std::size_t offset) {
    flat_.add_to_key(std::array{object.number, whole.number, offset});
  }

  static Place member(Place /*place*/, std::size_t /*offset*/) { return {}; }
  static void vptrs(Place /*place*/, const TypeInfo& /*type*/) {}

  Place referent(Place /*place*/, const TypeInfo& type, std::ptrdiff_t offset) {
    flat_.add_to_key(std::bit_cast<std::uintptr_t>(&type));
    flat_.add_to_key(offset);
    return {};
  }

  Place sequence(Place /*place*/, const TypeInfo& /*type*/, std::size_t len) {
    flat_.add_to_key(len);
    return {};
  }

  void number(Place /*place*/, const TypeInfo& type, const std::byte* bytes) {
    std::memcpy(&flat_.slots.emplace_back(), bytes, type.size);
  }

  void pointer(Place /*place*/, const TypeInfo& type, const std::byte* bytes) {
    const auto address = read_as<std::uint64_t>(bytes);
    if (address != 0 && !reaches(address)) {
      refuse(type, parameter_->type == &type ? "is a host pointer; copy the data into a cube::Array"
                                             : "is a host pointer; copy the data into a "
                                               "cube::Array, and in a method capture *this");
    }
    flat_.slots.push_back(address);
  }

  void span(Place /*place*/, const TypeInfo& type, const std::byte* bytes) {
    const std::span<const std::byte> items = type.storage(bytes);
    const auto address = std::bit_cast<std::uintptr_t>(items.data());
    if (!items.empty() && !(reaches(address) && reaches(address + items.size()))) {
      refuse(type, "is a host container; mark it [[cube::comptime]], or use a cube::Array");
    }
    const std::uint64_t len = items.size() / type.item_types[0]->size;
    add_array(address, len, items.size());
    flat_.add_to_key(len < narrow_limit);
  }

  [[gnu::always_inline]] void buffer(Place /*place*/, const TypeInfo& type,
                                     const BufferView& view) {
    if (const Allocation* allocation = view.allocation.get()) [[likely]] {
      if (allocation->device() != device_ && device_ != nullptr)
        refuse(type, "belongs to another client");
      flat_.add_allocation(view, flat_.slots.size());
    }
    if (flat_.journal != nullptr) [[unlikely]] {
      flat_.journal->save(view, type.item_size);
    }
    const auto form =
        static_cast<std::uint16_t>(2 * view.width + (view.len < narrow_limit ? 1 : 0));
    add_array(view.address, view.len, view.len * view.width * type.item_size);
    flat_.add_to_key(form);
  }

  /// The key of a comptime value is what it holds: never an address, and never padding.
  void comptime(Place /*place*/, const TypeInfo& type, const std::byte* bytes) {
    if (++depth_ > max_argument_depth) refuse(type, "nests more than 64 deep");
    if (type.items != Items::None) {
      add_items(type, bytes);
    } else if (type.kind == TypeKind::Struct || type.kind == TypeKind::Array) {
      add_parts(type, bytes);
    } else if (type.kind == TypeKind::Reference) {
      if (type.element->overridable) refuse(*type.element, unknown_dynamic_type);
      comptime({}, *type.element, read_as<const std::byte*>(bytes));
    } else if (!holds_handles(type, {0, type.size})) {
      flat_.key.append(reinterpret_cast<const char*>(bytes), type.data_size);
    } else if (type.kind == TypeKind::Pointer || type.kind == TypeKind::Union) {
      refuse(type,
             "is comptime, and a pointer does not say what it stands for; use a string, a span or "
             "a lambda, or give the class that holds it a cube_key() const that returns the values "
             "that matter");
    } else {
      refuse(type, "lives on the device, and cannot be comptime");
    }
    --depth_;
  }

 private:
  struct Bytes {
    std::uint64_t begin, end;
  };

  [[noreturn]] void refuse(const TypeInfo& part, std::string_view problem) const {
    refuse_argument(kernel_, *parameter_, part, problem);
  }

  [[nodiscard]] bool reaches(std::uint64_t address) const {
    return device_ == nullptr || device_->takes_host_pointers() || device_->reaches(address);
  }

  void add_array(std::uint64_t address, std::uint64_t len, std::uint64_t bytes) {
    flat_.slots.append(std::array{address, len}.data(), 2);
    address_bits_ |= address;
    if (array_count_ < arrays_.size()) arrays_[array_count_] = {address, address + bytes};
    ++array_count_;
  }

  [[nodiscard]] bool are_apart() const {
    if (array_count_ > arrays_.size()) return false;
    for (std::size_t i = 1; i < array_count_; ++i) {
      const auto overlaps = [one = arrays_[i]](const Bytes& other) {
        return one.begin < other.end && other.begin < one.end;
      };
      if (std::ranges::any_of(std::span(arrays_).first(i), overlaps)) return false;
    }
    return true;
  }

  void add_items(const TypeInfo& type, const std::byte* bytes) {
    for_each_item(bytes, type, [&](const std::byte* item, const TypeInfo& held, std::size_t index) {
      flat_.add_to_key(static_cast<std::uint16_t>(index + 1));
      comptime({}, held, item);
    });
    flat_.add_to_key(std::uint16_t{0});
  }

  void add_parts(const TypeInfo& type, const std::byte* bytes) {
    for_each_part(type,
                  [&](std::size_t at, const TypeInfo& part) { comptime({}, part, bytes + at); });
    for (const FieldInfo& field : type.fields) {
      for (unsigned bit = field.first_bit; bit < field.first_bit + field.bits; ++bit) {
        flat_.add_to_key(bytes[field.offset + bit / 8] & std::byte{1} << bit % 8);
      }
    }
  }

  const KernelInfo& kernel_;
  const ParameterInfo* parameter_ = nullptr;
  const Device* device_;
  FlatArguments& flat_;
  unsigned depth_ = 0;
  /// More arrays than this are taken to overlap, since every pair is compared.
  std::array<Bytes, 32> arrays_;
  std::size_t array_count_ = 0;
  /// Those that the address of any array has.
  std::uint64_t address_bits_ = 0;
};

}  // namespace

void refuse_argument(const KernelInfo& kernel, const ParameterInfo& parameter, const TypeInfo& part,
                     std::string_view problem) {
  throw Error(fmt::format("{}:{}: the argument '{}' of kernel '{}' {} {}", kernel.source.file,
                          kernel.source.line, parameter.name, kernel.source.function,
                          &part == parameter.type ? fmt::format("({})", part.name)
                                                  : fmt::format("holds a {}, which", part.name),
                          problem));
}

[[gnu::hot]] void flatten(const KernelInfo& kernel, HostArguments arguments, const Device* device,
                          FlatArguments& flat) {
  Flattener(kernel, device, flat).flatten(arguments);
}

}  // namespace cube::detail
