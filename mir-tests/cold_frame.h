// Values that fill the scratch registers, and are live across a rare path that alone needs a frame.
#pragma once
#include "support.h"

#define MIX(sum, value) ((sum) * 3 ^ (value))

static NOINLINE void escape(char *buffer) { __asm__ volatile("" : : "r"(buffer) : "memory"); }

// Reads COUNT values, and calls out in between if the last of 32 is set.
#define DEFINE_MIX(COUNT)                                                                          \
  NOINLINE long mix_##COUNT(volatile long *input) {                                                \
    long values[COUNT], sum = 0;                                                                   \
    _Pragma("unroll") for (int i = 0; i < COUNT; i++) values[i] = input[i];                        \
    if (__builtin_expect(input[31], 0)) {                                                          \
      RARE_PATH                                                                                    \
    }                                                                                              \
    _Pragma("unroll") for (int i = 0; i < COUNT; i++) sum = MIX(sum, values[i]);                   \
    return sum;                                                                                    \
  }

DEFINE_MIX(3)
DEFINE_MIX(8)
DEFINE_MIX(10)
DEFINE_MIX(16)

static NOINLINE long expected(int count) {
  long sum = 0;
  for (int i = 0; i < OPAQUE(count); i++)
    sum = MIX(sum, i + 1);
  return sum;
}

int main(void) {
  static long input[32];
  for (int i = 0; i < 32; i++)
    input[i] = i + 1;
  return mix_3(input) != expected(3) || mix_8(input) != expected(8) ||
         mix_10(input) != expected(10) || mix_16(input) != expected(16);
}
