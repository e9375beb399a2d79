// Keeps many values of two widths across calls, and holds the result against that of the same
// computation in memory, where the allocator has no say. Define WIDE and NARROW, and STEP(i), which
// updates `wide[i]` and `narrow[i]`.
#pragma once
#include "support.h"

#define EACH(apply) apply(0) apply(1) apply(2) apply(3) apply(4) apply(5) apply(6) apply(7)
#define START(i) narrow[i] = seed + i, wide[i] = (WIDE){0} + narrow[i];
#define SUM(i) total += wide[i] + narrow[i];

#define MIX(name, qualifier)                                                                       \
  static NOINLINE WIDE name(int seed, int rounds) {                                                \
    qualifier WIDE wide[8], total = {0};                                                           \
    qualifier NARROW narrow[8];                                                                    \
    EACH(START)                                                                                    \
    while (rounds--) {                                                                             \
      EACH(STEP)                                                                                   \
    }                                                                                              \
    EACH(SUM)                                                                                      \
    return total;                                                                                  \
  }

static NOINLINE NARROW next(NARROW value) { return value + OPAQUE(1); }

MIX(in_registers, )
MIX(in_memory, volatile)

int main(void) {
  WIDE actual = in_registers(OPAQUE(7), OPAQUE(3)), expected = in_memory(7, 3);
  const volatile char *a = (char *)&actual, *b = (char *)&expected;
  for (unsigned i = 0; i < sizeof(WIDE); i++)
    if (a[i] != b[i])
      return 1;
  return 0;
}
