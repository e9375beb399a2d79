// An operand that must be a byte register in one statement may be in any register in the next.
// FLAGS: --target i686
#include "support.h"

NOINLINE int mix(int a, int b, int c, int d) {
  __asm__ volatile("add %b1, %b0" : "+q"(d) : "q"(a));
  __asm__ volatile("add %b1, %b0; add %b2, %b0; add %3, %0"
                   : "+q"(a)
                   : "q"(b), "q"(c), "r"(d)
                   : "ecx");
  return a + d;
}

int main(void) { return mix(OPAQUE(1), 2, 3, 4) != 16; }
