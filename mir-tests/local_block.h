// In a large frame, LLVM reaches several objects from one base register. Their distances must
// survive the trip through text.
#include "support.h"

static NOINLINE int is_set(volatile char *a, volatile long *b, volatile int *c, volatile short *d) {
  return *a == 1 && *b == 2 && *c == 3 && *d == 4;
}

static NOINLINE void touch(void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

int main(void) {
  volatile char a;
  _Alignas(16) volatile long b;
  volatile int c;
  volatile short d;
  char far[40000];
  touch(far);
  a = 1, b = 2, c = 3, d = 4;
  return !is_set(&a, &b, &c, &d);
}
