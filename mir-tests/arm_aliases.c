// A vector register is two double ones and, in the lower half of the file, four single ones.
// FLAGS: --target arm
// PRESSURE
// REFUSED BY TEXT: cannot carry the target
typedef float Vector __attribute__((vector_size(16)));
#define WIDE Vector
#define NARROW float
#define STEP(i)                                                                                    \
  narrow[i] += next((double)wide[(i + 3) % 8][i % 4] / 3),                                         \
      wide[i] += wide[(i + 1) % 8] + narrow[(i + 7) % 8];
#include "mixed_widths.h"
