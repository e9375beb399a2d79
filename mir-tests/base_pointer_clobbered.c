// When inline asm clobbers the base pointer, LLVM reaches stack arguments another way.
// REFUSED BY TEXT: inline asm clobbers the base pointer
#include "support.h"

NOINLINE __attribute__((regcall)) long last(long a, long b, long c, long d, long e, long f, long g,
                                            long h, long i, long j, long k, long l, long m) {
  _Alignas(64) volatile long aligned = a;
  char variable[b];
  OPAQUE(&variable[0]);
  __asm__ volatile("xorl %%ebx, %%ebx" : : : "rbx");
  return aligned + m;
}

int main(void) {
  return last(OPAQUE(2), OPAQUE(16), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, OPAQUE(40)) != 42;
}
