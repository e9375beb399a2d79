// 64-bit values live in pairs of registers, whose halves are also used alone.
// FLAGS: --target hexagon
// PRESSURE
// REFUSED BY TEXT: cannot carry the target
#define WIDE unsigned long long
#define NARROW unsigned
#define STEP(i)                                                                                    \
  narrow[i] += next(wide[(i + 3) % 8] >> 32),                                                      \
      wide[i] += (WIDE)narrow[(i + 7) % 8] * ~(NARROW)wide[(i + 1) % 8];
#include "hexagon.h"
#include "mixed_widths.h"
