// The stack pointer moves inside a loop while spilled values stay where they are.
#include "support.h"

NOINLINE long total_of_last(int rounds, long seed) {
  long total = 0;
  for (int size = 1; size <= rounds; size++) {
    long cells[size * 5];
    *OPAQUE(&cells[size * 5 - 1]) = seed * size;
    CLOBBER_REGISTERS();
    total += cells[size * 5 - 1];
  }
  return total;
}

int main(void) { return total_of_last(OPAQUE(3), OPAQUE(7)) != 42; }
