// What the generated functions use.
#pragma once

#include <cassert>
#include <cstring>
#include <optional>
#include <variant>

#include "compare.hpp"

namespace fuzz {

using i64 = std::int64_t;
using i32 = std::int32_t;
using u16 = std::uint16_t;
using i16 = std::int16_t;
using u8 = std::uint8_t;
using i8 = std::int8_t;

inline void note(u64& log, u64 number) { log = mix(log, number); }

template <class T>
T value_or_one(const T* pointer) {
  return pointer != nullptr ? *pointer : T{1};
}

// A pointer is the same integer in every function.

[[gnu::noinline]] inline u64 integer_in_call(const void* pointer) {
  return reinterpret_cast<u64>(pointer);
}

inline u64 integer_at_depth(const void* pointer, u32 depth) {
  return depth == 0 ? reinterpret_cast<u64>(pointer) : integer_at_depth(pointer, depth - 1);
}

template <class T>
T* pointer_from(u64 integer) {
  return reinterpret_cast<T*>(integer);  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
void copy_in_pieces(T& target, const T& source, std::size_t piece) {
  for (std::size_t at = 0; at < sizeof(T); at += piece) {
    std::memcpy(reinterpret_cast<char*>(&target) + at, reinterpret_cast<const char*>(&source) + at,
                sizeof(T) - at < piece ? sizeof(T) - at : piece);
  }
}

// Objects whose lives can be seen.

template <class Action>
struct OnExit {
  Action action;
  ~OnExit() { action(); }
};

struct Noisy {
  u64& log;
  u64 name;

  ~Noisy() { note(log, name); }
  [[nodiscard]] bool pass(bool condition) const { return condition; }
};

class Counted {
 public:
  explicit Counted(u64* tally) : tally_(tally) {}
  Counted(const Counted& other) : tally_(other.tally_) { *tally_ += 1; }
  ~Counted() { *tally_ += 256; }

  [[nodiscard]] u64 tally() const { return *tally_; }

 private:
  u64* tally_;
};

// `held` digests what a holder has in it now.

template <class T>
u64 digest(T payload) {
  if constexpr (std::is_pointer_v<T>) {
    return value_or_one(payload);
  } else if constexpr (std::is_floating_point_v<T>) {
    return __builtin_bit_cast(u64, static_cast<double>(payload));
  } else {
    return payload;
  }
}

template <class T>
u64 held(const std::optional<T>& holder) {
  return holder ? digest(*holder) + 1 : 0;
}

template <class... Ts>
u64 held(const std::variant<Ts...>& holder) {
  return std::visit([](auto payload) { return digest(payload); }, holder) + holder.index();
}

/// A payload starts at one of two offsets, so those of two paths may overlap in part.
struct Bytes {
  static constexpr int shift = 3;

  bool has_pointer;
  bool is_shifted;
  u8 size;
  u8 bytes[8 + shift];

  template <class T>
  void put(T payload, bool shifted) {
    has_pointer = std::is_pointer_v<T>;
    is_shifted = shifted;
    size = sizeof(T);  // NOLINT(bugprone-sizeof-expression): a pointer's own size is meant.
    std::memcpy(shifted ? bytes + shift : bytes, static_cast<const void*>(&payload), sizeof(T));
  }

  template <class T>
  [[nodiscard]] T get() const {
    T payload;
    std::memcpy(static_cast<void*>(&payload), is_shifted ? bytes + shift : bytes, sizeof(T));
    return payload;
  }
};

inline u64 held(const Bytes& holder) {
  if (holder.has_pointer) return digest(holder.get<u64*>());
  switch (holder.size) {
    case 8: return holder.get<u64>();
    case 4: return holder.get<u32>();
    case 2: return holder.get<u16>();
    default: return holder.get<u8>();
  }
}

// Functions to point to.

using Step = u64 (*)(u64);

inline u64 twice(u64 x) { return 2 * x; }

inline u64 scramble(u64 x) {
  for (u64 i = 0; i < 2; ++i) x = mix(x, i);
  return x;
}

inline Step nth_step(u32 n) {
  Step step = twice;
  for (u32 i = 0; i < n % 4; ++i) step = step == twice ? scramble : twice;
  return step;
}

// Each of these loops aborts, crashes or hangs on some argument.

/// No square leaves 2 when divided by 4, which expansion cannot tell.
inline bool never(u64 x) { return x * x % 4 == 2; }

inline u64 sum(const u64* items, u32 count) {
  u64 total = 0;
  for (u32 i = 0; i < count; ++i) total += items[i];
  return total;
}

inline u64 sum_of_odd(u32 n) {
  u64 total = 0;
  for (u32 i = 0; i < 3; ++i) {
    assert(n % 2 == 1);
    total += n;
  }
  return total;
}

inline u64 sum_of_quotients(u32 divisor) {
  u64 total = 0;
  for (u32 i = 1; i < 3; ++i) total += i / divisor;
  return total;
}

inline u64 steps_to_zero(u32 n) {
  u64 steps = 0;
  for (; n != 0; n -= 2) ++steps;
  return steps;
}

}  // namespace fuzz
