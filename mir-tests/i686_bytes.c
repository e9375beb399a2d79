// Only four of i686's registers have byte halves, and each has two.
// FLAGS: --target i686
// PRESSURE
#include "support.h"

static NOINLINE unsigned stir(const unsigned char *in, int count) {
  unsigned char a = in[0], b = in[1], c = in[2], d = in[3], e = in[4], f = in[5];
  for (int i = 0; i < count; i++) {
    a += f ^ in[i], b -= a, c ^= b >> (i & 3), d += c, e ^= d, f += e;
  }
  return a | b << 8 | (c ^ d) << 16 | (e ^ f) << 24;
}

int main(void) {
  static const unsigned char in[] = {1, 2, 3, 4, 5, 6, 7, 8};
  __builtin_printf("%x\n", stir(OPAQUE(&in[0]), OPAQUE(8)));
}
