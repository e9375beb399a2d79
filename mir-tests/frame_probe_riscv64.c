// Under LLVM 22, the loop that probes a large frame destroys t1 and t2.
// FLAGS: --target riscv64 --clang-flag=-fstack-clash-protection
// ALLOCATORS: best ssa irc exact
#define RARE_PATH                                                                                  \
  char buffer[100000];                                                                             \
  escape(buffer);
#include "cold_frame.h"
