// A split-stack prologue tells the runtime how many bytes of arguments to copy.
// FLAGS: --clang-flag=-fsplit-stack
// REFUSED BY TEXT: split-stack prologue
#include "support.h"

NOINLINE long seventh(long a, long b, long c, long d, long e, long f, long g) {
  char large[100000];
  *OPAQUE(&large[0]) = 0;
  return g;
}

int main(void) { return seventh(0, 0, 0, 0, 0, 0, OPAQUE(42)) != 42; }
