// A call keeps the low half of v8 to v15: enough for a double, but not for a vector.
// FLAGS: --target aarch64
#include "support.h"

typedef long Pair __attribute__((vector_size(16)));

static NOINLINE void keep_low_halves(void) {
  __asm__ volatile(".irp r, 8, 9, 10, 11, 12, 13, 14, 15\nfmov d\\r, d\\r\n.endr");
}

static NOINLINE Pair across(Pair a, Pair b, double scale) {
  keep_low_halves();
  a += b;
  keep_low_halves();
  return (a ^ b) + (long)scale;
}

int main(void) {
  Pair result = across((Pair){OPAQUE(1), OPAQUE(2)}, (Pair){OPAQUE(4), OPAQUE(8)}, OPAQUE(10));
  return result[0] != 11 || result[1] != 12;
}
