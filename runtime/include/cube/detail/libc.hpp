// Stand-ins for the C library and for clang's built-ins, which have no body to make a twin from.
//
// The plugin looks such a function up here, without `__builtin_` and, if need be, without the
// suffix that gives its type. A twin serves every type; a plain function must match exactly.
#pragma once

#include <cstddef>

#include "cube/detail/lowering.hpp"

namespace cube::detail::libc {

#define CUBE_DETAIL_OPERANDS_1 Value
#define CUBE_DETAIL_OPERANDS_2 Value, Value
#define CUBE_DETAIL_OPERANDS_3 Value, Value, Value
#define CUBE_MATH(op, name, operands) \
  Value __expand_##name(Scope&, CUBE_DETAIL_OPERANDS_##operands);
#include "cube/detail/math.def"
#undef CUBE_DETAIL_OPERANDS_1
#undef CUBE_DETAIL_OPERANDS_2
#undef CUBE_DETAIL_OPERANDS_3

Value __expand_nearbyint(Scope& scope, Value x);
Value __expand_lrint(Scope& scope, Value x);
Value __expand_llrint(Scope& scope, Value x);
Value __expand_lround(Scope& scope, Value x);
Value __expand_llround(Scope& scope, Value x);
Value __expand_ldexp(Scope& scope, Value x, Value exponent);
Value __expand_scalbn(Scope& scope, Value x, Value exponent);
Value __expand_scalbln(Scope& scope, Value x, Value exponent);
Value __expand_jn(Scope& scope, Value order, Value x);
Value __expand_yn(Scope& scope, Value order, Value x);
Value __expand_lgamma_r(Scope& scope, Value x, Value sign);
Value __expand_lgammaf_r(Scope& scope, Value x, Value sign);
Value __expand_finite(Scope& scope, Value x);
Value __expand_ilogb(Scope& scope, Value x);
Value __expand_frexp(Scope& scope, Value x, Value exponent);
Value __expand_modf(Scope& scope, Value x, Value whole);
Value __expand_remquo(Scope& scope, Value x, Value y, Value quotient);
Value __expand_sincos(Scope& scope, Value x, Value sine, Value cosine);
Value __expand_nan(Scope& scope, Value payload);
Value __expand_nanf(Scope& scope, Value payload);

Value __expand_isnan(Scope& scope, Value x);
Value __expand_isinf(Scope& scope, Value x);
Value __expand_isinf_sign(Scope& scope, Value x);
Value __expand_isfinite(Scope& scope, Value x);
Value __expand_isnormal(Scope& scope, Value x);
Value __expand_signbit(Scope& scope, Value x);
Value __expand_fpclassify(Scope& scope, Value nan, Value infinite, Value normal, Value subnormal,
                          Value zero, Value x);
Value __expand_isgreater(Scope& scope, Value x, Value y);
Value __expand_isgreaterequal(Scope& scope, Value x, Value y);
Value __expand_isless(Scope& scope, Value x, Value y);
Value __expand_islessequal(Scope& scope, Value x, Value y);
Value __expand_islessgreater(Scope& scope, Value x, Value y);
Value __expand_isunordered(Scope& scope, Value x, Value y);

Value __expand_abs(Scope& scope, Value x);
Value __expand_labs(Scope& scope, Value x);
Value __expand_llabs(Scope& scope, Value x);
Value __expand_popcount(Scope& scope, Value x);
Value __expand_parity(Scope& scope, Value x);
Value __expand_clz(Scope& scope, Value x);
Value __expand_ctz(Scope& scope, Value x);
Value __expand_clzg(Scope& scope, Value x, Value for_zero);
Value __expand_ctzg(Scope& scope, Value x, Value for_zero);
Value __expand_clrsb(Scope& scope, Value x);
Value __expand_ffs(Scope& scope, Value x);
Value __expand_bswap(Scope& scope, Value x);
Value __expand_bitreverse(Scope& scope, Value x);
Value __expand_rotateleft(Scope& scope, Value x, Value count);
Value __expand_rotateright(Scope& scope, Value x, Value count);

/// `__builtin_add_overflow` and its kin, where `op` says which.
Value overflows(Scope& scope, Op op, Value a, Value b, Value result, const TypeInfo& type);

struct SimdOperand {
  /// A vector stands in its place.
  Value value;
  const TypeInfo* type;
};
/// An instruction of SSE, or one of clang's `elementwise` built-ins, by its name there.
Value simd(Scope& scope, const char* name, const TypeInfo& result,
           std::initializer_list<SimdOperand> operands);

/// An atomic built-in, such as "fetch_add", on the `type` at `object`. `operand` is a place, and so
/// is `result`, which for "compare_exchange" first holds what is expected. Gives whether that was
/// so.
Value atomic(Scope& scope, const char* name, const TypeInfo& type, Value object, Value operand,
             Value result, Value order);
Value __expand___atomic_thread_fence(Scope& scope, Value order);

/// Has an evaluated call made natively.
void prefer_host(Scope& scope);

Value __expand_memcpy(Scope& scope, Value target, Value source, Value size);
Value __expand_memmove(Scope& scope, Value target, Value source, Value size);
Value __expand_memset(Scope& scope, Value target, Value byte, Value size);
Value print(Scope& scope, Elements arguments);
Value __expand___assert_fail(Scope& scope, Value condition, Value file, Value line, Value function);

Value __expand_memcmp(Scope& scope, Value a, Value b, Value size);
Value __expand_memchr(Scope& scope, Value bytes, Value wanted, Value size);
Value __expand_strlen(Scope& scope, Value text);

inline int strncmp(const char* a, const char* b, std::size_t size) {
  for (std::size_t i = 0; i < size && (a[i] != 0 || b[i] != 0); ++i) {
    if (a[i] != b[i]) return static_cast<unsigned char>(a[i]) - static_cast<unsigned char>(b[i]);
  }
  return 0;
}

inline int strcmp(const char* a, const char* b) { return strncmp(a, b, ~std::size_t{0}); }

inline char* strcpy(char* target, const char* source) {
  for (std::size_t i = 0; i == 0 || source[i - 1] != 0; ++i) target[i] = source[i];
  return target;
}

inline char* strchr(const char* text, int wanted) {
  while (*text != static_cast<char>(wanted) && *text != 0) ++text;
  return *text == static_cast<char>(wanted) ? const_cast<char*>(text) : nullptr;
}

inline std::size_t strnlen(const char* text, std::size_t most) {
  std::size_t length = 0;
  while (length < most && text[length] != 0) ++length;
  return length;
}

inline char* strncpy(char* target, const char* source, std::size_t size) {
  const std::size_t length = strnlen(source, size);
  for (std::size_t i = 0; i < size; ++i) target[i] = i < length ? source[i] : '\0';
  return target;
}

inline char* strncat(char* target, const char* source, std::size_t most) {
  const std::size_t length = strnlen(source, most);
  strncpy(strchr(target, 0), source, length)[length] = 0;
  return target;
}

inline char* strcat(char* target, const char* source) {
  return strncat(target, source, ~std::size_t{0});
}

inline char* strrchr(const char* text, int wanted) {
  const char* at = strchr(text, 0);
  while (*at != static_cast<char>(wanted) && at != text) --at;
  return *at == static_cast<char>(wanted) ? const_cast<char*>(at) : nullptr;
}

inline char* strstr(const char* text, const char* wanted) {
  const std::size_t length = strnlen(wanted, ~std::size_t{0});
  for (; strncmp(text, wanted, length) != 0; ++text) {
    if (*text == 0) return nullptr;
  }
  return const_cast<char*>(text);
}

inline std::size_t strspn(const char* text, const char* letters) {
  std::size_t length = 0;
  while (text[length] != 0 && strchr(letters, text[length]) != nullptr) ++length;
  return length;
}

inline std::size_t strcspn(const char* text, const char* letters) {
  std::size_t length = 0;
  while (strchr(letters, text[length]) == nullptr) ++length;
  return length;
}

inline char* strpbrk(const char* text, const char* letters) {
  text += strcspn(text, letters);
  return *text != 0 ? const_cast<char*>(text) : nullptr;
}

inline std::size_t wcslen(const wchar_t* text) {
  std::size_t length = 0;
  while (text[length] != 0) ++length;
  return length;
}

inline int wmemcmp(const wchar_t* a, const wchar_t* b, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) {
    if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
  }
  return 0;
}

inline wchar_t* wmemchr(const wchar_t* text, wchar_t wanted, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) {
    if (text[i] == wanted) return const_cast<wchar_t*>(text + i);
  }
  return nullptr;
}

/// Laid out as `div_t` and its like are.
template <class Integer>
struct Division {
  Integer quot, rem;
};

inline Division<int> div(int a, int b) { return {a / b, a % b}; }
inline Division<long> ldiv(long a, long b) { return {a / b, a % b}; }
inline Division<long long> lldiv(long long a, long long b) { return {a / b, a % b}; }

/// libstdc++'s, under `std::hash`: Appleby's MurmurHash64A.
inline std::size_t hash_bytes(const void* start, std::size_t size, std::size_t seed) {
  constexpr std::uint64_t factor = 0xc6a4'a793'5bd1'e995;
  const auto stir = [](std::uint64_t bits) { return bits ^ bits >> 47; };
  const auto word_at = [&](std::size_t first, std::size_t count) {
    std::uint64_t word = 0;
    for (std::size_t i = 0; i < count; ++i)
      word |= std::uint64_t{static_cast<const unsigned char*>(start)[first + i]} << 8 * i;
    return word;
  };
  std::uint64_t hash = seed ^ size * factor;
  for (std::size_t at = 0; at + 8 <= size; at += 8)
    hash = (hash ^ stir(word_at(at, 8) * factor) * factor) * factor;
  if (size % 8 != 0) hash = (hash ^ word_at(size - size % 8, size % 8)) * factor;
  return stir(stir(hash) * factor);
}

#define CUBE_DETAIL_CARRIES(name, Word, op)                                        \
  inline Word name(Word a, Word b, Word carry, Word* carries) {                    \
    const bool first = __builtin_##op##_overflow(a, b, &a);                        \
    *carries = static_cast<Word>(__builtin_##op##_overflow(a, carry, &a) | first); \
    return a;                                                                      \
  }
#define CUBE_DETAIL_BOTH_CARRIES(suffix, Word) \
  CUBE_DETAIL_CARRIES(addc##suffix, Word, add) \
  CUBE_DETAIL_CARRIES(subc##suffix, Word, sub)
CUBE_DETAIL_BOTH_CARRIES(b, unsigned char)
CUBE_DETAIL_BOTH_CARRIES(s, unsigned short)
CUBE_DETAIL_BOTH_CARRIES(, unsigned)
CUBE_DETAIL_BOTH_CARRIES(l, unsigned long)
CUBE_DETAIL_BOTH_CARRIES(ll, unsigned long long)
#undef CUBE_DETAIL_BOTH_CARRIES
#undef CUBE_DETAIL_CARRIES

#define CUBE_DETAIL_X86_CARRIES(name, Word, portable)                            \
  inline unsigned char name(unsigned char carry, Word a, Word b, Word* result) { \
    Word carries = 0;                                                            \
    *result = portable(a, b, carry != 0, &carries);                              \
    return static_cast<unsigned char>(carries);                                  \
  }
CUBE_DETAIL_X86_CARRIES(ia32_addcarryx_u32, unsigned, addc)
CUBE_DETAIL_X86_CARRIES(ia32_addcarryx_u64, unsigned long long, addcll)
CUBE_DETAIL_X86_CARRIES(ia32_subborrow_u32, unsigned, subc)
CUBE_DETAIL_X86_CARRIES(ia32_subborrow_u64, unsigned long long, subcll)
#undef CUBE_DETAIL_X86_CARRIES

// As in the "C" locale.
inline int isdigit(int c) { return c >= '0' && c <= '9'; }
inline int islower(int c) { return c >= 'a' && c <= 'z'; }
inline int isupper(int c) { return c >= 'A' && c <= 'Z'; }
inline int isalpha(int c) { return islower(c) | isupper(c); }
inline int isalnum(int c) { return isalpha(c) | isdigit(c); }
inline int isxdigit(int c) { return isdigit(c) != 0 || ((c | ' ') >= 'a' && (c | ' ') <= 'f'); }
inline int isblank(int c) { return c == ' ' || c == '\t'; }
inline int isspace(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
inline int isprint(int c) { return c >= ' ' && c <= '~'; }
inline int isgraph(int c) { return c > ' ' && c <= '~'; }
inline int ispunct(int c) { return isgraph(c) - isalnum(c); }
inline int iscntrl(int c) { return (c >= 0 && c < ' ') || c == 0x7f; }
inline int tolower(int c) { return isupper(c) != 0 ? c - 'A' + 'a' : c; }
inline int toupper(int c) { return islower(c) != 0 ? c - 'a' + 'A' : c; }

}  // namespace cube::detail::libc
