// Constants come from the pool, and no floating-point register survives a call.
#include "support.h"

NOINLINE double polynomial(double x, float y) {
  double square = x * x * 0.25;
  clobbering_call();
  return square + x * 1.5 - y * 0.125f;
}

int main(void) { return polynomial(OPAQUE(6), OPAQUE(16)) != 16.0; }
