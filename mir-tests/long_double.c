// x87 values live on a stack that must be empty at a call. All results here are exact.
#include "support.h"

NOINLINE long double horner(long double x, int degree) {
  long double result = 1;
  while (degree--) {
    clobbering_call();
    result = result * x + 0.5L;
  }
  return result;
}

int main(void) { return horner(OPAQUE(2), OPAQUE(4)) != 23.5L; }
