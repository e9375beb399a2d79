// On i686, the loop that probes a large frame destroys eax.
// FLAGS: --target=i686-linux-gnu -static -fuse-ld=lld -fstack-clash-protection
// ALLOCATORS: best ssa irc exact
// GREEDY FAILS
// EMULATOR: qemu-i386
#include "support.h"

NOINLINE __attribute__((fastcall)) int product(volatile int *input) {
  int a = input[0], b = input[1];
  if (__builtin_expect(input[2], 0)) {
    char buffer[100000];
    __asm__ volatile("" : : "m"(buffer[0]) : "memory");
  }
  return a * b;
}

int main(void) {
  static int input[] = {3, 4, 1};
  return product(input) != 12;
}
