// The order of numbers, and the keys and values that a sort moves.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "cube/std/algorithms/items.hpp"
#include "cube/std/detail/passable.hpp"
#include "cube/std/reducers.hpp"

namespace cube {
namespace detail {

/// Turns the bits of a number into an unsigned one that is in the same order.
template <class Key>
struct Ranking {
  template <Number T>
  static constexpr Ranking of(bool descends) {
    if constexpr (std::is_enum_v<T>) {
      return of<std::underlying_type_t<T>>(descends);
    } else if constexpr (std::is_integral_v<T>) {
      return {0, std::is_signed_v<T>, descends};
    } else if constexpr (sizeof(T) >= 4) {
      return {static_cast<Key>(sizeof(T) == 4 ? 0x7f80'0000 : 0x7ff0'0000'0000'0000), true,
              descends};
    } else {
      return {std::bit_cast<Key>(std::numeric_limits<T>::infinity()), true, descends};
    }
  }

  [[nodiscard]] Key rank(Key bits) const {
    Key rising = is_signed ? bits ^ sign : bits;
    if (infinity != 0) {
      const Key magnitude = bits & ~sign;
      rising = (bits & sign) != 0 ? infinity - magnitude : infinity + magnitude;
      if (magnitude > infinity) rising = all;
    }
    return descends ? ~rising : rising;
  }

  /// The bits whose rank is all ones.
  [[nodiscard]] Key last() const {
    if (!descends) return is_signed ? all ^ sign : all;
    return is_signed ? sign | infinity : 0;
  }

  static bool precedes(Key a, Key b) { return a < b; }
  bool operator()(Key a, Key b) const { return rank(a) < rank(b); }

  static constexpr Key all = std::numeric_limits<Key>::max(), sign = all / 2 + 1;

  /// Of a float, the greatest magnitude that is no NaN. Integers have 0.
  [[cube::comptime]] Key infinity;
  [[cube::comptime]] bool is_signed, descends;
};

/// A user's comparator, with the members of a `Ranking` that need no digits.
template <class Less>
struct Comparing {
  template <class T>
  static T rank(const T& item) {
    return item;
  }
  template <class T>
  [[nodiscard]] bool precedes(const T& a, const T& b) const {
    return static_cast<bool>(less(a, b));
  }
  template <class T>
  bool operator()(const T& a, const T& b) const {
    return precedes(a, b);
  }

  Less less;
};

}  // namespace detail

/// The order of numbers in which -0 equals 0, and every NaN is equal and above infinity.
struct NumberOrder {
  template <Number T>
  bool operator()(T a, T b) const {
    using Key = detail::BitsOf<T>;
    return detail::Ranking<Key>::template of<T>(descends)(std::bit_cast<Key>(a),
                                                          std::bit_cast<Key>(b));
  }

  template <Number A, Number B>
  bool operator()(A a, B b) const {
    using Common = std::common_type_t<detail::Working<A>, detail::Working<B>>;
    return (*this)(static_cast<Common>(a), static_cast<Common>(b));
  }

  [[cube::comptime]] bool descends;
};

inline constexpr NumberOrder ascending{false}, descending{true};

namespace detail {

/// What keys of type `T` are sorted as, and by.
template <class T, class Less>
struct Ordering {
  static_assert(is_passable<Less>());
  static_assert(!std::is_arithmetic_v<Less>,
                "an order comes before the axis, as in sort(client, keys, cube::ascending, 0)");
  using Key = T;
  static Comparing<Less> of(const Less& less) { return {less}; }
};

template <class T>
struct Ordering<T, NumberOrder> {
  static_assert(Number<T>, "ascending and descending are for numbers; give a comparator");
  using Key = BitsOf<T>;
  static Ranking<Key> of(NumberOrder order) { return Ranking<Key>::template of<T>(order.descends); }
};

/// In place of the values, where there are only keys.
struct NoValue {};

template <>
class ItemList<NoValue> {
 public:
  static bool can_fetch() { return false; }
};

template <class Key, class Payload>
struct Entry {
  Key key;
  Payload value;
};

template <class Key>
struct Entry<Key, NoValue> {
  Key key;
};

template <class Key, class Payload>
struct Entries {
  static constexpr bool has_values = !std::is_same_v<Payload, NoValue>;

  [[nodiscard]] Entry<Key, Payload> read(std::size_t index) const {
    if constexpr (has_values) {
      return {keys.read(index), values.read(index)};
    } else {
      return {keys.read(index)};
    }
  }

  void write(std::size_t index, const Entry<Key, Payload>& entry) const {
    keys.write(index, entry.key);
    if constexpr (has_values) values.write(index, entry.value);
  }

  ItemList<Key> keys;
  ItemList<Payload> values;
};

/// Where the items are before each pass and after the last. They go back and forth between a spare
/// array and the output, or a second spare one if the output is no plain memory.
template <class T>
std::vector<ItemList<T>> stations(const Client& client, const ItemList<T>& output,
                                  const ItemList<T>& input, std::uint32_t passes) {
  std::vector<ItemList<T>> all(passes + 1, output);
  if constexpr (!std::is_same_v<T, NoValue>) {
    const auto spare = [&] { return ItemList<T>(client.empty<T>(input.len())); };
    for (std::uint32_t back = 1; back < passes; ++back) {
      const bool is_new = back == 1 || (back == 2 && !output.is_plain());
      all[passes - back] = is_new ? spare() : all[passes - back + 2];
    }
    all[0] = input;
    if (input.starts_with(all[1])) {
      all[0] = passes == 1 ? spare() : all[2];
      detail::generate(client, all[0], [input](std::size_t i) { return input.read(i); });
    }
  }
  return all;
}

template <class Key, class Payload>
std::vector<Entries<Key, Payload>> stations(const Client& client,
                                            const Entries<Key, Payload>& output,
                                            const Entries<Key, Payload>& input,
                                            std::uint32_t passes) {
  const auto keys = stations(client, output.keys, input.keys, passes);
  const auto values = stations(client, output.values, input.values, passes);
  std::vector<Entries<Key, Payload>> all;
  for (std::uint32_t i = 0; i <= passes; ++i) all.push_back({keys[i], values[i]});
  return all;
}

}  // namespace detail
}  // namespace cube
