// A preserve_all function that saves every register has pairs too far from the stack pointer for
// `stp`. LLVM's offset wraps round, to where the next callee's frame is. LLVM 22's verifier sees
// that before it is repaired.
// FLAGS: --target=aarch64-linux-gnu -static -fuse-ld=lld -mllvm -verify-machineinstrs=0
// ALLOCATORS: best ssa irc exact
// GREEDY FAILS
// EMULATOR: qemu-aarch64
#include "support.h"

__attribute__((noinline)) void fill_the_stack(void) {
  volatile char bytes[1024];
  for (int i = 0; i < 1024; i++)
    bytes[i] = 1;
}

__attribute__((preserve_all, noinline)) void save_everything(void) {
  __asm__ volatile("" ::: "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28");
  fill_the_stack();
  __asm__ volatile("");
}

int main(void) {
  register long first __asm__("x19") = 19, second __asm__("x20") = 20;
  __asm__ volatile("" : "+r"(first), "+r"(second));
  save_everything();
  __asm__ volatile("" : "+r"(first), "+r"(second));
  return first != 19 || second != 20;
}
