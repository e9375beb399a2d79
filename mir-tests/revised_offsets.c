// Offsets that are hoisted out of a loop are added again inside it, from the base as it was before
// the last of them was added to it in place.
// FLAGS: -g
// ALLOCATORS: best
#include "support.h"

#define EACH(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

NOINLINE void add(long *field, long amount) { *field += OPAQUE(amount); }

NOINLINE void update(long *fields, long rounds) {
  for (long round = 1; round <= rounds; round++) {
#define ADD(i) add(&fields[i], round *i);
    EACH(ADD)
  }
}

int main(void) {
  long fields[16] = {0};
  update(OPAQUE(&fields[0]), OPAQUE(4));
  for (int i = 0; i < 16; i++)
    if (fields[i] != 10 * i)
      return 1;
  return 0;
}
