// Numbered blocks make llc, on reading them, switch to another kind of block sections.
// FLAGS: --llc-flag=-basic-block-address-map
// REFUSED BY TEXT: basic block sections
#include "support.h"

int main(void) { return OPAQUE(1) ? OPAQUE(0) : OPAQUE(2) + 1; }
