// Arrays must lie between the guard and the scalars, so that an overflow meets the guard first.
// FLAGS: --clang-flag=-fstack-protector-strong
// REFUSED BY TEXT: the stack protector's layout
#include "support.h"

int main(void) {
  long before;
  char array[40];
  long after;
  long address = (long)OPAQUE(&array[0]);
  return address < (long)OPAQUE(&before) || address < (long)OPAQUE(&after);
}
