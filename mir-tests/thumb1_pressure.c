// Thumb-1 has eight registers, and its constants destroy the carry between the halves of a sum.
// FLAGS: --target cortex-m0
// PRESSURE
// REFUSED BY TEXT: cannot carry the target
typedef unsigned long long Wide;
#define WIDE Wide
#define NARROW unsigned
#define STEP(i)                                                                                    \
  narrow[i] += next(narrow[(i + 3) % 8] ^ (unsigned)wide[(i + 5) % 8] % 1000),                     \
      wide[i] += wide[(i + 1) % 8] / 4 + narrow[(i + 7) % 8] % 16;
#include "mixed_widths.h"
