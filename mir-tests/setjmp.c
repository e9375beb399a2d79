// A value that seems dead after `setjmp` is read on its second return, so keeps its slot.
#include "support.h"
#include <setjmp.h>

static jmp_buf buffer;

NOINLINE long survive(long a, long b, long c) {
  CLOBBER_REGISTERS();
  if (setjmp(buffer))
    return a + b + c;
  long x = OPAQUE(1), y = OPAQUE(2), z = OPAQUE(3), w = OPAQUE(4);
  CLOBBER_REGISTERS();
  longjmp(buffer, x + y + z + w);
}

int main(void) { return survive(OPAQUE(10), OPAQUE(12), OPAQUE(20)) != 42; }
