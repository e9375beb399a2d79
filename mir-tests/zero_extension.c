// A 32-bit write clears the upper half, which a spill and a reload must keep clear.
#include "support.h"

NOINLINE unsigned long widen(unsigned long a, unsigned long b, unsigned long c) {
  unsigned long x = (unsigned)(a + 1), y = (unsigned)(b ^ a), z = (unsigned)(c * 3);
  x = OPAQUE(x), y = OPAQUE(y), z = OPAQUE(z);
  CLOBBER_REGISTERS();
  return x + y + z;
}

int main(void) { return widen(OPAQUE(-2L), OPAQUE(-1L), OPAQUE(1L << 32 | 1)) != 0x100000003; }
