// The loop that probes a large frame destroys r11, wherever the prologue is put.
// FLAGS: --clang-flag=-fstack-clash-protection
// ALLOCATORS: best ssa irc exact
#define RARE_PATH                                                                                  \
  char buffer[100000];                                                                             \
  escape(buffer);
#include "cold_frame.h"
