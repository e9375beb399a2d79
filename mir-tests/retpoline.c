// llc adds the thunk for an indirect call as a new function, which a resumed llc cannot finish.
// FLAGS: --clang-flag=-mretpoline
// REFUSED BY TEXT: the thunk for indirect branches
#include "support.h"

static int zero(void) { return 0; }

int main(void) { return OPAQUE(&zero)(); }
