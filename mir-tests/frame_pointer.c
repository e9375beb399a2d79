// With a frame pointer, RBP holds no values, however high the pressure.
// FLAGS: --clang-flag=-fno-omit-frame-pointer
#include "support.h"

NOINLINE long product(long a, long b, long c) {
  CLOBBER_REGISTERS();
  return a * b * c;
}

int main(void) { return product(OPAQUE(2), OPAQUE(3), OPAQUE(7)) != 42; }
