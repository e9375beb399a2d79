// A realigned frame of variable size has a base pointer, which `__builtin_setjmp` must restore.
// REFUSED BY TEXT: restores the base pointer
#include "support.h"

static void *buffer[5];

NOINLINE void jump(void) { __builtin_longjmp(buffer, 1); }

NOINLINE int survive(int size) {
  _Alignas(64) volatile int aligned = 42;
  char variable[size];
  OPAQUE(&variable[0]);
  if (!__builtin_setjmp(buffer))
    jump();
  return aligned;
}

int main(void) { return survive(OPAQUE(24)) != 42; }
