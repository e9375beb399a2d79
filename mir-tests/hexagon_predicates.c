// Hexagon has four predicate registers, which are spilled by way of general ones, and its hardware
// loops keep their counts in fixed registers.
// FLAGS: --target hexagon
// REFUSED BY TEXT: cannot carry the target
#include "hexagon.h"
#include "support.h"

static NOINLINE int twice(int value) { return OPAQUE(value) * 2; }

static NOINLINE int select_many(const int *in, int count, int a, int b, int c) {
  _Bool p = a < b, q = b < c, r = a == 1, s = c > 7, t = b != 2, u = a + b == c;
  int total = 0;
  for (int i = 0; i < count; i++) {
    int value = in[i];
    for (int j = 0; j < value; j++)
      total += in[j];
    total = twice(p ? total : value);
    total += q ? value : 3;
    total ^= r ? 5 : value;
    total += s ? total : value;
    total -= t ? value * 7 : 1;
    total += u ? value : total;
  }
  return total;
}

int main(void) {
  static const int in[] = {1, 2, 3};
  return select_many(OPAQUE(&in[0]), OPAQUE(3), OPAQUE(1), OPAQUE(2), OPAQUE(3)) != 67;
}
