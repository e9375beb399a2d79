// LLVM lays this array across the slot of the vector.
// GREEDY FAILS
// FLAGS: --target=aarch64-linux-gnu -static -fuse-ld=lld -march=armv8-a+sve
// EMULATOR: qemu-aarch64
#include "support.h"
#include <arm_sve.h>

NOINLINE __attribute__((preserve_all)) int overlaps(int seed) {
  volatile char array[600];
  svint32_t vector = svdup_s32(seed);
  __asm__ volatile("" : "+w"(vector));
  __asm__ volatile("" ::
                       : "z0", "z1", "z2", "z3", "z4", "z5", "z6", "z7", "z8", "z9", "z10", "z11",
                         "z12", "z13", "z14", "z15", "z16", "z17", "z18", "z19", "z20", "z21",
                         "z22", "z23", "z24", "z25", "z26", "z27", "z28", "z29", "z30", "z31");
  for (int i = 0; i < 600; i++)
    array[i] = 0;
  __asm__ volatile("" : "+w"(vector));
  return svminv(svptrue_b32(), vector) != seed;
}

int main(void) { return overlaps(OPAQUE(7)); }
