// A jump table whose default case shares its block with other paths.
#include "support.h"

NOINLINE long apply(int operation, long a, long b) {
  switch (operation) {
  case 0:
    CLOBBER_REGISTERS();
    a += b;
  case 1:
    b *= OPAQUE(3);
  case 2:
    a -= OPAQUE(1);
    break;
  case 3:
    clobbering_call();
  case 4:
    return a / b;
  case 6:
    b = OPAQUE(a);
  }
  return a * 100 + b;
}

int main(void) {
  static const long expected[] = {906, 706, 702, 4, 4, 802, 808, 802};
  for (int operation = 0; operation < OPAQUE(8); operation++)
    if (apply(operation, OPAQUE(8), OPAQUE(2)) != expected[operation])
      return 1;
  return 0;
}
