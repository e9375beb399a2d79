// A 128-bit compare-and-swap takes two even-odd pairs of registers, which must be spilled as pairs.
// FLAGS: --target aarch64 --clang-flag=-march=armv8.1-a --max-registers 8
#include "support.h"

static __int128 cell = 5;

static NOINLINE void tick(void) { __asm__ volatile("" ::: "memory"); }

static NOINLINE int swap_often(__int128 expected, __int128 desired, int times) {
  int swaps = 0;
  for (int i = 0; i < times; i++) {
    swaps += __sync_bool_compare_and_swap(&cell, expected, desired);
    tick();
  }
  return swaps;
}

int main(void) {
  __int128 big = (__int128)OPAQUE(7L) << 64 | 9;
  return swap_often(OPAQUE(5L), big, OPAQUE(3)) != 1 || cell != big;
}
