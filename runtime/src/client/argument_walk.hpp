// The one walk over a launch's arguments. Every launch flattens them with it, and the first also
// binds them to the kernel's parameters, so the two agree on the order of the slots.
#pragma once

#include <algorithm>
#include <cstring>

#include "cube/data/box.hpp"
#include "cube/detail/buffer.hpp"
#include "expand/host_inputs.hpp"
#include "expand/types.hpp"
#include "inline_vector.hpp"

namespace cube::detail {

/// Throws an `Error` that names the kernel and the parameter.
[[noreturn]] void refuse_argument(const KernelInfo& kernel, const ParameterInfo& parameter,
                                  const TypeInfo& part, std::string_view problem);

inline constexpr unsigned max_argument_depth = 64;
inline constexpr std::string_view unknown_dynamic_type =
    "is a reference to a class with virtual functions; make the class final, or pass a cube::Box";

template <class T>
T read_as(const std::byte* bytes) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes, sizeof(T));
  return value;
}

/// A `Sink` has a `Place`, and takes each part of an argument that is not comptime:
///   number(place, type, bytes)      buffer(place, type, view)      comptime(place, type, bytes)
///   vptrs(place, type)              pointer(place, type, bytes)    span(place, type, bytes)
///   sequence(place, type, len), which gives the place of the first item
///   referent(place, type, offset), which gives the place of what a reference or a box leads to
///   alias(object, whole, offset), after all else, for an object that is a part of another.
template <class Sink>
class ArgumentWalk {
 public:
  using Place = typename Sink::Place;

  /// An argument, or what a reference in one refers to.
  struct Object {
    std::uintptr_t begin, end;
    std::size_t number;
    const ParameterInfo* parameter;
    bool is_argument;
    Place place;
    /// Where the reference to it is, if it is no argument.
    Place reference;
    bool has_contents;
  };

  ArgumentWalk(const KernelInfo& kernel, Sink& sink) : kernel_(kernel), sink_(sink) {}

  void walk_argument(const ParameterInfo& parameter, Place place, const std::byte* bytes) {
    parameter_ = &parameter;
    if (is_plain_) {
      walk_plain(place, *parameter.type, bytes);
    } else {
      walk_object(place, *parameter.type, bytes);
    }
  }

  /// Each object has been given a copy of its own. Those that overlap on the host must share one.
  void find_aliases() {
    for (const Object& object : objects()) find_alias(object);
  }

 private:
  [[gnu::noinline]] void find_alias(const Object& object) {
    const Object* whole = &object;
    for (const Object& other : objects()) {
      const bool is_larger = other.end - other.begin > whole->end - whole->begin;
      const bool contains = other.begin <= whole->begin && whole->end <= other.end;
      if (contains && (is_larger || other.number < whole->number) && may_share(object, other)) {
        whole = &other;
      }
    }
    if (whole != &object) sink_.alias(object, *whole, object.begin - whole->begin);
  }

  [[nodiscard]] std::span<const Object> objects() const {
    return {objects_.data(), objects_.size()};
  }

  /// A parameter that is no reference is a copy, which only its own references can lead into.
  static bool may_share(const Object& part, const Object& whole) {
    const auto is_copy = [](const Object& one) {
      return one.is_argument && !one.parameter->by_reference;
    };
    if (is_copy(part) || !whole.has_contents) return false;
    if (is_copy(whole)) return part.parameter == whole.parameter;
    // A handle that is passed twice shares its items anyway, and needs no kernel of its own.
    const TypeInfo& type = *part.parameter->type;
    return !part.is_argument || !whole.is_argument || !holds_handles(type, {0, type.size});
  }

  Object& add_object(const TypeInfo& type, const std::byte* bytes, bool is_argument, Place place,
                     Place reference) {
    const auto begin = reinterpret_cast<std::uintptr_t>(bytes);
    const std::uintptr_t end = begin + std::max<std::size_t>(type.data_size, 1);
    objects_.push_back(
        {begin, end, objects_.size(), parameter_, is_argument, place, reference, true});
    return *(objects_.end() - 1);
  }

  [[gnu::noinline]] void walk_object(Place place, const TypeInfo& type, const std::byte* bytes) {
    add_object(type, bytes, true, place, place);
    walk(place, type, bytes);
  }

  /// False if it is no number or array. Apart from `walk`, which recurses, so that it is inlined.
  [[gnu::always_inline]] bool walk_plain(Place place, const TypeInfo& type,
                                         const std::byte* bytes) {
    if (type.kind == TypeKind::Buffer) {
      sink_.buffer(place, type, *reinterpret_cast<const BufferView*>(bytes));
    } else if (type.kind != TypeKind::Number) {
      return false;
    } else if (in_choice_) {
      sink_.comptime(place, type, bytes);
    } else {
      sink_.number(place, type, bytes);
    }
    return true;
  }

  void walk(Place place, const TypeInfo& type, const std::byte* bytes) {
    if (walk_plain(place, type, bytes)) return;
    switch (type.kind) {
      case TypeKind::Reference:
        if (type.element->overridable) refuse(*type.element, unknown_dynamic_type);
        walk_reference(place, *type.element, read_as<const std::byte*>(bytes));
        break;
      case TypeKind::Box:
        walk_box(place, type, *reinterpret_cast<const BoxContents*>(bytes));
        break;
      case TypeKind::Array:
      case TypeKind::Struct:
      case TypeKind::Union: walk_aggregate(place, type, bytes); break;
      case TypeKind::Pointer: sink_.pointer(place, type, bytes); break;
      default: refuse(type, "has no form that a launch can pass");
    }
  }

  [[noreturn]] void refuse(const TypeInfo& part, std::string_view problem) const {
    refuse_argument(kernel_, *parameter_, part, problem);
  }

  void follow(Place referent, const TypeInfo& type, const std::byte* bytes) {
    if (++depth_ > max_argument_depth) refuse(type, "nests more than 64 references or boxes deep");
    walk(referent, type, bytes);
    --depth_;
  }

  void walk_reference(Place place, const TypeInfo& type, const std::byte* bytes) {
    Object& object = add_object(type, bytes, false, sink_.referent(place, type, 0), place);
    // What is to be an alias needs no contents, and may be the start of a cycle.
    object.has_contents =
        std::ranges::none_of(objects().first(object.number), [&](const Object& other) {
          return other.begin <= object.begin && object.end <= other.end && may_share(object, other);
        });
    if (object.has_contents) follow(object.place, type, bytes);
  }

  void walk_box(Place place, const TypeInfo& type, const BoxContents& box) {
    if (box.object == nullptr) refuse(type, "has been moved from");
    const auto* object = static_cast<const std::byte*>(box.object.get());
    const std::ptrdiff_t offset = static_cast<const std::byte*>(box.interface) - object;
    follow(sink_.referent(place, *box.type, offset), *box.type, object);
  }

  void walk_aggregate(Place place, const TypeInfo& type, const std::byte* bytes) {
    const auto walk_part = [&](std::size_t offset, const TypeInfo& part) {
      walk(Sink::member(place, offset), part, bytes + offset);
    };
    if (type.items == Items::Sequence) {
      walk_sequence(place, type, bytes);
      return;
    }
    if (type.items == Items::Viewed) {
      sink_.span(place, type, bytes);
      return;
    }
    if (type.items == Items::Inline && holds_handles(type, {0, type.size})) {
      // Which alternative is held decides the slots, so that is comptime.
      in_choice_ = true;
      walk_fields(place, type, bytes);
      in_choice_ = false;
      for_each_item(bytes, type, [&](const std::byte* item, const TypeInfo& held, std::size_t) {
        walk_part(static_cast<std::size_t>(item - bytes), held);
      });
    } else if (type.items != Items::None && type.items != Items::UserKey &&
               type.items != Items::Inline) {
      refuse(type, "is a host container; mark it [[cube::comptime]], or use a cube::Array");
    } else if (type.kind == TypeKind::Array) {
      for_each_part(type, walk_part);
    } else if (type.kind == TypeKind::Struct) {
      walk_fields(place, type, bytes);
    } else if (!holds_handles(type, {0, type.size})) {
      for_each_leaf(type, walk_part);
    } else if (!in_choice_) {
      refuse(type, "is a union that holds pointers or arrays; use std::variant");
    }
  }

  void walk_sequence(Place place, const TypeInfo& type, const std::byte* bytes) {
    const TypeInfo& item = *type.item_types[0];
    const auto* first = read_as<const std::byte*>(bytes + type.fields[0].offset);
    const auto len = read_as<std::size_t>(bytes + type.fields[1].offset);
    const Place items = sink_.sequence(place, type, len);
    for (std::size_t at = 0; at < len * item.size; at += item.size) {
      walk(Sink::member(items, at), item, first + at);
    }
  }

  void walk_fields(Place place, const TypeInfo& type, const std::byte* bytes) {
    for (const FieldInfo& field : type.fields) {
      const Place at = Sink::member(place, field.offset);
      if (field.bits != 0) {
        for (std::size_t i = 0; 8 * i < field.first_bit + field.bits; ++i) {
          sink_.number(Sink::member(at, i), type::u8, bytes + field.offset + i);
        }
      } else if (field.comptime) {
        sink_.comptime(at, *field.type, bytes + field.offset);
      } else {
        walk(at, *field.type, bytes + field.offset);
      }
    }
    if (!type.overriders.empty()) sink_.vptrs(place, type);
  }

  const KernelInfo& kernel_;
  Sink& sink_;
  const ParameterInfo* parameter_ = nullptr;
  InlineVector<Object, 32> objects_;
  /// Most kernels take only arrays and numbers, among which there are no aliases to look for.
  bool is_plain_ = std::ranges::all_of(kernel_.parameters, [](const ParameterInfo& parameter) {
    return parameter.comptime || parameter.type->kind == TypeKind::Buffer ||
           (parameter.type->kind == TypeKind::Number && !parameter.by_reference);
  });
  unsigned depth_ = 0;
  /// Within an optional or a variant, and outside its storage.
  bool in_choice_ = false;
};

}  // namespace cube::detail
