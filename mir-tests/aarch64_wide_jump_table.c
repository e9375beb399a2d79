// Inline asm stops llc from shrinking a jump table, and text loses the size of its entries.
// FLAGS: --target aarch64
// REFUSED BY TEXT: the entry size of jump tables
#include "support.h"

static NOINLINE int choose(int kind, int x) {
  switch (kind) {
#define CASE(n)                                                                                    \
  case n:                                                                                          \
    return OPAQUE(x) * (n + 3) + n;
    CASE(0)
    CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) CASE(11)
        CASE(12) CASE(13)
  }
  return 0;
}

int main(void) { return choose(OPAQUE(4), OPAQUE(2)) != 18; }
