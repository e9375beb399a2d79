// A call on Windows keeps rsi, rdi and the low halves of ten vector registers.
// FLAGS: --target windows
// REFUSED BY TEXT: cannot carry the target
#define WIDE double
#define NARROW unsigned
#define STEP(i)                                                                                    \
  narrow[i] += next(narrow[(i + 3) % 8] ^ (unsigned)wide[(i + 5) % 8] % 1000),                     \
      wide[i] += wide[(i + 1) % 8] / 4 + narrow[(i + 7) % 8] % 16;
#include "mixed_widths.h"
