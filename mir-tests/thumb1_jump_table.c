// The address of a jump table stays with its jump.
// FLAGS: --target cortex-m0
// REFUSED BY TEXT: cannot carry the target
#include "thumb_jump_table.h"
