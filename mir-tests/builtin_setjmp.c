// `__builtin_longjmp` comes back with no register preserved.
#include "support.h"

static void *buffer[5];

NOINLINE void jump(void) {
  CLOBBER_REGISTERS();
  __builtin_longjmp(buffer, 1);
}

NOINLINE long survive(long a, long b) {
  if (!__builtin_setjmp(buffer))
    jump();
  return a - b;
}

int main(void) { return survive(OPAQUE(50), OPAQUE(8)) != 42; }
