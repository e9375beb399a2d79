// Each word needs the one from two iterations before. LLVM's pipeliner loads that too soon.
// FLAGS: --target=hexagon-unknown-linux-musl -static -nostdlib -fuse-ld=lld -mv67 -ffreestanding
// ALLOCATORS: best ssa exact
// GREEDY FAILS
// EMULATOR: qemu-hexagon
#include "hexagon.h"
#include "support.h"

static inline unsigned turn(unsigned word, int bits) { return word >> bits | word << (32 - bits); }

NOINLINE void expand(unsigned *w) {
  for (int i = 16; i < 64; i++) {
    unsigned far = w[i - 15], near = w[i - 2];
    w[i] = w[i - 16] + (turn(far, 7) ^ turn(far, 18) ^ far >> 3) + w[i - 7] +
           (turn(near, 17) ^ turn(near, 19) ^ near >> 10);
  }
}

unsigned words[64] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};

int main(void) {
  expand(words);
  return words[63] != 0x6c02a92;
}
