// The C library's functions on bytes and strings.
#include <algorithm>
#include <numeric>

#include "cube/detail/libc.hpp"
#include "expand/access.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail::libc {
namespace {

/// Up to this many bytes are moved at once, which keeps small objects out of memory.
constexpr std::uint64_t max_unrolled_bytes = 1024;

/// A power of two, up to 8, that an integer is sure to be a multiple of.
std::uint64_t known_factor(Scope& scope, Value number) {
  return 1U << std::min(scope.builder.zero_bits(to_ir(scope, number)), 3U);
}

/// The widest integer that the bytes can be handled as.
const TypeInfo& word_for(Scope& scope, Elements pointers, Value size) {
  std::uint64_t word = known_factor(scope, size);
  for (const Value pointer : pointers) {
    for (const Place& place : places_of(scope, pointer).places) {
      word = std::min(word, place.alignment());
      if (place.in_array) word = std::gcd(word, place.stride);
    }
  }
  return type_of(ir::unsigned_of(word));
}

Value byte_at(Scope& scope, Value bytes, Value index) {
  return twin::cast(scope, load(scope, advance(scope, bytes, index, type::u8), type::u8),
                    Scalar::I32);
}

/// As a number whose first byte counts most.
Value pointer_bytes_at(Scope& scope, Value pointers, Value index) {
  const Value pointer = load(scope, advance(scope, pointers, index, type::pointer), type::pointer);
  return __expand_bswap(scope, pointer_to_integer(scope, pointer));
}

bool is_small(Value size) { return is_known(size) && size.bits <= max_unrolled_bytes; }

Value move_bytes(Scope& scope, Value target, Value source, Value size, Value backwards) {
  if (is_small(size)) return copy_bytes(scope, target, source, size.bits);
  const TypeInfo& word = word_for(scope, {target, source}, size);
  const Value words = twin::apply(scope, Op::Div, size, known_index(word.size));
  count_up(scope, words, false, [&](Value i) {
    i = select(scope, backwards, subtract(scope, subtract(scope, words, known_index(1)), i), i);
    copy_bytes(scope, advance(scope, target, i, word), advance(scope, source, i, word), word.size);
    return lit(true);
  });
  return target;
}

}  // namespace

Value __expand_memcpy(Scope& scope, Value target, Value source, Value size) {
  return move_bytes(scope, target, source, size, lit(false));
}

Value __expand_memmove(Scope& scope, Value target, Value source, Value size) {
  return move_bytes(scope, target, source, size, compare_pointers(scope, Op::Less, source, target));
}

Value __expand_memset(Scope& scope, Value target, Value byte, Value size) {
  const TypeInfo& word = word_for(scope, {target}, size);
  const Value ones = known(word.scalar, 0x0101'0101'0101'0101 & ir::mask_of(word.scalar));
  const Value pattern =
      multiply(scope, twin::cast(scope, twin::cast(scope, byte, Scalar::U8), word.scalar), ones);
  const Value words = twin::apply(scope, Op::Div, size, known_index(word.size));
  count_up(scope, words, is_small(size), [&](Value i) {
    store(scope, advance(scope, target, i, word), word, pattern);
    return lit(true);
  });
  return target;
}

Value __expand_memcmp(Scope& scope, Value a, Value b, Value size) {
  // `std::equal` compares arrays of pointers in this way, and a pointer is only read whole.
  const bool has_pointers = word_for(scope, {a, b}, size).size == sizeof(void*) &&
                            (may_hold_pointers(scope, a) || may_hold_pointers(scope, b));
  const auto difference_at = [&](Value i) {
    if (!has_pointers) {
      const Value left = byte_at(scope, a, i);
      return subtract(scope, left, byte_at(scope, b, i));
    }
    const Value left = pointer_bytes_at(scope, a, i);
    const Value right = pointer_bytes_at(scope, b, i);
    return select(scope, less(scope, left, right), lit(-1),
                  twin::cast(scope, less(scope, right, left), Scalar::I32));
  };
  const Value difference = temporary(scope, type::i32, lit(0));
  const Value count =
      has_pointers ? twin::apply(scope, Op::Div, size, known_index(sizeof(void*))) : size;
  count_up(scope, count, is_small(size), [&](Value i) {
    const Value here = difference_at(i);
    store(scope, difference, type::i32, here);
    return equal(scope, here, lit(0));
  });
  return load(scope, difference, type::i32);
}

Value __expand_memchr(Scope& scope, Value bytes, Value wanted, Value size) {
  const Value index = count_up(scope, size, is_small(size), [&](Value i) {
    return negate(scope, equal(scope, byte_at(scope, bytes, i), both(scope, wanted, lit(0xff))));
  });
  return choose(
      scope, less(scope, index, size), [&] { return advance(scope, bytes, index, type::u8); },
      [] { return null_pointer(); });
}

Value __expand_strlen(Scope& scope, Value text) {
  if (const auto whole = known_text(scope, text)) {
    Value length = known_index(whole->size());
    length.comptime = text.comptime;
    return length;
  }
  return count_up(scope, known_index(~0ULL), false, [&](Value i) {
    return twin::cast(scope, byte_at(scope, text, i), Scalar::Bool);
  });
}

}  // namespace cube::detail::libc
