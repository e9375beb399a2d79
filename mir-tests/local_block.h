// In a large frame, LLVM reaches several objects from one base register. Their distances must
// survive the trip through text.
#include "support.h"

static NOINLINE int is_set(volatile char *a, volatile long *b, volatile int *c, volatile short *d) {
  return *a == 1 && *b == 2 && *c == 3 && *d == 4;
}

static NOINLINE void touch(void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

// `kept` values outlive a call, and so shift the objects by as many saved registers.
static inline __attribute__((always_inline)) int check(int kept) {
  char above[40000];
  volatile char a;
  _Alignas(16) volatile long b;
  volatile int c;
  volatile short d;
  char below[40000];
  long first = kept > 0 ? OPAQUE(1L) : 1, second = kept > 1 ? OPAQUE(1L) : 1;
  touch(above), touch(below);
  a = 1, b = 2, c = 3, d = 4;
  return is_set(&a, &b, &c, &d) * first * second;
}

static NOINLINE int keep_none(void) { return check(0); }
static NOINLINE int keep_one(void) { return check(1); }
static NOINLINE int keep_two(void) { return check(2); }

int main(void) { return !(keep_none() && keep_one() && keep_two()); }
