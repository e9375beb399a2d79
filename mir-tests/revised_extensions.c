// An extension goes only where the upper half of the register is sure to be zero. An argument and a
// truncated value arrive with theirs set.
// ALLOCATORS: best
#include "support.h"

NOINLINE unsigned long chase(const unsigned long *table, unsigned index, unsigned long seed,
                             int n) {
  unsigned long sum = 0;
  for (int step = 0; step < n; step++) {
    sum = sum * 3 + table[index];
    if (OPAQUE(step) & 1) {
      seed = OPAQUE(seed + 1);
      index = seed;
    } else {
      index = OPAQUE(sum) & 3;
    }
  }
  return sum;
}

int main(void) {
  const unsigned long table[] = {5, 6, 7, 9}, high = 0xdead00000000;
  // The call leaves the upper half of the index's register set.
  unsigned long (*call)(const unsigned long *, unsigned long, unsigned long, int) =
      OPAQUE((void *)chase);
  return call(table, high + 2, high, 6) != 2665;
}
