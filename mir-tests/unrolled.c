// Unrolled loops, with debug information.
// FLAGS: --unroll-loops=6 -g
#include "rotating_values.h"
