// A program of the source `indices`, as the harness sees it whatever its parameters.
#pragma once

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "../seeds.hpp"
#include "types.hpp"

namespace fuzz::indices {

/// One number of an item.
struct Field {
  std::size_t offset;
  std::size_t size;
  void (*store)(std::byte* field, std::int64_t value);
  bool is_float;
};

struct ItemType {
  std::size_t size;
  std::vector<Field> fields;
};

template <class T>
ItemType describe_item() {
  ItemType type{sizeof(T), {}};
  const T item{};
  const auto add = [&]<class Number>(const Number& field) {
    const auto store = [](std::byte* place, std::int64_t value) {
      const auto number = static_cast<Number>(value);
      std::memcpy(place, &number, sizeof(number));
    };
    const std::size_t offset =
        reinterpret_cast<const char*>(&field) - reinterpret_cast<const char*>(&item);
    type.fields.push_back({offset, sizeof(Number), store, std::is_floating_point_v<Number>});
  };
  if constexpr (std::is_arithmetic_v<T>) add(item);
  if constexpr (requires { item.a; }) add(item.a);
  if constexpr (requires { item.b; }) add(item.b);
  if constexpr (requires { item.c; }) add(item.c);
  if constexpr (requires { item.d; }) add(item.d);
  return type;
}

/// Each holds a number or an array, as its parameter asks.
struct KernelArgument {
  std::int64_t number;
  cube::Array<std::byte> bytes;

  template <class T>
  operator cube::Array<T>() const {
    auto view = bytes.__cube_view();
    view.len /= sizeof(T);
    return {{}, cube::Slice<T>(view)};
  }
  template <model::Plain T>
  operator T() const {
    return static_cast<T>(number);
  }
};

struct ModelArgument {
  std::int64_t number;
  model::Run run;

  template <class T>
  operator model::Items<T>() const {
    return model::Items<T>(run);
  }
  template <class T>
  operator model::Number<T>() const {
    return number;
  }
};

/// The units of a launch from `first` up to `last` run the body.
struct Units {
  u32 cubes;
  u32 per_cube;
  u32 first;
  u32 last;
};

struct Program {
  u32 seed;
  u32 units_per_cube;
  /// Whether its units mostly write apart. If not, only one of them runs the body.
  bool is_parallel;
  /// For each parameter after the unit's position. Null for a number.
  std::vector<const ItemType*> items;
  u64 (*run_model)(u32 unit, const ModelArgument* arguments);
  void (*launch)(const cube::Client& client, const Units& units, const cube::Array<u64>& results,
                 const KernelArgument* arguments);
};

template <class Parameter>
const ItemType* item_type_of() {
  if constexpr (std::is_reference_v<Parameter>) {
    static const ItemType type =
        describe_item<typename std::remove_cvref_t<Parameter>::value_type>();
    return &type;
  } else {
    return nullptr;
  }
}

template <auto Body, bool IsParallel, class... Parameters>
[[cube::kernel]] void call(cube::Array<u64>& results, u32 chosen, Parameters... arguments) {
  const std::size_t unit = cube::absolute_pos();
  if (IsParallel || unit == chosen) results[unit] = Body(unit, arguments...);
}

template <auto Body, auto Model, bool IsParallel, class Position, class... Parameters,
          std::size_t... I>
Program program_with(u32 seed, u32 units_per_cube, u64 (*)(Position, Parameters...),
                     std::index_sequence<I...>) {
  return {
      seed,
      units_per_cube,
      IsParallel,
      {item_type_of<Parameters>()...},
      [](u32 unit, const ModelArgument* arguments) { return Model(unit, arguments[I]...).value; },
      [](const cube::Client& client, const Units& units, const cube::Array<u64>& results,
         const KernelArgument* arguments) {
        cube::launch<call<Body, IsParallel, Parameters...>>(client, units.cubes, units.per_cube,
                                                            results, units.first, arguments[I]...);
      }};
}

template <class... Parameters>
constexpr std::size_t arity_of(u64 (*)(Parameters...)) {
  return sizeof...(Parameters);
}

/// `Body` and `Model` are one text, with the kernel's types and with the model's.
template <auto Body, auto Model, bool IsParallel>
Program program(u32 seed, u32 units_per_cube) {
  return program_with<Body, Model, IsParallel>(seed, units_per_cube, Body,
                                               std::make_index_sequence<arity_of(Body) - 1>{});
}

/// Holds each program's launches to its model. Prints and returns what `check_seeds` does.
int judge(const std::vector<Program>& programs);

}  // namespace fuzz::indices
