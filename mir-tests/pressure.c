// More integers and doubles live across calls than there are registers for either.
// PRESSURE
#define WIDE double
#define NARROW unsigned
#define STEP(i)                                                                                    \
  narrow[i] += next(narrow[(i + 3) % 8] ^ (int)wide[(i + 5) % 8]),                                 \
      wide[i] += wide[(i + 1) % 8] / 4 + narrow[(i + 7) % 8] % 16;
#include "mixed_widths.h"
