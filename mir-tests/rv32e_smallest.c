// RV32E has thirteen registers, of which a call keeps two.
// FLAGS: --target rv32e -Oz
// REFUSED BY TEXT: cannot carry the target
#define WIDE double
#define NARROW unsigned
#define STEP(i)                                                                                    \
  narrow[i] += next(narrow[(i + 3) % 8] ^ (unsigned)wide[(i + 5) % 8] % 1000),                     \
      wide[i] += wide[(i + 1) % 8] / 4 + narrow[(i + 7) % 8] % 16;
#include "mixed_widths.h"
