// A class for each way in which a C++ value crosses to or from Python. The plugin picks them.
#pragma once

#include <array>
#include <bit>
#include <tuple>
#include <utility>
#include <vector>

#include "cube/python/call.hpp"

namespace cube::detail::python {

inline constexpr std::size_t any_length = ~std::size_t{0};

template <class T>
struct AsNumber {
  static T read(Call& call, const Argument& given) {
    if constexpr (std::is_same_v<T, bool>) {
      return call.read_bool(given);
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(call.read_integer(given, scalar_of<T>()));
    } else {
      return static_cast<T>(call.read_real(given));
    }
  }
  static Object make(Call& call, T value) {
    if constexpr (std::is_same_v<T, bool>) {
      return call.make_bool(value);
    } else if constexpr (std::is_integral_v<T>) {
      return call.make_integer(static_cast<std::uint64_t>(value), std::is_signed_v<T>);
    } else {
      return call.make_real(static_cast<double>(value));
    }
  }
};

/// `Names` has the `enumerators`.
template <class T, class Names>
struct AsEnum {
  static T read(Call& call, const Argument& given) {
    return static_cast<T>(call.read_enum(given, scalar_of<T>(), Names::enumerators));
  }
  static Object make(Call& call, T value) {
    using Integer = std::underlying_type_t<T>;
    return AsNumber<Integer>::make(call, static_cast<Integer>(value));
  }
};

template <class T>
struct AsString {
  static T read(Call& call, const Argument& given) {
    if constexpr (std::is_pointer_v<T>) {
      return call.read_c_string(given);
    } else {
      return T(call.read_string(given));
    }
  }
  static Object make(Call& call, const T& text) {
    if constexpr (std::is_pointer_v<T>) {
      if (text == nullptr) return call.make_none();
    }
    return call.make_string(text);
  }
};

/// An `Array`, a `Slice` or a `SliceMut`.
template <class T>
struct AsArray {
  using Item = typename T::value_type;

  static T read(Call& call, const Argument& given) {
    const TensorNeeds needs{&type_of<Lane<Item>>(), is_line<Item>, true};
    const Slice<Item> items(call.read_tensor(given, needs).view);
    if constexpr (std::is_same_v<T, Slice<Item>>) {
      return items;
    } else {
      return T({}, items);
    }
  }
  static Object make(Call& call, const T& items) {
    return call.make_tensor({items.__cube_view(), {items.len() * items.line_width()}, {1}},
                            type_of<Lane<Item>>());
  }
};

/// A `Tensor`, or a view that is made of one.
template <class T>
struct AsTensor {
  using Item = typename T::value_type;

  static T read(Call& call, const Argument& given) {
    auto [view, shape, strides] = call.read_tensor(given, {&type_of<Lane<Item>>(), is_line<Item>});
    return T(Tensor<Item>({{}, Slice<Item>(std::move(view))}, shape, strides));
  }
  static Object make(Call& call, const T& tensor) {
    return call.make_tensor({tensor.__cube_view(), tensor.shape(), tensor.strides()},
                            type_of<Lane<Item>>());
  }
};

template <class Item>
std::span<Item> read_memory(Call& call, const Argument& given) {
  const TensorNeeds needs{&type_of<std::remove_cv_t<Item>>(), false, true, !std::is_const_v<Item>};
  const auto view = std::make_shared<BufferView>(call.read_tensor(given, needs).view);
  call.keep(view);
  return {std::bit_cast<Item*>(view->address), view->len};
}

template <class T>
struct AsPointer {
  static T read(Call& call, const Argument& given) {
    if (call.is_none(given)) return nullptr;
    return read_memory<std::remove_pointer_t<T>>(call, given).data();
  }
};

template <class Part, class Items>
Object make_list(Call& call, const Items& items) {
  std::vector<Object> objects;
  for (const auto& item : items) objects.push_back(Part::make(call, item));
  return call.make_list(objects);
}

/// A `std::vector` or a `Sequence`.
template <class T, class Part>
struct AsList {
  static T read(Call& call, const Argument& given) {
    T list;
    for (std::size_t i = 0; const Object item : call.read_list(given, 0, any_length)) {
      if constexpr (requires { list.size(); }) {
        list.push_back(Part::read(call, given.item(item, i++)));
      } else {
        list.push(Part::read(call, given.item(item, i++)));
      }
    }
    return list;
  }
  static Object make(Call& call, const T& list) { return make_list<Part>(call, list); }
};

template <class T>
struct AsDims {
  static T read(Call& call, const Argument& given) {
    call.read_list(given, 0, max_rank);
    return AsList<std::vector<std::size_t>, AsNumber<std::size_t>>::read(call, given);
  }
  static Object make(Call& call, const T& dims) {
    return make_list<AsNumber<std::size_t>>(call, dims);
  }
};

/// Over a tensor. With a `Part`, its items are const, and may be a list's.
template <class T, class Part = void>
struct AsSpan {
  static T read(Call& call, const Argument& given) {
    if constexpr (!std::is_void_v<Part>) {
      if (given.is_comptime || !call.is_tensor(given)) {
        const auto objects = call.read_list(given, 0, any_length);
        const auto items = std::make_shared<typename T::value_type[]>(objects.size());
        call.keep(items);
        for (std::size_t i = 0; i < objects.size(); ++i)
          items[i] = Part::read(call, given.item(objects[i], i));
        return {items.get(), objects.size()};
      }
    }
    return read_memory<typename T::element_type>(call, given);
  }
};

/// As `read`, which cannot return a C array.
template <class Converter, class T>
void read_into(Call& call, const Argument& given, T& target) {
  if constexpr (std::is_array_v<T>) {
    Converter::fill(call, given, target);
  } else {
    target = Converter::read(call, given);
  }
}

/// A `std::array` or a C array.
template <class T, class Part>
struct AsFixedList {
  static void fill(Call& call, const Argument& given, T& items) {
    const auto objects = call.read_list(given, std::size(items), std::size(items));
    for (std::size_t i = 0; i < objects.size(); ++i)
      read_into<Part>(call, given.item(objects[i], i), items[i]);
  }
  static auto read(Call& call, const Argument& given) {
    T items{};
    fill(call, given, items);
    return items;
  }
  static Object make(Call& call, const T& items) { return make_list<Part>(call, items); }
};

template <class T, class... Parts>
struct AsTuple {
  static T read(Call& call, const Argument& given) {
    const auto objects = call.read_list(given, sizeof...(Parts), sizeof...(Parts));
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return T{Parts::read(call, given.item(objects[I], I))...};
    }(std::index_sequence_for<Parts...>());
  }
  static Object make(Call& call, const T& tuple) {
    const auto make_all = [&](const auto&... parts) {
      return call.make_tuple(std::array<Object, sizeof...(Parts)>{Parts::make(call, parts)...});
    };
    return std::apply(make_all, tuple);
  }
};

template <class T, class Part>
struct AsOptional {
  static T read(Call& call, const Argument& given) {
    return call.is_none(given) ? T() : T(Part::read(call, given));
  }
  static Object make(Call& call, const T& value) {
    return value ? Part::make(call, *value) : call.make_none();
  }
};

/// A `std::variant` of tensors, among which the type of the numbers chooses.
template <class T, class... Parts>
struct AsChoice {
  static T read(Call& call, const Argument& given) {
    static constexpr std::array types{scalar_of<Lane<typename Parts::Item>>()...};
    static constexpr std::array readers{&read_as<Parts>...};
    return readers[call.choose(given, types)](call, given);
  }
  static Object make(Call& call, const T& choice) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      Object made = nullptr;
      ((made = choice.index() == I ? Parts::make(call, get<I>(choice)) : made), ...);
      return made;
    }(std::index_sequence_for<Parts...>());
  }

 private:
  template <class Part>
  static T read_as(Call& call, const Argument& given) {
    return Part::read(call, given);
  }
};

/// `Layout` has the `fields`, and `each(object, visit)`, which passes each with its converter.
template <class T, class Layout>
struct AsStruct {
  static T read(Call& call, const Argument& given) {
    const auto objects = call.read_struct(given, Layout::fields);
    T value = T();
    std::size_t next = 0;
    Layout::each(value, [&]<class Part>(auto& member, Part /*converter*/) {
      const Field& field = Layout::fields[next];
      const Argument part{objects[next++], &given, field.name, 0,
                          given.is_comptime || field.is_comptime};
      if (part.object != nullptr) read_into<Part>(call, part, member);
    });
    return value;
  }
  static Object make(Call& call, const T& value) {
    std::vector<Object> objects;
    Layout::each(value, [&]<class Part>(const auto& member, Part /*converter*/) {
      objects.push_back(Part::make(call, member));
    });
    return call.make_dict(Layout::fields, objects);
  }
};

}  // namespace cube::detail::python
