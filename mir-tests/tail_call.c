// A tail call overwrites its caller's stack arguments, and takes its target in a scratch register.
#include "support.h"

typedef long Callee(long, long, long, long, long, long, long, long);

NOINLINE long digits(long a, long b, long c, long d, long e, long f, long g, long h) {
  return a * 1000 + b * 100 + g * 10 + h;
}

Callee *volatile target = digits;

NOINLINE long swapped(long a, long b, long c, long d, long e, long f, long g, long h) {
  Callee *callee = target;
  CLOBBER_REGISTERS();
  __attribute__((musttail)) return callee(b, a, c, d, e, f, h, g);
}

int main(void) { return swapped(OPAQUE(1), 2, 0, 0, 0, 0, 3, 4) != 2143; }
