// Tied, early-clobber, fixed and memory operands of inline asm.
#include "support.h"

int main(void) {
  long a = OPAQUE(5), b = OPAQUE(7), in_memory = 1, tied, early;
  __asm__("addq %2, %0" : "=r"(tied) : "0"(a), "r"(b) : "cc");
  __asm__("movq $100, %0; addq %1, %0; addq %2, %0" : "=&r"(early) : "r"(a), "r"(b) : "cc");
  __asm__("shlq %%cl, %0" : "+m"(in_memory) : "c"(a) : "cc");
  return tied != 12 || early != 112 || in_memory != 32 || a != 5 || b != 7;
}
