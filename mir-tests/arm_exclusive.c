// Atomic operations among more values than there are registers. `tests/cli/frames.rs` also sees
// that no store comes between an exclusive load and its store.
// FLAGS: --target arm
// REFUSED BY TEXT: cannot carry the target
#include "support.h"

enum { COUNT = 12 };

#define AMID_PRESSURE(values, operation)                                                           \
  int held[COUNT];                                                                                 \
  _Pragma("unroll") for (int i = 0; i < COUNT; i++) held[i] = values[i];                           \
  __auto_type old = operation;                                                                     \
  __asm__ volatile("" : : : "r0", "r1", "r2", "r3", "r4", "r5", "r12", "lr");                      \
  _Pragma("unroll") for (int i = 0; i < COUNT; i++) values[i] = held[i] + 1

NOINLINE long long exchange(long long *place, volatile int *values, long long expected) {
  AMID_PRESSURE(values, __sync_val_compare_and_swap(place, expected, expected + 1));
  return old + expected;
}

NOINLINE int add(int *place, volatile int *values, int term) {
  AMID_PRESSURE(values, __atomic_fetch_add(place, term, __ATOMIC_SEQ_CST));
  return old;
}

int main(void) {
  static int values[COUNT], narrow = 5;
  static long long wide = 1LL << 40;
  return exchange(&wide, values, 1LL << 40) != 1LL << 41 || wide != (1LL << 40) + 1 ||
         add(&narrow, values, OPAQUE(3)) != 5 || narrow != 8 || values[COUNT - 1] != 2;
}
