// Which keys each query attends to.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "cube/std/library.hpp"

namespace cube::attention {

/// One query and one key, each counted from the start of its sequence. `head` is the query's.
struct Position {
  int batch, head, query, key;
  /// How many more keys than queries the sequence has.
  int past;
  /// How many keys back this one is. The last query stands at the last key.
  int distance = query + past - key;
};

/// The positions of one batch whose head, query and key lie from `first`'s up to and including
/// `last`'s.
struct Block {
  [[nodiscard]] int least_distance() const { return first.query + first.past - last.key; }
  [[nodiscard]] int greatest_distance() const { return last.query + last.past - first.key; }

  Position first, last;
};

/// How much of a block a mask keeps. `Some` is always a right answer.
enum class Coverage : std::uint8_t { None, Some, All };

/// What a mask looks at, besides the query, the key and `past`.
enum class Reach : std::uint8_t { Nothing, Batch, Head };

namespace detail {

/// The extents that a mask was surveyed for. Each is 0 where any will do.
struct Extents {
  /// What both ask for. Throws `ArgumentError` if they differ.
  [[nodiscard]] Extents with(const Extents& other) const;

  std::uint32_t batch = 0, heads = 0, queries = 0, keys = 0;
};

struct Surveyor;

}  // namespace detail

template <class Function>
concept MaskFunction = std::is_invocable_r_v<bool, const Function&, Position> ||
                       std::is_invocable_r_v<bool, const Function&, int, int>;

/// A function that says whether to keep a position: `keeps(at)` or `keeps(query, key)`.
///
/// It is inlined, is called only with positions that exist, and may read what it captures.
class Mask {
 public:
  /// Keeps everything.
  Mask();

  /// Each call first surveys such a mask, to learn which blocks to skip.
  template <MaskFunction Keeps>
    requires(!std::same_as<Keeps, Mask>)
  Mask(const Keeps& keeps) : Mask(keeps, Unsure{}) {
    knows_blocks_ = false;
  }

  /// `covers(block)` gives a `Coverage` that agrees with `keeps`, and takes the survey's place.
  template <MaskFunction Keeps, std::invocable<Block> Covers>
  Mask(const Keeps& keeps, const Covers& covers)
      : keeps_(of_position(keeps)),
        covers_(covers),
        reach_(std::invocable<const Keeps&, Position> ? Reach::Head : Reach::Nothing),
        is_light_(sizeof(Keeps) < sizeof(Slice<int>)) {}

  bool operator()(const Position& at) const { return keeps_(at); }
  [[nodiscard]] Coverage covers(const Block& block) const { return covers_(block); }

  /// The same mask, with a promise that lets a survey leave out the other heads or batches.
  [[nodiscard]] Mask with_reach(Reach reach) const {
    Mask other = *this;
    other.reach_ = reach;
    return other;
  }

  [[nodiscard]] Reach reach() const { return reach_; }
  [[nodiscard]] bool knows_blocks() const { return knows_blocks_; }
  [[nodiscard]] bool keeps_all() const { return keeps_all_; }
  /// Whether it captures no array, and so needs few registers.
  [[nodiscard]] bool is_light() const { return is_light_; }

  /// What both keep, and what either does.
  friend Mask operator&(const Mask& a, const Mask& b);
  friend Mask operator|(const Mask& a, const Mask& b);

 private:
  friend detail::Surveyor;

  struct Unsure {
    Coverage operator()(const Block& /*block*/) const { return Coverage::Some; }
  };

  template <class Keeps>
  static auto of_position(const Keeps& keeps) {
    static_assert(library::is_passable<Keeps>());
    if constexpr (std::invocable<const Keeps&, Position>) {
      return keeps;
    } else {
      return [keeps](const Position& at) { return keeps(at.query, at.key); };
    }
  }

  [[nodiscard]] Mask made_from(const Mask& a, const Mask& b) const;

  library::Function<bool(Position)> keeps_;
  library::Function<Coverage(Block)> covers_;
  detail::Extents extents_;
  [[cube::comptime]] Reach reach_;
  [[cube::comptime]] bool is_light_;
  [[cube::comptime]] bool knows_blocks_ = true;
  [[cube::comptime]] bool keeps_all_ = false;
};

/// No key after the query. With more keys than queries, the last query sees them all.
Mask causal();

/// The keys from `before` before the query to `after` after it. Either may be `INT_MAX`.
Mask window(int before, int after = 0);

/// The keys of the query's own document. `ids` is [keys] or [batch, keys].
Mask documents(const Tensor<int>& ids);

}  // namespace cube::attention
