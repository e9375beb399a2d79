// One value is both a fixed input and an early result that is tied to an input. The two may not
// share a register, though each is a copy of the other.
#include "support.h"

NOINLINE long produce(void) { return OPAQUE(7); }

NOINLINE long triple(void) {
  long value = produce();
  __asm__("add %1, %0\n\tadd %1, %0" : "+&r"(value) : "a"(value) : "cc");
  return value;
}

int main(void) { return triple() != 21; }
