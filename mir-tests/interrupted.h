// Values that are live across an interrupt, whose handler needs every register. Define HANDLER, the
// start of its definition; ACKNOWLEDGE(), which it runs; and INTERRUPT(), which raises it.
#pragma once
#include "support.h"

#define EACH(f)                                                                                    \
  f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
#define LOAD(n) unsigned v##n = inputs[n], w##n = inputs[n + 16];
#define FOLD(n) sum = sum * 31 + (v##n ^ w##n * inputs[0]);

static volatile unsigned inputs[32], handled;

HANDLER(void) {
  unsigned sum = 0;
  EACH(LOAD)
  EACH(FOLD)
  handled = sum;
  ACKNOWLEDGE();
}

static NOINLINE unsigned interrupted(void) {
  unsigned sum = 0;
  EACH(LOAD)
  INTERRUPT();
  EACH(FOLD)
  return sum;
}

int main(void) {
  unsigned expected = 0;
  for (unsigned i = 0; i < 32; i++)
    inputs[i] = 7 * i + 3;
  for (unsigned i = 0; i < 16; i++)
    expected = expected * 31 + (inputs[i] ^ inputs[i + 16] * inputs[0]);
  return interrupted() != expected || handled != expected;
}
