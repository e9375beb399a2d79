// An epilogue that authenticates with the program counter destroys x16.
// FLAGS: --target aarch64 --clang-flag=-mbranch-protection=pac-ret+pc
// ALLOCATORS: best ssa irc exact
#define RARE_PATH                                                                                  \
  escape(0);                                                                                       \
  escape(0);
#include "cold_frame.h"
