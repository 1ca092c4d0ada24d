#pragma once

#include <span>
#include <string>
#include <vector>

#include "expand/places.hpp"

namespace cube::detail {

/// All that a call hands to a function that is not inlined: its arguments, and the objects in cells
/// that those lead to. The function gets objects of its own with the same contents, so that arrays,
/// bounds, dynamic types and known values all survive the call. Only what is in memory already is
/// passed by its address.
struct Pattern {
  /// With `forms`, it builds the function's own side, in which each of `replacements` stands for
  /// the number at its position.
  Pattern(Scope& scope, std::span<const Value> given, std::span<const Value> replacements = {},
          const std::vector<Place>* forms = nullptr);

  /// Equal for two calls that differ only in their numbers, and in what `cover` makes one.
  std::string shape;
  /// Those of the numbers that are comptime.
  std::string comptime_bits;
  std::vector<Value> numbers;
  /// For each number, the position of the object that holds it, or -1.
  std::vector<int> holders;
  /// The positions of those that are `object_number`s, which no instance is worth making for.
  std::vector<std::size_t> object_numbers;
  std::vector<Place> places;
  std::vector<RootId> objects;
  std::vector<Value> arguments;
  bool has_comptime = false;
  /// Whether it leads to the heap of a comptime variable, which may differ at the next call.
  bool has_comptime_heap = false;
};

}  // namespace cube::detail
