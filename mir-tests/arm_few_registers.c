// A limit on registers leaves those that an instruction cannot do without, such as s0 to s31.
// FLAGS: --target arm --max-registers 8
// ALLOCATORS: best ssa irc exact
// REFUSED BY TEXT: cannot carry the target
#include "support.h"

NOINLINE double convert(unsigned x) { return x; }
NOINLINE double scale(double x, unsigned y) { return x * 0.5 + (y & 7); }

int main(void) { return scale(convert(OPAQUE(6u)), OPAQUE(12u)) != 7; }
