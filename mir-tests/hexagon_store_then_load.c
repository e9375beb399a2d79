// A load that shares a packet with a store must still see it. The packet has to say so, and under
// QEMU 7 that holds only for some loads once a predicate has failed in slot 1.
// FLAGS: --target=hexagon-unknown-linux-musl -static -nostdlib -fuse-ld=lld -mv67 -ffreestanding
// ALLOCATORS: best ssa exact
// GREEDY FAILS
// EMULATOR: qemu-hexagon
#include "hexagon.h"
#include "support.h"

NOINLINE unsigned relay(unsigned *a, unsigned *b, unsigned x, unsigned y) {
  for (int i = 0; i < 6; i++) {
    a[i] = x;
    x = y * b[i] + (x >> 3);
    a[i + 8] = y;
    y = (b[i + 8] ^ x * 5) + (y << 1);
  }
  return x + y;
}

NOINLINE unsigned stream(unsigned *a, unsigned *b, unsigned x, int count) {
#pragma nounroll
  for (int i = 0; i < count; i++) {
    *a++ = x;
    x = *b++ * 3 + 1;
  }
  return x;
}

unsigned words[16];

static inline void fail_in_slot_1(void) {
  __asm__ volatile("p0 = cmp.gt(%0, %0)\n{ if (p0) memw(%0) = %0; if (p0) memw(%0 + #4) = %0 }"
                   :
                   : "r"(words)
                   : "p0", "memory");
}

volatile int count = 4;

int main(void) {
  fail_in_slot_1();
  unsigned relayed = relay(words, words, 3, 4);
  fail_in_slot_1();
  unsigned streamed = stream(words, words, 1, count);
  return (relayed != 0x2a6dcae6) | (streamed != 121) << 1;
}
