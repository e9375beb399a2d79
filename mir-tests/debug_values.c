// Debug instructions name virtual registers, some of which are spilled.
// FLAGS: -g
#include "support.h"

NOINLINE long sum_of_squares(int count, long start) {
  long total = start;
  for (int i = 0; i < count; i++) {
    long square = (long)i * i;
    CLOBBER_REGISTERS();
    total += square;
  }
  return total;
}

int main(void) { return sum_of_squares(OPAQUE(5), OPAQUE(12)) != 42; }
