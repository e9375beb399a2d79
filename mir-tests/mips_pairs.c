// A double takes a pair of single registers, and products pass through the one accumulator.
// FLAGS: --target mips
// PRESSURE
// REFUSED BY TEXT: cannot carry the target
#define WIDE double
#define NARROW float
#define STEP(i)                                                                                    \
  narrow[i] += next(wide[(i + 3) % 8]),                                                            \
      wide[i] += (int)((long long)(int)narrow[(i + 7) % 8] * seed * 99991 >> 32);
#include "mixed_widths.h"
