// Reading the flags pushes them, so a leaf function must keep its locals out of the red zone.
// REFUSED BY TEXT: pushes into the red zone
#include "support.h"

NOINLINE long keep(long value) {
  volatile long local = value;
  OPAQUE(__builtin_ia32_readeflags_u64());
  return local;
}

int main(void) { return keep(OPAQUE(42)) != 42; }
