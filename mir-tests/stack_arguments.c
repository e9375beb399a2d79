// Arguments go on the stack while a local array is addressed from the stack pointer.
#include "support.h"

NOINLINE long weigh(long *p, long b, long c, long d, long e, long f, long g, long h, long i) {
  return p[0] + p[1] + b + c + d + e + f + 10 * g + 100 * h + 1000 * i;
}

int main(void) {
  long one = OPAQUE(1), pair[2] = {one, one};
  long first = weigh(pair, one, one, one, one, one, OPAQUE(2), OPAQUE(3), OPAQUE(4));
  long second = weigh(pair, one, one, one, one, one, OPAQUE(4), OPAQUE(3), OPAQUE(2));
  return first != 4327 || second != 2347 || pair[1] != 1;
}
