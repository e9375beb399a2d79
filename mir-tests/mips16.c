// MIPS16 can spill only eight of the registers.
// FLAGS: --target mips
// REFUSED: MIPS16 is not supported
// REFUSED BY TEXT: cannot carry the target
#include "support.h"

__attribute__((mips16, noinline, used)) int in_mips16(int x, int (*call)(int)) {
  return call(x) + x;
}

int main(void) { return 0; }
