// At -Oz, registers are exchanged to reach the narrow encodings. The verifier rejects the
// outliner's indirect calls, whoever allocates.
// FLAGS: --target cortex-m4f -Oz --llc-flag=-enable-machine-outliner=never
// REFUSED BY TEXT: cannot carry the target
#define WIDE float
#define NARROW unsigned
#define STEP(i)                                                                                    \
  narrow[i] += next(narrow[(i + 3) % 8] ^ (unsigned)wide[(i + 5) % 8] % 1000),                     \
      wide[i] += wide[(i + 1) % 8] / 4 + narrow[(i + 7) % 8] % 16;
#include "mixed_widths.h"
