// Counts and indices that take 32 bits where they can, which halves their memory and arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/client/client.hpp"
#include "cube/kernel/atomic.hpp"
#include "cube/std/detail/trusted.hpp"

namespace cube::detail {

class Counts {
 public:
  /// A count is one word, or two with the low one first.
  Counts(const Slice<std::uint32_t>& memory, [[cube::comptime]] std::uint32_t words)
      : memory_({}, memory), words_(words) {}
  /// With no values yet.
  Counts(const Client& client, std::size_t len, std::uint32_t words)
      : Counts(client.empty<std::uint32_t>(len * words), words) {}
  template <AtomicInteger T>
  explicit Counts(const Slice<T>& numbers)
      : Counts(Slice<std::uint32_t>(as_words(numbers.__cube_view(), sizeof(T) / 4)),
               sizeof(T) / 4) {}

  static std::uint32_t words_for(std::size_t greatest) { return greatest >> 32 == 0 ? 1 : 2; }

  [[nodiscard]] std::size_t len() const { return memory_.len() / words_; }
  [[nodiscard]] std::uint32_t words() const { return words_; }
  [[nodiscard]] const SliceMut<std::uint32_t>& memory() const { return memory_; }
  [[nodiscard]] Counts slice(std::size_t first, std::size_t last) const {
    return {memory_.slice(first * words_, last * words_), words_};
  }

  [[nodiscard]] std::size_t operator[](std::size_t i) const {
    return words_ == 1 ? peek(memory_, i)
                       : std::size_t{peek(memory_, 2 * i + 1)} << 32 | peek(memory_, 2 * i);
  }
  /// Count `i` plus a number, which wraps around as the counts do.
  [[nodiscard]] std::size_t plus(std::size_t i, std::uint32_t number) const {
    return words_ == 1 ? peek(memory_, i) + number : (*this)[i] + number;
  }

  void set(std::size_t i, std::size_t count) const {
    for (const std::uint32_t word : unroll(words_))
      poke(memory_, i * words_ + word, static_cast<std::uint32_t>(count >> 32 * word));
  }

  /// Units may add at the same time.
  void add(std::size_t i, std::uint32_t number) const {
    drop_checks();
    const std::uint32_t before = atomic_add(memory_[i * words_], number);
    if (words_ == 2 && before + number < before) atomic_add(memory_[2 * i + 1], 1);
  }

 private:
  static BufferView as_words(BufferView view, std::size_t words) {
    view.len *= words;
    return view;
  }

  SliceMut<std::uint32_t> memory_;
  [[cube::comptime]] std::uint32_t words_;
};

}  // namespace cube::detail
