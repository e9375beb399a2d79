// The check loads the guard afresh, which `tests/cli/frames.rs` sees in the assembly.
// FLAGS: --target aarch64 -Os --clang-flag=-fstack-protector-strong
// ALLOCATORS: best
// REFUSED BY TEXT: stack protector
#include "support.h"

NOINLINE void escape(char *buffer) { __asm__ volatile("" : : "r"(buffer) : "memory"); }

NOINLINE int guarded(int result) {
  char buffer[32];
  escape(buffer);
  escape(buffer + 1);
  return result;
}

int main(void) { return guarded(OPAQUE(0)); }
