// The host's program, with too few registers for it.
// FLAGS: --target riscv64 --max-registers 8
// PRESSURE
#include "pressure.c"
