// At -O0 llc allocates with its fast allocator, in another pipeline.
// FLAGS: -O0
// REFUSED BY TEXT: at -O0
#include "support.h"

int main(void) { return OPAQUE(0); }
