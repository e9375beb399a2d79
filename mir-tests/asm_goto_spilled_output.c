// Greedy spills an output of `asm goto` only on the way that falls through. At -O0, LLVM 19's fast
// allocator reloads one at a label before it has spilled it there. `regatta check` rejects both.
// GREEDY FAILS
#include "support.h"

NOINLINE long output_at_label(long count, long a, long b, long c) {
  long total = 0, output;
  for (long i = 0; i < count; i++) {
    __asm__ goto("lea 1(%2), %0; add %2, %1; test $1, %b2; jz %l[even]"
                 : "=&r"(output), "+&r"(a)
                 : "r"(i)
                 : "cc", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13"
                 : even);
    total += output * b;
    continue;
  even:
    total += output * c + a;
  }
  return total + a + b + c;
}

int main(void) { return output_at_label(OPAQUE(3), OPAQUE(7), OPAQUE(3), OPAQUE(5)) != 61; }
