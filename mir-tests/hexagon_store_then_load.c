// A load shares a packet with a store that it must see, which the packet has to say.
// FLAGS: --target hexagon
// ALLOCATORS: best exact
// REFUSED BY TEXT: cannot carry the target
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

unsigned words[16];

int main(void) { return relay(words, words, 3, 4) != 0x2a6dcae6; }
