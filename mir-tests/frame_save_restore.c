// The routine that saves registers under -msave-restore destroys t1.
// FLAGS: --target riscv64 --clang-flag=-msave-restore
// ALLOCATORS: best ssa irc exact
#include "support.h"

enum { COUNT = 10 };

NOINLINE long next(long value) { return OPAQUE(value) + 1; }

// The routine that restores also returns, so the rare path has a return of its own.
NOINLINE long total(volatile long *input) {
  long values[COUNT], sum = 0;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    values[i] = input[i];
  if (__builtin_expect(values[4] + values[7] < 1000, 0)) {
    for (int i = 0; i < values[0]; i++)
      sum += next(sum) * values[1];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      sum = i % 3 == 1 ? sum : sum * 2 ^ values[i];
    return sum;
  }
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    sum += i % 3 == 1 ? 0 : values[i];
  return sum;
}

int main(void) {
  static long input[COUNT] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  volatile long expected = 2;
  for (int i = 0; i < COUNT; i++)
    expected = i % 3 == 1 ? expected : expected * 2 ^ input[i];
  return total(input) != expected;
}
