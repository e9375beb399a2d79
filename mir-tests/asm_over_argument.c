// LLVM leaves the argument in rdi across a statement that needs every free register.
// FLAGS: -fno-omit-frame-pointer
// GREEDY FAILS
#include "support.h"

long ticks[2], total;

#define SUM(a, b, c)                                                                               \
  __asm__ volatile("add %1, %0; add %2, %0; mov %0, total(%%rip)"                                  \
                   : "+r"(a), "+r"(b), "+r"(c)                                                     \
                   :                                                                               \
                   : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14",    \
                     "memory")

NOINLINE void twice(long argument) {
  long a = 1, b = 2, c = 3, d = 4, e = 5;
  ticks[0]++;
  SUM(a, b, c);
  ticks[1]++;
  SUM(d, e, argument);
}

int main(void) {
  twice(OPAQUE(30L));
  return total != 39;
}
