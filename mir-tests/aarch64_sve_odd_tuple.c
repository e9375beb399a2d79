// LLVM declares its spill of two scalable vectors only for pairs that start at an even register.
// GREEDY FAILS
// FLAGS: --target=aarch64-linux-gnu -static -fuse-ld=lld -march=armv8-a+sve
// EMULATOR: qemu-aarch64
#include "support.h"
#include <arm_sve.h>

int numbers[256];

NOINLINE int sum_of_pair(void) {
  svbool_t all = svptrue_b32();
  svint32x2_t pair;
  __asm__ volatile("" ::: "memory");
  pair = svld2(all, numbers);
  __asm__ volatile("" ::
                       : "memory", "z0", "z3", "z4", "z5", "z6", "z7", "z8", "z9", "z10", "z11",
                         "z12", "z13", "z14", "z15", "z16", "z17", "z18", "z19", "z20", "z21",
                         "z22", "z23", "z24", "z25", "z26", "z27", "z28", "z29", "z30", "z31");
  svst2(all, numbers + 128, pair);
  __asm__ volatile("" ::
                       : "memory", "z1", "z2", "z0", "z3", "z4", "z5", "z6", "z7", "z8", "z9",
                         "z10", "z11", "z12", "z13", "z14", "z15", "z16", "z17", "z18", "z19",
                         "z20", "z21", "z22", "z23", "z24", "z25", "z26", "z27", "z28", "z29",
                         "z30", "z31");
  svst2(all, numbers + 64, pair);
  return numbers[64] + 10 * numbers[65] + 100 * numbers[129];
}

int main(void) {
  numbers[0] = OPAQUE(3), numbers[1] = OPAQUE(4);
  return sum_of_pair() != 443;
}
