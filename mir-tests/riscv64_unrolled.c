// Unrolled loops whose values do not all fit, under a limit that forces some moves to stay.
// FLAGS: --unroll-loops=2 --target riscv64 --max-registers 5
#include "rotating_values.h"
