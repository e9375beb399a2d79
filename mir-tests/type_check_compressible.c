// At -Oz, RISC-V gives distant accesses a nearer base in a spare register. It must not be one that
// a call destroys, though the call is hidden in a bundle with its KCFI check.
// FLAGS: --target=riscv64-linux-gnu -static -fuse-ld=lld -Oz -fsanitize=kcfi
// ALLOCATORS: best ssa irc exact
// GREEDY FAILS
// EMULATOR: qemu-riscv64
#include "support.h"

NOINLINE void destroy(void) {
  __asm__ volatile("li a0, 0; li a1, 0; li a2, 0; li a3, 0; li a4, 0; li a5, 0"
                   :
                   :
                   : "a0", "a1", "a2", "a3", "a4", "a5");
}
void (*volatile callee)(void) = destroy;

NOINLINE void fill(volatile long *words, long value) {
  callee();
  words[64] = value;
  words[65] = value;
  callee();
  words[66] = value;
  words[67] = value;
  words[68] = value;
}

long words[69];

int main(void) {
  fill(OPAQUE(&words[0]), OPAQUE(7L));
  return words[64] != 7 || words[68] != 7;
}
