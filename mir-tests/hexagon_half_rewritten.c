// A pair is loaded whole, and one half is written again before a loop and in it. LLVM 19's data
// flow then loses the other half, and deletes the load.
// FLAGS: --target=hexagon-unknown-linux-musl -static -nostdlib -fuse-ld=lld -G0 -mv67
// ALLOCATORS: best ssa irc exact
// GREEDY FAILS
// EMULATOR: qemu-hexagon
#include "hexagon.h"
#include "support.h"

typedef unsigned Pair __attribute__((vector_size(8)));

Pair start = {1, 0x12345};
volatile Pair last;

NOINLINE void count_to(const Pair *source, unsigned limit) {
  Pair pair = *source;
  pair[0] = 7;
  do {
    last = pair;
    pair[0] = pair[0] * 3 + 1;
  } while (pair[0] < limit);
}

int main(void) {
  count_to(OPAQUE(&start), OPAQUE(100));
  Pair found = last;
  return found[0] != 67 || found[1] != 0x12345;
}
