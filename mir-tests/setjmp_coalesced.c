// LLVM computes `changed` in the variable of `kept`, which the second return still needs.
// FLAGS: -fno-slp-vectorize
// ALLOCATORS: best ssa irc exact
// GREEDY FAILS
#include "support.h"

static void *back[5];
enum { COUNT = 20 };

NOINLINE void jump(void) {
  if (OPAQUE(1))
    __builtin_longjmp(back, 1);
}

NOINLINE long twice(volatile long *input) {
  long kept[COUNT], sum = 0;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    kept[i] = input[i];
  if (!__builtin_setjmp(back)) {
    long changed[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      changed[i] = kept[i];
    for (int round = 0; round < OPAQUE(1); round++) {
#pragma unroll
      for (int i = 0; i < COUNT; i++)
        changed[i] ^= input[0];
    }
    jump();
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      input[i] = changed[i];
    return 0;
  }
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    sum = sum * 2 + kept[i];
  return sum;
}

int main(void) {
  static long ones[COUNT] = {[0 ... COUNT - 1] = 1};
  return twice(ones) != (1 << COUNT) - 1;
}
