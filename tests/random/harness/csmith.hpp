// What csmith's programs use.
#pragma once

#include <cfloat>
#include <climits>
#include <cmath>
#include <cstring>

#include "compare.hpp"

// They put any integer in a braced list of any other.
#pragma clang diagnostic ignored "-Wc++11-narrowing"

// How csmith's arithmetic is to be spelled.
#define STATIC static inline
#define FUNC_NAME(name) (safe_##name)
#define UNDEFINED(fallback) (fallback)
#define LOG_INDEX
#define LOG_EXEC
#include <csmith/safe_math.h>
