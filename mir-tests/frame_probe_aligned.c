// The loop that probes while it realigns the stack is right only in the entry block.
// LLVM gives that loop no live-ins, whoever allocates, so its verifier must be off.
// FLAGS: -fstack-clash-protection -mllvm -verify-machineinstrs=false
// ALLOCATORS: best ssa irc exact
// GREEDY FAILS
#define RARE_PATH                                                                                  \
  _Alignas(4096) char buffer[64];                                                                  \
  escape(buffer);
#include "cold_frame.h"
