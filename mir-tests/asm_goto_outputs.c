// An `asm goto` writes its outputs on every way out, while other values are in slots.
// Clobbering these registers instead would make greedy, which is the reference, miscompile it.
// FLAGS: --reserve=rsi,rdi,r8,r9,r10,r11,r12,r13
// REFUSED BY TEXT: the labels of `asm goto`
#include "support.h"

NOINLINE long walk(long count, long a, long b, long c, long d) {
  long total = 0, out, fixed;
  for (long i = 0; i < count; i++) {
    __asm__ goto("lea 1(%3), %0; lea 2(%3), %1; add %3, %2; test $1, %b3; jnz %l[odd];"
                 "test $2, %b3; jnz %l[second]"
                 : "=&r"(out), "=&a"(fixed), "+&r"(a)
                 : "r"(i)
                 : "cc", "rcx", "rdx"
                 : odd, second);
    total += out * b + fixed;
    continue;
  odd:
    CLOBBER_REGISTERS();
    b += out + c;
  second:
    total += fixed * d + a + out;
  }
  return total + a + b + c + d;
}

NOINLINE long reference(long count, long a, long b, long c, long d) {
  long total = 0;
  for (long i = 0; i < count; i++) {
    a += i;
    b += i & 1 ? i + 1 + c : 0;
    total += i & 3 ? (i + 2) * d + a + i + 1 : (i + 1) * b + i + 2;
  }
  return total + a + b + c + d;
}

int main(void) {
  return walk(OPAQUE(21), OPAQUE(2), OPAQUE(3), OPAQUE(5), OPAQUE(7)) != reference(21, 2, 3, 5, 7);
}
