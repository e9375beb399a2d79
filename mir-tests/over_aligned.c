// A realigned frame reserves RBP, and one of variable size RBX as well.
#include "support.h"

NOINLINE long fixed(long a, long b) {
  _Alignas(256) char block[8];
  CLOBBER_REGISTERS();
  return (long)OPAQUE(&block[0]) % 256 + a - b;
}

NOINLINE long variable(long a, long b) {
  _Alignas(256) char block[8];
  char more[b];
  OPAQUE(&more[0]);
  CLOBBER_REGISTERS();
  return (long)OPAQUE(&block[0]) % 256 + a - b;
}

int main(void) {
  return fixed(OPAQUE(50), OPAQUE(8)) != 42 || variable(OPAQUE(51), OPAQUE(9)) != 42;
}
