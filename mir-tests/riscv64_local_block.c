// See the header.
// FLAGS: --target riscv64
#include "local_block.h"
