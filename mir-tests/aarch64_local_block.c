// See the header.
// FLAGS: --target aarch64
#include "local_block.h"
