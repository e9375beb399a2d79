// Inline asm stops llc from shrinking a jump table, and text loses the size of its entries.
// FLAGS: --target aarch64
// REFUSED BY TEXT: the entry size of jump tables
#include "support.h"

#define CASE(n)                                                                                    \
  case n:                                                                                          \
    return OPAQUE(x) * (n + 3) + n
#define FOUR_CASES(n)                                                                              \
  CASE(n);                                                                                         \
  CASE(n + 1);                                                                                     \
  CASE(n + 2);                                                                                     \
  CASE(n + 3)

static NOINLINE int choose(int kind, int x) {
  switch (kind) {
    FOUR_CASES(0);
    FOUR_CASES(4);
    FOUR_CASES(8);
    FOUR_CASES(12);
  }
  return 0;
}

int main(void) { return choose(OPAQUE(4), OPAQUE(2)) != 18; }
