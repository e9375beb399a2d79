// The Windows convention preserves other registers, XMM6 to XMM15 among them.
#include "support.h"

NOINLINE __attribute__((ms_abi)) long subtract(long a, long b) {
  clobbering_call();
  return a - b;
}

int main(void) {
  double kept = OPAQUE(10);
  __asm__ volatile("" : "+x"(kept));
  return subtract(OPAQUE(40), OPAQUE(8)) + kept != 42;
}
