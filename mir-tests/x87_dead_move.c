// The back edge moves values that the call then drops, since they are in memory too. LLVM deletes
// such a dead move but not its source, which would stay on the x87 stack.
#include "support.h"

volatile long double sink;

NOINLINE long double mix(long double a, long double b, long double c, int n) {
  long double sum = 0;
  clobbering_call();
  sink = a, sink = b, sink = c;
  do {
    clobbering_call();
    sink = sum, sink = c, sink = a, sink = b;
    sum += sink;
    if (OPAQUE(n) & 1)
      sink = 0;
  } while (--n);
  return sum;
}

int main(void) { return mix(OPAQUE(1), OPAQUE(2), OPAQUE(3), OPAQUE(20)) != 40; }
