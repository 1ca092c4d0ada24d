// Arrays as the manual describes them, in native code: a stray read gives 0, a stray write does
// nothing, and each is recorded.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <set>
#include <vector>

#include "numbers.hpp"

namespace fuzz::model {

/// What Cube may report, with the numbers of its message.
struct Stray {
  enum class Kind { Index, Row, SliceEnd, SliceStart };

  unsigned line;
  Kind kind;
  std::int64_t first;
  std::int64_t second;

  auto operator<=>(const Stray&) const = default;
};

/// What the units of one launch have done.
struct Record {
  std::set<Stray> strays;
  /// How many accesses each line has made in range.
  std::vector<unsigned> accesses;
  unsigned unit = 0;
};

inline Record record;

/// Which units have reached an item of global memory.
struct Visits {
  static constexpr unsigned nobody = ~0U;

  unsigned first_unit = nobody;
  bool is_shared = false;
  bool may_be_written = false;

  /// A race has no one right result.
  void add(bool is_writable) {
    if (first_unit == nobody) first_unit = record.unit;
    is_shared |= first_unit != record.unit;
    may_be_written |= is_writable;
    demand(!is_shared || !may_be_written);
  }
};

/// A value that knows the line on which it became an argument.
template <class T>
struct OnLine {
  template <class Given>
    requires std::is_convertible_v<Given, T>
  OnLine(Given given, unsigned where = __builtin_LINE()) : value(given), line(where) {}

  T value;
  unsigned line;
};

using Index = OnLine<Number<std::uint64_t>>;

/// An array or a slice, without the type of its items.
struct Run {
  std::byte* bytes = nullptr;
  std::uint64_t len = 0;
  /// For each item. Null in a local array, as `needed` is.
  Visits* visits = nullptr;
  /// The length of the whole argument that would have held every index so far.
  std::uint64_t* needed = nullptr;
  /// Where it starts in that argument.
  std::uint64_t start = 0;

  void need(std::uint64_t last) const {
    if (needed != nullptr && last < 1 << 20) *needed = std::max(*needed, start + last);
  }

  [[nodiscard]] std::byte* item(std::uint64_t index, unsigned line, std::size_t size,
                                bool is_writable) const {
    need(index + 1);
    if (index >= len)
      return stray({line, Stray::Kind::Index, std::int64_t(index), std::int64_t(len)});
    if (visits != nullptr) visits[index].add(is_writable);
    if (record.accesses.size() <= line) record.accesses.resize(line + 1);
    ++record.accesses[line];
    return bytes + index * size;
  }

  /// One that does not fit is empty.
  [[nodiscard]] Run part(std::uint64_t first, std::uint64_t last, unsigned line,
                         std::size_t size) const {
    need(last);
    const auto [from, to] = std::pair<std::int64_t, std::int64_t>(first, last);
    if (last > len) stray({line, Stray::Kind::SliceEnd, to, std::int64_t(len)});
    if (first > last) stray({line, Stray::Kind::SliceStart, from, to});
    if (last > len || first > last) return {};
    return {bytes + first * size, last - first, visits + first, needed, start + first};
  }

  /// Gives zeros that nothing else reads. One statement may hold many strays at once.
  static std::byte* stray(const Stray& what) {
    record.strays.insert(what);
    alignas(16) static std::byte spare[64][32];
    static unsigned next = 0;
    std::byte* zeros = spare[next++ % std::size(spare)];
    std::memset(zeros, 0, sizeof(spare[0]));
    return zeros;
  }
};

template <class T>
class Pointer {
 public:
  explicit Pointer(const Run& run) : run_(run) {}

  T& operator[](Index index) const {
    const std::uint64_t position = position_ + index.value.value;
    return *reinterpret_cast<T*>(run_.item(position, index.line, sizeof(T), !std::is_const_v<T>));
  }
  friend T& operator*(OnLine<Pointer> at) { return at.value[Index(0, at.line)]; }

  /// Far from its array, a pointer would wrap around.
  Pointer& operator+=(Number<std::int64_t> items) {
    position_ = sum_of(position_, items.value);
    demand(position_ > -farthest && position_ < farthest);
    return *this;
  }
  Pointer& operator-=(Number<std::int64_t> items) { return *this += 0 - items; }
  Pointer& operator++() { return *this += 1; }
  Pointer& operator--() { return *this -= 1; }
  Pointer operator++(int) { return (*this += 1) - 1; }
  Pointer operator+(Number<std::int64_t> items) const { return Pointer(*this) += items; }
  Pointer operator-(Number<std::int64_t> items) const { return Pointer(*this) -= items; }
  Number<std::int64_t> operator-(const Pointer& other) const { return position_ - other.position_; }

  bool operator==(const Pointer& other) const { return counted(position_ == other.position_); }
  auto operator<=>(const Pointer& other) const {
    counted(true);
    return position_ <=> other.position_;
  }

 private:
  static constexpr std::int64_t farthest = std::int64_t{1} << 36;

  Run run_;
  std::int64_t position_ = 0;
};

/// Stands for an `Array` or a slice. It can be written unless `T` is const.
template <class T>
class Items {
 public:
  explicit Items(const Run& run) : run_(run) {}

  [[nodiscard]] Number<std::uint64_t> len() const { return run_.len; }
  [[nodiscard]] Pointer<T> begin() const { return Pointer<T>(run_); }
  [[nodiscard]] Pointer<T> end() const { return begin() + len(); }
  T& operator[](Index index) const { return begin()[index]; }

  [[nodiscard]] Items<const T> slice(Index first, Index last) const {
    return Items<const T>(run_.part(first.value.value, last.value.value, first.line, sizeof(T)));
  }
  [[nodiscard]] Items slice_mut(Index first, Index last) const {
    return Items(run_.part(first.value.value, last.value.value, first.line, sizeof(T)));
  }

 private:
  Run run_;
};

/// Stands for `T[Len]`.
template <class T, std::size_t Len>
struct Local {
  T items[Len];

  Pointer<T> begin() { return Pointer<T>({reinterpret_cast<std::byte*>(items), Len}); }
  Pointer<T> end() { return begin() + Len; }
  T& operator[](Index index) { return begin()[index]; }
};

/// Stands for `T[Rows][Columns]`. Each index has its own bounds.
template <class T, std::size_t Rows, std::size_t Columns>
struct Grid {
  Local<T, Columns> rows[Rows];

  Local<T, Columns>& operator[](Index index) {
    const std::uint64_t row = index.value.value;
    if (row < Rows) return rows[row];
    record.strays.insert({index.line, Stray::Kind::Index, std::int64_t(row), Rows});
    record.strays.insert({index.line, Stray::Kind::Row, 0, 0});
    static Local<T, Columns> spare[64];
    static unsigned next = 0;
    return spare[next++ % std::size(spare)] = {};
  }
};

}  // namespace fuzz::model
