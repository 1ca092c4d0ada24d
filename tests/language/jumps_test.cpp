// `goto`.
#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

TEST_AGAINST_NATIVE(Goto, OutOfLoopsAndToCleanUp) {
  u64 log = 0;
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      if ((x >> (4 * i + j) & 7) == 5) goto found;
      if ((y >> (4 * i + j) & 15) == 9) goto failed;
      log = mix(log, i, j);
    }
  }
  log += 100;
found:
  if (y % 3 == 0) goto done;
  log *= 3;
failed:
  log ^= y;
done:
  return log;
}

TEST_AGAINST_NATIVE(Goto, BackwardsPastBreakAndContinue) {
  u64 log = 0;
  for (int round = 0; round < 3; ++round) {
  again:
    const u64 digit = x % 5;
    x /= 5;
    log = mix(log, digit);
    if (digit == 1) continue;
    if (digit == 2) break;
    if (digit > 2) goto again;
    log += y;
  }
  return log;
}

TEST_AGAINST_NATIVE(Goto, IntoLoopsBranchesAndSwitches) {
  u64 log = 0;
  int i = 0;
  if (x % 5 == 0) goto in_loop;
  if (x % 5 == 1) goto in_else;
  if (x % 5 == 2) goto in_switch;
  for (i = 1; i < 3; ++i) {
    log += 7;
  in_loop:
    log = mix(log, i);
  }
  if (y % 2 == 0) {
    log ^= 1;
    if (y % 4 == 0) goto in_else;
  } else {
    log ^= 2;
  in_else:
    log = mix(log, 4);
  }
  switch (y % 3) {
    case 0:
      log += 8;
    in_switch:
      log = mix(log, 5);
      break;
    case 1: log += 16; goto in_switch;
    default: log += 32;
  }
  return log;
}

TEST_AGAINST_NATIVE(Goto, AStateMachine) {
  u64 log = 0;
  if (y % 2 == 0) goto odd;
even:
  if (x == 0) return log;
  log = mix(log, 2);
  x >>= 3;
  if (x % 2 == 0) goto even;
odd:
  log = mix(log, 1);
  x >>= 5;
  if (x % 3 == 1) goto odd;
  goto even;
}

struct Noisy {
  u64& log;
  u64 name;
  ~Noisy() { log = mix(log, name); }
};

TEST_AGAINST_NATIVE(Goto, RunsDestructors) {
  u64 log = 0;
  {
    const Noisy kept{log, 1};
  again:
    const Noisy remade{log, x};
    {
      const Noisy inner{log, 2};
      if (y % 3 == 0) goto out;
      x >>= 9;
      if (x != 0) goto again;
    }
    log += 5;
  }
out:
  return log;
}

int collatz_steps(int n) {
  int steps = 0;
top:
  if (n == 1) return steps;
  n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  ++steps;
  goto top;
}

TEST_AGAINST_NATIVE(Goto, InAnEvaluatedCall) {
  [[cube::comptime]] const int steps = collatz_steps(6);
  for (const int i : cube::unroll(steps)) x = mix(x, i);
  return x;
}

}  // namespace
